"""The event model's first stage: all that gets no feedback from MT, and so can run ahead of it.

It finds the events that begin a burst, gives those to V1's filters, and steps the coarse filters
and MST. Times are 32-bit microseconds since an epoch, which halves the memory that it walks.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from bipole.devices import large_array
from bipole.event_arrays import Size
from bipole.models.events import coarse, mst
from bipole.models.events.compiled import HALF, ONE, ZERO, Array, compiled, inline, inner, prefetch
from bipole.models.events.state import (
    FILTERS,
    LENGTHS,
    NO_BURST,
    OFFSETS,
    PREFERRED,
    RUN,
    SPEEDS,
    Constants,
    Signals,
    channel,
)

EPOCH = 1 << 30
"""An epoch's microseconds, about 18 minutes. No filter tells longer silences apart."""
_MARGIN = 2 * int(abs(OFFSETS).max())
_SOON = 16
"""A pixel is fetched this many events before it is needed."""
_SHORTEST_CYCLE = 500
"""A pixel that goes on, off and on again in fewer microseconds is hot, and sees no edge."""
_NEAR, _FAR = _MARGIN - OFFSETS, _MARGIN - 2 * OFFSETS
"""The (x, y) of each filter's subfields in `onsets`, from a pixel's own (x, y)."""
_ROWS = np.array(sorted({*_NEAR[:, 1], *_FAR[:, 1]}))
_OWN = 2 * FILTERS
_lowest_bit: Any = numbers.trailing_zeros
_LAST_CHANNEL = np.float32(SPEEDS - 1)
_FIRST_VELOCITY = (PREFERRED * SPEEDS).astype(np.uint32)


class Pixels(NamedTuple):
    """What the filters remember of each pixel."""

    latest: Array
    """Per pixel and polarity, the time of the last event."""
    onsets: Array
    """Per polarity and pixel, the time at which the last burst began. It has a margin."""
    silences: Array
    """Working space: per event of a run, for how long its pixel had been silent."""
    bursts: Array
    """Working space: which events of a run begin a burst."""
    times: Array
    """Working space: per burst, the onset at each subfield."""
    found: Array
    """Working space: per burst, each filter's speed and then each one's drive."""
    driven: Array
    """Working space: per burst, a bit for each filter that it drives."""

    @classmethod
    def at_rest(cls, size: Size) -> "Pixels":
        width, height = (side + 2 * _MARGIN for side in size)
        return cls(
            latest=large_array((*size[::-1], 2), np.int32, -EPOCH),
            onsets=large_array((2, height, width), np.int32, -EPOCH),
            silences=np.zeros(RUN, np.int32),
            bursts=np.zeros(RUN, np.uint16),
            times=np.zeros((RUN, _OWN + 8), np.int32),
            found=np.zeros((RUN, 2 * FILTERS), np.float32),
            driven=np.zeros(RUN, np.uint32),
        )

    def move_epoch(self, later: int) -> None:
        """Count times from an epoch that is so many microseconds later."""
        shift = min(later, 2 * EPOCH - 1)
        for times in (self.latest, self.onsets):
            np.maximum(times, shift - EPOCH, out=times)
            np.subtract(times, shift, out=times)


@inline
def _mark(
    events: Array, length: int, epoch: int, now: int, pixels: Pixels, runs: Array, c: Constants
) -> int:
    """List those of the first `length` events that begin a burst, and return their number."""
    bursts = 0
    for n in range(length):
        event, soon = events[n], events[np.uintp(min(n + _SOON, len(events) - 1))]
        prefetch(pixels.latest, soon.y, soon.x)
        prefetch(runs, event.y, event.x)  # The coarse filters will need it.
        latest, on = pixels.latest[np.uint16(event.y), np.uint16(event.x)], np.uintp(event.p > 0)
        t, before, other = max(event.t, now) - epoch, latest[on], latest[np.uintp(event.p <= 0)]
        latest[on], pixels.silences[n] = t, t - max(before, other)
        # An edge makes a burst of events at each pixel; only its first one marks the arrival.
        reversed_ = (other > before) & (t - before > _SHORTEST_CYCLE)
        pixels.bursts[np.uintp(bursts)] = n
        bursts += int((t - before > c.pause) | reversed_)
    return bursts


