"""The midlines of strokes, cut into chains at their junctions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import Floats, Mask, Places, compiled, helper, ring
from bipole.models.grouping.ink import Ink

SPUR = 4  # A side branch of at most this many pixels, more on a wide stroke, makes no junction.


class Chains(NamedTuple):
    """Chain k runs through `places[starts[k]:starts[k + 1]]`. Junction pixels are on no chain."""

    midline: Mask
    places: Places
    starts: Places
    width: float
    """The mean width of the strokes."""


def _removable() -> Mask:
    """For each pattern of neighbours, whether the centre is neither an end nor a connection."""
    on = (np.arange(256)[:, None] >> np.arange(10) % 8) & 1
    arcs = sum((1 - on[:, k]) * (on[:, k + 1] | on[:, k + 2]) for k in (0, 2, 4, 6))
    return (arcs == 1) & (on[:, :8].sum(1) > 1)


_REMOVABLE = _removable()


def find_chains(ink: Ink) -> Chains:
    """Thin the strokes, weak pixels first, and follow what is left."""
    around, midline = ring(ink.strokes.shape[1]), ink.strokes.flatten()
    _thin(midline, ink.contrast.ravel(), around, _REMOVABLE)
    width = int(np.count_nonzero(ink.strokes)) / max(int(np.count_nonzero(midline)), 1)
    _detach_spurs(midline, *_follow(midline, around), around, int(width))
    _thin(midline, ink.contrast.ravel(), around, _REMOVABLE)
    places, starts = _follow(midline, around)
    return Chains(midline, places, starts, width)


@helper
def degree(midline: Mask, place: int, around: NDArray[np.int64]) -> int:
    """The number of neighbours on the midline."""
    count = 0
    for step in around:
        count += midline[place + step]
    return count


@compiled
def _thin(midline: Mask, contrast: Floats, around: NDArray[np.int64], removable: Mask) -> None:
    places = np.flatnonzero(midline)
    peaks = contrast[places]
    for n in range(len(places)):
        for step in around:
            peaks[n] = max(peaks[n], contrast[places[n] + step])
    exposed = np.zeros(len(places), np.bool_)
    for share in (0.6, 0.8, 1.1):
        changed = True
        while changed:
            changed = False
            for side in (2, 6, 0, 4):
                for n, place in enumerate(places):
                    weak = contrast[place] < share * peaks[n]
                    exposed[n] = weak and midline[place] and not midline[place + around[side]]
                for n, place in enumerate(places):
                    if exposed[n]:
                        pattern = 0
                        for bit in range(8):
                            pattern |= int(midline[place + around[bit]]) << bit
                        if removable[pattern]:
                            midline[place], changed = False, True


@compiled
def _follow(midline: Mask, around: NDArray[np.int64]) -> tuple[Places, Places]:
    every = np.flatnonzero(midline)
    free = np.zeros(len(midline), np.bool_)
    for pixel in every:
        free[pixel] = degree(midline, pixel, around) <= 2
    places, starts = np.empty(len(every), np.int32), np.zeros(len(every) + 1, np.int32)
    count = chains = 0
    for most in (1, 2):  # Open chains are followed from an end. What then remains is loops.
        for first in every:
            if not free[first] or degree(free, first, around) > most:
                continue
            place = int(first)
            while place >= 0:
                places[count], free[place] = place, False
                count, last, place = count + 1, place, -1
                for step in around:
                    if free[last + step]:
                        place = last + step
            chains += 1
            starts[chains] = count
    return places[:count], starts[: chains + 1]


@compiled
def _detach_spurs(
    midline: Mask, places: Places, starts: Places, around: NDArray[np.int64], width: int
) -> None:
    before = midline.copy()
    for chain in range(len(starts) - 1):
        first, last = places[starts[chain]], places[starts[chain + 1] - 1]
        length = starts[chain + 1] - starts[chain]
        held = degree(before, first, around) > 1, degree(before, last, around) > 1
        if length == 1 and not held[0]:
            midline[first] = False
        elif length <= max(SPUR, width + 2) and held[0] != held[1]:
            midline[first if held[0] else last] = False
            if length <= width + 1:
                for place in places[starts[chain] : starts[chain + 1]]:
                    midline[place] = False
