"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(
    items: Iterable[Any] | None = None, *, label: str, total: int | None = None, unit: str = "it"
) -> "tqdm[Any]":
    """A bar that stays away from short jobs and writes seldom to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10.0
    return tqdm(items, desc=label, total=total, unit=unit, delay=1.0, mininterval=interval)


def say(message: str) -> None:
    """Print a line of news without breaking a bar."""
    tqdm.write(message, file=sys.stderr)
