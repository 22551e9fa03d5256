"""Outline shapes, and how their strokes become pixels."""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bipole.errors import unknown
from bipole.stimuli.crowding.figures import FIGURES

# Corners, the angle of the first in degrees, and the radius of every other corner.
POLYGONS = {
    "square": (4, 45.0, 1.0),
    "circle": (64, 0.0, 1.0),
    "hexagon": (6, 0.0, 1.0),
    "octagon": (8, 22.5, 1.0),
    "diamond": (4, 0.0, 1.0),
    "star": (14, 90.0, 0.7),
    "star4": (8, 90.0, 0.5),
}
FILLED = "filled_"
BLOB = re.compile(r"blob(\d{1,6})")


def draw_segments(segments: Tensor, size: tuple[int, int], stroke: float) -> Tensor:
    """Anti-aliased strokes. `segments` is (N, 2 ends, xy), from the picture's centre, y upwards."""
    ys = (size[0] - 1) / 2 - torch.arange(size[0], dtype=torch.float64)
    xs = torch.arange(size[1], dtype=torch.float64) - (size[1] - 1) / 2
    pixels = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)
    nearest = torch.full(size, math.inf, dtype=torch.float64)
    for start, end in segments.double():
        along = end - start
        share = ((pixels - start) @ along / (along @ along).clamp(min=1e-12)).clamp(0, 1)
        nearest = nearest.minimum((pixels - start - share[..., None] * along).norm(dim=-1))
    return (stroke / 2 + 0.5 - nearest).clamp(0, 1).round(decimals=6).float()


def closed(corners: Tensor) -> Tensor:
    """The segments of the polygon through `corners`."""
    return torch.stack([corners, corners.roll(-1, 0)], dim=1)


def _polar(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A shape's corners as angles in degrees and radii, at most 1."""
    if blob := BLOB.fullmatch(name):
        random = np.random.default_rng(int(blob[1]))
        count = int(random.integers(5, 10))
        turns = (np.arange(count) + random.uniform(-0.25, 0.25, count)) / count + random.random()
        radii = random.uniform(0.62, 1.0, count)
        return 360 * turns, radii / radii.max()
    count, first, inner = POLYGONS[name]
    return first + 360 * np.arange(count) / count, np.resize([1.0, inner], count)


def _corners(name: str, degrees: float, cell: int, stroke: float) -> Tensor:
    angles, radii = _polar(name)
    reach = (cell - stroke) / 2
    if name == "square":  # One pixel inside its cell, so that neighbours do not merge.
        reach = (reach - 1) * math.sqrt(2)
    turned = np.radians(angles + degrees)
    return torch.from_numpy(reach * radii[:, None] * np.stack([np.cos(turned), np.sin(turned)], 1))


def rotation(degrees: float) -> Tensor:
    """The matrix by which rows of (x, y) are multiplied to turn them counter-clockwise."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.tensor([[cos, sin], [-sin, cos]], dtype=torch.float64).round(decimals=12)


def _places(side: int, shift: Tensor) -> Tensor:
    steps = torch.arange(side, dtype=torch.float64) - (side - 1) / 2
    return torch.stack(torch.meshgrid(steps, -steps, indexing="xy"), -1) - shift


@lru_cache(1024)
def _ink(name: str, degrees: float, cell: int, stroke: float, side: int, *moved: float) -> Tensor:
    shift = torch.tensor(moved, dtype=torch.float64)
    if name == "gabor":
        across, along = (_places(side, shift) @ rotation(-degrees) / cell).float().unbind(-1)
        ink = torch.cos(4.5 * math.pi * across) * torch.exp(-(across**2 + along**2) / 0.1)
        return ink * (across.hypot(along) < 0.6)
    if name in FIGURES:
        reach = (cell - stroke) / 2 - (name == "square_sides")
        ends = torch.tensor([pair for path in FIGURES[name] for pair in pairwise(path)]).double()
        return draw_segments(reach * ends @ rotation(degrees) + shift, (side, side), stroke)
    edges = closed(_corners(name.removeprefix(FILLED), degrees, cell, stroke))
    outline = draw_segments(edges + shift, (side, side), stroke)
    if not name.startswith(FILLED):
        return outline
    seen = torch.view_as_complex(edges - _places(side, shift)[:, :, None, None])
    first, second = seen.unbind(-1)
    return outline.maximum((second * first.conj()).angle().sum(-1).abs() > math.pi)


@dataclass(frozen=True)
class Shape:
    """A named figure, a random closed one (`blob7`) or a picture, turned by `degrees`.

    A picture is `(4, H, W)`: its opacity, and its colours multiplied by that.
    """

    name: str
    degrees: float = 0.0
    picture: Tensor | None = field(default=None, compare=False, repr=False)
    digest: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        bare = self.name.removeprefix(FILLED)
        if self.picture is not None:
            object.__setattr__(self, "digest", zlib.crc32(self.picture.numpy().tobytes()))
        elif not (bare in POLYGONS or BLOB.fullmatch(bare) or self.name in (*FIGURES, "gabor")):
            others = ["blob1", "filled_square", "square_sides", "letter_h", "tee", "bars", "gabor"]
            raise unknown("shape", self.name, [*POLYGONS, *others, "or a picture file"])

    def __str__(self) -> str:
        return f"{self.name}@{self.degrees:g}" if self.degrees else self.name

    def planes(
        self, cell: int, stroke: float, tilt: float = 0.0, shift: Sequence[float] = (0, 0)
    ) -> Tensor:
        """The shape, moved right and up by `shift`, on a square that holds it at any angle.

        The five planes are the ink, which is signed for a Gabor, and then those of a picture.
        """
        side = cell + 2 * math.ceil(0.21 * cell + stroke)
        planes = torch.zeros(5, side, side)
        if self.picture is None:
            planes[0] = _ink(self.name, self.degrees + tilt, cell, stroke, side, *shift)
            return planes
        shape = self.picture.shape[1:]
        height, width = (max(1, round(n * cell / max(shape))) for n in shape)
        small = functional.interpolate(
            self.picture[None], (height, width), mode="bilinear", antialias=True
        )
        left, top = (side - width) // 2, (side - height) // 2
        padded = functional.pad(small, (left, side - width - left, top, side - height - top))
        source = _places(side, torch.tensor(shift)) @ rotation(-self.degrees - tilt)
        grid = (source * torch.tensor([2, -2]) / side).float()[None]
        planes[1:] = functional.grid_sample(padded, grid, align_corners=False)[0].round(decimals=3)
        return planes


def coverage(planes: Tensor) -> Tensor:
    """How much of each pixel `(..., 5, H, W)` planes hide."""
    return planes[..., 0, :, :].abs().maximum(planes[..., 1, :, :])
