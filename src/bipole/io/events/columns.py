"""Events held as a table: which column is which, and in what unit time runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError, unknown
from bipole.event_arrays import EVENT, LARGEST_SIDE, Events, Size, pack

CHUNK = 1 << 17
"""Events per chunk, for the formats that leave the choice to us."""

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_HEADINGS = {
    "t": r"(t|ts|time|timestamp)s?(?:[\W_]+(?P<unit>s|ms|us|µs|ns)\W*)?",
    "x": r"xs?|x[\W_].*",
    "y": r"ys?|y[\W_].*",
    "p": r"ps?|pol|polarity|polarities|on",
}
_EPOCH_NS = 1e17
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
        if self.time_unit is not None and self.time_unit not in _MICROSECONDS:
            raise unknown("time unit", self.time_unit, _MICROSECONDS)
        if self.columns is not None and find_columns(self.columns.split(",")) is None:
            raise UserError(f"--columns must name t, x, y and p once each, not {self.columns!r}")


def find_columns(headings: Sequence[str]) -> list[int] | None:
    """The positions of t, x, y and p among the headings, if each is there exactly once."""
    found = [
        [i for i, heading in enumerate(headings) if re.fullmatch(pattern, heading.strip().lower())]
        for pattern in _HEADINGS.values()
    ]
    return [at[0] for at in found] if all(len(at) == 1 for at in found) else None


def from_tables(
    tables: Iterable[Table], headings: Sequence[str], layout: Layout, typed: bool = True
) -> Iterator[Events]:
    """Events from chunks of a table. What is not stated is read from the first chunk.

    In a ``typed`` table with named columns, integer time is in microseconds by convention, unless
    it is so large that it can only be nanoseconds since 1970.
    """
    unit = None
    order = find_columns(layout.columns.split(",") if layout.columns else headings)
    if order and not layout.columns:
        stated = re.fullmatch(_HEADINGS["t"], headings[order[0]].strip().lower())
        unit = stated["unit"] if stated else None
    unit = layout.time_unit or unit
    before = 0
    for table in tables:
        if len(table[0]) == 0:
            continue
        if len(table) < max(4, max(order or [0]) + 1):
            raise UserError(f"it has only {len(table)} columns")
        for at in order or range(4):
            _check_numbers(table[at], len(table[0]), before)
        order = order or _guess_order(table)
        t, x, y, p = (table[at] for at in order)
        before += len(t)
        conventional = typed and headings and t.dtype.kind in "ui" and t[0] < _EPOCH_NS
        unit = unit or ("us" if conventional else _guess_unit(t))
        yield pack(_to_microseconds(t, unit.replace("µ", "u")), x, y, p)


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
    columns = [np.atleast_1d(table[name]) for name in names] if names else list(table.T)
    headings = [str(name) for name in names]
    return next(from_tables([columns], headings, layout), np.empty(0, EVENT))


def is_value(text: str) -> bool:
    """Whether a cell of text holds a number or a truth value."""
    return bool(re.fullmatch(r"(?ai)[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|true|false", text))


def _check_numbers(column: NDArray[Any], length: int, before: int) -> None:
    if column.shape != (length,):
        raise UserError("t, x, y and p must be columns of one length")
    if column.dtype.kind not in "buif":
        row = next((n for n, cell in enumerate(column) if not is_value(str(cell).strip())), 0)
        raise UserError(f"event {before + row + 1} holds {column[row]!r:.40}, not a number")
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


def _guess_unit(t: NDArray[Any]) -> str:
    """The unit in which the event rate and the timestamps' precision are a camera's."""
    values = t.astype(float)
    gaps = np.diff(values)
    rate = len(t) / max(gaps[(gaps > 0) & (gaps < 2**31)].sum(), 1e-9)
    if (values % 1 == 0).all():
        if values[0] >= _EPOCH_NS:
            return "ns"
        too_fast = len(t) > 1000 and rate > 100
        too_slow = rate < 2e-3 and (len(t) > 1000 or (values % 1000 == 0).all())
        if not (too_fast or too_slow):
            return "us"
    else:
        finer_than_milliseconds = abs(values * 1e3 - (values * 1e3).round()).max() > 1e-2
        if rate > (100 if finer_than_milliseconds else 10_000) or 1e9 < values[0] < 4e9:
            return "s"
    raise UserError("the unit of its timestamps is unclear; give --time-unit s, ms, us or ns")


def _to_microseconds(t: NDArray[Any], unit: str) -> NDArray[np.int64]:
    scale, largest = _MICROSECONDS[unit], max(abs(float(t.min())), abs(float(t.max())))
    if largest * max(scale, 1) >= 2**62:
        raise UserError(f"a timestamp of {largest:g} {unit} is out of range")
    if t.dtype.kind != "f":
        return (
            (t.astype(np.int64) + 500) // 1000 if unit == "ns" else t.astype(np.int64) * int(scale)
        )
    if float(np.spacing(t.dtype.type(largest))) * scale > 1000:
        raise UserError(f"{t.dtype} cannot tell apart times near {largest:g} {unit}; use int64")
    return (t.astype(np.float64) * scale).round().astype(np.int64)
