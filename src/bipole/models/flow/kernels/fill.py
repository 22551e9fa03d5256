"""The fill at occlusions: a place without a match takes the flow of its own surface.

The flow of matched places spreads by the recursive filter of Gastal & Oliveira's domain transform,
in which a change of colour counts as distance.
"""

import numpy as np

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
from bipole.models.flow.kernels.v1 import COLOURS, Constants

_FAINT = 1e-12
"""The weight of an unmatched place's own flow, which it keeps if nothing else arrives."""
_ROUNDS = 3
"""Each round reaches half as far as the last, which hides its streaks."""

# The planes of the work: the weighted velocity and its weight, and the links to the right and down.
_MASS, _ACROSS, _DOWN, _PLANES = range(2, 6)


@inline
def _matched(confidence: Planes, least: float, y: int, x: int) -> Lanes:
    lowest = every(1)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            lowest = min(lowest, load(confidence, 0, y + dy, x + dx))
    return lowest > least


@kernel
def _prepare(
    top: int,
    bottom: int,
    work: Planes,
    flow: Planes,
    confidence: Planes,
    features: Planes,
    least: float,
    reach: float,
    edge: Constants,
) -> None:
    for y in range(top, bottom):
        for x in range(0, width_of(work), LANES):
            mass = where(_matched(confidence, least, y, x), 1, _FAINT)
            store(work, _MASS, y, x, mass)
            for axis in range(2):
                store(work, axis, y, x, mass * load(flow, axis, y, x))
                distance = every(1 / reach)
                for c in range(3):
                    there = load(features, COLOURS + c, y + axis, x + 1 - axis)
                    distance += edge[c] * abs(there - load(features, COLOURS + c, y, x))
                link = 1 / (1 + min(distance / 8, 2))
                for _ in range(3):  # Close to exp(-distance).
                    link *= link
                store(work, _ACROSS + axis, y, x, link)


@kernel
def _spread_across(top: int, bottom: int, work: Planes) -> None:
    width, one = width_of(work), np.float32(1)
    for y in range(top, bottom):
        u, v, mass, link = work[0, y], work[1, y], work[_MASS, y], work[_ACROSS, y]
        for way in (1, -1):
            start = LEFT if way > 0 else LEFT + width - 1
            a, b, m = u[start], v[start], mass[start]
            for n in range(1, width):
                at = np.uint64(start + way * n)
                kept = link[np.uint64(start + way * n - (way > 0))]
                own = one - kept
                a, b, m = own * u[at] + kept * a, own * v[at] + kept * b, own * mass[at] + kept * m
                u[at], v[at], mass[at] = a, b, m
        for x in range(0, width, LANES):
            store(work, _ACROSS, y, x, load(work, _ACROSS, y, x) * load(work, _ACROSS, y, x))


@kernel
def _spread_down(work: Planes) -> None:
    height = work.shape[1]
    for back in range(2):
        for n in range(1, height):
            y, source = (height - 1 - n, height - n) if back else (n, n - 1)
            for x in range(0, width_of(work), LANES):
                link = load(work, _DOWN, min(y, source), x)
                for c in range(3):
                    own = load(work, c, y, x)
                    store(work, c, y, x, own + link * (load(work, c, source, x) - own))
                if back:
                    store(work, _DOWN, y, x, link * link)


@kernel
def _replace(
    top: int, bottom: int, out: Planes, work: Planes, flow: Planes, confidence: Planes, least: float
) -> None:
    for y in range(top, bottom):
        for x in range(0, width_of(out), LANES):
            matched, own = _matched(confidence, least, y, x), load(confidence, 0, y, x)
            for c in range(2):
                spread = load(work, c, y, x) / load(work, _MASS, y, x)
                store(out, c, y, x, where(matched, load(flow, c, y, x), spread))
            store(out, 2, y, x, where(matched, own, min(own, least)))
        set_margins(out, y)


def fill(
    flow: Planes, confidence: Planes, features: Planes, least: float, reach: float, edge: Constants
) -> tuple[Planes, Planes]:
    """Replace the flow at, and beside, each place whose confidence is under `least`.

    Flow spreads for about `reach` pixels, and by less if a colour changes by 1 over its `edge`.
    The second result is the confidence, which is at most `least` where the flow was replaced.
    """
    work, out = new_planes(_PLANES, *size_of(flow)), new_planes(3, *size_of(flow))
    in_bands(_prepare, 4, work, flow, confidence, features, least, reach, edge)
    for _ in range(_ROUNDS):
        in_bands(_spread_across, 10, work)
        _spread_down(work)
    in_bands(_replace, 3, out, work, flow, confidence, least)
    return out[:2], out[2:]
