"""Trained decoders and the checkpoints of long runs, kept between runs."""

import hashlib
import io
import os
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from bipole import __version__
from bipole.io.atomic import atomic
from bipole.progress import say

FORMAT = 2
CHECKPOINT_SECONDS = 30.0
MAX_UNSAVED = 2**29  # Bytes.


def cache_key(*parts: object) -> str:
    """A file name for whatever is fixed by `parts`: tensors, or things with faithful reprs."""
    plain = [
        hashlib.sha256(part.cpu().numpy().tobytes()).hexdigest() if torch.is_tensor(part) else part
        for part in parts
    ]
    return hashlib.sha256(repr((FORMAT, __version__, tuple(plain))).encode()).hexdigest()[:32]


class Cache:
    """A folder of entries that are replaced whole, so that runs may share it.

    It is `$BIPOLE_CACHE`, or else `bipole` in the user's cache folder. Deleting it loses only time.
    Where it cannot be written, entries last as long as this object.
    """

    def __init__(self) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        self.root = Path(os.environ.get("BIPOLE_CACHE") or Path(home, "bipole"))
        self._unsaved: dict[str, bytes] = {}

    def load(self, key: str) -> Any:
        """The entry, on the CPU, or None if it is missing or damaged."""
        try:
            file = io.BytesIO(self._unsaved.get(key) or (self.root / f"{key}.pt").read_bytes())
            if zipfile.ZipFile(file).testzip():  # torch does not check the sums itself.
                return None
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception:  # Unzipping and unpickling a damaged file can raise nearly anything.
            return None

    def save(self, key: str, entry: Any) -> None:
        """Store tensors and plain values."""
        buffer = io.BytesIO()
        torch.save(entry, buffer)
        try:
            with atomic(self.root / f"{key}.pt") as draft:
                draft.write_bytes(buffer.getbuffer())
            self._unsaved.pop(key, None)
        except OSError as error:
            _warn(f"{self.root} cannot be written ({error.strerror})")
            if buffer.tell() + sum(map(len, self._unsaved.values())) < MAX_UNSAVED:
                self._unsaved[key] = buffer.getvalue()

    def drop(self, key: str) -> None:
        """Forget an entry."""
        self._unsaved.pop(key, None)
        with suppress(OSError):
            (self.root / f"{key}.pt").unlink()


@cache
def _warn(cause: str) -> None:
    say(f"{cause}, so this run keeps no decoders and cannot be resumed; set BIPOLE_CACHE.")


class Checkpoints:
    """Says when to save: now and then, and never so often that it takes a twentieth of the time."""

    def __init__(self) -> None:
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def offer(self, save: Callable[[], None]) -> None:
        """Call `save` if it is time."""
        if (start := time.monotonic()) >= self._due:
            save()
            end = time.monotonic()
            self._due = end + max(CHECKPOINT_SECONDS, 20 * (end - start))
