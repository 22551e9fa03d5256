"""The wide search: every whole-pixel velocity at every place, with no help from context."""

import numpy as np

from bipole.models.flow.kernels.bands import in_bands, inline, kernel
from bipole.models.flow.kernels.lanes import LANES, counting, every, where
from bipole.models.flow.kernels.layout import (
    FEATURES,
    LEFT,
    Planes,
    load,
    new_planes,
    set_margins,
    size_of,
    store,
    width_of,
)
from bipole.models.flow.kernels.v1 import OUTSIDE, coincidence

_SLOWER = 81e-5
"""What each pixel of speed costs a field's summed response. It settles ties on a blank surface."""
_STRIP = 32
"""So many rows try all velocities before the next do, while they are in the processor's cache."""


@inline
def _coincide(
    out: Planes, first: Planes, second: Planes, top: int, u: int, v: int, tolerance: float
) -> None:
    """The responses to one velocity, for the rows from `top` on."""
    height, width = first.shape[1], width_of(first)
    for slot in range(out.shape[1]):
        y = min(max(top + slot, 0), height - 1)
        limit = width / 2 if 0 <= y + v < height else 0.0
        for x in range(0, width, LANES):
            there, mismatch = min(max(x + u, -LEFT), width), every(0)
            for c in range(FEATURES):
                mismatch += abs(load(first, c, y, x) - load(second, c, y + v, there))
            inside = abs(counting(x + u) - (width - 1) / 2) < limit
            store(out, 0, slot, x, where(inside, coincidence(mismatch, tolerance), OUTSIDE))
        set_margins(out, slot)


@kernel
def _winners(
    top: int,
    bottom: int,
    out: Planes,
    first: Planes,
    second: Planes,
    velocities: np.ndarray,
    tolerance: float,
) -> None:
    width, stored = width_of(out), out.shape[2]
    for start in range(top, bottom, _STRIP):
        rows = min(_STRIP, bottom - start)
        drive, sums = (
            np.zeros((1, rows + 4, stored), np.float32),
            np.zeros((1, rows, stored), np.float32),
        )
        best = np.zeros((1, rows, stored), np.float32)
        for n in range(len(velocities)):
            u, v = velocities[n, 0], velocities[n, 1]
            _coincide(drive, first, second, start - 2, u, v, tolerance)
            for x in range(-LANES, width + 2, LANES):
                a, b, c, d = (
                    load(drive, 0, 0, x),
                    load(drive, 0, 1, x),
                    load(drive, 0, 2, x),
                    load(drive, 0, 3, x),
                )
                for y in range(rows):
                    e = load(drive, 0, y + 4, x)
                    store(sums, 0, y, x, a + e + 2 * (b + d) + 3 * c)
                    a, b, c, d = b, c, d, e
            bonus = 1 - _SLOWER * (abs(u) + abs(v))
            for y in range(rows):
                for x in range(0, width, LANES):
                    now = (
                        load(sums, 0, y, x - 2) + load(sums, 0, y, x + 2) + 3 * load(sums, 0, y, x)
                    )
                    now += 2 * (load(sums, 0, y, x - 1) + load(sums, 0, y, x + 1)) + bonus
                    wins = now > load(best, 0, y, x)
                    store(best, 0, y, x, max(now, load(best, 0, y, x)))
                    store(out, 0, start + y, x, where(wins, u, load(out, 0, start + y, x)))
                    store(out, 1, start + y, x, where(wins, v, load(out, 1, start + y, x)))
    for y in range(top, bottom):
        set_margins(out, y)


def winners(first: Planes, second: Planes, velocities: np.ndarray, tolerance: float) -> Planes:
    """The one of the `(N, 2)` velocities that best matches each place's 5 x 5 field."""
    out = new_planes(2, *size_of(first))
    in_bands(_winners, 2 * len(velocities), out, first, second, velocities, tolerance)
    return out
