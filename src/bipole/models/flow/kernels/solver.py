"""The variational solver: where, between the channels, the winning velocity lies.

Each feature's gradient confines the velocity to a line. A place settles on the velocity that
best fits its own lines and its linked neighbours, both with robust weights. The method is
successive over-relaxation on a checkerboard. All sweeps run down the rows together, each one row
behind the last, so that their equations stay in the processor's cache.
"""

import math

import numpy as np

from bipole.models.flow.kernels.bands import in_bands, inline, kernel
from bipole.models.flow.kernels.lanes import LANES, counting, every, interleave, unzip, where
from bipole.models.flow.kernels.layout import (
    FEATURES,
    MARGINS,
    Planes,
    aligned,
    load,
    new_planes,
    sample_cubic,
    set_margins,
    size_of,
    store,
    width_of,
)
from bipole.models.flow.kernels.v1 import Constants, likeness

_ANCHOR = 1e-3
"""Holds a place that has neither features nor links."""
_OVERSHOOT = 1.7
_NEAR, _FAR = 8 / 24, 1 / 24
"""The weights of a five-point derivative of the sum of two frames."""
_RING = 8

# The planes of a row of equations: the velocity, the weights of the links to the right and down,
# the inverse of the 2 x 2 matrix, and the right-hand side.
_U, _V, _ACROSS, _DOWN, _XX, _XY, _YY, _FOR_U, _FOR_V, _TERMS = range(10)


@kernel
def _constraints(
    top: int, bottom: int, out: Planes, first: Planes, others: Planes, flow: Planes, floor: float
) -> None:
    (_, height, stored), width = first.shape, width_of(first)
    sums, ring = np.zeros((FEATURES, _RING, stored), np.float32), _RING - 1
    for front in range(top - 2, bottom + 2):
        y = min(max(front, 0), height - 1)
        for x in range(0, width, LANES):
            seen = sample_cubic(
                others, 0, counting(x) + load(flow, 0, y, x), y + load(flow, 1, y, x)
            )
            for c in range(FEATURES):
                store(sums, c, front & ring, x, load(first, c, y, x) + seen[c])
        set_margins(sums, front & ring)
        y, slot = front - 2, (front - 2) & ring
        for x in range(0, width if y >= top else 0, LANES):
            xx = xy = yy = xt = yt = tt = every(0)
            for c in range(FEATURES):
                gx = _NEAR * (load(sums, c, slot, x + 1) - load(sums, c, slot, x - 1))
                gx -= _FAR * (load(sums, c, slot, x + 2) - load(sums, c, slot, x - 2))
                gy = _NEAR * (load(sums, c, (y + 1) & ring, x) - load(sums, c, (y - 1) & ring, x))
                gy -= _FAR * (load(sums, c, (y + 2) & ring, x) - load(sums, c, (y - 2) & ring, x))
                gt = load(sums, c, slot, x) - 2 * load(first, c, y, x)
                norm = 1 / (gx * gx + gy * gy + floor)
                xx, xy, yy = xx + norm * gx * gx, xy + norm * gx * gy, yy + norm * gy * gy
                xt, yt, tt = xt + norm * gx * gt, yt + norm * gy * gt, tt + norm * gt * gt
            products = xx, xy, yy, xt, yt, tt
            for c in range(6):
                store(out, c, y, x, products[c])
        if y >= top:
            set_margins(out, y)


def constraints(first: Planes, others: Planes, flow: Planes, floor: float) -> Planes:
    """The products xx, xy, yy, xt, yt and tt of normalised gradients, summed over the features.

    They are those of `first` and the first of the packed `others`, which is followed along `flow`.
    """
    in_bands(_constraints, 25, out := new_planes(6, *size_of(flow)), first, others, flow, floor)
    return out


@kernel
def _links(
    top: int, bottom: int, out: Planes, first: Planes, sharp: Constants, least: float
) -> None:
    for y in range(top, bottom):
        for x in range(0, width_of(out), LANES):
            across = max(likeness(first, y, x, y, x + 1, sharp), least)
            store(out, 0, y, x, where(counting(x) < width_of(out) - 1, across, 0))
            down = max(likeness(first, y, x, y + 1, x, sharp), least)
            store(out, 1, y, x, down * int(y < out.shape[1] - 1))
        set_margins(out, y)


def links(features: Planes, sharpness: Constants, least: float) -> Planes:
    """The likeness of each place to the next on the right and below, and 0 beyond the border."""
    in_bands(_links, 2, out := new_planes(2, *size_of(features)), features, sharpness, least)
    return out


@inline
def _couple(row: Planes, field: Planes, linked: Planes, strength: float, y: int) -> None:
    """Weaken the links between places whose velocities differ."""
    for x in range(0, width_of(field), LANES):
        u, v = load(field, 0, y, x), load(field, 1, y, x)
        store(row, _U, y & 1, x, u)
        store(row, _V, y & 1, x, v)
        for down in range(2):
            du = load(field, 0, y + down, x + 1 - down) - u
            dv = load(field, 1, y + down, x + 1 - down) - v
            weight = strength * load(linked, down, y, x) / math.sqrt(du * du + dv * dv + 1e-3)
            store(row, _ACROSS + down, y & 1, x, weight)


