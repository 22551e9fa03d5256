"""The event model's inner loops: V1 once per event, and MT once per tick.

Speeds are fractional channel numbers, two per octave. Times are microseconds since the first event.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from bipole.circuit import Column, excite, pool_response, respond

Array = NDArray[Any]
_compiled = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "afn"}
)

_STEPS = np.outer([1, 1j, -1, -1j], [3, 3 + 1j, 2 + 2j, 1 + 3j]).ravel()
OFFSETS = np.stack([_STEPS.real, -_STEPS.imag], 1).astype(np.int64)
"""For each direction, counter-clockwise from rightward, the (x, y) step between V1's subfields."""
LENGTHS = np.abs(_STEPS)
HEADINGS = OFFSETS / LENGTHS[:, None]
DIRECTIONS, SPEEDS = len(OFFSETS), 24
SLOWEST = 2.0
"""The speed of channel 0, in pixels per second."""
MARGIN = 2 * int(abs(OFFSETS).max())
NEVER = -1e15
_ZERO, _ONE = np.float32(0), np.float32(1)
_POOLED_EVENTS, _CHANCE = 16, np.float32(1.5)
_U, _V, _HEIGHT, _DIRECTION = range(4)


class Constants(NamedTuple):
    """`EventParameters` in the kernels' units. `pool` weighs each direction against each other."""

    v1: Column
    mt: Column
    pool: Array
    cell: int
    tick: float
    pause: float
    tolerance: float
    knee: float
    least: float
    second: float
    spatial: float


class Memory(NamedTuple):
    """The model's state. Its size depends on the sensor alone."""

    latest: Array
    """Per polarity and pixel, the time of the last event."""
    onsets: Array
    """Likewise, the time at which the last burst began."""
    seen: Array
    """Per pixel, V1's strongest direction for its last burst, or -1."""
    votes: Array
    """Per MT cell and velocity, V1's output since the last tick."""
    touched: Array
    busy: Array
    """Per MT cell, V1's summed output for its recent events: the spatial part of V1's pool."""
    mt: Array
    updated: Array
    peaks: Array
    """Per MT cell, its two strongest motions: u, v, height and direction."""
    next_tick: Array


class Active(NamedTuple):
    """The V1 cells that one event drives: at most one speed per direction."""

    directions: Array
    speeds: Array
    drives: Array
    trials: Array
    responses: Array


@_compiled
def _filter(onsets: Array, t: float, x: int, y: int, c: Constants, active: Active) -> int:
    """Find the filters whose three subfields, in a line, were reached at equal intervals."""
    count = 0
    for d in range(DIRECTIONS):
        dx, dy = OFFSETS[d, 0], OFFSETS[d, 1]
        near, far = onsets[y - dy, x - dx], onsets[y - 2 * dy, x - 2 * dx]
        misfit = abs(t - 2 * near + far)
        # An edge counts once: not again if this pixel has fired since the edge was next door.
        if misfit < c.tolerance * (t - far) and near > onsets[y, x]:
            speed = 2e6 * LENGTHS[d] / (t - far)
            channel = np.float32(2 * math.log2(speed / SLOWEST))
            if 0 <= channel < SPEEDS - 1:
                fit = 1 - (misfit / (c.tolerance * (t - far))) ** 2
                active.directions[count], active.speeds[count] = d, channel
                active.drives[count] = fit / math.sqrt(1 + speed / c.knee)
                count += 1
    return count


@_compiled
def _v1(
    memory: Memory, t: float, row: int, column: int, count: int, active: Active, c: Constants
) -> None:
    """The steady response of those cells, under MT's feedback and their common pool."""
    live, mt = _is_live(memory, row, column, t, c), memory.mt[row, column]
    busy = memory.busy[row, column] if live else _ZERO
    for i in range(count):
        d, s = active.directions[i], int(active.speeds[i])
        feedback = mt[d, s] + (active.speeds[i] - s) * (mt[d, s + 1] - mt[d, s]) if live else 0.0
        active.drives[i] = excite(active.drives[i], feedback, c.v1)
        active.trials[i] = respond(_ZERO, active.drives[i], _ZERO, _ZERO, math.inf, c.v1)
    total = _ZERO
    for i in range(count):
        pooled = c.spatial * busy
        for j in range(count):
            pooled += c.pool[active.directions[i], active.directions[j]] * active.trials[j]
        q = pool_response(_ZERO, pooled, math.inf, c.v1)
        active.responses[i] = respond(_ZERO, active.drives[i], _ZERO, q, math.inf, c.v1)
        total += active.trials[i]
    memory.busy[row, column] = busy + (total - busy) / _POOLED_EVENTS


