"""From MT's activity to an event's flow."""

import numpy as np

from bipole.models.events.compiled import HALF, ONE, ZERO, Array, inline, inner
from bipole.models.events.state import (
    DIRECTIONS,
    HEADINGS,
    NO_DIRECTION,
    SLOWEST,
    SPEEDS,
    VELOCITIES,
    Constants,
    Memory,
    is_recent,
)

_HEADINGS = HEADINGS.astype(np.float32)
_UNKNOWN = np.float32(np.nan)
_FOOT = np.float32(0.4)
"""The share of a peak's height below which its flanks are left out."""


@inner
def take_peaks(memory: Memory, row: int, column: int, c: Constants) -> None:
    """Read the population vector of the highest peak, clear its directions, and read the next.

    Noise drives all directions alike and flicker drives opposite ones, so both are subtracted.
    """
    cell, mt, net = memory.cells[row, column], memory.mt[row, column], memory.sheet
    half, share = VELOCITIES // 2, c.chance / np.float32(DIRECTIONS)
    chance, peaks = memory.speeds, cell.peaks
    for s in range(len(chance)):
        total = ZERO
        for d in range(DIRECTIONS):
            total += mt[d * SPEEDS + s]
        chance[s] = share * total
    for d in range(DIRECTIONS):
        for s in range(len(chance)):
            k, opposite = d * SPEEDS + s, (d * SPEEDS + half) % VELOCITIES + s
            net[k] = max(mt[k] - c.opponency * mt[opposite] - chance[s], ZERO)
    cell.height = cell.second = peaks[2] = 0
    for rank in range(2):
        # Positive floats sort as their bits do. With the index in the lowest, one maximum finds it.
        best = np.int32(0)
        for k in range(VELOCITIES):
            best = max(best, np.int32(np.float32(net[k]).view(np.int32) & -VELOCITIES | k))
        direction, speed = divmod(int(best) % VELOCITIES, SPEEDS)
        height = net[best % VELOCITIES]
        cell.height = cell.height if rank else height
        if height <= c.second * cell.height:
            if not rank:
                cell.height = peaks[0] = peaks[1] = 0
            break
        around = 0b111 << (direction - 1) % DIRECTIONS
        cell.second = rank * (around | around >> DIRECTIONS) % (1 << DIRECTIONS)
        u = v = level = ZERO
        mass, foot = np.float32(1e-30), _FOOT * height
        for turn in range(-2, 3):
            d, weights = (direction + turn) % DIRECTIONS, ZERO
            for step in range(-2, 3):
                s = speed + step
                weight = (
                    max(net[np.uintp(d * SPEEDS + s)] - foot, ZERO) if 0 <= s < SPEEDS else ZERO
                )
                level, weights = level + weight * np.float32(s), weights + weight
            u, v, mass = (
                u + weights * _HEADINGS[d, 0],
                v + weights * _HEADINGS[d, 1],
                mass + weights,
            )
        # A broad peak gives a shorter vector: the mean of the velocities that it leaves open.
        scale = np.float32(SLOWEST) * np.exp2(HALF * level / mass) / mass
        weight = peaks[3 * rank + 2] = height * height
        peaks[3 * rank], peaks[3 * rank + 1] = weight * u * scale, weight * v * scale
        for turn in range(-3, 4):
            row_of_speeds = net[(direction + turn) % DIRECTIONS * SPEEDS :]
            for s in range(SPEEDS):
                row_of_speeds[s] = 0
    cell.unread = 0


@inner
def read_out(
    events: Array,
    origin: int,
    now: int,
    counts: Array,
    bursts: Array,
    memory: Memory,
    c: Constants,
    flow: Array,
) -> None:
    """Fill in the `flow` of events whose `bursts` V1 has answered."""
    number = 0
    for n in range(len(events)):
        event = events[n]
        t, x, y = float(max(event.t, now) - origin), np.uint16(event.x), np.uint16(event.y)
        new = max(bursts[np.uintp(number)].direction, NO_DIRECTION * (counts[n] == 0))
        old = counts[n] >> 7  # All bits are set for `NO_BURST`. A branch would be hard to predict.
        seen = memory.seen[y, x] = memory.seen[y, x] & old | new & ~old
        number += int(counts[n] > 0)
        flow[n, 0], flow[n, 1] = _blend(memory, t, x, y, seen, c)


@inline
def _blend(
    memory: Memory, t: float, x: int, y: int, seen: int, c: Constants
) -> tuple[np.float32, np.float32]:
    """Blend the four nearest MT cells. Of two motions, take the one that V1 has `seen`."""
    across, down = memory.between[0, x], memory.between[1, y]
    u = v = mass = ZERO
    for row, share in ((down.before, ONE - down.share), (down.after, down.share)):
        for column, weight in ((across.before, ONE - across.share), (across.after, across.share)):
            cell = memory.cells.flat[row + column]
            peaks, at = cell.peaks, np.uintp(3 * (cell.second >> seen & 1))
            weight *= share if is_recent(t - cell.updated, c) else ZERO
            u, v = u + weight * peaks[at], v + weight * peaks[at + 1]
            mass += weight * peaks[at + 2]
    scale = ONE / mass if mass > c.least * c.least else _UNKNOWN
    return u * scale, v * scale
