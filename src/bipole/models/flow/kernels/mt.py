"""MT: each place's velocity competes with a few others, which its neighbours or a search propose.

One kernel takes a row through all stages, while the last few rows of each wait in rings. So the
channels never fill planes of their own, and stay in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.circuit.column import Column, excite, pool_response, respond
from bipole.models.flow.kernels.bands import in_bands, inline, kernel
from bipole.models.flow.kernels.lanes import LANES, Lanes, every, where
from bipole.models.flow.kernels.layout import (
    LEFT,
    Planes,
    load,
    new_planes,
    set_margins,
    size_of,
    store,
    width_of,
)
from bipole.models.flow.kernels.v1 import TINY, Constants, likeness, respond_row

Indices = NDArray[np.int64]

_LEAST_VISIBLE = 0.01
_SHARPNESS_OF_VELOCITY = 3.0


class Evidence(NamedTuple):
    """What speaks for a velocity. The first four are the arguments of `v1.respond_row`."""

    first: Planes
    others: Planes
    memory_weight: Planes
    tolerance: float
    drive: Planes
    """The detectors' response to the present flow."""
    visible: Planes
    confidence: Planes
    wide: Planes
    """The coarser scale's flow."""


class Wiring(NamedTuple):
    """The connections of one competition."""

    channels: Indices
    """For each channel, the plane of its u among the sources, and the offset (dx, dy) to it."""
    field: Indices
    """The steps that build up the receptive field."""
    voters: Indices
    """The offsets of the neighbours that give support."""
    vote_floor: float
    """Neighbours with less confidence than this give little."""
    sharpness: Constants
    v1: Constants
    mt: Constants


@inline
def _tuning(du: Lanes, dv: Lanes) -> Lanes:
    """How much two velocities that differ by (du, dv) count as the same."""
    return 1 / (1 + abs(du) + abs(dv))


@inline
def _shifted(x: int, dx: int, width: int) -> int:
    """Where to load from at any distance. Further out, a row is as in its margins."""
    return min(max(x + dx, -LEFT), width)


@inline
def _excite_v1(
    out: Planes,
    velocities: Planes,
    sources: Planes,
    evidence: Evidence,
    wiring: Wiring,
    y: int,
    slot: int,
) -> None:
    """V1's steady state in row `y`, under feedback for the present flow."""
    column, width = Column(*wiring.v1), width_of(out)
    first, others, memory_weight, tolerance = evidence[:4]
    for k in range(len(out)):
        plane, dx, dy = wiring.channels[k, 0], wiring.channels[k, 1], wiring.channels[k, 2]
        held, own = velocities[2 * k :], out[k:]
        for x in range(0, width, LANES):
            for c in range(2):
                store(held, c, slot, x, load(sources, plane + c, y + dy, _shifted(x, dx, width)))
        if k:
            respond_row(own, first, others, held, memory_weight, tolerance, y, slot, slot)
        for x in range(0, width, LANES):
            du = load(held, 0, slot, x) - load(sources, 0, y, x)
            dv = load(held, 1, slot, x) - load(sources, 1, y, x)
            drive = load(own, 0, slot, x) if k else load(evidence.drive, 0, y, x)
            excitation = excite(drive, load(evidence.confidence, 0, y, x) * _tuning(du, dv), column)
            store(
                own, 0, slot, x, respond(every(0), excitation, every(0), every(0), math.inf, column)
            )
    set_margins(velocities, slot)
    set_margins(out, slot)


