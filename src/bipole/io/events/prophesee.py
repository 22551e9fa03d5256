"""Prophesee's RAW files, in the encodings EVT 2.0, 2.1 and 3.0, read as OpenEB reads them.

Events before the first word of high time bits have no time, and are dropped. Those bits have
wrapped when they fall by half of their range or more, so a pause may span the wrap.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.compiling import cached_jit
from bipole.devices import large_array
from bipole.errors import UserError
from bipole.event_arrays import EVENT, LARGEST_SIDE, Events, Size, check_inside
from bipole.io.events.binary import read_header, records
from bipole.io.events.columns import CHUNK, Source

_WORDS = {"2": ("<u4", 1), "21": ("<u4", 2), "3": ("<u2", 1)}
"""The parts of each encoding's word, and their number."""
_LONGEST_VECTOR = 32
_HIGH, _LOW, _ROW, _BASE, _SIGN = range(5)
"""What a decoder keeps from one chunk to the next. Each is -1 until a word sets it."""


@cached_jit(nogil=True)
def _advance(high: int, bits: int, period: int) -> int:
    """The high part of time, counted on through every wrap."""
    if high < 0:
        return bits
    step = bits - (high & period - 1)
    return high + step + (period if step <= -period // 2 else 0)


@cached_jit(nogil=True)
def _put(out: Events, count: int, t: int, x: int, y: int, sign: int, mask: int) -> int:
    """Add an event for each bit of `mask`, the lowest at `x`, and return the new count."""
    while mask:
        if mask & 1:
            event = out[count]
            event.t, event.x, event.y, event.p = t, min(x, LARGEST_SIDE), y, sign
            count += 1
        mask, x = mask >> 1, x + 1
    return count


@cached_jit(nogil=True)
def _decode_2(words: NDArray[Any], head: int, state: NDArray[Any], out: Events) -> tuple[int, int]:
    """EVT 2.1 has EVT 2.0's word at `head`, and beside it a mask of 32 pixels in a row."""
    high, used, count = state[_HIGH], 0, 0
    while used < len(words) and count + _LONGEST_VECTOR <= len(out):
        word = np.int64(words[used, head])
        kind = word >> 28
        if kind == 8:
            high = _advance(high, word & 0xFFFFFFF, 1 << 28)
        elif kind < 2 and high >= 0:
            t = high << 6 | word >> 22 & 0x3F
            mask = np.int64(words[used, 1 - head]) if words.shape[1] == 2 else 1
            count = _put(out, count, t, word >> 11 & 0x7FF, word & 0x7FF, 2 * kind - 1, mask)
        used += 1
    state[_HIGH] = high
    return used, count


@cached_jit(nogil=True)
def _decode_3(words: NDArray[Any], rows: int, state: NDArray[Any], out: Events) -> tuple[int, int]:
    """Each word changes one part of the state. Sensors may send rows beyond their own `rows`."""
    high, low, y, base, sign = state[_HIGH], state[_LOW], state[_ROW], state[_BASE], state[_SIGN]
    used = count = 0
    while used < len(words) and count + _LONGEST_VECTOR <= len(out):
        word = np.int64(words[used, 0])
        kind, value, address = word >> 12, word & 0xFFF, word & 0x7FF
        used += 1
        if kind == 8:
            before, high = high, _advance(high, value, 1 << 12)
            low = low if high == before else 0
        elif high < 0:
            continue
        elif kind == 6:
            low = value
        elif kind < 2:  # A row of kind 1 holds grey levels.
            y = address if kind == 0 and address < rows else -1
        elif kind == 2 and y >= 0:
            count = _put(out, count, high << 12 | low, address, y, 2 * (value >> 11) - 1, 1)
        elif kind == 3:
            base, sign = address, 2 * (value >> 11) - 1
        elif 4 <= kind <= 5 and y >= 0 and base >= 0:
            length = 12 if kind == 4 else 8
            count = _put(out, count, high << 12 | low, base, y, sign, value & (1 << length) - 1)
            base += length
    state[_HIGH], state[_LOW], state[_ROW], state[_BASE], state[_SIGN] = high, low, y, base, sign
    return used, count


def _stated_size(header: str) -> Size | None:
    sides = [
        re.search(rf"(?im)(?:^% |;){side}[ =](\d{{1,9}})", header) for side in ("width", "height")
    ]
    if sides[0] and sides[1]:
        return int(sides[0][1]), int(sides[1][1])
    geometry = re.search(r"(?im)^% geometry (\d{1,9})x(\d{1,9})", header)
    return (int(geometry[1]), int(geometry[2])) if geometry else None


def _head(header: str, words: NDArray[Any]) -> int:
    """Which half of EVT 2.1's word holds its kind. If unstated, the time words show it."""
    if stated := re.search(r"(?i)endianness[ =](\w+)", header):
        if stated[1] not in ("legacy", "little"):
            raise UserError(f"its endianness is {stated[1]!r}; EVT 2.1 has 'little' and 'legacy'")
        return int(stated[1] == "little")
    return int(np.argmax(((words >> 28 == 8) & (words[:, ::-1] == 0)).sum(0)))


def open_raw(path: Path) -> Source:
    """A header of ``%`` lines, then words. faery's files state their origin of time as ``t0``."""
    header, start = read_header(path, b"%")
    named = re.search(r"(?im)^% format EVT([\d.]+)", header) or re.search(
        r"(?im)^% evt ([\d.]+)", header
    )
    if not named:
        raise UserError("its header does not say whether it is EVT 2.0, 2.1 or 3.0")
    version = named[1].removesuffix(".0").replace(".", "")
    if version not in _WORDS:
        raise UserError(f"it is EVT {named[1]}; convert it to EVT 2.0, 2.1 or 3.0")
    size = _stated_size(header)
    origin = re.search(r"(?m)^% t0 (\d{1,18})\b", header)
    decode, setting = (
        (_decode_3, size[1] if size else LARGEST_SIDE) if version == "3" else (_decode_2, 0)
    )
    if version == "21":
        setting = _head(header, next(records(path, start, "<u4", 2), np.zeros((0, 2), int)))

    def chunks() -> Iterator[Events]:
        state = np.full(5, -1, np.int64)
        for words in records(path, start, *_WORDS[version]):
            while len(words):
                out = large_array((min(len(words) + 64 * _LONGEST_VECTOR, CHUNK),), EVENT)
                used, count = decode(words, setting, state, out)
                # A few events do not hold on to the memory of many.
                words, events = (
                    words[used:],
                    out[:count] if 2 * count > CHUNK else out[:count].copy(),
                )
                if version != "2":  # Only a vector of pixels can run past the limit.
                    check_inside(events, (LARGEST_SIDE, LARGEST_SIDE))
                if origin:
                    events["t"] += int(origin[1])
                yield events
        if state[_HIGH] < 0 and path.stat().st_size > start:
            raise UserError("it holds no time words; it is damaged, or its header is wrong")

    return Source(chunks, size)
