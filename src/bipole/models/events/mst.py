"""MST for events: the motion of a wide field, which tells MT what to expect along an edge.

Each cell holds one pattern of flow: a shift, a turn and an expansion. A straight edge fixes only
a part of that pattern, and its ends or other edges fix the rest. The cell is a Kalman filter on
V1's coarse measurements, and no column. What it has not seen for a while fades to rest.
"""

import math
from typing import NamedTuple

import numpy as np

from bipole.event_arrays import Size
from bipole.models.events.coarse import BIN, TILE, Coarse
from bipole.models.events.compiled import Array, inline, inner

_TERMS = 4
_RADIUS = 100.0
"""A turn and an expansion are given as their speeds this many pixels from the sensor's centre."""
_SPACING, _MOST_CELLS = 64, 8
"""Cells lie this many pixels apart, or further if a side would have more than `_MOST_CELLS`."""
_FIRST_STEP = 4
"""The filters need this many steps to fill."""


class WideField(NamedTuple):
    """MST's constants, all chosen by us. Speeds are in pixels per step of the coarse filters."""

    field: float = 110.0
    """The SD of a cell's field, in pixels."""
    shift: float = 0.3
    turn: float = 0.035
    expansion: float = 0.003
    """The SDs of the speeds that it expects."""
    shift_lasts: float = 30.0
    turn_lasts: float = 2500.0
    """For how many steps a shift lasts, and for how many a turn or an expansion."""
    error: float = 0.04
    """The error of a measurement of unit energy."""
    outlier: float = 0.07
    """A measurement that differs by this much from the pattern counts half."""
    faintest: float = 0.001
    saturation: float = 8.0
    """The energy under which a tile is silent, and that from which more adds little."""
    end: float = 0.03
    """A tile holds a line's end if more than this share of its energy lies along the line."""
    straight: float = 0.42
    """How oriented a tile must be, from 0 to 1, to get feedback. A texture needs none."""
    faint: float = 0.15
    agreement: float = 0.25
    """A tile gets half the feedback with so little energy, or this far from the pattern."""


