"""V1's coarse filters: the motion of the density of events, across edges and at their ends.

These are ordinary filters. Events are counted in bins of 4 pixels, and the counts are blurred in
space and by two leaky integrators. A step is due after a number of events and not after a time,
so that it stands for a like displacement at any speed.
"""

import math
from typing import NamedTuple

import numpy as np

from bipole.event_arrays import Size
from bipole.models.events.compiled import ONE, ZERO, Array, inline, inner, mix

BIN, TILE = 4, 16
"""The sides, in pixels, of a bin and of the tile whose bins give one measurement."""
_BINS = TILE // BIN
_EVENTS_PER_BIN, FEWEST = 1.4, 30.0
"""A step takes this many events for each occupied bin, and never fewer than `FEWEST`."""
_MICROSECONDS_PER_BIN = 0.1
"""The least time between steps, by the size of the sensor. It bounds their share of real time."""
_FOLLOWS = np.float32(0.4), np.float32(0.6)
"""How far each integrator moves toward its input in one step."""
_FLOOR = np.float32(0.01)
_QUARTER, _NEIGHBOUR = np.float32(0.25), np.float32(0.3)
_SETTLED = 8
"""The events' extent is the border of the view once it has not grown for this many steps."""
_LONGEST_RUN, _HASTY = 8, 500.0
"""A pixel is hot if it fires more often than this, each time within 3 steps or `_HASTY` µs."""
_WEIGHTS = (np.arange(_LONGEST_RUN + 1) < _LONGEST_RUN).astype(np.float32)
"""What an event counts for, by the length of its run. A table needs no branch."""
_LONGEST_SILENCE = 10**6
"""After so many microseconds without any event, the filters start afresh."""

_CLOCK = np.dtype(
    [
        ("began", "i8"),  # When this step began.
        ("latest", "i8"),  # When the last event came.
        ("lasts", "f8", 2),  # The microseconds of a step, after each integrator.
        ("wanted", "f4"),  # The events that it still needs.
        ("running", "i4"),  # Whether any event has come.
        ("steps", "i8"),
        ("extent", "i4", 4),  # The largest -x, x, -y and y of a bin that has had events.
        ("grown", "i8", 4),  # The step in which each last grew.
    ],
    align=True,
)


class Coarse(NamedTuple):
    """The filters' state."""

    clock: Array
    runs: Array
    """Per pixel, the length of its present run of events."""
    sheets: Array
    """Per bin: the counts, the two integrators, and the last two outputs."""
    products: Array
    """Per tile, the gradients' products xx, xy, yy, xt and yt, in bins and steps."""
    spare: Array
    rows: Array
    """Working space: a sheet, and a row of bins for each product."""

    @classmethod
    def at_rest(cls, size: Size) -> "Coarse":
        rows, columns = (math.ceil(side / TILE) for side in size[::-1])
        clock, bins = np.zeros(1, _CLOCK), (rows * _BINS, columns * _BINS)
        return cls(
            clock,
            np.zeros(size[::-1], np.uint8),
            np.zeros((5, *bins), np.float32),
            np.zeros((5, rows, columns), np.float32),
            np.zeros(bins, np.float32),
            np.zeros((5, bins[1]), np.float32),
        )


@inline
def _restart(coarse: Coarse, t: int) -> None:
    clock = coarse.clock[0]
    clock.began, clock.wanted, clock.steps, clock.running = t, FEWEST, 0, 1
    coarse.sheets[:], clock.lasts[:], clock.grown[:], clock.extent[:] = 0, 0, 0, -coarse.runs.size


