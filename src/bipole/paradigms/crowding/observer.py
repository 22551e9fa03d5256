"""A network with trained decoders, which answers trials as an observer would."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bipole.errors import UserError
from bipole.io.cache import Cache, Checkpoints, cache_key
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.training import Readout, train
from bipole.progress import progress
from bipole.stimuli.crowding.display import TRAVEL, Display, Stream, extent, smallest_canvas
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.networks.network import Network
from bipole.subjects.protocols import FeatureSubject

# Pixels per test batch: on a CPU few enough for the cache, on a GPU enough to fill it.
BATCH_PIXELS = {"cpu": 160_000, "cuda": 4_500_000}
SIMILAR_BATCHES = 16  # Similar images take less room, and share more work in a larger batch.
MAX_RESPONSES = 300_000_000

Hits = dict[str, dict[str, NDArray[np.bool_]]]  # Layer, then display, then (repeats, trials).


@dataclass(frozen=True)
class Series:
    """`count` images, drawn in `batches` of a given size. On one display, `key` fixes them all."""

    key: str
    count: int
    batches: Callable[[int], Iterable[Tensor]]


class Observer:
    """`subject` on the canvas that `configurations` need. They share one size of vernier."""

    def __init__(
        self, subject: FeatureSubject, configurations: Sequence[Configuration], design: Design
    ) -> None:
        self.name, self.design = subject.name, design
        self.protocol = design.protocol_for(type(subject.module).__name__)
        self.network = Network(
            subject.module,
            self.protocol.canvas or smallest_canvas(configurations, design.geometry),
            design.layers,
            front=subject.front,
            exact_canvas=design.canvas is not None,
            sd=design.input_sd,
            seed=design.seed,
        )
        room = np.subtract(self.network.canvas, extent(configurations, design.geometry))
        rows, columns = room.clip(1, TRAVEL if self.protocol.canvas is None else None).tolist()
        self.display = Display(
            design.geometry,
            self.network.canvas,
            (rows, columns),
            large=any(configuration.large for configuration in configurations),
            channels=self.network.channels,
            seed=design.seed,
            device=design.device,
        )
        for configuration in configurations:
            self.display.flankers(configuration)  # Clipping is an error, and best found now.
        size = len(self.network.layers) * len(configurations) * design.repeats
        if size * self.protocol.trials > MAX_RESPONSES:
            raise UserError(f"layers x displays x repeats x trials must be under {MAX_RESPONSES:,}")
        self._fingerprint = self.network.prepare(self.display.training(0, 8)[0], design.precision)
        self._cache, self._tested = Cache(), self.network
        self.images_trained: dict[str, int] = {}
        self.converged: dict[str, bool] = {}

    @property
    def layers(self) -> list[str]:
        return list(self.network.layers)

    @property
    def batch(self) -> int:
        """Images per test pass."""
        pixels = BATCH_PIXELS.get(torch.device(self.design.device).type, BATCH_PIXELS["cuda"])
        return max(4, 16 * (pixels // (16 * np.prod(self.display.canvas).item())))

    def behind(self, front: nn.Module) -> "Observer":
        """The same trained decoders, tested behind another front end."""
        twin = copy.copy(self)
        twin._tested = copy.copy(self.network)
        twin._tested.front = front.to(self.design.device)
        return twin

    def plan(self) -> list[list[Readout]]:
        """Untrained read-outs of every layer, in groups that each fit in memory."""
        budget = self._memory()
        repeats = tuple(range(self.design.repeats))
        bundles = [repeats] if self.protocol.decoder.compact else [(r,) for r in repeats]
        # What fixes the training images and the decoders, and nothing that fixes only the tests.
        device = torch.device(self.design.device).type
        display = replace(self.display, travel=(1, 1), device=device)
        setting = (self._fingerprint, display, replace(self.protocol, trials=0, canvas=None))
        groups: list[list[Readout]] = []
        for name in self.layers:
            for bundle in bundles:
                key = cache_key(*setting, name, self.network.signatures[name], bundle)
                readout = Readout(self.network.layers[name], bundle, self.protocol, key)
                if readout.size > budget:
                    raise UserError(
                        f"a decoder of {name} needs {readout.size / 1e9:.1f} GB to train, more "
                        f"than the {budget / 1e9:.1f} GB allowed; raise --memory or change --layers"
                    )
                if not groups or sum(r.size for r in groups[-1]) + readout.size > budget:
                    groups.append([])
                groups[-1].append(readout)
        return groups

    def trained(self) -> Iterator[list[Readout]]:
        """Each group in turn, trained or loaded, and freed when the next is asked for."""
        groups = self.plan()
        while groups:
            group = groups.pop(0)
            train(self.network, self.display, group, self._cache, f"{self.name}: training")
            for readout in group:
                self.images_trained[readout.layer.name] = readout.seen
                self.converged[readout.layer.name] = readout.converged
            yield group
            group.clear()

    def respond(
        self,
        configurations: Sequence[Configuration],
        trials: int | None = None,
        stream: Stream = Stream.TEST,
    ) -> Hits:
        """Whether each layer's decoders answer each trial rightly."""
        trials = trials or self.protocol.trials
        right = self.display.trials(trials, stream)["offset"].to_numpy() > 0
        tests = [
            Series(
                cache_key(stream, trials, self.display.flankers(c)),
                trials,
                partial(self.display.test, c, trials, stream=stream),
            )
            for c in configurations
        ]
        hits = torch.stack(self.evidence(tests, "testing", lambda m: m > 0)).numpy() == right
        return {
            layer: {c.name: found for c, found in zip(configurations, hits[:, i], strict=True)}
            for i, layer in enumerate(self.layers)
        }

    def evidence(
        self,
        series: Sequence[Series],
        label: str,
        keep: Callable[[Tensor], Tensor] = lambda margins: margins,
        similar: bool = False,
    ) -> list[Tensor]:
        """What is kept of the evidence for "right" in each series, (layers, repeats, images).

        A killed run resumes. `similar` says that a series' images differ in few places.
        """
        similar = similar and self._tested.gains_from_similar(self.display.training(0, 1)[0])
        batch = self.batch * (SIMILAR_BATCHES if similar else 1)
        shown = cache_key(label, self.display, self._tested.front, *(s.key for s in series))
        keys, parts = [], []
        for group in self.trained():
            keys.append(cache_key([readout.key for readout in group], shown))
            done: list[Tensor] = self._cache.load(keys[-1]) or []
            checkpoints, left = Checkpoints(), series[len(done) :]
            total = sum(one.count for one in left)
            with progress(label=f"{self.name}: {label}", total=total, unit="image") as bar:
                for one in left:
                    kept = []
                    for images in one.batches(batch):
                        pays = similar and len(images) > 2 * self.batch
                        kept.append(keep(self._margins(images, group, pays)))
                        bar.update(len(images))
                    done.append(torch.cat(kept, dim=1).cpu())
                    checkpoints.offer(partial(self._cache.save, keys[-1], done))
            parts.append(done)
        for key in keys:
            self._cache.drop(key)
        joined = (torch.cat(groups) for groups in zip(*parts, strict=True))
        return [found.unflatten(0, (len(self.layers), -1)) for found in joined]

    def _margins(self, images: Tensor, group: Sequence[Readout], similar: bool) -> Tensor:
        def decode(name: str, features: Tensor) -> Tensor:
            return torch.cat([r.decoder(features) for r in group if r.layer.name == name], dim=1)

        layers = dict.fromkeys(readout.layer.name for readout in group)
        # A network that squeezes its activity would lose the batch axis of a single image.
        several = images.expand(2, -1, -1, -1) if len(images) == 1 else images
        found = self._tested.read(several, layers, decode, similar)
        return torch.cat([found[name][: len(images)] for name in layers], dim=1).T

    def _memory(self) -> float:
        """The bytes that decoders may take: as the user says, or half of the device's."""
        if self.design.memory:
            return self.design.memory * 1e9
        if torch.device(self.design.device).type == "cuda":
            return torch.cuda.get_device_properties(self.design.device).total_memory / 2
        return psutil.virtual_memory().total / 2
