"""The textbook motion displays, as `(T, 1, H, W)` films.

Lengths are in degrees, speeds in degrees per second and durations in milliseconds. Each display
is described upright, and `rotation_deg` turns all of it counter-clockwise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bipole.stimuli import moving
from bipole.stimuli.screen import Screen

LINE_WIDTH = 0.19


@dataclass(frozen=True)
class Grating:
    """Stripes of a `sine` or `square` profile. `phase` is in cycles."""

    wave: str = "sine"
    wavelength: float = 1.0
    contrast: float = 0.8
    phase: float = 0.0

    def at(self, screen: Screen, across: Tensor) -> Tensor:
        """The contrast at each distance across the stripes."""
        cycles = across / self.wavelength + self.phase
        if self.wave == "sine":
            return self.contrast * torch.cos(2 * math.pi * cycles)
        from_crest = ((cycles + 0.5) % 1 - 0.5) * self.wavelength
        return self.contrast * (2 * screen.within(from_crest, self.wavelength / 4) - 1)


def disc(screen: Screen, size: float, diameter: float) -> Tensor:
    """A central disc of 1 on 0."""
    return screen.within(torch.hypot(*screen.axes(size)), diameter / 2)


def drifting(
    screen: Screen, grating: Grating, diameter: float, speed: float, rotation_deg: float, ms: float
) -> Tensor:
    """A grating that drifts to the right in a round window."""
    x, _ = screen.axes(diameter + 1, rotation_deg)
    stripes = grating.at(screen, x - speed * screen.clock(ms))
    return screen.show(stripes * disc(screen, diameter + 1, diameter))


def flickering(
    screen: Screen, grating: Grating, diameter: float, speed: float, rotation_deg: float, ms: float
) -> Tensor:
    """The mean of two such gratings that drift in opposite directions: counterphase flicker."""
    one, other = (drifting(screen, grating, diameter, s, rotation_deg, ms) for s in (-speed, speed))
    return (one + other) / 2


def oblique_bar(
    screen: Screen,
    length: float,
    contrast: float,
    speed: float,
    slant: float,
    rotation_deg: float,
    ms: float,
) -> tuple[Tensor, Tensor]:
    """A bar that moves to the right with its normal `slant` degrees off, and its middle."""
    x, y = screen.axes(6.0, rotation_deg)
    x = x - speed * screen.clock(ms)
    cos, sin = math.cos(math.radians(slant)), math.sin(math.radians(slant))
    line, along = screen.within(x * cos + y * sin, LINE_WIDTH / 2), y * cos - x * sin
    bar = line * screen.within(along, length / 2)
    return screen.show(contrast * bar), line * screen.within(along, 0.15)


def barberpole(
    screen: Screen,
    grating: Grating,
    width: float,
    speed: float,
    slant: float,
    rotation_deg: float,
    ms: float,
    occluders: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Stripes that drift `slant` degrees off a lying slot three times as long as wide; the slot.

    Panels of the contrast `occluders` lie along its long sides, and reach beyond its ends.
    """
    size = 3 * width + 1.5
    (x, y), (across, _) = screen.axes(size, rotation_deg), screen.axes(size, rotation_deg + slant)
    band = screen.within(y, width / 2)
    slot = band * screen.within(x, 1.5 * width)
    stripes = grating.at(screen, across - speed * screen.clock(ms))
    return screen.show(stripes * slot + occluders * (1 - band)), slot


def plaid(
    screen: Screen,
    gratings: Sequence[Grating],
    normals: Sequence[float],
    speed: float,
    rotation_deg: float,
    ms: float,
) -> tuple[Tensor, Tensor]:
    """Gratings added in a round window, all carried to the right; and the window's middle."""
    time, parts = screen.clock(ms), []
    for grating, normal in zip(gratings, normals, strict=True):
        travelled = speed * math.cos(math.radians(normal)) * time
        parts.append(grating.at(screen, screen.axes(5.0, rotation_deg + normal)[0] - travelled))
    return screen.show(torch.stack(parts).mean(0) * disc(screen, 5.0, 4.5)), disc(screen, 5.0, 3.0)


def chopsticks(
    screen: Screen,
    height: float,
    contrast: float,
    speed: float,
    rotation_deg: float,
    ms: float,
    occluders: float = 0.0,
) -> tuple[Tensor, list[Tensor]]:
    """Two diagonal bars that slide sideways, so that their crossing rises.

    Also the parts of the bar that moves left, and of the one that moves right, that lie clear of
    the crossing and the ends. Panels of the contrast `occluders` hide the ends.
    """
    x, y = screen.axes(height + 3.0, rotation_deg)
    above = y - speed * screen.clock(ms)
    bars = [screen.within((x - side * above) / math.sqrt(2), LINE_WIDTH / 2) for side in (1, -1)]
    band = screen.within(y, height / 2)
    clear = screen.within(y, height / 2 - 0.3) * (1 - screen.within(above, 0.3))
    film = screen.show(contrast * torch.maximum(*bars) * band + occluders * (1 - band))
    return film, [bar * clear for bar in bars]


def curveball(
    screen: Screen,
    grating: Grating,
    sigma: float,
    speed: float,
    drift: float,
    rotation_deg: float,
    ms: float,
) -> Tensor:
    """A Gabor patch that moves to the right while its lying stripes drift upwards."""
    (x, y), time = screen.axes(4.5, rotation_deg), screen.clock(ms)
    envelope = torch.exp(-((x - speed * time) ** 2 + y**2) / (2 * sigma**2))
    return screen.show(envelope * grating.at(screen, y - drift * time))


def dots(
    screen: Screen,
    size: float,
    speeds: Tensor,
    rotation_deg: float,
    seed: int,
    coherence: float = 1.0,
) -> Tensor:
    """Bright dots with the `(T - 1, N)` rightward `speeds`. Each frame, some may jump instead."""
    steps = speeds[..., None] * moving.heading(rotation_deg, screen.per_frame(1.0))
    return screen.show(moving.dots(screen.side(size), steps, seed, coherence))
