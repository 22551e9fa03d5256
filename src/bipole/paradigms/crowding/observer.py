"""Testing: a network with trained decoders answers trials, as an observer would."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.io.cache import Checkpoints, cache_key
from bipole.measure.verdicts import Judge
from bipole.paradigms.crowding.bench import Bench
from bipole.paradigms.crowding.store import Store
from bipole.paradigms.crowding.training import Readout
from bipole.progress import progress
from bipole.stimuli.crowding.display import Stream
from bipole.stimuli.crowding.flankers import Configuration

# Pixels per test batch: on a CPU few enough for the cache, on a GPU enough to fill it.
BATCH_PIXELS = {"cpu": 160_000, "cuda": 4_500_000}
SIMILAR_BATCHES = 16  # Similar images take less room, and share more work in a larger batch.

Hits = dict[str, dict[str, NDArray[np.bool_]]]  # Layer, then display, then (repeats, trials).
Front = Callable[[Tensor, Tensor, float], Tensor]
"""A circuit before the network. It takes images, and the target's place and eccentricity."""


@dataclass(frozen=True)
class Series:
    """Images drawn in `batches` of a given size, with each one's target at `places`.

    On one display, `key` fixes them all.
    """

    key: str
    places: Tensor
    eccentricity: float
    batches: Callable[[int], Iterable[Tensor]]


@dataclass(frozen=True)
class Observer:
    """The decoders of a `store`, which were trained on the plain network, behind a `front` end.

    `reading` maps each layer that is tested to the layer whose decoders read it. By default every
    trained layer is read by its own.
    """

    store: Store
    front: Front | None = None
    reading: Mapping[str, str] = field(default_factory=dict)

    @property
    def bench(self) -> Bench:
        return self.store.bench

    @property
    def layers(self) -> list[str]:
        return list(self.reading or self.bench.network.layers)

    @property
    def judge(self) -> Judge:
        return Judge(self.bench.display.answers)

    @property
    def batch(self) -> int:
        """Images per test pass."""
        pixels = BATCH_PIXELS.get(torch.device(self.bench.design.device).type, BATCH_PIXELS["cuda"])
        return max(4, 16 * (pixels // (16 * np.prod(self.bench.display.canvas).item())))

    def behind(self, front: Front | None) -> "Observer":
        """The same trained decoders, tested behind another front end."""
        return replace(self, front=front)

    def only(self, *layers: str) -> "Observer":
        """The same observer, tested at fewer layers."""
        return replace(self, reading={layer: layer for layer in layers})

    def respond(
        self,
        configurations: Sequence[Configuration],
        trials: int | None = None,
        stream: Stream = Stream.TEST,
    ) -> Hits:
        """Whether each layer's decoders answer each trial rightly."""
        display, trials = self.bench.display, trials or self.bench.protocol.trials
        tests = [
            Series(
                cache_key(stream, trials, c),
                display.places(c, trials, stream),
                c.within(display.geometry).told_eccentricity,
                partial(display.test, c, trials, stream=stream),
            )
            for c in configurations
        ]
        chosen = torch.stack(self.evidence(tests, "testing", lambda e: e.argmax(-1).byte()))
        hits = chosen.numpy() == display.trials(trials, stream)["answer"].to_numpy()
        return {
            layer: {c.name: found for c, found in zip(configurations, hits[:, i], strict=True)}
            for i, layer in enumerate(self.layers)
        }

    def evidence(
        self,
        series: Sequence[Series],
        label: str,
        keep: Callable[[Tensor], Tensor] = lambda logits: logits,
        similar: bool = False,
    ) -> list[Tensor]:
        """What is kept of the logits in each series, (layers, repeats, images, answers).

        A killed run resumes. `similar` says that a series' images differ in few places.
        """
        bench, cache = self.bench, self.store.cache
        # A recurrent circuit in front spreads a change over the whole image.
        similar = similar and not self.front
        similar = similar and bench.network.gains_from_similar(bench.display.training(0, 1)[0])
        shown = cache_key(label, bench.display, self.front, self.layers, *(s.key for s in series))
        keys, parts = [], []
        for group in self.store:
            readers = {
                layer: own
                for layer in self.layers
                if (own := [r for r in group if r.layer.name == self.reading.get(layer, layer)])
            }
            if not readers:
                continue
            keys.append(cache_key([readout.key for readout in group], shown))
            done: list[Tensor] = cache.load(keys[-1]) or []
            checkpoints, left = Checkpoints(), series[len(done) :]
            total = sum(len(one.places) for one in left)
            with progress(label=f"{bench.name}: {label}", total=total, unit="image") as bar:
                for one in left:
                    done.append(
                        torch.cat([keep(e) for e in self._logits(one, readers, similar)], 1).cpu()
                    )
                    bar.update(len(one.places))
                    checkpoints.offer(partial(cache.save, keys[-1], done))
            parts.append(done)
        for key in keys:
            cache.drop(key)
        joined = (torch.cat(groups) for groups in zip(*parts, strict=True))
        return [found.unflatten(0, (len(self.layers), -1)) for found in joined]

    def _logits(
        self, series: Series, readers: Mapping[str, Sequence[Readout]], similar: bool
    ) -> Iterator[Tensor]:
        """Each batch's logits, (layers and repeats, images, answers)."""

        def decode(name: str, features: Tensor) -> Tensor:
            return torch.cat([readout.decoder(features) for readout in readers[name]], dim=1)

        size = self.batch * (SIMILAR_BATCHES if similar else 1)
        for images, places in zip(series.batches(size), series.places.split(size), strict=True):
            with torch.no_grad():
                seen = self.front(images, places, series.eccentricity) if self.front else images
            # A network that squeezes its activity would lose the batch axis of a single image.
            several = seen.expand(2, -1, -1, -1) if len(seen) == 1 else seen
            found = self.bench.network.read(
                several, readers, decode, similar and len(seen) > 2 * self.batch
            )
            yield torch.cat([found[name][: len(seen)] for name in readers], dim=1).transpose(0, 1)