@inner
def count(coarse: Coarse, events: Array, now: int, silences: Array) -> tuple[int, bool]:
    """Take in events until a step is due. Returns how many those were, and whether it is.

    Before each event, its pixel had been silent for the time in `silences`.
    """
    clock, counts, t = coarse.clock[0], coarse.sheets[0], max(events[0].t, now)
    if t - clock.latest > _LONGEST_SILENCE or not clock.running:
        _restart(coarse, t)
    wanted, soon = clock.wanted, math.ceil(max(3 * clock.lasts[1], _HASTY))
    earliest = clock.began + int(_MICROSECONDS_PER_BIN * counts.size)
    taken, due = 0, False
    for event in events:
        if event.t - t > _LONGEST_SILENCE:
            break
        t, x, y = max(event.t, now), np.uint16(event.x), np.uint16(event.y)
        last, place = coarse.runs[y, x], (y // BIN, x // BIN)
        run = min(last + 1, _LONGEST_RUN) * (silences[np.uintp(taken)] < soon)
        coarse.runs[y, x], weight = run, _WEIGHTS[np.uintp(run)]
        if run - last // _LONGEST_RUN == _LONGEST_RUN:  # Newly hot: what it added is taken back.
            weight = -min(np.float32(_LONGEST_RUN), counts[place])
        counts[place] += weight
        wanted, taken = wanted - weight, taken + 1
        due = (wanted <= 0) & (t > earliest)
        if due:
            break
    clock.wanted, clock.latest = wanted, t
    return taken, due


@inline
def _blur(sheet: Array, side: float, spare: Array) -> None:
    """Blur in place with three weights along each axis. The border repeats."""
    height, width = sheet.shape
    for y in range(height):
        mix(spare[y, :width], sheet[max(y - 1, 0)], sheet[y], sheet[min(y + 1, height - 1)], side)
    for y in range(height):
        row, out = spare[y], sheet[y]
        mix(out[1:-1], row, row[1:], row[2:], side)
        out[0] = row[0] + side * (row[min(1, width - 1)] - row[0])
        out[width - 1] = row[width - 1] + side * (row[max(width - 2, 0)] - row[width - 1])


@inline
def _view(coarse: Coarse) -> tuple[int, int, int, int]:
    """The first and last column and row of bins that see the scene.

    A recording may use only a part of its sensor, and a line that leaves that part has not ended.
    """
    clock, counts = coarse.clock[0], coarse.sheets[0]
    height, width = coarse.runs.shape[0] // BIN, coarse.runs.shape[1] // BIN
    for side in range(4):
        length, sign = width if side < 2 else height, 2 * (side % 2) - 1
        for n in range(length):
            place = length - 1 - n if sign > 0 else n
            if sign * place <= clock.extent[side]:
                break
            total = ZERO  # Loading a kernel that calls `sum` would import SciPy.
            for along in range(counts.shape[0] if side < 2 else counts.shape[1]):
                total += counts[along, place] if side < 2 else counts[place, along]
            if total > 0:
                clock.extent[side], clock.grown[side] = sign * place, clock.steps
    grown, extent, long_ago = clock.grown, clock.extent, clock.steps - _SETTLED
    return (
        -extent[0] if grown[0] < long_ago else 0,
        extent[1] if grown[1] < long_ago else width - 1,
        -extent[2] if grown[2] < long_ago else 0,
        extent[3] if grown[3] < long_ago else height - 1,
    )


@inner
def measure(coarse: Coarse, t: int) -> None:
    """End a step: filter its counts, and renew `products`."""
    clock, sheets = coarse.clock[0], coarse.sheets
    counts, fast, slow = sheets[0], sheets[1], sheets[2]
    new, old = sheets[3 + clock.steps % 2], sheets[4 - clock.steps % 2]
    left, right, top, bottom = _view(coarse)
    height, width = counts.shape
    if left <= right and top <= bottom:  # The border repeats, so that it is no end of a line.
        for y in range(top, bottom + 1):
            counts[y, :left], counts[y, right + 1 :] = counts[y, left], counts[y, right]
        for y in range(height):
            if not top <= y <= bottom:
                for x in range(width):
                    counts[y, x] = counts[min(max(y, top), bottom), x]
    _blur(counts, _QUARTER, coarse.spare)
    _blur(counts, _QUARTER, coarse.spare)
    first, second = _FOLLOWS if clock.steps else (ONE, ONE)
    total = squares = ZERO
    for y in range(height):
        for x in range(width):
            fast[y, x] += first * (counts[y, x] + np.float32(1e-9) - fast[y, x])
            slow[y, x] += second * (fast[y, x] - slow[y, x])
        for x in range(width):
            new[y, x], counts[y, x] = np.sqrt(slow[y, x] + _FLOOR), 0
            total, squares = total + slow[y, x], squares + slow[y, x] ** 2
    clock.lasts[0] += first * (t - clock.began - clock.lasts[0])
    clock.lasts[1] += second * (clock.lasts[0] - clock.lasts[1])
    clock.wanted = max(_EVENTS_PER_BIN * total * total / squares, FEWEST)
    clock.began, clock.steps = t, clock.steps + 1
    _multiply(coarse, new, old, (left + 1, right, top + 1, bottom))


@inline
def _multiply(coarse: Coarse, new: Array, old: Array, box: tuple[int, int, int, int]) -> None:
    """Sum the products of the gradients inside a box over each tile and its neighbours."""
    products, rows, mean = coarse.products, coarse.rows, coarse.spare
    left, right, top, bottom = box
    for y in range(len(new)):
        for x in range(new.shape[1]):
            mean[y, x] = _QUARTER * (new[y, x] + old[y, x])
    for row in range(products.shape[1]):
        rows[:] = 0
        for y in range(max(row * _BINS, top), min(row * _BINS + _BINS, bottom)):
            above, below, behind = mean[y - 1, left:], mean[y + 1, left:], mean[y, left - 1 :]
            now, then = new[y, left:], old[y, left:]
            xx, xy, yy = rows[0, left:], rows[1, left:], rows[2, left:]
            xt, yt = rows[3, left:], rows[4, left:]
            for x in range(right - left):
                across, down = behind[x + 2] - behind[x], below[x] - above[x]
                xx[x] += across * across
                xy[x] += across * down
                yy[x] += down * down
            for x in range(right - left):
                change = now[x] - then[x]
                xt[x] += (behind[x + 2] - behind[x]) * change
                yt[x] += (below[x] - above[x]) * change
        for n in range(len(products)):
            for column in range(products.shape[2]):
                total = ZERO
                for x in range(_BINS):
                    total += rows[n, np.uintp(column * _BINS + x)]
                products[n, row, column] = total
    for n in range(len(products)):
        _blur(products[n], _NEIGHBOUR, coarse.spare)
