"""The screen on which displays in degrees and milliseconds become pixels and frames."""

import math
from dataclasses import dataclass

from torch import Tensor

from bipole.stimuli import moving


@dataclass(frozen=True)
class Screen:
    """`ppd` pixels per degree, `rate` frames per second, and a `background` from 0 to 1."""

    ppd: float = 16.0
    rate: float = 60.0
    background: float = 0.5

    @property
    def frame_ms(self) -> float:
        return 1000 / self.rate

    def side(self, degrees: float) -> int:
        """The pixels across a display of that size: a multiple of 8, as many networks need."""
        return 8 * math.ceil(degrees * self.ppd / 8 - 1e-9)

    def frames(self, ms: float) -> int:
        """The frames that fill a duration."""
        return round(ms / self.frame_ms)

    def per_frame(self, speed: float) -> float:
        """A speed in degrees per second, in pixels per frame."""
        return speed * self.ppd / self.rate

    def axes(self, size: float, rotation_deg: float = 0.0) -> tuple[Tensor, Tensor]:
        """Degrees to the right of and above the centre, (1, H, W), on a display turned so far."""
        right, up = moving.axes(self.side(size), rotation_deg)
        return right / self.ppd, up / self.ppd

    def clock(self, ms: float) -> Tensor:
        """Each frame's time in seconds, (T, 1, 1, 1), with 0 in the middle of the film."""
        return moving.clock(self.frames(ms) + 1) / self.rate

    def within(self, distance: Tensor, limit: float) -> Tensor:
        """1 where `distance` is within `limit` of zero, with an edge one pixel wide."""
        return moving.within(distance * self.ppd, limit * self.ppd)

    def show(self, contrast: Tensor) -> Tensor:
        """The tones of a pattern from -1 to 1, which spans as much as the background allows."""
        return self.background + min(self.background, 1 - self.background) * contrast
