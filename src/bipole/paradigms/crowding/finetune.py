"""Training a copy of the network itself on the task, with the target outside its flankers."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bipole.errors import UserError
from bipole.io.cache import Cache, Checkpoints
from bipole.measure.decoders import ShiftInvariantDecoder
from bipole.paradigms.crowding.bench import set_up
from bipole.paradigms.crowding.design import FAST, Design
from bipole.paradigms.crowding.store import training_key
from bipole.progress import progress, say
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.networks.network import moved
from bipole.subjects.networks.steps import takes_stills
from bipole.subjects.networks.taps import tap
from bipole.subjects.protocols import FeatureSubject

LEARNING_RATE = 1e-4


def finetuned(
    subject: FeatureSubject, configurations: Sequence[Configuration], design: Design
) -> FeatureSubject:
    """The subject with a module trained through a decoder at its deepest tested layer.

    Batch norm keeps its statistics. The work is cached, and a killed run resumes.
    """
    bench = set_up(subject, configurations, replace(design, precision="float32"))
    *_, layer = bench.network.layers.values()
    tuned = copy.deepcopy(subject.module)
    module = moved(takes_stills(tuned), torch.device(design.device)).requires_grad_()
    if next(module.parameters(), None) is None:
        raise UserError(f"--finetune needs weights to train, and {subject.name} has none")
    shape = (layer.positions, layer.channels, FAST.hidden, [design.seed], bench.display.answers)
    decoder = ShiftInvariantDecoder(*shape).to(design.device)
    groups = [(module, LEARNING_RATE), (decoder, FAST.learning_rate / 3)]
    optimiser = torch.optim.Adam([{"params": part.parameters(), "lr": lr} for part, lr in groups])
    parts: dict[str, Any] = {"module": module, "decoder": decoder, "optimiser": optimiser}

    def loss(start: int) -> Tensor:
        images, answers = bench.display.training(start, FAST.batch)
        options: dict[str, Any] = {"whole": bench.network.whole, "gradients": True}
        options["seed"] = (design.seed + start) % 2**32
        images = bench.network.scaled(images)
        found = tap(
            module, images, lambda _, a: decoder(layer.features(a)), [layer.name], **options
        )
        return functional.cross_entropy(found[layer.name][:, 0], answers)

    def save(seen: int) -> None:
        cache.save(key, {"seen": seen} | {name: part.state_dict() for name, part in parts.items()})

    cache, key = (
        Cache(),
        training_key(bench, "finetune", layer.name, bench.network.signatures[layer.name]),
    )
    saved, total = cache.load(key) or {"seen": 0}, design.images or FAST.images
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])
    starts, checkpoints = range(saved["seen"], total, FAST.batch), Checkpoints()
    with torch.enable_grad():
        if starts:
            began = time.perf_counter()
            loss(starts[0]).backward()
            wait = timedelta(seconds=round((time.perf_counter() - began) * len(starts)))
            size = 16 * sum(weight.numel() for weight in module.parameters()) / 1e9
            say(
                f"{bench.name}: fine-tuning a copy up to {layer.name} on {total:,} images takes "
                f"about {wait} (h:mm:ss) and {size:.1f} GB for its weights."
            )
        for start in progress(starts, label=f"{bench.name}: fine-tuning", unit="batch"):
            optimiser.zero_grad()
            loss(start).backward()
            optimiser.step()
            checkpoints.offer(partial(save, start + FAST.batch))
    if starts:
        optimiser.zero_grad()
        save(total)
    for kept, learnt in zip(tuned.parameters(), module.parameters(), strict=True):
        kept.data = learnt.data.cpu()
    return replace(subject, module=tuned)