@inline
def _filter(times: Array, found: Array, t: int, c: Constants) -> np.uint32:
    """Find the filters whose subfields, in a line, were reached at equal intervals, as bits."""
    own, driven = np.float32(t - times[_OWN]), np.uint32(0)
    for f in range(FILTERS):
        near = max(np.float32(np.int32(t - times[f])), HALF)
        far = max(np.float32(np.int32(t - times[FILTERS + f])), HALF)
        misfit = min(abs(near + near - far) / (c.tolerances[f] * far), ONE)
        triplet, pair = ONE - misfit * misfit, c.pairs[f]
        speed = channel(LENGTHS[f], HALF * far if triplet > pair else near)
        drive = max(triplet, pair) * c.gains[f]
        # An edge counts once: not again if this pixel has fired since the edge was next door.
        valid = (near < own) & (speed >= ZERO) & (speed < _LAST_CHANNEL) & (drive > ZERO)
        found[f], found[FILTERS + f] = speed, drive
        driven = np.uint32(driven | np.uint32(valid) << f)
    return driven


@inner
def _drive(events: Array, bursts: int, epoch: int, now: int, pixels: Pixels, c: Constants) -> None:
    """Run the filters on the marked bursts.

    Fetching and arithmetic have a loop each, so that neither waits for the other.
    """
    for b in range(bursts):
        event, times = events[pixels.bursts[b]], pixels.times[b]
        onsets, x, y = pixels.onsets[np.uintp(event.p > 0)], np.uint16(event.x), np.uint16(event.y)
        soon = events[pixels.bursts[min(b + 2, bursts - 1)]]
        coming = pixels.onsets[np.uintp(soon.p > 0)]
        for r in range(len(_ROWS)):
            prefetch(coming, soon.y + _ROWS[r], soon.x)
            prefetch(coming, soon.y + _ROWS[r], soon.x + 2 * _MARGIN)
        for f in range(FILTERS):
            times[f] = onsets[y + _NEAR[f, 1], x + _NEAR[f, 0]]
        for f in range(FILTERS):
            times[FILTERS + f] = onsets[y + _FAR[f, 1], x + _FAR[f, 0]]
        times[_OWN] = onsets[y + _MARGIN, x + _MARGIN]
        onsets[y + _MARGIN, x + _MARGIN] = max(event.t, now) - epoch
    for b in range(bursts):
        t = max(events[pixels.bursts[b]].t, now) - epoch
        pixels.driven[b] = _filter(pixels.times[b], pixels.found[b], t, c)


@inline
def _list(pixels: Pixels, bursts: int, counts: Array, drives: Array, total: int) -> int:
    """Add the driven filters to the `total` that `drives` holds, and return the new total."""
    number = drives[total - 1].burst + 1 if total else 0
    for b in range(bursts):
        driven, found, before = pixels.driven[b], pixels.found[b], total
        while driven:
            f, out = np.uint8(_lowest_bit(driven)), drives[np.uintp(total)]
            below = np.int32(found[f])
            out.velocity, out.upper = _FIRST_VELOCITY[f] + below, found[f] - np.float32(below)
            out.burst, out.drive = number, found[FILTERS + f]
            driven, total = driven & (driven - 1), total + 1
        counts[pixels.bursts[b]] = total - before
        number += int(total > before)
    return total


@inline
def _keep(patterns: mst.Patterns, out: Signals, step: int) -> None:
    """Copy what MST expects during a step."""
    flows, trust = out.patterns[step], out.trust[step]
    for n in range(flows.size):
        flows.flat[n] = patterns.flows.flat[n]
    for n in range(trust.size):
        trust.flat[n] = patterns.trust.flat[n]


@compiled
def sense(
    events: Array,
    epoch: int,
    now: int,
    pixels: Pixels,
    density: coarse.Coarse,
    patterns: mst.Patterns,
    c: Constants,
    out: Signals,
) -> int:
    """Take in sorted events until `out` is full, and return how many those were.

    An event from before `now` is taken to come now.
    """
    start = total = step = 0
    _keep(patterns, out, step)
    while start < len(events) and step + RUN / coarse.FEWEST + 2 < len(out.ends):
        rest, counts, end = events[start:], out.counts[start:], min(start + RUN, len(events))
        bursts = _mark(rest, end - start, epoch, now, pixels, density.runs, c)
        _drive(rest, bursts, epoch, now, pixels, c)
        for n in range(end - start):
            counts[n] = NO_BURST
        total, at = _list(pixels, bursts, counts, out.drives, total), start
        while c.mt.feedback_gain and at < end:
            count, due = coarse.count(density, events[at:end], now, pixels.silences[at - start :])
            at += count
            if due:
                coarse.measure(density, max(events[at - 1].t, now))
                mst.integrate(patterns, density, c.wide)
                out.ends[step], step = at, step + 1
                _keep(patterns, out, step)
        start = end
    out.ends[step] = start
    return start
