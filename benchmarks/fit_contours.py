"""Fit the contour model's `natural` preset on BSDS500's train split.

python -m benchmarks.fit_contours src/bipole/models/contours.safetensors
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy

from benchmarks import bsds
from bipole.circuit import convolve
from bipole.devices import pick_device
from bipole.models.contours import PRESETS, ContourModel
from bipole.models.ridges import crests, strength, thin


def crops(pairs, count, size, random):
    """Random squares, some in grey and some with less contrast, with what people drew in them."""
    images, truths = [], []
    for index in random.integers(len(pairs), size=count):
        image, drawn = pairs[index]
        top, left = (random.integers(n - size + 1) for n in image.shape[-2:])
        window = (..., slice(top, top + size), slice(left, left + size))
        image = image[window] * min(1.0, random.uniform(0.7, 1.5))
        images.append(image.mean(1, True).expand_as(image) if random.random() < 0.08 else image)
        truths.append(np.ascontiguousarray(drawn[window]))
    return torch.cat(images), truths


def loss(activity, truths, crest_weight):
    """Cross-entropy with people's boundaries everywhere, and with the matches on the crests."""
    height = strength(activity).clamp(1e-5, 1 - 1e-5)
    share = torch.from_numpy(np.stack([t.mean(0, dtype=np.float32) for t in truths]))
    target = (2.5 * convolve(share[:, None].to(height), 1.0)).clamp(max=1)
    dense = binary_cross_entropy(height, target, 1 + 2 * target)
    on_crest = crests(height.detach(), activity.detach()) & (height > 0.02)
    thinned = (height.detach() * on_crest)[:, 0].cpu().numpy()
    shares = [bsds.count_matches(m, t) / len(t) for m, t in zip(thinned, truths, strict=True)]
    matched = torch.from_numpy(np.stack(shares))[:, None].to(height)
    worth = 0.5 * matched + 0.5 * (matched > 0)
    return dense + crest_weight * binary_cross_entropy(height, worth, on_crest.float())


def fit(model, pairs, seconds, batch, size, rate, crest_weight, seed):
    random = np.random.default_rng(seed)
    optimiser = torch.optim.Adam(model.parameters(), rate, betas=(0.9, 0.98), fused=True)
    steps, start = 0, time.perf_counter()
    while (spent := (time.perf_counter() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = rate * min(1, (steps + 1) / 20, 1.5 * (1 - spent))
        images, truths = crops(pairs, batch, size, random)
        optimiser.zero_grad()
        loss(model(images), truths, crest_weight).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
        steps += 1
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--start", help="Weights to go on from.")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--size", type=int, default=289)
    parser.add_argument("--rate", type=float, default=0.02)
    parser.add_argument("--crest-weight", type=float, default=3.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    device = pick_device()
    pairs = [(image.to(device), drawn) for image, drawn in bsds.load("train")]
    model = ContourModel(replace(PRESETS["natural"], weights=None)).to(device)
    if options.start:
        model.load_state_dict(load_file(options.start))
    steps = fit(
        model,
        pairs,
        options.seconds,
        options.batch,
        options.size,
        options.rate,
        options.crest_weight,
        options.seed,
    )
    save_file({name: value.cpu() for name, value in model.state_dict().items()}, options.out)
    with torch.no_grad():
        maps = [thin(model(image))[0, 0].cpu().numpy() for image, _ in pairs[::4]]
    score, _ = bsds.greedy_ods(maps, [drawn for _, drawn in pairs[::4]])
    count = sum(p.numel() for p in model.parameters())
    print(f"{options.out}: {count} parameters, {steps} steps, greedy F on train {score:.3f}")


if __name__ == "__main__":
    main()
