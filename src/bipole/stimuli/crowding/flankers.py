"""What surrounds the target: a grid of shapes, or a drawing made of lines."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bipole.errors import UserError
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.shapes import Shape, coverage, draw_segments, rotation

MAX_CELLS = 41


Changes = tuple[tuple[str, Any], ...]
VARIED = ("background", "target_colour", "flanker_colour", "tilt", "ppd", "eccentricity")
"""The fields of `Geometry` that may differ between the displays of one run."""


class Flankers(ABC):
    """Anything that can draw itself around a target."""

    @abstractmethod
    def planes(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """The five planes of `Shape.planes`, with the target's place at the centre."""

    def draw(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """How much of each pixel is covered, (H, W)."""
        return coverage(self.planes(geometry, seed))


@dataclass(frozen=True)
class Configuration:
    """A named display. `base` names the smaller one that it extends, and `lone` its target alone.

    `large` displays go with the tall vernier that the gestalt and line experiments need.
    `changes` are this display's own values of fields of the run's geometry.
    """

    name: str
    flankers: Flankers | None = None
    base: str | None = None
    large: bool = False
    changes: Changes = ()
    lone: str = "vernier"

    def within(self, geometry: Geometry) -> Geometry:
        """The run's geometry with this display's changes."""
        try:
            return replace(geometry, **dict(self.changes))
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from error


def trim(planes: Tensor) -> Tensor:
    """Cut the empty margins evenly, so that the centre stays the centre."""
    for axis in (-2, -1):
        used = coverage(planes).amax(-3 - axis) > 0
        margin = int((used | used.flip(0)).byte().argmax())
        planes = planes.narrow(axis, margin, planes.shape[axis] - 2 * margin)
    return planes


def _arrange(shapes: Sequence[Shape], places: Any, size: int, geometry: Geometry) -> Tensor:
    """Shapes of one `size` at (N, 2) places to the right and up, all turned by the tilt."""
    places = (torch.tensor(places).double() @ rotation(geometry.tilt)).round(decimals=4)
    whole = places.round().long()
    right, up = whole.abs().amax(0).tolist()
    side = len(shapes[0].planes(size, geometry.stroke)[0])
    planes = torch.zeros(5, 2 * up + side, 2 * right + side)
    for shape, (x, y), rest in zip(shapes, whole.tolist(), (places - whole).tolist(), strict=True):
        new = shape.planes(size, geometry.stroke, geometry.tilt, rest)
        old = planes[:, up - y :, right + x :][:, :side, :side]
        old.copy_(new.where(coverage(new) > coverage(old), old))
    return trim(planes)


def _outline(name: str, degrees: float) -> Shape:
    return Shape(name.lower(), degrees)


@dataclass(frozen=True)
class Grid(Flankers):
    """Rows of shapes, with None for an empty cell. The vernier sits in the middle cell."""

    rows: tuple[tuple[Shape | None, ...], ...]

    def __post_init__(self) -> None:
        widths = [len(row) for row in self.rows]
        if len(set(widths)) > 1:
            raise UserError(f"the grid is ragged: its rows have {widths} cells")
        size = f"{len(widths)} by {widths[0]}"
        if len(widths) % 2 == 0 or widths[0] % 2 == 0:
            raise UserError(f"rows and columns must be odd in number, not {size}")
        if max(len(widths), widths[0]) > MAX_CELLS:
            raise UserError(f"a grid has at most {MAX_CELLS} rows and columns, not {size}")

    @classmethod
    def parse(cls, text: str, shape: Callable[[str, float], Shape] = _outline) -> "Grid":
        """Read `. star . / square@45 square square@45 / . star .`; `shape` looks names up."""

        def cell(word: str) -> Shape | None:
            name, turned, angle = word.partition("@")
            try:
                degrees = float(angle) if turned else 0.0
            except ValueError:
                degrees = math.nan
            if not math.isfinite(degrees):
                raise UserError(f"{word!r} needs a number of degrees after the @")
            return None if word == "." else shape(name, degrees)

        return cls(tuple(tuple(map(cell, row.split())) for row in text.split("/")))

    def __str__(self) -> str:
        return " / ".join(" ".join(str(shape or ".") for shape in row) for row in self.rows)

    @property
    def centre(self) -> Shape | None:
        """The shape around the vernier."""
        return self.rows[len(self.rows) // 2][len(self.rows[0]) // 2]

    @property
    def shapes(self) -> list[Shape]:
        """The shape in every filled cell."""
        return [shape for row in self.rows for shape in row if shape]

    @property
    def is_uniform_row(self) -> bool:
        """Whether this is one row of a single shape."""
        return len(self.rows) == 1 and len(set(self.rows[0])) == 1

    def planes(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """The shapes in their cells; `seed` draws the jitter."""
        counts, jitter = np.array([len(self.rows), len(self.rows[0])]), geometry.jitter
        shifts = np.random.default_rng(seed).integers(-jitter, jitter + 1, (*counts, 2))
        shifts[tuple(counts // 2)] = 0
        cells = np.argwhere([[shape is not None for shape in row] for row in self.rows])
        places = (cells - counts // 2) * (geometry.cell + geometry.spacing) + shifts[*cells.T]
        return _arrange(self.shapes, places[:, ::-1] * [1, -1], geometry.cell, geometry)


@dataclass(frozen=True)
class Pair(Flankers):
    """Two shapes of the target's own size, `distance` pixels to its left and right."""

    shape: Shape
    distance: float

    def planes(self, geometry: Geometry, seed: int = 0) -> Tensor:
        places = [(side * self.distance, 0.0) for side in (-1, 1)]
        return _arrange([self.shape] * 2, places, geometry.height(large=False), geometry)


Segment = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Drawing(Flankers):
    """Segments to the right of the vernier, in vernier heights, mirrored to its left."""

    segments: tuple[Segment, ...]

    def planes(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """The segments, with their ends on whole pixels unless they are tilted."""
        height = geometry.height(large=True)
        right = (torch.tensor(self.segments) * torch.tensor([height, height - 1])).round()
        both = torch.cat([right, right * torch.tensor([-1, 1])]).double() @ rotation(geometry.tilt)
        width, tall = (2 * (both.abs().amax((0, 1)) + geometry.stroke).ceil() + 1).int().tolist()
        ink = draw_segments(both, (tall, width), geometry.stroke)
        return trim(functional.pad(ink[None], (0, 0, 0, 0, 0, 4)))