@inline
def _integrate(
    out: Planes,
    rates: Planes,
    velocities: Planes,
    evidence: Evidence,
    sharpness: Constants,
    y: int,
    dx: int,
    dy: int,
) -> None:
    """Average each channel with the places at plus and minus (dx, dy).

    A neighbour counts as far as it has the same colour, is visible, and holds the same velocity.
    """
    first, visible, width = evidence.first, evidence.visible, width_of(out)
    above, below = max(y - dy, 0), min(y + dy, first.shape[1] - 1)
    ring, short = velocities.shape[1] - 1, rates.shape[1] - 1
    for x in range(0, width, LANES):
        left, right = _shifted(x, -dx, width), _shifted(x, dx, width)
        own = load(visible, 0, y, x) + _LEAST_VISIBLE
        back = load(visible, 0, above, left) + _LEAST_VISIBLE
        back *= likeness(first, y, x, above, left, sharpness)
        ahead = load(visible, 0, below, right) + _LEAST_VISIBLE
        ahead *= likeness(first, y, x, below, right, sharpness)
        for k in range(len(out)):
            unlike_back, unlike_ahead = every(0), every(0)
            for c in range(2):
                here = load(velocities, 2 * k + c, y & ring, x)
                change = load(velocities, 2 * k + c, above & ring, left) - here
                unlike_back += change * change
                change = load(velocities, 2 * k + c, below & ring, right) - here
                unlike_ahead += change * change
            unlike_back = 1 + _SHARPNESS_OF_VELOCITY * unlike_back
            unlike_ahead = 1 + _SHARPNESS_OF_VELOCITY * unlike_ahead
            # The three weights stand over a common denominator, which cancels.
            a, b, d = own * unlike_back * unlike_ahead, back * unlike_ahead, ahead * unlike_back
            total = a * load(rates, k, y & short, x) + b * load(rates, k, above & short, left)
            total += d * load(rates, k, below & short, right)
            store(out, k, y & (out.shape[1] - 1), x, total / (a + b + d))
    set_margins(out, y & (out.shape[1] - 1))


@inline
def _support(
    out: Planes,
    velocities: Planes,
    flow: Planes,
    evidence: Evidence,
    wiring: Wiring,
    y: int,
    slot: int,
) -> None:
    """Add up the votes of confident neighbours of like colour. The last plane gets the most."""
    count, width = len(out) - 1, width_of(out)
    for n in range(len(wiring.voters)):
        dx, row = wiring.voters[n, 0], y + wiring.voters[n, 1]
        for x in range(0, width, LANES):
            column = _shifted(x, dx, width)
            link = likeness(evidence.first, y, x, row, column, wiring.sharpness)
            weight = link * load(evidence.confidence, 0, row, column)
            u, v = load(flow, 0, row, column), load(flow, 1, row, column)
            store(out, count, 0, x, load(out, count, 0, x) + weight + link * wiring.vote_floor)
            for k in range(count):
                du = load(velocities, 2 * k, slot, x) - u
                dv = load(velocities, 2 * k + 1, slot, x) - v
                store(out, k, 0, x, load(out, k, 0, x) + weight * _tuning(du, dv))


@inline
def _compete(
    rates: Planes,
    support: Planes,
    velocities: Planes,
    wide: Planes,
    column: Column,
    y: int,
    slot: int,
) -> None:
    """Turn the drive in `rates` into MT's steady state. The support is used up."""
    count, none = len(rates), every(0)
    for x in range(0, width_of(rates), LANES):
        lateral, pool = column.kappa / (load(support, count, 0, x) + TINY), none
        store(support, count, 0, x, 0)
        for k in range(count):
            du = load(velocities, 2 * k, slot, x) - load(wide, 0, y, x)
            dv = load(velocities, 2 * k + 1, slot, x) - load(wide, 1, y, x)
            drive = load(rates, k, 0, x) + lateral * load(support, k, 0, x)
            excitation = excite(drive, _tuning(du, dv), column)
            pool += respond(none, excitation, none, none, math.inf, column)
            store(rates, k, 0, x, excitation)
            store(support, k, 0, x, 0)
        pool = pool_response(none, pool / count, math.inf, column)
        for k in range(count):
            store(rates, k, 0, x, respond(none, load(rates, k, 0, x), none, pool, math.inf, column))


@inline
def _decode(out: Planes, rates: Planes, velocities: Planes, y: int, slot: int) -> None:
    """The mean velocity of the channels that are near the strongest in activity and velocity."""
    for x in range(0, width_of(out), LANES):
        best = best_u = best_v = total = sum_u = sum_v = every(0)
        for k in range(len(rates)):
            rate = load(rates, k, 0, x) + TINY
            best_u = where(rate > best, load(velocities, 2 * k, slot, x), best_u)
            best_v = where(rate > best, load(velocities, 2 * k + 1, slot, x), best_v)
            best = max(rate, best)
        for k in range(len(rates)):
            u, v = load(velocities, 2 * k, slot, x), load(velocities, 2 * k + 1, slot, x)
            strong = max(load(rates, k, 0, x) + TINY - 0.8 * best, 0)
            weight = strong * max(1 - abs(u - best_u) - abs(v - best_v), 0)
            total, sum_u, sum_v = total + weight, sum_u + weight * u, sum_v + weight * v
        store(out, 0, y, x, sum_u / total)
        store(out, 1, y, x, sum_v / total)
    set_margins(out, y)


