"""The one rule that finds the time unit of a table of events, whatever holds the table.

A unit that is not stated is taken from custom, and then checked against the motion in the events.
The speeds that pass the check span less than the factor of 1,000 between two units.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError
from bipole.event_arrays import LARGEST_SIDE, Events

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
SPELLINGS = {
    spelling: unit
    for unit, prefix, letters in (
        ("s", "", [""]),
        ("ms", "milli", "m"),
        ("us", "micro", "uµμ"),
        ("ns", "nano", "n"),
    )
    for start in (prefix, *letters)
    for spelling in (f"{start}{end}" for end in ("s", "sec", "secs", "second", "seconds"))
}

_DATES = (1e9, 4e9)
"""The years 2001 to 2096, in seconds since 1970."""
_WEEK = 604_800e3
"""In milliseconds. A clock that does not tell the date is taken to have run for less."""
_FASTEST, _QUICK, _SLOW, _SLOWEST = 20, 350, 150_000, 1_000_000
"""Microseconds per pixel: the limits of ordinary motion, within those of any motion."""
_SAMPLE = 4096
_SIGNIFICANT = 3.5


@np.errstate(all="ignore")
def find_unit(t: NDArray[Any], events: Events) -> str:
    """The unit of the timestamps ``t``, which belong to the positions and polarities of ``events``.

    Custom says that dates count from 1970, that fractions are seconds and that whole numbers are
    microseconds. Events that would be an ordinary recording in another unit are refused.
    """
    start = float(t[0])
    dated = next(
        (u for u, n in MICROSECONDS.items() if _DATES[0] < start * n / 1e6 < _DATES[1]), ""
    )
    whole = t.dtype.kind != "f" or bool((t == np.rint(t)).all())
    unit = dated if dated not in ("", "s") else "us" if whole else "s"
    if len(t) == 1 or unit == "ns":
        return unit
    times = (t - start) * MICROSECONDS[unit]
    could_be_coarser = unit == "us" and (start < _WEEK or dated == "s")
    slowest = _SLOWEST if unit == dated else _SLOW
    if unit != dated and _steps_by_a_thousand(times):
        slowest = 1000 * _FASTEST
    least, most = _pace(times, events)
    if least >= (_QUICK if could_be_coarser else _FASTEST) and most <= slowest:
        return unit
    raise UserError("the unit of its timestamps is unclear; give --time-unit s, ms, us or ns")


def to_microseconds(t: NDArray[Any], unit: str) -> NDArray[np.int64]:
    """Whole microseconds, unless the type of ``t`` is too coarse for times of its size."""
    scale, largest = MICROSECONDS[unit], max(abs(float(t.min())), abs(float(t.max())))
    if largest * max(scale, 1) >= 2**62:
        raise UserError(f"a timestamp of {largest:g} {unit} is out of range")
    if t.dtype.kind != "f":
        whole = t.astype(np.int64, copy=False)
        return (whole + 500) // 1000 if unit == "ns" else whole * int(scale)
    if float(np.spacing(t.dtype.type(largest))) * scale > 1000:
        raise UserError(f"{t.dtype} cannot tell apart times near {largest:g} {unit}; use int64")
    return (t.astype(np.float64) * scale).round().astype(np.int64)


def _steps_by_a_thousand(times: NDArray[Any]) -> bool:
    """Whether the clock ticks as a camera's would in a unit that is 1,000 times as fine."""
    gaps = np.diff(np.sort(times[:_SAMPLE]))
    gaps = gaps[gaps > 10]
    return len(gaps) > 0 and bool(np.mean(abs(gaps - 1000) <= 10) > 0.1)


def _pace(times: NDArray[Any], events: Events) -> tuple[float, float]:
    """Bounds on the time that the scene takes to move a pixel, or if still, to give 100 events.

    Along an edge neighbours fire together, and across parallel tracks they fire far apart. Where
    the axes disagree, the event rate therefore chooses between them. An edge shows clearly on both.
    """
    ordered, run = np.sort(times[:_SAMPLE]), min(100, len(times) - 1)
    hundred = float(np.median(ordered[run:] - ordered[:-run])) * 100 / run
    # Scattered blocks of 4 by 4 pixels keep both the neighbours and the whole span of time.
    blocks = (events["x"] >> 2) * np.int16(12_347) + (events["y"] >> 2) * np.int16(25_033)
    kept = np.flatnonzero(blocks.view(np.uint16) <= 0xFFFF * _SAMPLE // max(len(times), _SAMPLE))
    kept = kept[np.argsort(times[kept], kind="stable")]
    t, (x, y, p) = times[kept], (events[name][kept].astype(np.int64) for name in "xyp")
    # An edge gives a burst of one polarity, and only its first event marks the arrival.
    order = _stable_order(pixel := y * LARGEST_SIDE + x)
    first = np.sort(order[np.diff((3 * pixel + p)[order], prepend=-2) != 0])
    t, x, y = t[first], x[first], y[first]
    for scale in (1, 2):  # Larger pixels also catch dots that move diagonally or skip.
        axes = (b // scale * LARGEST_SIDE + a // scale for a, b in ((x, y), (y, x)))
        found = (_neighbour_lag(t, pixel) for pixel in axes)
        if clear := sorted((lag / scale, z) for lag, z in found if z > _SIGNIFICANT):
            (short, short_z), (long, long_z) = clear[0], clear[-1]
            middle = min(max(hundred, short), long)
            return middle if long_z > 0.7 * short_z else short, middle
    return hundred, hundred


def _neighbour_lag(t: NDArray[Any], pixel: NDArray[np.int64]) -> tuple[float, float]:
    """The median time between the events of adjacent pixels, less those that chance gives.

    Also gives how far they exceed chance, in standard deviations.
    """

    def lags(pixel: NDArray[np.int64]) -> NDArray[Any]:
        order = _stable_order(pixel >> 1)
        gaps = np.diff(t[order])[pixel[order[1:]] ^ pixel[order[:-1]] == 1]
        return np.sort(gaps[gaps > 0])

    found, by_chance = lags(pixel), lags(np.random.default_rng(0).permutation(pixel))
    within, expected = (np.searchsorted(some, found, "right") for some in (found, by_chance))
    excess = within - expected
    if not len(excess):
        return 0.0, 0.0
    median = found[np.argmax(excess >= excess.max() / 2)]
    return float(median), float((excess / np.sqrt(within + expected)).max())


def _stable_order(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """A stable `argsort` of small keys, several times as fast."""
    return np.sort(keys << 32 | np.arange(len(keys))) & 0xFFFFFFFF
