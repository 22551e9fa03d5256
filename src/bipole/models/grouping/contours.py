"""Good continuation: links along strokes, and over the bridges between them.

A stroke is followed round any corner at which it meets no other. At a junction it goes on only
over a bridge, so a touch or a crossing joins nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import Links, Mask, Places, compiled, helper, ring
from bipole.models.grouping.bridges import SPAN, find_bridges
from bipole.models.grouping.ink import Ink
from bipole.models.grouping.skeleton import Chains


class Contours(NamedTuple):
    """The links, and for each place on a midline the number of its contour; elsewhere -1."""

    links: Links
    number: Places
    total: int


def link_contours(ink: Ink, chains: Chains, owner: Places, step: int, smooth_run: int) -> Contours:
    """Links of up to `step` pixels along every chain, and one over each bridge."""
    around = ring(ink.strokes.shape[1])
    weight = np.bincount(owner, ink.contrast.ravel(), len(owner)).astype(np.float32)
    bridges = find_bridges(chains, weight, (ink.strokes | ink.surfaces).ravel(), around, smooth_run)
    source, target, number, total = _link(*chains[:3], *bridges, around, step)
    return Contours(Links(source, target, np.ones(len(source), np.float32)), number, total)


@helper
def _root(parent: Places, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@helper
def _tip(places: Places, starts: Places, end: int) -> int:
    return places[starts[end // 2 + 1] - 1 if end % 2 else starts[end // 2]]


@compiled
def _link(
    midline: Mask,
    places: Places,
    starts: Places,
    mate: Places,
    under: Places,
    around: NDArray[np.int64],
    step: int,
) -> tuple[Places, Places, Places, int]:
    count = len(starts) - 1
    number, parent = np.full(len(midline), -1, np.int32), np.arange(count).astype(np.int32)
    pairs = [(np.int32(0), np.int32(0))][:0]
    for end, other in enumerate(mate):
        if other >= 0:
            parent[_root(parent, end // 2)] = _root(parent, other // 2)
            pairs.append((_tip(places, starts, end), _tip(places, starts, other)))
    own = np.zeros(len(midline), np.bool_)  # Places on chains that are no part of a crossing.
    for k in range(count):
        line, closed = places[starts[k] : starts[k + 1]], False
        for beside in around:
            closed |= len(line) > 4 and line[0] + beside == line[-1]
        bridged = max(mate[2 * k], mate[2 * k + 1]) >= 0
        for n, place in enumerate(line):
            number[place], own[place] = _root(parent, k), bridged or len(line) > SPAN
            for m in range(n + 1, n + step + 1 if closed else min(n + step + 1, len(line))):
                pairs.append((place, line[m % len(line)]))
                pairs.append((line[m % len(line)], place))
    # A bridge also reaches what lies under it, and each chain the junction at its end. Neither
    # link leads back, so the selection does not pass from one branch to another.
    for n in range(len(under)):
        for beside in around:
            end, place = under[n, 0], np.int32(under[n, 1] + beside)
            if midline[place] and not own[place]:
                pairs.append((_tip(places, starts, end), place))
                pairs.append((_tip(places, starts, mate[end]), place))
    for junction in np.flatnonzero(midline):
        if number[junction] < 0:
            for beside in around:
                if 0 <= number[junction + beside] < len(parent):
                    pairs.append((np.int32(junction + beside), np.int32(junction)))
            number[junction] = count
            count += 1
    source, target = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.int32)
    for n in range(len(pairs)):
        source[n], target[n] = pairs[n]
    return source, target, number, count