@inline
def _report(out: Planes, start: int, y: int, rows: Planes, slot: int) -> None:
    for c in range(len(rows) if len(out) else 0):
        for x in range(0, width_of(rows), LANES):
            store(out, start + c, y, x, load(rows, c, slot, x))


@kernel
def _select(
    top: int,
    bottom: int,
    out: Planes,
    sources: Planes,
    report: Planes,
    rows: int,
    given: tuple,
    wired: tuple,
) -> None:
    evidence, wiring, (_, height, stored) = Evidence(*given), Wiring(*wired), out.shape
    count, field = len(wiring.channels), wiring.field
    velocities = np.zeros((2 * count, rows, stored), np.float32)
    rings = np.zeros((len(field) * count, rows, stored), np.float32)
    rates = np.zeros((count, 1, stored), np.float32)
    support = np.zeros((count + 1, 1, stored), np.float32)
    reach = 0
    for n in range(len(field)):
        reach += field[n]
    for front in range(max(top - reach, 0), bottom + reach):
        y, left = front, reach
        if y < height:
            _excite_v1(rates, velocities, sources, evidence, wiring, y, y & (rows - 1))
        if top <= y < bottom:
            _report(report, 2 * count, y, rates, 0)
        # Each step averages along the row into its ring, and then down the ring, some rows behind.
        for stage in range(2 * len(field)):
            n, down = stage // 2, stage % 2
            ring, dx, dy = (
                rings[n * count : (n + 1) * count],
                field[n] * (1 - down),
                field[n] * down,
            )
            y, left = y - dy, left - dy
            if max(top - left, 0) <= y < height:
                target, source = (rates, ring) if down else (ring, rates)
                _integrate(target, source, velocities, evidence, wiring.sharpness, y, dx, dy)
        if y >= top:
            slot = y & (rows - 1)
            _support(support, velocities, sources, evidence, wiring, y, slot)
            _compete(rates, support, velocities, evidence.wide, Column(*wiring.mt), y, slot)
            _decode(out, rates, velocities, y, slot)
            _report(report, 0, y, velocities, slot)
            _report(report, 3 * count, y, rates, 0)
            set_margins(report, y)


def select(
    sources: Planes, evidence: Evidence, wiring: Wiring, report: bool
) -> tuple[Planes, Planes]:
    """The winning velocities. `sources` are the present flow, and then any proposed ones.

    With `report`, the second result holds the K channels' u and v in turn, V1's activity in each,
    and MT's: 4 K planes.
    """
    size, count, field = size_of(sources), len(wiring.channels), wiring.field.tolist()
    out, channels = new_planes(2, *size), new_planes(4 * count * report, *size)
    rows = 1 << (sum(field) + max(field, default=0)).bit_length()
    in_bands(_select, 30 * count, out, sources, channels, rows, tuple(evidence), tuple(wiring))
    return out, channels


@kernel
def carry(flow: Planes, activity: Planes) -> Planes:
    """Move each place's velocity along itself. Where several arrive, the most active one stays."""
    (_, height, stored), width = flow.shape, width_of(flow)
    out = np.zeros((3, height, stored), np.float32)
    for y in range(height):
        for x in range(0, width, LANES):
            for c in range(2):
                store(out, c, y, x, load(flow, c, y, x))
    for y in range(height):
        for x in range(LEFT, LEFT + width):
            u, v, own = flow[0, y, x], flow[1, y, x], activity[0, y, x]
            row, column = int(np.rint(y + v)), int(np.rint(x + u))
            if 0 <= row < height and LEFT <= column < LEFT + width and own > out[2, row, column]:
                out[0, row, column], out[1, row, column], out[2, row, column] = u, v, own
    for y in range(height):
        set_margins(out, y)
    return out[:2]
