"""A simulated event camera, which turns any film into events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from torch import Tensor

from bipole.errors import UserError
from bipole.event_arrays import EVENT, Events, pack

_DARKEST = 0.05
"""Added to intensity before the logarithm, as a photoreceptor's dark current is."""


@dataclass(frozen=True)
class EventCamera:
    """Each pixel fires when its log intensity has changed by its threshold since it last fired.

    Intensity is interpolated between frames, so keep motion under about a pixel per frame.
    """

    threshold: float = 0.2
    mismatch: float = 0.1
    """SD of the pixels' thresholds, as a share of the mean."""
    noise: float = 0.2
    """Random events per pixel and second."""
    jitter: float = 0.1
    """SD of the timestamps' error, in ms."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.threshold >= 0.01 and min(self.mismatch, self.noise, self.jitter) >= 0):
            raise UserError("the threshold must be at least 0.01, and no noise can be negative")

    def record(self, film: Iterable[Tensor], interval: float) -> Events:
        """All events for ``(C, H, W)`` frames that lie ``interval`` milliseconds apart."""
        return np.concatenate([np.empty(0, EVENT), *self.stream(zip(film, count(0.0, interval)))])

    def stream(self, frames: Iterable[tuple[Tensor, float]]) -> Iterator[Events]:
        """One packet per step between frames, given with their times in ms, as a `Clip` is."""
        random = np.random.default_rng(self.seed)
        before = None
        for image, end in frames:
            width = image.shape[-1]
            light = image.detach().cpu().numpy().reshape(-1, image.shape[-2] * width).mean(0)
            now = np.log(light + _DARKEST)
            if before is None:
                steps = self.threshold * random.lognormal(0, self.mismatch, len(now))
                before, start, level = now, end, now + steps * random.uniform(-0.5, 0.5, len(now))
                continue
            crossings = np.trunc((now - level) / steps).astype(int)
            firing = np.flatnonzero(crossings)
            counts = np.abs(crossings[firing]).astype(np.int64)
            pixels = np.repeat(firing, counts)
            rank = np.arange(len(pixels)) - np.repeat(counts.cumsum() - counts, counts) + 1
            signs = np.sign(crossings[pixels])
            reached = level[pixels] + signs * rank * steps[pixels]
            t = start + (end - start) * (reached - before[pixels]) / (now - before + 1e-12)[pixels]
            t = (t + random.normal(0, self.jitter, len(t))).clip(start, end)

            stray = random.poisson(self.noise * len(now) * (end - start) / 1000)
            t = np.append(t, random.uniform(start, end, stray))
            pixels = np.append(pixels, random.integers(len(now), size=stray))
            signs = np.append(signs, random.choice([-1, 1], stray))
            events = pack((1000 * t).round(), pixels % width, pixels // width, signs)
            yield events[np.argsort(t, kind="stable")]
            before, start, level = now, end, level + crossings * steps
