"""The textbook contour displays, as `(1, H, W)` images. Lengths and angles are in degrees."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.stimuli.screen import Screen

CELL, CELLS, PATH_LENGTH = 1.0, 16, 12
"""A field of Gabors is a grid of 16 by 16 cells of 1°, and 12 of its elements lie on a path."""


@dataclass(frozen=True)
class GaborField:
    """Places `(N, 2)` to the right and up, and orientations. The path's elements come first."""

    places: NDArray[Any]
    orientations: NDArray[Any]
    course: NDArray[Any]
    """The path's direction at each of its elements."""
    sides: NDArray[Any]
    """The side, -1 or 1, to which each of them is turned when it is set off the path."""

    def draw(self, screen: Screen, element_angle: float | None) -> Tensor:
        """The path's elements `element_angle` off its course or, with None, turned at random."""
        orientations = self.orientations.copy()
        if element_angle is not None:
            orientations[:PATH_LENGTH] = self.course + element_angle * self.sides
        side, reach = screen.side(CELLS * CELL), math.ceil(0.45 * CELL * screen.ppd)
        centres = (side - 1) / 2 + self.places * [1, -1] * screen.ppd
        pixels = centres.round().astype(int)[:, :, None] + np.arange(-reach, reach + 1)
        offsets = (pixels - centres[:, :, None]) / screen.ppd
        right, up = offsets[:, 0, None, :], -offsets[:, 1, :, None]
        angle = np.radians(orientations)[:, None, None]
        carrier = np.sin(2 * np.pi * (up * np.cos(angle) - right * np.sin(angle)) / (CELL / 4))
        patches = carrier * np.exp(-(right**2 + up**2) / (2 * (CELL / 8) ** 2))
        wide = side + 2 * (margin := reach + 1)
        index = (pixels[:, 1, :, None] + margin) * wide + pixels[:, 0, None, :] + margin
        image = np.bincount(index.ravel(), patches.ravel(), wide**2).reshape(1, wide, wide)
        inner = torch.from_numpy(image[:, margin:-margin, margin:-margin]).float()
        return screen.show(inner.clamp(-1, 1))


def _path(random: np.random.Generator, angle: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each element lies at the middle of a segment, and the segments meet at about `angle`."""
    while True:
        turns = random.choice([-1, 1], PATH_LENGTH) * angle + random.uniform(-10, 10, PATH_LENGTH)
        course = random.uniform(0, 360) + turns.cumsum()
        ways = np.column_stack([np.cos(np.radians(course)), np.sin(np.radians(course))])
        joins = ways[:-1] + ways[1:]
        joins *= random.uniform(0.75, 1.25, (len(joins), 1)) / np.hypot(*joins.T)[:, None]
        places = CELL * np.vstack([[0, 0], joins.cumsum(0)])
        room = CELLS * CELL / 2 - CELL
        low, high = -room - places.min(0), room - places.max(0)
        apart = np.hypot(*(places - places[:, None]).T) + CELL * np.eye(PATH_LENGTH)
        if (low < high).all() and apart.min() >= 0.75 * CELL:
            return places + random.uniform(low, high), course


def gabor_field(random: np.random.Generator, path_angle: float) -> GaborField:
    """The display of Field, Hayes & Hess (1993), in the proportions of Doshi et al. (2025).

    Each of the path's elements replaces the nearest one of a jittered grid.
    """
    path, course = _path(random, path_angle)
    cells = CELL * (np.mgrid[:CELLS, :CELLS].reshape(2, -1).T - (CELLS - 1) / 2)
    for place in path:
        cells = np.delete(cells, np.hypot(*(cells - place).T).argmin(), axis=0)
    # Of several jitters for each cell, the first that stays clear of the path.
    tries = cells[:, None] + random.uniform(-0.25, 0.25, (len(cells), 16, 2)) * CELL
    room = np.linalg.norm(tries[:, :, None] - path, axis=-1).min(-1).clip(None, 0.6 * CELL)
    places = np.vstack([path, tries[np.arange(len(cells)), room.argmax(1)]])
    orientations = random.uniform(0, 360, len(places))
    return GaborField(places, orientations, course, random.choice([-1, 1], PATH_LENGTH))


KANIZSA_SIZE = 10.0


def kanizsa(
    screen: Screen, side: float, radius: float, contrast: float, rotation_deg: float, aligned: bool
) -> Tensor:
    """Four discs at a square's corners. A quarter of each is missing, inwards or else outwards."""
    x, y = (axis.abs() - side / 2 for axis in screen.axes(KANIZSA_SIZE, rotation_deg))
    sign = -1 if aligned else 1
    mouth = (sign * x * screen.ppd + 0.5).clamp(0, 1) * (sign * y * screen.ppd + 0.5).clamp(0, 1)
    return screen.show(contrast * screen.within(torch.hypot(x, y), radius) * (1 - mouth))


@dataclass(frozen=True)
class BarTexture:
    """Nothdurft's display: 16 by 16 bars, of which a figure of 4 by 8 differs in orientation."""

    spacing: float = 0.875
    polarity: float = 1.0

    def draw(
        self,
        screen: Screen,
        random: np.random.Generator,
        contrast: float,
        noise: float,
        upright: bool,
    ) -> Tensor:
        """Going outwards, the bars turn by `noise` each, but by `contrast` across the outline."""
        row, column = np.mgrid[:16, :16] - 7.5
        inside = (abs(row) < 2) & (abs(column) < 4)
        turn = noise * (abs(row) + abs(column)) - (contrast - noise) * (
            inside.T if upright else inside
        )
        angle = random.uniform(0, 180) + random.choice([-1, 1]) * turn
        angle = np.radians(angle + random.normal(0, 2, row.shape))
        jitter = random.uniform(-1, 1, (2, 16, 16)) / 14
        bars = torch.tensor(np.stack([column + jitter[0], jitter[1] - row, angle])).float()
        x, y = screen.axes(16 * self.spacing)
        cell = [(v / self.spacing + 8).long().clamp(0, 15) for v in (-y, x)]
        right, up, angles = bars[:, cell[0], cell[1]]
        x, y = x - right * self.spacing, y - up * self.spacing
        along, across = x * angles.cos() + y * angles.sin(), y * angles.cos() - x * angles.sin()
        ink = screen.within(along, 0.32 * self.spacing) * screen.within(across, self.spacing / 14)
        return screen.show(self.polarity * ink)

    def figure(self, screen: Screen, upright: bool, grow: float = 0.0) -> Tensor:
        """Where the figure lies, widened by `grow` bars on each side."""
        x, y = (axis.abs() / self.spacing for axis in screen.axes(16 * self.spacing))
        return (x < (2 if upright else 4) + grow) & (y < (4 if upright else 2) + grow)
