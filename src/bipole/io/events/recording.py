"""A recording of any format as one stream of events in order of time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bipole.devices import large_array
from bipole.errors import UnavailableError, UserError
from bipole.event_arrays import EVENT, MOST_DISORDER, Events, Size, check_inside, check_sensor
from bipole.io.events.binary import open_aedat2, open_dat, open_nmnist, read_header
from bipole.io.events.columns import CHUNK, Layout, Source, as_events
from bipole.io.events.containers import open_hdf5, open_matlab, open_npy, open_npz
from bipole.io.events.packed import open_packed
from bipole.io.events.prophesee import open_raw
from bipole.io.events.text import open_text
from bipole.io.paths import existing_file

EventsLike = Any
"""A path, or a table that `as_events` takes."""

_COUNTER = 1 << 32
_MOST_KEPT = 1 << 20
"""A recording of up to this many events (16 MB) is decoded only once."""


@dataclass(frozen=True)
class Summary:
    """`start` is the first event's time in microseconds, and `on` counts ON events."""

    count: int
    size: Size
    start: int
    seconds: float
    on: int

    def __str__(self) -> str:
        share = self.on / max(self.count, 1)
        balance = f", {share:.0%} ON and {1 - share:.0%} OFF" if self.count else ""
        width, height = self.size
        return f"{self.count:,} events, {width} x {height}, {self.seconds:.3f} s{balance}"


class Recording:
    """Iterating yields chunks of `bipole.event_arrays.EVENT`, sorted stably by time.

    ``size`` is the sensor's (width, height), for files that do not state it. ``time_unit`` and
    ``columns`` are for tables whose unit or order is unclear.
    """

    def __init__(
        self,
        source: EventsLike,
        size: Size | None = None,
        time_unit: str | None = None,
        columns: str | None = None,
    ) -> None:
        self._kept: list[Events] | None = None
        self.layout = layout = Layout(time_unit, columns)
        self.path = existing_file(source) if isinstance(source, str | Path) else None
        if size:
            check_sensor(size)
        with self._named_errors():
            self._source = _open(self.path, size, layout) if self.path else _held(source, layout)
            self._size = size or self._source.size
            if self._size:
                check_sensor(self._size)

    def __iter__(self) -> Iterator[Events]:
        if self._kept is not None:
            yield from (events.copy() for events in self._kept)
            return
        with self._named_errors():
            for events in _in_order(_unwrapped(self._source.chunks())):
                if self._size:
                    check_inside(events, self._size)
                yield events

    def read(self) -> Events:
        """All events in one array."""
        return _joined(self if self._kept is None else self._kept)

    @cached_property
    def summary(self) -> Summary:
        """Found by reading the whole recording, so any damage shows here."""
        count = on = start = end = width = height = 0
        kept = []
        for events in self:
            start, end = start if count else int(events["t"][0]), int(events["t"][-1])
            count, on = count + len(events), on + int(np.count_nonzero(events["p"] > 0))
            if not self._size:
                width = max(width, int(events["x"].max()) + 1)
                height = max(height, int(events["y"].max()) + 1)
            if count <= _MOST_KEPT:
                kept.append(events)
        self._kept = kept if count <= _MOST_KEPT else None
        return Summary(count, self._size or (width, height), start, (end - start) / 1e6, on)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError:
            raise
        except UnicodeDecodeError as error:
            raise UserError(
                f"{self.path} is neither a known event format nor UTF-8 text"
            ) from error
        except Exception as error:  # The libraries for these formats raise errors of every kind.
            cause = " ".join(str(error).split()) or type(error).__name__
            raise UserError(f"{self.path or 'the array'} cannot be read: {cause}") from error


def _open(path: Path, size: Size | None, layout: Layout) -> Source:
    """Formats are told by their first bytes. Only N-MNIST's, which has no header, by its name."""
    with path.open("rb") as file:
        start = file.read(16)
    if path.suffix.lower() == ".bin":
        return open_nmnist(path)
    if start.startswith(b"#!AER-DAT"):
        version = start[9:12].decode("latin-1")
        if version not in ("2.0", "4.0"):
            raise UserError(f"it is AEDAT {version}; convert it to AEDAT 2.0 or 4")
        return open_aedat2(path, size) if version == "2.0" else open_packed(path, "aedat")
    if start.startswith(b"Event Stream"):
        return open_packed(path, "es")
    if start.startswith((b"\x89HDF", b"MATLAB 7.3")):
        return open_hdf5(path, layout)
    if start.startswith(b"\x93NUMPY"):
        return open_npy(path, layout)
    if start.startswith(b"PK\x03\x04"):
        return open_npz(path, layout)
    if start.startswith(b"MATLAB 5.0"):
        return open_matlab(path, layout)
    if start.startswith(b"%") and path.suffix.lower() not in (".txt", ".csv"):
        is_dat = "data file" in read_header(path, b"%")[0].lower() or path.suffix.lower() == ".dat"
        return open_dat(path) if is_dat else open_raw(path)
    return open_text(path, layout)


def _held(table: Any, layout: Layout) -> Source:
    """Events in memory can be sorted whole, whatever their order."""
    events = next(_unwrapped([as_events(table, layout)]), np.empty(0, EVENT))
    events = events[np.argsort(events["t"], kind="stable")]
    return Source(lambda: (events[at : at + CHUNK] for at in range(0, len(events), CHUNK)))


def _joined(chunks: Iterable[Events]) -> Events:
    """Copied as plain bytes, which is several times as fast as field by field."""
    plain = np.dtype((np.void, EVENT.itemsize))
    parts = [np.empty(0, plain), *(chunk.view(plain) for chunk in chunks)]
    return np.concatenate(parts, out=large_array((sum(map(len, parts)),), plain)).view(EVENT)


def _unwrapped(chunks: Iterable[Events]) -> Iterator[Events]:
    """Undo the wrapping of a 32-bit counter, also for stragglers from before the wrap."""
    previous, turns = None, 0
    for events in filter(len, chunks):
        t = events["t"]
        before, previous = int(t[0]) if previous is None else previous, int(t[-1])
        if turns or max(int(t.max()), before) - min(int(t.min()), before) > _COUNTER // 2:
            jumps = np.diff(t, prepend=before)
            wraps = (jumps < -_COUNTER // 2) & (jumps > -_COUNTER)
            stragglers = (jumps > _COUNTER - MOST_DISORDER) & (jumps < _COUNTER)
            counted = turns + np.cumsum(wraps) - np.cumsum(stragglers)
            events["t"] += counted * _COUNTER
            turns = counted[-1]
        yield events


def _in_order(chunks: Iterable[Events]) -> Iterator[Events]:
    """Hold each event back until no straggler can come before it."""
    held: list[Events] = []
    latest = np.iinfo(np.int64).min
    for events in chunks:
        t = events["t"]
        held.append(events)
        if t[0] < latest or (t[1:] < t[:-1]).any():
            late = (np.maximum(np.maximum.accumulate(t), latest) - t).max()
            if late > MOST_DISORDER:
                raise UserError(
                    f"its time jumps back by {late / 1e6:g} s; it is damaged, or holds several "
                    "recordings"
                )
            joined = _joined(held)
            held = [joined[np.argsort(joined["t"], kind="stable")]]
        latest = held[-1]["t"][-1]
        while held and (ready := np.searchsorted(held[0]["t"], latest - MOST_DISORDER)):
            yield held[0][:ready]
            held = ([held[0][ready:]] if ready < len(held[0]) else []) + held[1:]
    yield from held
