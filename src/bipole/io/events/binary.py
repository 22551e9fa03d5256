"""The formats made of fixed-size records: AEDAT 2.0, Prophesee DAT, and N-MNIST's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError
from bipole.event_arrays import Events, Size, check_inside, pack
from bipole.io.events.columns import CHUNK, Source

_LONGEST_HEADER = 1 << 24
_DAVIS_SIZES = {
    "128": (128, 128),
    "208": (208, 192),
    "240": (240, 180),
    "346": (346, 260),
    "640": (640, 480),
}
_DVS128_SIZE = (128, 128)


def read_header(path: Path, mark: bytes) -> tuple[str, int]:
    """The leading lines that start with ``mark``, and the offset of the data after them.

    Data can start with the mark's byte by chance, but does not go on as a line of text.
    """
    lines = bytearray()
    with path.open("rb") as file:
        while re.fullmatch(
            mark + rb"([\t -~]{4}[^\0-\x08]*|[\t\r -~]+\n)", line := file.readline(1 << 16)
        ):
            lines += line
            if len(lines) > _LONGEST_HEADER or not line.endswith(b"\n"):
                raise UserError("its header does not end")
            if line.strip().lower() in (b"% end", b"#end of ascii header"):
                break
    return lines.decode("latin-1"), len(lines)


def check_whole(path: Path, start: int, record: int) -> None:
    """Refuse a file that stops in the middle of a record."""
    if extra := (path.stat().st_size - start) % record:
        raise UserError(f"it is truncated: its last record has {extra} of {record} bytes")


def records(path: Path, start: int, kind: str, count: int) -> Iterator[NDArray[Any]]:
    """Chunks of rows, each row holding ``count`` numbers of the type ``kind``."""
    record = np.dtype(kind).itemsize * count
    check_whole(path, start, record)
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(CHUNK * record):
            yield np.frombuffer(block, kind).reshape(-1, count)


def open_aedat2(path: Path, size: Size | None) -> Source:
    """Big-endian pairs of address and time. The picture is turned to look as jAER shows it."""
    header, start = read_header(path, b"#")
    chip = re.search(r"AEChip: *(\S+)", header)
    name = chip[1].rsplit(".", 1)[-1].lower() if chip else ""
    model = re.search(r"(?:davis\D*|^dvs(?=240))(\d{3})", name)
    is_dvs128 = name.startswith(("dvs128", "tmpdiff128"))
    size = _DVS128_SIZE if is_dvs128 else _DAVIS_SIZES.get(model[1], size) if model else size
    if not name:
        # A DAVIS uses the high bits of the address and leaves the low ten empty.
        addresses = next(records(path, start, ">u4", 2), np.zeros((0, 2), int))[:, 0]
        is_dvs128 = bool((addresses < 1 << 16).all() and (addresses & 0x3FF).any())
        size = _DVS128_SIZE if is_dvs128 else size
    elif not (is_dvs128 or model or "davis" in name or "sbret" in name):
        raise UserError(f"its chip {name!r} is not a DAVIS, a DVS240 or a DVS128")

    def raw() -> Iterator[Events]:
        for rows in records(path, start, ">u4", 2):
            address, t = rows.astype(np.int64).T
            if is_dvs128:
                keep = address < 1 << 15
                x, y, p = address >> 1 & 0x7F, address >> 8 & 0x7F, ~address & 1
            else:
                keep = address & (1 << 31 | 1 << 10) == 0
                x, y, p = address >> 12 & 0x3FF, address >> 22 & 0x1FF, address >> 11 & 1
            yield pack(t[keep], x[keep], y[keep], p[keep])

    if size is None:
        # Turning the picture needs the true size: take the smallest DAVIS that holds the events.
        extent = np.max([(0, 0), *((c["x"].max(), c["y"].max()) for c in raw() if len(c))], 0)
        larger = [_DAVIS_SIZES[model] for model in ("240", "346", "640")]
        size = next((s for s in larger if (extent < s).all()), (1024, 512))
    sensor = size

    def chunks() -> Iterator[Events]:
        for events in raw():
            check_inside(events, sensor)
            events["x"], events["y"] = sensor[0] - 1 - events["x"], sensor[1] - 1 - events["y"]
            yield events

    return Source(chunks, sensor)


def open_dat(path: Path) -> Source:
    """After the header, a type and a size byte, then little-endian pairs of time and address."""
    header, start = read_header(path, b"%")
    with path.open("rb") as file:
        file.seek(start)
        kind = file.read(2)
    if kind not in (b"\x00\x08", b"\x0c\x08", b""):
        raise UserError("it is not a DAT file of contrast events")
    version = re.search(r"^% Version (\d)", header, re.MULTILINE | re.IGNORECASE)
    if version and version[1] != "2":
        raise UserError(f"it is DAT version {version[1]}; only version 2 can be read")
    sides = [re.search(rf"(?im)^% {side} (\d{{1,9}})", header) for side in ("Width", "Height")]

    def chunks() -> Iterator[Events]:
        for rows in records(path, start + len(kind), "<u4", 2):
            t, address = rows.T
            yield pack(t, address & 0x3FFF, address >> 14 & 0x3FFF, address >> 28)

    width, height = sides
    return Source(chunks, (int(width[1]), int(height[1])) if width and height else None)


def open_nmnist(path: Path) -> Source:
    """Five bytes: x, y, a polarity bit and 23 bits of time. Rows with y = 240 advance the clock."""

    def chunks() -> Iterator[Events]:
        overflows = 0
        for rows in records(path, 0, "u1", 5):
            x, y, high, middle, low = rows.astype(np.int64).T
            seen = overflows + np.cumsum(y == 240)
            t = ((high & 0x7F) << 16 | middle << 8 | low) + (seen << 13)
            overflows, keep = seen[-1], y != 240
            yield pack(t[keep], x[keep], y[keep], high[keep] >> 7)

    return Source(chunks)
