"""What `flow` and `hazards` share: running a model along a clip."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, Protocol

from numba.core import event

from bipole.arrays import to_numpy
from bipole.errors import UserError
from bipole.io.pixels import brighten, light_gain
from bipole.io.video import Frame
from bipole.models.flow.cuts import is_cut
from bipole.progress import say


class Watcher(Protocol):
    """A `FilmModel`, which works on tensors, or a `Tracker`, which works on arrays."""

    lesions: frozenset[str]
    sure: float

    def step(self, frame: Any, state: Any = ..., dt: float = ..., /) -> Any:
        """The next state. From the second frame on, its `motion` has a flow and a confidence."""

    def after_cut(self, state: Any, /) -> Any:
        """What is left of a state whose last frame began a new scene."""


class Pair(NamedTuple):
    """Two successive frames and their motion. At a scene cut the flow is NaN."""

    earlier: Frame
    later: Frame
    motion: Any
    """A `Motion` or a `Field`, as the model gives it."""
    cut: bool
    seen: tuple[Any, Any]
    """The two frames as the model saw them."""


def two_or_more(frames: Iterator[Frame]) -> tuple[Frame, Iterator[Frame]]:
    """A clip's first frame, and all of its frames."""
    opening = list(islice(frames, 2))
    if len(opening) < 2:
        raise UserError("motion needs at least two frames: give two images, a folder or a video")
    return opening[0], chain(iter(opening), frames)


def follow(
    frames: Iterator[Frame],
    model: Watcher,
    prepare: Callable[[Any], Any],
    cuts: bool = True,
) -> Iterator[Pair]:
    """The motion in each pair of frames, which hold arrays. The model sees them prepared.

    The gain for dark clips follows the brightest frame so far, and a new gain is a new start.
    """
    state, notice = None, _CompileNotice()
    gain: float | None = None

    def seen(frame: Frame) -> Any:
        return prepare(brighten(frame.image, gain))

    for earlier, later in pairwise(frames):
        last_gain, fresh = gain, [later] if state else [earlier, later]
        if gain != 1:
            gain = min(filter(None, [gain, *(light_gain(f.image) for f in fresh)]), default=None)
        with event.install_listener("numba:compile", notice):
            if state is None or (gain or 1) != (last_gain or 1):
                state = model.step(second := seen(earlier))
            first, second = second, seen(later)
            state = model.step(second, state, later.time - earlier.time)
        motion = state.motion
        assert motion
        sure = motion.confidence.mean() > model.sure
        if cut := cuts and not sure and is_cut(*map(to_numpy, (first, second, motion.flow))):
            state = model.after_cut(state)
            motion = replace(motion, flow=motion.flow * math.nan, confidence=motion.confidence * 0)
        yield Pair(earlier, later, motion, cut, (first, second))


class _CompileNotice(event.Listener):
    """Explains the wait when Numba's cache is empty."""

    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            say("Compiling the motion kernels. This takes about 20 seconds, and happens once.")
        self.said = True

    def on_end(self, _: object) -> None:
        pass
