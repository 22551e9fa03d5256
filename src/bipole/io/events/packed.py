"""The formats that faery decodes: AEDAT 4 and Event Stream."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bipole.errors import UserError, require
from bipole.event_arrays import Events, pack
from bipole.io.events.columns import CHUNK, Source

_SHORTEST_PACKET = 12
_FIELDS = ("t", "x", "y", "on")


@contextmanager
def _as_user_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust arrives as a BaseException whose class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise UserError(f"it is damaged or truncated ({error})") from error
        raise


def _check_aedat4(path: Path) -> None:
    """Check what faery takes on trust, as damage there crashes it: the header, and packets' sizes.

    The header is a FlatBuffers table: the compression, where the packets end, and an XML text.
    """

    def number(kind: str, at: int) -> int:
        if not 0 <= at <= len(header) - struct.calcsize(kind):
            raise ValueError("its header points outside itself")
        return int(struct.unpack_from(kind, header, at)[0])

    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(len(b"#!AER-DAT4.0\r\n"))
        header = file.read(min(int.from_bytes(file.read(4), "little"), size))
        table = number("<I", 0)
        index = table - number("<i", table)
        slots = [at for at in (4, 6, 8) if at < number("<H", index)]
        compression, end, text = ([number("<H", index + at) for at in slots] + [0] * 3)[:3]
        number("<i", table + compression)
        start = table + text + number("<I", table + text)
        number("B", start + 3 + (length := number("<I", start)))
        header[start + 4 : start + 4 + length].decode()
        last = number("<q", table + end) if end else -1
        at, last = file.tell(), size if last == -1 else last
        while at < last <= size:
            file.seek(at + 4)
            if (length := int.from_bytes(file.read(4), "little")) < _SHORTEST_PACKET:
                break
            at += 8 + length
        if at != last or last > size:
            raise ValueError("its packets do not end where they should")


def _joined(packets: list[Events]) -> Events:
    return pack(*(np.concatenate([packet[name] for packet in packets]) for name in _FIELDS))


def open_packed(path: Path, kind: str) -> Source:
    """``kind`` is faery's name for the format: ``aedat`` or ``es``."""
    faery = require("faery", "events")
    if kind == "aedat":
        with _as_user_errors():
            _check_aedat4(path)
    with _as_user_errors():
        stream = faery.events_stream_from_file(path, file_type=kind)
        size = tuple(stream.dimensions())

    def packets() -> Iterator[Events]:
        with _as_user_errors():
            yield from stream

    def chunks() -> Iterator[Events]:
        """A file's packets can be tiny, and each costs a fixed time in every later step."""
        held, count = [], 0
        for packet in packets():
            held.append(packet)
            count += len(packet)
            if count >= CHUNK:
                yield _joined(held)
                held, count = [], 0
        if held:
            yield _joined(held)

    return Source(chunks, size)