class Patterns(NamedTuple):
    """MST's state."""

    flows: Array
    """Per cell, the pattern's terms in pixels per second."""
    doubts: Array
    """Their covariance."""
    trust: Array
    """Per tile, from 0 to 1, how far it holds a plain edge that the pattern fits."""
    pace: Array
    """The usual number of steps in a second."""
    overlaps: Array
    """The weight in each cell's field of each other's centre."""
    evidence: Array
    system: Array
    """Working space: each cell's own normal equations, and one cell's summed."""

    @classmethod
    def at_rest(cls, size: Size, wide: WideField) -> "Patterns":
        sides = np.array(size[::-1])
        grid = np.minimum(-(-sides // _SPACING), _MOST_CELLS)
        centres = np.indices(grid).reshape(2, -1).T * sides / grid
        apart = np.square(centres[:, None] - centres).sum(-1) / wide.field**2
        return cls(
            np.zeros((*grid, _TERMS)),
            np.zeros((*grid, _TERMS, _TERMS)),
            np.zeros(-(-sides // TILE), np.float32),
            np.zeros(1),
            np.exp(-apart / 2),
            np.zeros((grid.prod(), _TERMS * (_TERMS + 1))),
            np.zeros(_TERMS * (_TERMS + 1)),
        )


@inline
def _locate(flows: Array, pixels: tuple[int, int], x: float, y: float) -> tuple[int, int, complex]:
    """The row and column of a pixel's cell, and the pixel's place from the sensor's centre."""
    (height, width), (rows, columns) = pixels, flows.shape[:2]
    row, column = min(int(y * rows / height), rows - 1), min(int(x * columns / width), columns - 1)
    return row, column, complex((x - width / 2) / _RADIUS, (y - height / 2) / _RADIUS)


@inline
def _flow(terms: Array, place: complex) -> complex:
    return complex(terms[0], terms[1]) + complex(terms[3], terms[2]) * place


@inline
def expect(
    flows: Array, trust: Array, pixels: tuple[int, int], x: float, y: float
) -> tuple[complex, float]:
    """The flow u + iv that MST expects at a pixel, and how far it is to be trusted there."""
    row, column, place = _locate(flows, pixels, x, y)
    tile = min(int(y / TILE), trust.shape[0] - 1), min(int(x / TILE), trust.shape[1] - 1)
    return _flow(flows[row, column], place), trust[tile]


@inline
def _gather(mst: Patterns, coarse: Coarse, y: int, x: int, wide: WideField) -> float:
    """Add a tile's motion across its edge, and along it if the edge ends. Returns its trust."""
    products = coarse.products[:, y, x]
    energy = products[0] + products[2]
    if energy < wide.faintest:
        return 0.0
    doubled = complex(products[0] - products[2], 2 * products[1])
    oriented = math.sqrt(doubled.real**2 + doubled.imag**2) + 1e-12
    cosine = min(max(doubled.real / oriented, -1.0), 1.0)
    axis = complex(math.sqrt(1 + cosine), math.copysign(math.sqrt(1 - cosine), doubled.imag))
    axis *= math.sqrt(0.5)
    row, column, place = _locate(mst.flows, coarse.runs.shape, (x + 0.5) * TILE, (y + 0.5) * TILE)
    expected, pace = _flow(mst.flows[row, column], place), mst.pace[0]
    evidence, misfit = mst.evidence[row * mst.flows.shape[1] + column], 0.0
    for along in range(2):
        part = (energy - oriented if along else energy + oriented) / 2
        weight = part - wide.end * energy - wide.faintest if along else part * oriented / energy
        if weight > 0:
            step = -BIN * (products[3] * axis.real + products[4] * axis.imag) / part
            speed = 1e6 * step / coarse.clock[0].lasts[1]
            miss = ((speed - (expected * axis.conjugate()).real) / pace) ** 2
            weight /= (1 + part / wide.saturation) * (1 + miss / wide.outlier**2)
            weight /= (wide.error * pace) ** 2
            turned = axis * place.conjugate()
            terms = (axis.real, axis.imag, turned.imag, turned.real, speed)
            for i in range(_TERMS):
                for j in range(_TERMS + 1):
                    evidence[i * (_TERMS + 1) + j] += weight * terms[i] * terms[j]
            misfit += miss
        axis *= 1j
    straight = max(oriented / energy - wide.straight, 0)
    return float(straight * energy / (energy + wide.faint) / (1 + misfit / wide.agreement**2))


@inline
def _invert(matrix: Array) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    for i in range(_TERMS):
        pivot, matrix[i, i] = 1 / matrix[i, i], 1
        for j in range(_TERMS):
            matrix[i, j] *= pivot
        for other in range(_TERMS):
            if other != i:
                factor, matrix[other, i] = matrix[other, i], 0
                for j in range(_TERMS):
                    matrix[other, j] -= factor * matrix[i, j]


@inner
def integrate(mst: Patterns, coarse: Coarse, wide: WideField) -> None:
    """Let the patterns fade for one step, and correct them by the step's measurements."""
    clock = coarse.clock[0]
    fresh, pace = clock.steps <= _FIRST_STEP, 1e6 / clock.lasts[1]
    mst.pace[0] += (1 if fresh else 0.02) * (pace - mst.pace[0])
    mst.evidence[:] = 0
    for y in range(mst.trust.shape[0]):
        for x in range(mst.trust.shape[1]):
            mst.trust[y, x] = 0 if clock.steps < _FIRST_STEP else _gather(mst, coarse, y, x, wide)
    shift, turn = math.exp(-1 / wide.shift_lasts), math.exp(-1 / wide.turn_lasts)
    kept = (0.0, 0.0, 0.0, 0.0) if fresh else (shift, shift, turn, turn)
    spreads, system = (wide.shift, wide.shift, wide.turn, wide.expansion), mst.system
    for cell in range(len(mst.overlaps)):
        row, column = divmod(cell, mst.flows.shape[1])
        flow, doubt = mst.flows[row, column], mst.doubts[row, column]
        system[:] = 0
        for other in range(len(mst.overlaps)):
            for n in range(len(system)):
                system[n] += mst.overlaps[cell, other] * mst.evidence[other, n]
        for i in range(_TERMS):
            for j in range(_TERMS):
                doubt[i, j] *= kept[i] * kept[j]
            doubt[i, i] += (1 - kept[i] ** 2) * (spreads[i] * mst.pace[0]) ** 2
        _invert(doubt)
        for i in range(_TERMS):
            for j in range(_TERMS):
                system[i * (_TERMS + 1) + _TERMS] += doubt[i, j] * kept[j] * flow[j]
                doubt[i, j] += system[i * (_TERMS + 1) + j]
        _invert(doubt)
        for i in range(_TERMS):
            flow[i] = 0
            for j in range(_TERMS):
                flow[i] += doubt[i, j] * system[j * (_TERMS + 1) + _TERMS]
