"""Trained decoders, kept in the cache and brought into memory a group at a time."""

from collections.abc import Iterator
from dataclasses import replace

import psutil
import torch

from bipole.errors import UserError
from bipole.io.cache import Cache, cache_key
from bipole.paradigms.crowding.bench import Bench
from bipole.paradigms.crowding.training import Readout, train


def _memory(bench: Bench) -> float:
    """The bytes that decoders may take: as the user says, or half of the device's."""
    if bench.design.memory:
        return bench.design.memory * 1e9
    if torch.device(bench.design.device).type == "cuda":
        return torch.cuda.get_device_properties(bench.design.device).total_memory / 2
    return psutil.virtual_memory().total / 2


def training_key(bench: Bench, *more: object) -> str:
    """What fixes the training images and the decoders, and nothing that fixes only the tests."""
    own = replace(bench.display.geometry, tilt=0, ppd=None, eccentricity=None)
    device = torch.device(bench.design.device).type
    display = replace(bench.display, geometry=own, travel=(1, 1), device=device)
    protocol = replace(bench.protocol, trials=0, canvas=None)
    return cache_key(bench.fingerprint, display, protocol, *more)


def plan(bench: Bench) -> list[list[Readout]]:
    """Untrained read-outs of every layer, in groups that each fit in memory."""
    budget, repeats = _memory(bench), tuple(range(bench.design.repeats))
    bundles = [repeats] if bench.protocol.decoder.compact else [(r,) for r in repeats]
    groups: list[list[Readout]] = []
    for name, layer in bench.network.layers.items():
        for bundle in bundles:
            key = training_key(bench, name, bench.network.signatures[name], bundle)
            readout = Readout(layer, bundle, bench.protocol, key)
            if readout.size > budget:
                raise UserError(
                    f"a decoder of {name} needs {readout.size / 1e9:.1f} GB to train, more "
                    f"than the {budget / 1e9:.1f} GB allowed; raise --memory or change --layers"
                )
            if not groups or sum(r.size for r in groups[-1]) + readout.size > budget:
                groups.append([])
            groups[-1].append(readout)
    return groups


class Store:
    """A bench's decoders. Iterating gives each group, trained or loaded.

    A single group stays in memory. Of several, each is freed when the next is asked for.
    """

    def __init__(self, bench: Bench) -> None:
        self.bench, self.cache = bench, Cache()
        self.images: dict[str, int] = {}
        self.converged: dict[str, bool] = {}
        self._kept: list[Readout] | None = None

    def __iter__(self) -> Iterator[list[Readout]]:
        if self._kept:
            yield self._kept
            return
        groups = plan(self.bench)
        single = len(groups) == 1
        while groups:
            group = groups.pop(0)
            for readout in group:
                readout.start(self.bench, self.cache.load(readout.key))
            train(self.bench, group, lambda readout: self.cache.save(readout.key, readout.state()))
            for readout in group:
                self.images[readout.layer.name] = readout.seen
                self.converged[readout.layer.name] = readout.converged
            self._kept = group if single else None
            yield group
            if not single:
                group.clear()
