"""The event model's channels, constants and state, as its compiled loops take them.

Speeds are fractional channel numbers, two per octave. Times are in microseconds.
"""

import math
from typing import NamedTuple

import numpy as np

from bipole.circuit import Column
from bipole.devices import large_array
from bipole.event_arrays import Size
from bipole.models.events.compiled import ONE, Array, inline
from bipole.models.events.mst import Patterns, WideField

DIRECTIONS, SPEEDS = 16, 32
VELOCITIES = DIRECTIONS * SPEEDS
"""Velocities lie in one row, a direction's speeds side by side, so that loops vectorise."""
SLOWEST = 2.0
"""The speed of channel 0, in pixels per second."""
_ANGLES = np.arange(DIRECTIONS) * (2 * np.pi / DIRECTIONS)
HEADINGS = np.stack([np.cos(_ANGLES), -np.sin(_ANGLES)], 1)
"""Each direction's (u, v), counter-clockwise from rightward."""

_QUADRANT = [1, 1 + 1j, 2 + 1j, 1 + 2j, 3, 3 + 1j, 2 + 2j, 1 + 3j]
_STEPS = np.outer([1, 1j, -1, -1j], _QUADRANT).ravel()
OFFSETS = np.stack([_STEPS.real, -_STEPS.imag], 1).astype(np.int64)
"""For each of V1's filters, the (x, y) step between its subfields."""
LENGTHS = np.abs(_STEPS).astype(np.float32)
SCALES = np.rint(LENGTHS).astype(int) - 1
"""0, 1 or 2 for a step of about 1, 2 or 3 pixels."""
PREFERRED = np.rint(np.angle(_STEPS) / _ANGLES[1]).astype(np.int64) % DIRECTIONS
FILTERS = len(_STEPS)
NEVER = -1e15
NO_DIRECTION = DIRECTIONS
NO_BURST = -1
BLOCK = 8192
"""The most events that the first stage hands to the second at once."""
RUN = 256
"""The most events that one loop of a stage hands to the next."""
_MOST_STEPS = 48
"""The most steps of MST that a block may span."""

_DRIVE = np.dtype(
    [
        ("burst", "u2"),  # Counted among those of its block that drive a filter.
        ("velocity", "u2"),  # The one just below the filter's own.
        ("upper", "f4"),  # The share that belongs to the next.
        ("drive", "f4"),
    ]
)
_BURST = np.dtype(
    [
        ("cell", "u4"),  # As an offset in `Memory.cells`.
        ("live", "f4"),  # 1 if that cell's activity is recent enough to feed back, or 0.
        ("busy", "f4"),  # 1 if the cell's `busy` is recent enough to count, or 0.
        ("unpooled", "f4"),  # The summed response of its columns without their pool.
        ("nearby", "f4"),  # What the neighbourhood's earlier events add to their pool.
        ("direction", "u4"),  # That of the strongest response, or `NO_DIRECTION` for a tie.
    ]
)
_BETWEEN = np.dtype([("before", "u4"), ("after", "u4"), ("share", "f4")], align=True)
CELL = np.dtype(
    [
        ("updated", "f8"),  # When MT last had input.
        ("since", "f8"),  # When the oldest of the waiting votes came.
        ("waiting", "i4"),  # How many events they are from.
        ("busy", "f4"),  # V1's summed output for recent events: the spatial part of its pool.
        ("unread", "f4"),  # The share of MT's activity that is newer than its peaks.
        ("lapsed", "u4"),  # Whether `busy` has grown too old since the last burst.
        ("height", "f4"),  # That of the first peak.
        ("peaks", "f4", 6),  # For each of two peaks: its height squared, times u, v and 1.
        ("second", "u4"),  # A bit for each direction that belongs to the second peak.
    ],
    align=True,
)


