"""Outline shapes, and how their strokes become pixels."""

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bipole.errors import unknown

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


@lru_cache(256)
def _outline(name: str, degrees: float, cell: int, stroke: float, side: int) -> Tensor:
    angles, radii = _polar(name)
    reach = (cell - stroke) / 2
    if name == "square":  # One pixel inside its cell, so that neighbours do not merge.
        reach = (reach - 1) * math.sqrt(2)
    turned = np.radians(angles + degrees)
    corners = reach * radii[:, None] * np.stack([np.cos(turned), np.sin(turned)], axis=1)
    return draw_segments(closed(torch.from_numpy(corners)), (side, side), stroke)


@dataclass(frozen=True)
class Shape:
    """A named outline, a random closed one (`blob7`) or a picture, turned by `degrees`."""

    name: str
    degrees: float = 0.0
    picture: Tensor | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.picture is None and self.name not in POLYGONS and not BLOB.fullmatch(self.name):
            raise unknown("shape", self.name, [*POLYGONS, "blob1", "blob2", "or a picture file"])

    def __str__(self) -> str:
        return f"{self.name}@{self.degrees:g}" if self.degrees else self.name

    def draw(self, cell: int, stroke: float) -> Tensor:
        """The shape at the centre of a square picture that holds it at any angle."""
        side = cell + 2 * math.ceil(0.21 * cell + stroke)
        if self.picture is not None:
            return self._resample(self.picture, cell, side)
        return _outline(self.name, self.degrees, cell, stroke, side).clone()

    def _resample(self, picture: Tensor, cell: int, side: int) -> Tensor:
        height, width = (max(1, round(n * cell / max(picture.shape))) for n in picture.shape)
        small = functional.interpolate(
            picture[None, None], (height, width), mode="bilinear", antialias=True
        )
        left, top = (side - width) // 2, (side - height) // 2
        padded = functional.pad(small, (left, side - width - left, top, side - height - top))
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        turn = torch.tensor([[[cos, -sin, 0.0], [sin, cos, 0.0]]])
        grid = functional.affine_grid(turn, [1, 1, side, side], align_corners=False)
        turned = functional.grid_sample(padded, grid, align_corners=False)[0, 0]
        return turned.round(decimals=3)
