"""Progress bars, on stderr."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    """With a lock for threads only, because tqdm's own starts a helper process."""

    _lock = threading.RLock()


def progress(
    items: Iterable[Any] | None = None, *, label: str, total: int | None = None, unit: str = "it"
) -> "tqdm[Any]":
    """A bar that stays away from short jobs and writes seldom to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10.0
    return _Bar(items, desc=label, total=total, unit=unit, delay=1.0, mininterval=interval)


def say(message: str) -> None:
    """Print a line of news without breaking a bar."""
    _Bar.write(message, file=sys.stderr)
