"""Which axis of a stack or an array is time."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from bipole.errors import UserError

UNNAMED = "IQ"
"""tifffile's letters for an axis that the file does not explain."""
_NAMES = {"T": "time", "Z": "slices", "C": "channels", "S": "channels", "X": "width", "Y": "height"}


def describe(axes: Sequence[tuple[str, int]]) -> str:
    """Axes by their letters and lengths, for a message."""
    return ", ".join(f"{a} ({_NAMES.get(a, 'pages')}, {length})" for a, length in axes)


def time_may_be_last(shape: Sequence[int]) -> bool:
    """Whether an array looks like `(H, W, T)` or `(H, W, C, T)`, as MATLAB stores a film.

    Frames in an ordinary landscape format never do. Others do if the first two axes make a
    likelier picture.
    """
    if len(shape) == 4:
        return shape[2] in (1, 3) and min(shape[0], shape[1], shape[3]) > 4
    if 0 in shape or (shape[1] <= shape[2] <= 4 * shape[1] and shape[2] > 4):
        return False
    first, last = (abs(math.log(shape[n + 1] / shape[n] * 3 / 4)) for n in (0, 1))
    return shape[2] <= 4 or first < last


def places(axes: Sequence[tuple[str, int]], stack: str | None) -> tuple[str, Iterator[list[int]]]:
    """The letter of the time axis, and each frame's index along every axis.

    `stack` names the time axis and picks from the others, as in "Z,C=0".
    """
    long = [(letter, length) for letter, length in axes if length > 1]
    named, picked = _parse(stack or "", dict(axes) | dict(long), describe(long))
    free = [letter for letter, _ in long if letter not in picked]
    time = named or next((a for a in "T" + UNNAMED if a in free), "")
    if any(letter != time for letter in free) or len(free) > 1:
        example = time or ("Z" if "Z" in free else free[0])
        picks = [f"{letter}=0" for letter in free if letter != example]
        raise UserError(
            f"its axes are {describe(long)}; name the one that is time and pick from any others, "
            f"as in --stack {','.join([example, *picks])}"
        )
    count = dict(long).get(time, 1)
    return time, (
        [n if a == time and length > 1 else min(picked.get(a, 0), length - 1) for a, length in axes]
        for n in range(count)
    )


def _parse(stack: str, lengths: Mapping[str, int], known: str) -> tuple[str, dict[str, int]]:
    time, picked = "", {}
    for part in filter(None, stack.upper().replace(" ", "").split(",")):
        letter, _, index = part.partition("=")
        valid = re.fullmatch(r"[A-Z](=[0-9]{1,9})?", part) and (index or not time)
        if not valid or int(index or 0) >= lengths.get(letter, 0):
            raise UserError(f"--stack {part} does not fit its axes, {known}; counting starts at 0")
        if index:
            picked[letter] = int(index)
        else:
            time = letter
    return time, picked
