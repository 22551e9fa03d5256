"""The formats that faery decodes: AEDAT 4, Prophesee EVT2 and EVT3, and Event Stream."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bipole.errors import UserError, require
from bipole.event_arrays import LARGEST_SIDE, Events, pack
from bipole.io.events.binary import check_whole, read_header
from bipole.io.events.columns import Source

_UNSTATED = (LARGEST_SIDE, LARGEST_SIDE)


@contextmanager
def _as_user_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust arrives as a BaseException whose class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise UserError(f"it is damaged or truncated ({error})") from error
        raise


def _rehearse(path: Path) -> None:
    """Decode an AEDAT 4 file once in another process, as a damaged one can crash the decoder."""
    program = "import sys, faery; sum(1 for _ in faery.aedat.Decoder(sys.argv[1]))"
    command = [sys.executable, "-P", "-c", program, str(path.absolute())]
    try:
        subprocess.run(
            command, capture_output=True, check=True, timeout=30 + path.stat().st_size / 1e6
        )
    except subprocess.SubprocessError as error:
        raise UserError("it is damaged or truncated") from error


def open_packed(path: Path, kind: str) -> Source:
    """``kind`` is faery's name for the format: ``aedat``, ``evt`` or ``es``."""
    faery = require("faery", "events")
    if kind == "aedat":
        _rehearse(path)
    if kind == "evt":
        header, start = read_header(path, b"%")
        version = re.search(r"(?im)^% (?:evt |format EVT)(\d)", header)
        if not version:
            raise UserError("its header does not say whether it is EVT2 or EVT3")
        check_whole(path, start, 4 if version[1] == "2" else 2)
    with _as_user_errors():
        stream = faery.events_stream_from_file(path, dimensions_fallback=_UNSTATED, file_type=kind)
        size = tuple(stream.dimensions())

    def chunks() -> Iterator[Events]:
        packets = iter(stream)
        while True:
            with _as_user_errors():
                packet = next(packets, None)
            if packet is None:
                return
            yield pack(packet["t"], packet["x"], packet["y"], packet["on"])

    return Source(chunks, None if size == _UNSTATED else size)
