"""What surrounds the vernier: a grid of shapes, or a drawing made of lines."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from bipole.errors import UserError
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.shapes import Shape, draw_segments

MAX_CELLS = 41


class Flankers(Protocol):
    """Anything that can draw itself around a vernier."""

    def draw(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """Ink from 0 to 1, (H, W), with the vernier's place at the centre."""


@dataclass(frozen=True)
class Configuration:
    """A named display. `base` names the smaller one that it extends, if any.

    `large` displays go with the tall vernier that the gestalt and line experiments need.
    """

    name: str
    flankers: Flankers | None = None
    base: str | None = None
    large: bool = False


def trim(ink: Tensor) -> Tensor:
    """Cut the empty margins evenly, so that the centre stays the centre."""
    for axis in (0, 1):
        used = ink.amax(1 - axis) > 0
        margin = int((used | used.flip(0)).byte().argmax())
        ink = ink.narrow(axis, margin, ink.shape[axis] - 2 * margin)
    return ink


def _outline(name: str, degrees: float) -> Shape:
    return Shape(name.lower(), degrees)


@dataclass(frozen=True)
class Grid:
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

    def draw(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """The shapes in their cells; `seed` draws the jitter."""
        sprites = {s: s.draw(geometry.cell, geometry.stroke) for s in set(self.shapes)}
        side = len(next(iter(sprites.values())))
        pitch, jitter = geometry.cell + geometry.spacing, geometry.jitter
        counts = np.array([len(self.rows), len(self.rows[0])])
        ink = torch.zeros(((counts - 1) * pitch + side + 2 * jitter).tolist())
        shifts = np.random.default_rng(seed).integers(-jitter, jitter + 1, (*counts, 2))
        shifts[tuple(counts // 2)] = 0
        for row, column in np.ndindex(*counts):
            if shape := self.rows[row][column]:
                top, left = np.array([row, column]) * pitch + jitter + shifts[row, column]
                ink[top : top + side, left : left + side].clamp_(min=sprites[shape])
        return trim(ink)


Segment = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Drawing:
    """Segments to the right of the vernier, in vernier heights, mirrored to its left."""

    segments: tuple[Segment, ...]

    def draw(self, geometry: Geometry, seed: int = 0) -> Tensor:
        """The segments, with their ends on whole pixels."""
        height = geometry.height(large=True)
        right = (torch.tensor(self.segments) * torch.tensor([height, height - 1])).round()
        width, tall = (2 * (right.abs().amax((0, 1)) + geometry.stroke).ceil() + 1).int().tolist()
        both = torch.cat([right, right * torch.tensor([-1, 1])])
        return trim(draw_segments(both, (tall, width), geometry.stroke))
