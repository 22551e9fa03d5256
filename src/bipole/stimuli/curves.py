"""Two long curves that wind side by side without meeting, and lines that cross them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, spatial
from torch import Tensor

Line = NDArray[np.complex128]
"""Points x + iy in pixels, one pixel apart along the path."""

Layout = Literal["spiral", "meander"]
LAYOUTS: tuple[Layout, ...] = ("spiral", "meander")
MARGIN, DOT = 12, 2.5  # The blank border, and the radius of a dot.


@dataclass(frozen=True)
class Curves:
    """A display of `side` by `side` pixels."""

    pair: tuple[Line, Line]
    lines: tuple[Line, ...]
    side: int

    def draw(self, stroke: float = 1.5, dots: Sequence[complex] = ()) -> Tensor:
        """Anti-aliased strokes of 1 on 0, `(1, H, W)`."""
        points = np.concatenate([_resampled(path, 0.25) for path in (*self.pair, *self.lines)])
        near = np.zeros((self.side, self.side), bool)
        near[tuple(part.round().astype(int).clip(0, self.side - 1) for part in _yx(points))] = True
        near = ndimage.maximum_filter(near, 2 * int(stroke / 2 + 2) + 1)
        distance = spatial.KDTree(np.transpose(_yx(points))).query(np.argwhere(near))[0]
        ink = np.zeros(near.shape, np.float32)
        ink[near] = (stroke / 2 + 0.5 - distance).clip(0, 1)
        rows, columns = np.ogrid[: self.side, : self.side]
        for dot in dots:
            np.maximum(ink, (DOT + 0.5 - abs(columns + 1j * rows - dot)).clip(0, 1), out=ink)
        return torch.from_numpy(ink)[None]

    def clear(self, curve: int, room: float = 6.0) -> NDArray[np.bool_]:
        """For each point of a curve, whether no line comes within `room` pixels of it."""
        if not self.lines:
            return np.ones(len(self.pair[curve]), bool)
        tree = spatial.KDTree(np.transpose(_yx(np.concatenate(self.lines))))
        return tree.query(np.transpose(_yx(self.pair[curve])))[0] > room


def interleaved(
    random: np.random.Generator, length: int, layout: Layout = "spiral", lines: int = 6
) -> Curves:
    """Two curves of `length` pixels, 10 to 16 apart, and random `lines` that avoid their ends."""
    apart, turn = random.uniform(10, 16), np.exp(2j * np.pi * random.random())
    drawn = (_spirals if layout == "spiral" else _meanders)(random, length, apart)
    pair = turn * np.stack([_resampled(path, 1.0)[: length + 1] for path in drawn])
    pair -= complex(*((part.min() + part.max()) / 2 for part in (pair.real, pair.imag)))
    half = max(abs(pair.real).max(), abs(pair.imag).max())
    side, crossing = 2 * int(half + MARGIN), list[Line]()
    while len(crossing) < lines:
        through = random.choice(pair.ravel())
        line = through + np.exp(1j * np.pi * random.random()) * np.arange(-1.5 * side, 1.5 * side)
        line = line[np.maximum(abs(line.real), abs(line.imag)) < half + MARGIN / 2]
        if abs(line[:, None] - pair[:, [0, -1]].ravel()).min() > 8:
            crossing.append(line)
    centre = side / 2 * (1 + 1j)
    first, second = random.permutation(pair + centre)
    return Curves((first, second), tuple(line + centre for line in crossing), side)


def _spirals(random: np.random.Generator, length: int, apart: float) -> list[Line]:
    angle = np.arange(0, np.sqrt(2 * np.pi * length / apart) + 1, 0.005)
    depth, phase = random.uniform(0, 0.08, 2), random.uniform(0, 2 * np.pi, 2)
    radius = 20 + apart * angle / np.pi
    # Both arms are squeezed alike, so that they stay apart.
    both = np.stack([angle, angle + np.pi])
    squeeze = 1 + sum(
        d * np.cos(n * both + p) for n, d, p in zip((2, 3), depth, phase, strict=True)
    )
    return list(radius * squeeze * np.exp(1j * both))


def _meanders(random: np.random.Generator, length: int, apart: float) -> list[Line]:
    radius, straight = random.uniform(26, 34), random.uniform(0.8, 1.2) * 6 * np.sqrt(length)
    along, period = np.arange(0, 1.5 * length + 200, 0.5), straight + np.pi * radius
    limb, within = np.divmod(along, period)
    turned = ((within - straight) / radius).clip(0)
    heading = np.exp(1j * np.where(limb % 2, np.pi - turned, turned))
    sway = np.sin(along / random.uniform(18, 30)) * np.sin(np.pi * within / straight)
    heading *= np.exp(0.25j * sway * (within < straight))
    return [0.5 * np.cumsum(heading) + side * 1j * heading * apart / 2 for side in (-1, 1)]


def _resampled(path: Line, step: float) -> Line:
    along = np.concatenate([[0], np.cumsum(abs(np.diff(path)))])
    return np.interp(np.arange(0, along[-1], step), along, path)


def _yx(points: Line) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return points.imag, points.real