@inline
def _weigh(row: Planes, lines: Planes, start: Planes, visible: Planes, y: int) -> None:
    """Set each place's equations. The lines were drawn at the flow `start`."""
    slot = y & 1
    for x in range(0, width_of(start), LANES):
        xx, xy, yy = load(lines, 0, y, x), load(lines, 1, y, x), load(lines, 2, y, x)
        xt, yt, tt = load(lines, 3, y, x), load(lines, 4, y, x), load(lines, 5, y, x)
        u, v = load(start, 0, y, x), load(start, 1, y, x)
        du, dv = load(row, _U, slot, x) - u, load(row, _V, slot, x) - v
        misfit = tt + xx * du * du + yy * dv * dv + 2 * (xy * du * dv + xt * du + yt * dv)
        trust = load(visible, 0, y, x) / math.sqrt(abs(misfit) + 0.01)
        pull = load(row, _ACROSS, slot, x - 1) + load(row, _ACROSS, slot, x) + _ANCHOR
        pull += load(row, _DOWN, 0, x) + load(row, _DOWN, 1, x)
        a, b, d = trust * xx + pull, trust * xy, trust * yy + pull
        inverse = 1 / max(a * d - b * b, _ANCHOR * _ANCHOR)
        store(row, _XX, slot, x, d * inverse)
        store(row, _XY, slot, x, -b * inverse)
        store(row, _YY, slot, x, a * inverse)
        store(row, _FOR_U, slot, x, _ANCHOR * u + trust * (xx * u + xy * v - xt))
        store(row, _FOR_V, slot, x, _ANCHOR * v + trust * (xy * u + yy * v - yt))


@inline
def _relax(ring: Planes, y: int, odd: int, overshoot: float) -> None:
    """Update the even or the odd places of a row, which lie in a ring's rows 2 `y` + `odd`."""
    last = ring.shape[1] - 1
    own, beside = (2 * y + odd) & last, (2 * y + 1 - odd) & last
    above, below = (own - 2) & last, (own + 2) & last
    for x in range(0, width_of(ring), LANES):
        left, right = load(ring, _ACROSS, beside, x + odd - 1), load(ring, _ACROSS, own, x)
        up, down = load(ring, _DOWN, above, x), load(ring, _DOWN, own, x)
        u = (
            load(ring, _FOR_U, own, x)
            + up * load(ring, _U, above, x)
            + down * load(ring, _U, below, x)
        )
        u += left * load(ring, _U, beside, x + odd - 1) + right * load(ring, _U, beside, x + odd)
        v = (
            load(ring, _FOR_V, own, x)
            + up * load(ring, _V, above, x)
            + down * load(ring, _V, below, x)
        )
        v += left * load(ring, _V, beside, x + odd - 1) + right * load(ring, _V, beside, x + odd)
        xx, xy, yy = load(ring, _XX, own, x), load(ring, _XY, own, x), load(ring, _YY, own, x)
        old_u, old_v = load(ring, _U, own, x), load(ring, _V, own, x)
        store(ring, _U, own, x, old_u + overshoot * (xx * u + xy * v - old_u))
        store(ring, _V, own, x, old_v + overshoot * (xy * u + yy * v - old_v))


@kernel
def _solve(
    top: int,
    bottom: int,
    out: Planes,
    field: Planes,
    start: Planes,
    lines: Planes,
    visible: Planes,
    linked: Planes,
    strength: float,
    sweeps: int,
    rows: int,
) -> None:
    (_, height, stored), width, last = out.shape, width_of(out), 2 * rows - 1
    row = np.zeros((_TERMS, 2, stored), np.float32)
    ring = np.zeros((_TERMS, 2 * rows, (width + 1) // 2 + MARGINS), np.float32)
    for front in range(max(top - sweeps, 0), bottom + sweeps):
        if front < height:
            _couple(row, field, linked, strength, front)
            _weigh(row, lines, start, visible, front)
            for term in range(_TERMS):
                for x in range(0, width, 2 * LANES):
                    even, odd = unzip(
                        load(row, term, front & 1, x), load(row, term, front & 1, x + LANES)
                    )
                    store(ring, term, (2 * front) & last, x // 2, even)
                    store(ring, term, (2 * front + 1) & last, x // 2, odd)
        for sweep in range(sweeps):
            y = front - 1 - sweep
            if max(top - (sweeps - 1 - sweep), 0) <= y < height:
                _relax(ring, y, (y + sweep) & 1, _OVERSHOOT if sweep else 1.0)
        y = front - sweeps
        if y >= top:
            for c in range(2):
                for x in range(0, width, 2 * LANES):
                    even, odd = (
                        load(ring, c, (2 * y) & last, x // 2),
                        load(ring, c, (2 * y + 1) & last, x // 2),
                    )
                    first, second = interleave(even, odd)
                    store(out, c, y, x, first)
                    store(out, c, y, x + LANES, second)
            set_margins(out, y)


def refine(
    lines: Planes,
    flow: Planes,
    visible: Planes,
    linked: Planes,
    strength: float,
    rounds: tuple[int, int],
) -> Planes:
    """The settled flow, after `rounds[0]` renewals of the weights with `rounds[1]` sweeps each.

    A sweep updates one colour of the checkerboard.
    """
    field, (renewals, sweeps) = flow, rounds
    rows = 1 << (sweeps + 1).bit_length()
    for _ in range(renewals):
        out = aligned(*flow.shape)
        in_bands(
            _solve, 8 + sweeps, out, field, flow, lines, visible, linked, strength, sweeps, rows
        )
        field = out
    return field
