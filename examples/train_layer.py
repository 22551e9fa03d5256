"""Train a circuit as one layer of an ordinary network, then save it and load it again."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bipole.circuit import Area, Circuit, Column, Pool, Projection
from bipole.stimuli.bars import draw_bars


def network():
    circuit = Circuit(
        {
            "V1": Area(Column(beta_q=4), pool=Pool(2), learn=["beta_q", "feedback_gain"]),
            "V2": Area(pool=Pool(2), learn=["alpha"]),
        },
        [
            Projection("input", "V1"),
            Projection("V1", "V2", nn.Conv2d(8, 8, 3, stride=2, padding=1)),
            Projection("V2", "V1", nn.Conv2d(8, 8, 1), modulates=True),
        ],
        passes=2,
    )
    head = [nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2)]
    return nn.Sequential(nn.Conv2d(1, 8, 5), circuit, *head)


def batch(count, random):
    """Noisy bars at any place and contrast, lying (0) or upright (1)."""
    labels = random.integers(2, size=count)
    bars = torch.cat([draw_bars(20, *random.uniform(-3, 3, 2), 90 * label) for label in labels])
    contrast = 0.3 + 0.7 * torch.rand(count, 1, 1, 1)
    return bars * contrast + 0.05 * torch.randn_like(bars), torch.tensor(labels)


torch.manual_seed(0)
random, model = np.random.default_rng(0), network()
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(120):
    images, labels = batch(16, random)
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimiser.step()

with tempfile.TemporaryDirectory() as folder:
    torch.save(model.state_dict(), Path(folder) / "network.pt")
    loaded = network()
    loaded.load_state_dict(torch.load(Path(folder) / "network.pt"))

images, labels = batch(200, random)
accuracy = (loaded(images).argmax(1) == labels).float().mean()
print(f"accuracy of the loaded network on fresh bars: {accuracy:.0%}")
