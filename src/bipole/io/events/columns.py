"""Events held as a table: which column is which."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError, unknown
from bipole.event_arrays import EVENT, LARGEST_SIDE, Events, Size, pack
from bipole.io.events.time_units import MICROSECONDS, SPELLINGS, find_unit, to_microseconds

CHUNK = 1 << 17
"""Events per chunk, for the formats that leave the choice to us."""

_HEADINGS = {
    "t": rf"(t|ts|time|time[ _]?stamp)s?(?:[\W_]+(?:in )?(?P<unit>{'|'.join(SPELLINGS)})\W*)?",
    "x": r"xs?|x[\W_].*",
    "y": r"ys?|y[\W_].*",
    "p": r"ps?|pol|polarity|polarities|on",
}
_USUAL_ORDERS = ("txyp", "xytp", "xypt", "tpxy")

Table = Sequence[NDArray[Any]]
"""Columns of equal length."""


class Source(NamedTuple):
    """What a reader returns: a way to start streaming, and the size if the file states one."""

    chunks: Callable[[], Iterator[Events]]
    size: Size | None = None


@dataclass(frozen=True)
class Layout:
    """What the user says about a table: its time unit, and its columns as in ``t,x,y,p``."""

    time_unit: str | None = None
    columns: str | None = None

    def __post_init__(self) -> None:
        if self.time_unit is not None and self.time_unit not in MICROSECONDS:
            raise unknown("time unit", self.time_unit, MICROSECONDS)
        if self.columns is not None and find_columns(self.columns.split(",")) is None:
            raise UserError(f"--columns must name t, x, y and p once each, not {self.columns!r}")


def find_columns(headings: Sequence[str]) -> list[int] | None:
    """The positions of t, x, y and p among the headings, if each is there exactly once."""
    found = [
        [i for i, heading in enumerate(headings) if re.fullmatch(pattern, heading.strip().lower())]
        for pattern in _HEADINGS.values()
    ]
    return [at[0] for at in found] if all(len(at) == 1 for at in found) else None


def stated_unit(heading: str) -> str | None:
    """The unit in a heading such as ``t_ms`` or ``Time (seconds)``."""
    match = re.fullmatch(_HEADINGS["t"], heading.strip().lower())
    return SPELLINGS.get(match["unit"]) if match else None


def from_tables(
    tables: Iterable[Table], headings: Sequence[str], layout: Layout, origin: float = 0
) -> Iterator[Events]:
    """Events from chunks of a table. What is not stated is read from the first chunk.

    ``origin`` is added to the times, in their own unit.
    """
    order = find_columns(layout.columns.split(",") if layout.columns else headings)
    heading = headings[order[0]] if order and order[0] < len(headings) else ""
    unit = layout.time_unit or stated_unit(heading)
    before, from_one = 0, False
    for table in tables:
        if len(table[0]) == 0:
            continue
        if len(table) < max(4, max(order or [0]) + 1):
            raise UserError(f"it has only {len(table)} columns")
        if order and (clock := table[order[0]]).dtype.kind in "mM":
            table, unit = list(table), "us"
            table[order[0]] = _ticks(clock)
        for at in order or range(4):
            _check_numbers(table[at], len(table[0]), before)
        order = order or _guess_order(table)
        t, x, y, p = (table[at] for at in order)
        if origin:
            t = t.astype(np.float64 if t.dtype.kind == "f" else np.int64) + origin
        # MATLAB code often counts from 1, with 1 for OFF and 2 for ON.
        from_one = from_one if before else (p.max(), p.min()) == (2, 1)
        events = pack(np.zeros(len(t), np.int8), x, y, p - 1 if from_one else p)
        unit = unit or find_unit(t, events)
        events["t"] = to_microseconds(t, unit)
        before += len(t)
        yield events


def as_events(table: Any, layout: Layout = Layout()) -> Events:
    """Events from a structured array as Tonic gives it, a dict, a data frame or ``(N, 4)`` rows."""
    names = list(table) if isinstance(table, Mapping) or hasattr(table, "columns") else None
    if names is None:
        table = np.asarray(table)
        names = list(table.dtype.names or ())
    if not names and table.size == 0:
        return np.empty(0, EVENT)
    if not names and table.ndim != 2:
        raise UserError(f"events need named columns or the shape (N, 4), not {table.shape}")
    columns = [np.ravel(table[name]) for name in names] if names else list(table.T)
    headings = [str(name) for name in names]
    return next(from_tables([columns], headings, layout), np.empty(0, EVENT))


def _ticks(clock: NDArray[Any]) -> NDArray[Any]:
    """Microseconds from NumPy's dates or durations, which carry their own unit."""
    if np.isnat(clock).any():
        raise UserError("an event lacks its time")
    return clock.astype(f"{clock.dtype.kind}8[us]").astype(np.int64)


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _check_numbers(column: NDArray[Any], length: int, before: int) -> None:
    if column.shape != (length,):
        raise UserError("t, x, y and p must be columns of one length")
    if column.dtype.kind not in "buif":
        row = next((n for n, cell in enumerate(column) if not _is_number(cell)), 0)
        raise UserError(f"event {before + row + 1} holds {column[row]!r:.40}, not a plain number")
    if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
        raise UserError(f"event {before + finite.argmin() + 1} lacks a value; is it truncated?")


def _guess_order(table: Table) -> list[int]:
    def is_time(column: NDArray[Any]) -> bool:
        setback = (np.maximum.accumulate(column) - column).astype(float)
        return bool(((setback <= 0.1 * np.ptp(column.astype(float))) | (setback > 2**31)).all())

    def is_place(column: NDArray[Any]) -> bool:
        return bool(((column >= 0) & (column < LARGEST_SIDE) & (column % 1 == 0)).all())

    fitting = []
    if all(column.dtype.kind == "f" and np.isnan(column).all() for column in table[4:]):
        for usual in _USUAL_ORDERS:
            t, x, y, p = (table[usual.index(name)] * 1 for name in "txyp")
            if np.isin(p, (-1, 0, 1)).all() and is_place(x) and is_place(y) and is_time(t):
                fitting.append([usual.index(name) for name in "txyp"])
    if len(fitting) != 1:
        raise UserError("the order of its columns is unclear; give it, as in --columns t,x,y,p")
    return fitting[0]