@_compiled
def _gather(memory: Memory, row: int, column: int, total: Array) -> bool:
    """Sum the votes around one MT cell, and say whether there are any."""
    found = False
    for y in range(max(row - 1, 0), min(row + 2, memory.touched.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, memory.touched.shape[1])):
            if memory.touched[y, x]:
                if not found:
                    total[:] = 0
                found = True
                weight = np.float32(0.5 ** ((y != row) + (x != column)))
                votes = memory.votes[y, x].reshape(-1)
                for k in range(len(total)):
                    total[k] += weight * votes[k]
    return found


@_compiled
def _blur_over_velocity(sheet: Array, out: Array, line: Array) -> None:
    side, middle = np.float32(0.25), np.float32(0.5)
    for d in range(DIRECTIONS):
        before, here, after = sheet[d - 1], sheet[d], sheet[(d + 1) % DIRECTIONS]
        for s in range(SPEEDS):
            line[s + 1] = middle * here[s] + side * (before[s] + after[s])
        for s in range(SPEEDS):
            out[d, s] = middle * line[s + 1] + side * (line[s] + line[s + 2])


@_compiled
def _mt(memory: Memory, now: float, c: Constants) -> None:
    """Step the MT cells that have input. The others catch up on their decay when they next do.

    All votes at a place are the surround of each velocity there. So activity tends to a velocity's
    share of the votes, and old votes are forgotten as fast as new ones come.
    """
    votes = np.empty((DIRECTIONS, SPEEDS), np.float32)
    drive = np.empty_like(votes)
    flat_votes, flat_drive = votes.reshape(-1), drive.reshape(-1)
    line, dt = np.zeros(SPEEDS + 2, np.float32), np.float32(c.tick / 1000)
    for row, column in np.ndindex(memory.touched.shape):
        if _gather(memory, row, column, flat_votes):
            _blur_over_velocity(votes, drive, line)
            surround = flat_votes.sum()
            idle = np.float32((now - memory.updated[row, column]) / 1000) - dt
            kept = respond(_ONE, _ZERO, _ZERO, _ZERO, idle, c.mt)
            undriven = kept * respond(_ONE, _ZERO, surround, _ZERO, dt, c.mt)
            cells = memory.mt[row, column].reshape(-1)
            for k in range(len(cells)):
                r = undriven * cells[k]
                if flat_drive[k] > 0:
                    r = respond(kept * cells[k], flat_drive[k], surround, _ZERO, dt, c.mt)
                cells[k] = flat_drive[k] = r if r > 1e-12 else _ZERO  # Denormals are slow.
            memory.updated[row, column] = now
            _take_peaks(drive, memory.peaks[row, column])
    for row, column in np.ndindex(memory.touched.shape):
        if memory.touched[row, column]:
            memory.touched[row, column] = False
            memory.votes[row, column] = 0


