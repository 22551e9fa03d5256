"""A clip at a steady pace, for models that compare each frame with the last."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from bipole.io.pixels import brightest
from bipole.io.video import Frame

_LONGEST_HOLD = 250.0
"""A picture that stays for more milliseconds than this shows a scene at rest."""
_REPEAT = 0.1
"""A frame repeats the last if it changes it by less than this share of the change before."""


def paced(frames: Iterable[Frame], interval: float) -> Iterator[Frame]:
    """The frames that lie about `interval` milliseconds apart or more, without repeats."""
    due = 0.0
    for frame in without_repeats(frames):
        if frame.time >= due:
            due = frame.time + 0.8 * interval
            yield frame


def without_repeats(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Each new picture once. Compression makes a repeat differ a little, so the test is relative.

    A clip that was exported at a higher rate shows evenly spaced pictures at uneven times. So
    where there are repeats, the times are evened out, by one frame at most.
    """
    last, last_change, before, repeated = None, 0.0, 0.0, -math.inf
    arrivals: deque[float] = deque(maxlen=11)
    for image, time in frames:
        gap, before = time - before, time
        if last is not None:
            change = _change(last.image, image)
            if change <= _REPEAT * last_change:
                if time - arrivals[-1] < _LONGEST_HOLD:
                    repeated = time
                    continue
                arrivals.clear()
            last_change = change
        arrivals.append(time)
        if last is not None and repeated > arrivals[0]:
            even = last.time + (time - arrivals[0]) / (len(arrivals) - 1)
            time = min(max(even, time - gap), time + gap)
        yield (last := Frame(image, time))


def _change(first: np.ndarray, second: np.ndarray) -> float:
    """The mean square difference on a grid of places. A flickering hot pixel counts for little."""
    step = 1 + min(first.shape[-2:]) // 256
    squares = np.square(first[..., ::step, ::step] - second[..., ::step, ::step])
    return float(squares.clip(max=brightest(squares)).mean())
