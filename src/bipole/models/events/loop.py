"""The event model's second stage: V1's columns once per burst, and MT once per batch of those.

MT's feedback holds still between two of its steps. So the bursts in such a run pass through each
of V1's loops together, and those loops have no branches that are hard to predict.
"""

import math

import numpy as np

from bipole.circuit import excite, pool_response, respond
from bipole.models.events import mst
from bipole.models.events.compiled import (
    HALF,
    ONE,
    STEADY,
    ZERO,
    Array,
    add_16,
    compiled,
    inline,
    inner,
    mix,
    prefetch,
)
from bipole.models.events.readout import read_out, take_peaks
from bipole.models.events.state import (
    DIRECTIONS,
    HEADINGS,
    NO_DIRECTION,
    RUN,
    SLOWEST,
    SPEEDS,
    VELOCITIES,
    Constants,
    Memory,
    Signals,
    channel,
    is_recent,
)

_POOLED_EVENTS = np.float32(16)
"""How many of a cell's last bursts V1's pool averages."""
_PULSE = np.float32(1)
"""How many milliseconds a batch of votes drives MT for."""
_REREAD = 3.0
"""A cell's peaks are read again once its new input is this many times the first one's height."""
_LANES = 32
_FLAGS = np.array([0, 1], np.float32)
_TIED = np.float32(1.0001)
_SILENT = np.float32(1e-15)
_QUARTER, _SIDE = np.float32(0.25), np.float32(0.3)


@inline
def _gather(
    events: Array, origin: int, now: int, counts: Array, memory: Memory, c: Constants
) -> tuple[int, int, int, bool]:
    """List the bursts that drive V1, until MT is due to step at an event's cell.

    Returns the numbers of events, of those bursts and of their drives, and whether it is due.
    """
    bursts = drives = 0
    for n in range(len(events)):
        event, count = events[n], max(counts[n], 0)
        t, x, y = float(max(event.t, now) - origin), np.uint16(event.x), np.uint16(event.y)
        prefetch(memory.seen, y, x)  # The read-out will need it.
        place = np.uintp(memory.nearest[y] * memory.cells.shape[1] + memory.nearest[x])
        cell, burst = memory.cells.flat[place], memory.bursts[np.uintp(bursts)]
        if not is_recent(t - cell.since, c):  # Votes that no event came to pass on are dropped.
            if cell.waiting and bursts:  # Some of them may not have been cast yet.
                return n, bursts, drives, False
            for k in range(VELOCITIES if cell.waiting else 0):
                memory.votes.flat[place * VELOCITIES + k] = 0
            cell.waiting, cell.lapsed = 0, 1
        if count:
            burst.cell, burst.live = place, is_recent(t - cell.updated, c)
            burst.busy, burst.unpooled, cell.lapsed = 1 - cell.lapsed, 0, 0
            cell.since = cell.since if cell.waiting else t
            cell.waiting, bursts, drives = cell.waiting + 1, bursts + 1, drives + count
        if (cell.waiting >= c.batch) | ((cell.waiting > 0) & (t - cell.since > c.tick)):
            return n + 1, bursts, drives, True
    return len(events), bursts, drives, False