class Constants(NamedTuple):
    """`EventParameters` in the loops' units. Arrays go by filter, and floats are float32."""

    v1: Column
    mt: Column
    wide: WideField
    expectation: tuple[float, float]
    pool: Array
    """The weight of each direction in the pool of each other."""
    tolerances: Array
    gains: Array
    pairs: Array
    batch: int
    crowded: float
    tick: float
    pause: int
    density: float
    """MT cells per pixel, along a row."""
    pool_spread: float
    opponency: float
    chance: float
    least: float
    second: float


class Signals(NamedTuple):
    """What the first stage has found in a block of events."""

    counts: Array
    """Per event, how many of V1's filters it drives, or `NO_BURST`."""
    drives: Array
    """Those filters, event after event."""
    ends: Array
    """Per step of MST, the event before which it ends."""
    patterns: Array
    trust: Array
    """Per step, MST's `flows` and `trust`."""

    @classmethod
    def empty(cls, mst: Patterns) -> "Signals":
        return cls(
            np.empty(BLOCK, np.int8),
            np.empty(BLOCK * FILTERS, _DRIVE),
            np.empty(_MOST_STEPS, np.int64),
            *(np.empty((_MOST_STEPS, *a.shape), a.dtype) for a in (mst.flows, mst.trust)),
        )


class Memory(NamedTuple):
    """The state of V1's columns and of MT. Its size depends on the sensor alone."""

    seen: Array
    """Per pixel, V1's strongest direction for its last burst, or `NO_DIRECTION`."""
    nearest: Array
    """Per coordinate, that of its MT cell."""
    between: Array
    """Per x, and per y, the two cells that it lies between, as offsets in `cells`."""
    cells: Array
    votes: Array
    """Per MT cell and velocity, V1's output that MT has yet to take in."""
    mt: Array
    bursts: Array
    pools: Array
    """Working space: the bursts of a run, and each one's pool for every direction."""
    excitations: Array
    responses: Array
    """Working space: a number for each filter that those drive."""
    sheet: Array
    """Working space: one number per velocity."""
    speeds: Array
    """Working space: one number per speed."""

    @classmethod
    def at_rest(cls, size: Size, cell: int) -> "Memory":
        cells = np.zeros([math.ceil(side / cell) for side in size[::-1]], CELL)
        cells["updated"] = cells["since"] = NEVER
        places = ((np.arange(max(size)) + 0.5) / cell - 0.5).clip(0)
        between, last = np.zeros((2, max(size)), _BETWEEN), np.array(cells.shape)[::-1, None] - 1
        between["share"], whole = np.modf(places)
        between["before"], between["after"] = np.minimum(whole, last), np.minimum(whole + 1, last)
        for side in ("before", "after"):
            between[side][1] *= cells.shape[1]
        return cls(
            seen=np.full(size[::-1], NO_DIRECTION, np.uint8),
            nearest=np.arange(max(size), dtype=np.uint32) // cell,
            between=between,
            cells=cells,
            votes=large_array((*cells.shape, VELOCITIES), np.float32, 0),
            mt=large_array((*cells.shape, VELOCITIES), np.float32, 0),
            bursts=np.zeros(RUN + 1, _BURST),
            pools=np.zeros((RUN, DIRECTIONS), np.float32),
            excitations=np.zeros(RUN * FILTERS, np.float32),
            responses=np.zeros(RUN * FILTERS, np.float32),
            sheet=np.zeros(VELOCITIES, np.float32),
            speeds=np.zeros(SPEEDS, np.float32),
        )


@inline
def channel(length: float, interval: float) -> np.float32:
    """The channel of a speed, to within 0.02, by a logarithm that vectorises."""
    bits = np.float32(np.float32(1e6 / SLOWEST) * length / interval).view(np.int32)
    rest = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2**-23)
    whole = np.float32(np.int32((bits >> 23) - 127))
    octaves = whole + rest + np.float32(0.346) * rest * (ONE - rest)
    return octaves + octaves


@inline
def is_recent(age: float, c: Constants) -> bool:
    """Whether MT still holds what came this long ago: for the time constant of its leak."""
    return age < 1000 * c.mt.tau / c.mt.alpha