@_compiled
def _take_peaks(activity: Array, peaks: Array) -> None:
    """Read the population vector of the highest peak, clear its directions, and go on.

    Noise drives all directions alike, so only what exceeds a multiple of their mean counts.
    """
    for s in range(SPEEDS):
        chance = _CHANCE * activity[:, s].mean()
        for d in range(DIRECTIONS):
            activity[d, s] = max(activity[d, s] - chance, _ZERO)
    for peak in peaks:
        direction, speed = divmod(int(activity.argmax()), SPEEDS)
        height = activity[direction, speed]
        u = v = level = mass = 0.0
        for turn in range(-2, 3):
            d = (direction + turn) % DIRECTIONS
            for s in range(max(speed - 2, 0), min(speed + 3, SPEEDS)):
                weight = max(activity[d, s] - 0.25 * height, 0.0)
                u, v = u + weight * HEADINGS[d, 0], v + weight * HEADINGS[d, 1]
                level, mass = level + weight * s, mass + weight
        for turn in range(-3, 4):
            activity[(direction + turn) % DIRECTIONS] = 0
        level /= mass + 1e-30
        scale = SLOWEST * 2 ** (level / 2) / (math.hypot(u, v) + 1e-30)
        peak[_U], peak[_V], peak[_HEIGHT] = u * scale, v * scale, height
        peak[_DIRECTION] = direction


@_compiled
def _is_live(memory: Memory, row: int, column: int, t: float, c: Constants) -> bool:
    return t - memory.updated[row, column] < 1000 * c.mt.tau / c.mt.alpha


@_compiled
def _read_out(
    memory: Memory, t: float, x: int, y: int, seen: int, c: Constants
) -> tuple[float, float]:
    """Blend the four nearest MT cells. Of two motions, take the one that V1 has `seen`."""
    rows, columns = memory.touched.shape
    across = min(max((x + 0.5) / c.cell - 0.5, 0.0), columns - 1.0)
    down = min(max((y + 0.5) / c.cell - 0.5, 0.0), rows - 1.0)
    u = v = mass = 0.0
    for row in range(int(down), min(int(down) + 2, rows)):
        for column in range(int(across), min(int(across) + 2, columns)):
            if _is_live(memory, row, column, t, c):
                peaks = memory.peaks
                rival = peaks[row, column, 1, _HEIGHT] > c.second * peaks[row, column, 0, _HEIGHT]
                fits = (seen - int(peaks[row, column, 1, _DIRECTION]) + 1) % DIRECTIONS <= 2
                k = int(seen >= 0 and rival and fits)
                nearness = (1 - abs(down - row)) * (1 - abs(across - column))
                weight = nearness * peaks[row, column, k, _HEIGHT] ** 2
                u += weight * peaks[row, column, k, _U]
                v += weight * peaks[row, column, k, _V]
                mass += weight
    return (u / mass, v / mass) if mass > c.least**2 else (math.nan, math.nan)


@_compiled
def advance(events: Array, memory: Memory, c: Constants, flow: Array, v1: Array) -> None:
    """Take in sorted events and fill in their `flow`, and `v1` too unless it has no rows."""
    values = np.empty((4, DIRECTIONS), np.float32)
    active = Active(np.empty(DIRECTIONS, np.int64), values[0], values[1], values[2], values[3])
    for n, event in enumerate(events):
        t, on = float(event.t), int(event.p > 0)
        if t >= memory.next_tick[0]:
            _mt(memory, memory.next_tick[0], c)
            memory.next_tick[0] = (t // c.tick + 1) * c.tick
        x, y, row, column = event.x + MARGIN, event.y + MARGIN, event.y // c.cell, event.x // c.cell
        before, count = memory.latest[on, y, x], 0
        # An edge makes a burst of events at each pixel; only its first one marks the arrival.
        if memory.latest[1 - on, y, x] > before or t - before > c.pause:
            count = _filter(memory.onsets[on], t, x, y, c, active)
            memory.onsets[on, y, x], memory.seen[y, x] = t, -1
        memory.latest[on, y, x] = t
        if count:
            _v1(memory, t, row, column, count, active, c)
            memory.touched[row, column] = True
            memory.seen[y, x] = active.directions[active.responses[:count].argmax()]
        for i in range(count):
            d, s, response = active.directions[i], int(active.speeds[i]), active.responses[i]
            upper = (active.speeds[i] - s) * response
            memory.votes[row, column, d, s] += response - upper
            memory.votes[row, column, d, s + 1] += upper
            if len(v1):
                v1[n, d] = response
        flow[n, 0], flow[n, 1] = _read_out(memory, t, event.x, event.y, memory.seen[y, x], c)
