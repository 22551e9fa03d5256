"""What a run of the paper's protocol will cost, said before it starts."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from torch import Tensor

from bipole.io.cache import Cache
from bipole.paradigms.crowding.bench import Bench
from bipole.paradigms.crowding.store import plan
from bipole.paradigms.crowding.training import BYTES_PER_WEIGHT
from bipole.progress import say

TEST_SHARE = 0.25  # Roughly what a decoder's forward pass costs, of a training step.


def announce(bench: Bench, test_images: int) -> None:
    """Time one batch and print the time, memory and disk that the whole run will need."""
    protocol, groups = bench.protocol, plan(bench)
    if protocol.stops_early:
        return
    images, answers = bench.display.training(0, protocol.batch)
    sample = replace(groups[0][0])
    sample.start(bench)

    def seconds(layer: str, read: Callable[[Tensor], Tensor] = lambda f: f[0, 0]) -> float:
        for _ in range(2):  # The first pass warms up.
            start = time.perf_counter()
            bench.network.read(images, [layer], lambda _, features: float(read(features).sum()))
        return (time.perf_counter() - start) / protocol.batch

    passes = sum(seconds(group[-1].layer.name) for group in groups)
    step = seconds(sample.layer.name, lambda features: sample.learn(features, answers))
    sizes = [sum(readout.size for readout in group) for group in groups]
    learning = max(step - seconds(sample.layer.name), 0) * sum(sizes) / sample.size
    total = protocol.images * (passes + learning) + test_images * (passes + TEST_SHARE * learning)
    say(
        f"{bench.name}: about {timedelta(seconds=round(total))} (h:mm:ss), less any work "
        f"already saved, with {max(sizes) / 1e9:.1f} GB of memory for decoders in {len(groups)} "
        f"group(s), and {4 * sum(sizes) / BYTES_PER_WEIGHT / 1e9:.1f} GB kept in {Cache().root}"
    )