@inner
def _v1(drives: Array, bursts: Array, memory: Memory, c: Constants) -> None:
    """The steady `responses` of the driven columns, under MT's feedback and each burst's pool."""
    excitations, responses, pools = memory.excitations, memory.responses, memory.pools
    first, mt = drives[0].burst, memory.mt.flat
    for k in range(len(bursts) * DIRECTIONS):
        pools.flat[k] = 0
    for n in range(len(drives)):
        own = drives[n]
        number = np.uint16(own.burst - first)
        burst = bursts[number]
        k = burst.cell * VELOCITIES + own.velocity
        prefetch(memory.votes[0], burst.cell, own.velocity)
        feedback = burst.live * (mt[k] + own.upper * (mt[k + 1] - mt[k]))
        excitation = excitations[n] = excite(own.drive, feedback, c.v1)
        unpooled = respond(ZERO, excitation, ZERO, ZERO, STEADY, c.v1)
        burst.unpooled += unpooled
        add_16(pools[number], c.pool[own.velocity // SPEEDS], unpooled)
    for burst in bursts:
        cell = memory.cells.flat[burst.cell]
        busy = burst.busy * cell.busy
        burst.nearby, cell.busy = (
            c.pool_spread * busy,
            busy + (burst.unpooled - busy) / _POOLED_EVENTS,
        )
    for n in range(len(drives)):
        number = np.uint16(drives[n].burst - first)
        responses[n] = bursts[number].nearby + pools[number, drives[n].velocity // SPEEDS]
    # Whole vectors, as a remainder would be computed one by one and round differently.
    for n in range(-(-len(drives) // _LANES) * _LANES):
        q = pool_response(ZERO, responses[n], STEADY, c.v1)
        responses[n] = respond(ZERO, excitations[n], ZERO, q, STEADY, c.v1)


@inner
def _vote(drives: Array, bursts: Array, responses: Array, votes: Array) -> None:
    """Add V1's responses to their cells' votes, and note each burst's strongest direction."""
    first, last, strongest, direction = drives[0].burst, -1, ZERO, NO_DIRECTION
    for n in range(len(drives)):
        own, response = drives[n], responses[n]
        burst, heading = bursts[np.uint16(own.burst - first)], own.velocity // SPEEDS
        k = burst.cell * VELOCITIES + own.velocity
        votes.flat[k] += (ONE - own.upper) * response
        votes.flat[k + 1] += own.upper * response
        strongest *= _FLAGS[np.uintp(own.burst == last)]
        tied = (response * _TIED > strongest) & (heading != direction)
        stronger = response > strongest * _TIED
        direction += tied * (NO_DIRECTION - direction)
        direction += stronger * (heading - direction)
        burst.direction, strongest, last = direction, max(strongest, response), own.burst


@inline
def _blur(sheet: Array, spare: Array) -> None:
    """Blur over direction, which wraps around, and then over speed."""
    last = VELOCITIES - SPEEDS
    mix(spare[:SPEEDS], sheet[last:], sheet, sheet[SPEEDS:], _SIDE)
    mix(spare[SPEEDS:last], sheet, sheet[SPEEDS:], sheet[2 * SPEEDS :], _SIDE)
    mix(spare[last:], sheet[last - SPEEDS :], sheet[last:], sheet, _SIDE)
    mix(sheet[1:-1], spare, spare[1:], spare[2:], _QUARTER)
    for k in range(0, VELOCITIES, SPEEDS):
        sheet[k] = HALF * spare[k] + _QUARTER * spare[k + 1]
        sheet[k + SPEEDS - 1] = HALF * spare[k + SPEEDS - 1] + _QUARTER * spare[k + SPEEDS - 2]


@inline
def _amplify(votes: Array, flow: complex, trust: float, tuned: Array, c: Constants) -> None:
    """Amplify a place's votes for the `flow` that MST expects there."""
    speed = math.sqrt(flow.real**2 + flow.imag**2)
    if trust > 0 and speed > SLOWEST:
        expected = channel(np.float32(speed), np.float32(1e6))
        for s in range(len(tuned)):
            apart = (np.float32(np.int32(s)) - expected) / c.expectation[1]
            tuned[s] = ONE / (ONE + apart * apart) ** 2
        for d in range(DIRECTIONS):
            cosine = (HEADINGS[d, 0] * flow.real + HEADINGS[d, 1] * flow.imag) / speed
            feedback = np.float32(trust / (1 + (2 - 2 * cosine) / c.expectation[0] ** 2) ** 2)
            for s in range(len(tuned)):
                votes[d * SPEEDS + s] = excite(votes[d * SPEEDS + s], feedback * tuned[s], c.mt)


@inner
def _mt(
    memory: Memory, t: float, row: int, column: int, flow: complex, trust: float, c: Constants
) -> None:
    """Send one place's votes as a pulse to the 3 by 3 MT cells around it, or to its own if crowded.

    The surround of a velocity is the votes for all others. So its activity tends to its share of
    the votes, and old votes are forgotten as fast as new ones come. It also gives all velocities
    one conductance, so that the column need be solved only once per cell.
    """
    votes, total = memory.votes[row, column], ZERO
    _blur(votes, memory.sheet)
    _amplify(votes, flow, trust, memory.speeds, c)
    for k in range(VELOCITIES):
        total += votes[k]
    rows, columns = memory.cells.shape
    reach = int(t - memory.cells[row, column].since > c.crowded)
    for y in range(max(row - reach, 0), min(row + reach + 1, rows)):
        for x in range(max(column - reach, 0), min(column + reach + 1, columns)):
            cell, mt = memory.cells[y, x], memory.mt[y, x]
            pulse = total * (ONE if y == row else HALF) * (ONE if x == column else HALF)
            kept = respond(ONE, ZERO, ZERO, ZERO, np.float32((t - cell.updated) / 1000), c.mt)
            kept = respond(kept, ZERO, pulse, ZERO, _PULSE, c.mt)
            gain = respond(ZERO, pulse, ZERO, ZERO, _PULSE, c.mt) / (total + _SILENT)
            for k in range(VELOCITIES):
                mt[k] = kept * mt[k] + gain * votes[k] + _SILENT  # Denormals are slow.
            cell.updated = t
            cell.unread += ONE - kept
            if cell.unread > _REREAD * cell.height:
                take_peaks(memory, y, x, c)
    for k in range(VELOCITIES):
        votes[k] = 0
    memory.cells[row, column].waiting = 0


@inline
def _record(drives: Array, counts: Array, responses: Array, v1: Array) -> None:
    """Add up each event's responses by direction."""
    used = 0
    for n in range(len(counts)):
        for d in range(used, used + counts[n]):
            v1[n, drives[d].velocity // SPEEDS] += responses[d]
            used += 1


@compiled
def advance(
    events: Array,
    origin: int,
    now: int,
    signals: Signals,
    memory: Memory,
    c: Constants,
    flow: Array,
    v1: Array,
) -> None:
    """Run V1 and MT on the events of these `signals`. Fill in `flow`, and `v1` if it has rows.

    Time counts from `origin`, and an event from before `now` is taken to come now.
    """
    start = step = used = 0
    while start < len(events):
        run, counts = events[start : start + RUN], signals.counts[start:]
        length, count, driven, due = _gather(run, origin, now, counts, memory, c)
        drives, bursts = signals.drives[used : used + driven], memory.bursts[:count]
        if driven:
            _v1(drives, bursts, memory, c)
            _vote(drives, bursts, memory.responses, memory.votes)
        if len(v1):
            _record(drives, counts[:length], memory.responses, v1[start:])
        read_out(run[:length], origin, now, counts, memory.bursts, memory, c, flow[start:])
        start, used = start + length, used + driven
        if due:
            last = run[length - 1 : length]
            while signals.ends[step] < start:
                step += 1
            row, column = memory.nearest[last[0].y], memory.nearest[last[0].x]
            centre = (column + 0.5) / c.density, (row + 0.5) / c.density
            patterns, trusts = signals.patterns[step], signals.trust[step]
            expected, trust = mst.expect(patterns, trusts, memory.seen.shape, *centre)
            t = float(max(last[0].t, now) - origin)
            _mt(memory, t, np.intp(row), np.intp(column), expected, trust, c)
            # The event that made MT step already has the flow that came of it.
            own = memory.bursts[max(count - 1, 0) :]
            read_out(last, origin, now, counts[length - 1 :], own, memory, c, flow[start - 1 :])
