"""The order of files, from the numbers in their names."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

from bipole.errors import UserError

# A hyphen is a minus sign only where it does not join two parts of the name.
_NUMBER = re.compile(r"((?:(?<![^_=])-)?[0-9]+(?:\.[0-9]+)?(?:e-0[0-9](?![0-9a-z]))?)")


def natural_key(path: Path) -> tuple[list[int | str], str]:
    """Sorts ``2.png`` before ``10.png``."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def in_order_of_time(paths: Sequence[Path]) -> list[Path]:
    """Frames by the numbers in their names, which may be decimal times or pairs of counters.

    The two readings can differ: 1.10 follows 1.9 only as a pair of counters. Then a zero tells
    which is meant, since a decimal has no need of one at its end, nor a counter at its start.
    Without such a zero, times must be about evenly spaced.
    """
    counted, timed = sorted(paths, key=natural_key), sorted(paths, key=_decimal_key)
    if counted == timed:
        return counted
    numbers = (number for path in paths for number in _NUMBER.findall(path.stem))
    fractions = {number.partition(".")[2] for number in numbers} - {""}
    if len(set(map(len, fractions))) <= 1:
        return timed
    leading, trailing = (any(f[end] == "0" and f != "0" for f in fractions) for end in (0, -1))
    if leading != trailing:
        return timed if leading else counted
    if not leading and _evenly_spaced(timed):
        return timed
    first, second = next((a, b) for a, b in zip(counted, timed, strict=True) if a != b)
    raise UserError(
        f"the order of {first.name} and {second.name} in {first.parent} is ambiguous; "
        "pad the numbers in all names with zeros to one length"
    )


def _decimal_key(path: Path) -> tuple[list[Decimal | str], str]:
    parts = _NUMBER.split(path.stem.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _evenly_spaced(paths: Sequence[Path]) -> bool:
    """Whether the first number that differs grows by like steps, allowing for a dropped frame."""
    numbers = ([Decimal(n) for n in _NUMBER.findall(path.stem.casefold())] for path in paths)
    steps = [
        next((b - a for a, b in zip(*pair, strict=False) if a != b), Decimal(0))
        for pair in pairwise(numbers)
    ]
    return 2 * max(steps) <= 5 * min(steps)
