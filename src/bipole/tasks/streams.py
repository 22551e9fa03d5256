"""What `flow` and `hazards` share: running the motion model along a clip."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise

from numba.core import event
from torch import Tensor

from bipole.errors import UserError
from bipole.io.video import MOST_FRAME_PIXELS, Clip, Frame
from bipole.models.motion import Motion, MotionModel, SparseParameters
from bipole.progress import say

MOST_PIXELS_WITH_GRID = 2_100_000


def two_or_more(clip: Clip) -> tuple[Frame, Iterator[Frame]]:
    """A clip's first frame, and all of its frames."""
    frames = iter(clip)
    opening = list(islice(frames, 2))
    if len(opening) < 2:
        raise UserError("motion needs at least two frames: give two images, a folder or a video")
    return opening[0], chain(opening, frames)


def check_size(frame: Frame, model: MotionModel) -> None:
    """Refuse frames for which the model would need more memory than most machines have."""
    height, width = frame.image.shape[-2:]
    limit = (
        MOST_FRAME_PIXELS if isinstance(model.preset, SparseParameters) else MOST_PIXELS_WITH_GRID
    )
    if height * width > limit:
        raise UserError(f"{width} x {height} is over this preset's limit of {limit:,} pixels")


def follow(
    frames: Iterator[Frame], model: MotionModel, prepare: Callable[[Tensor], Tensor]
) -> Iterator[tuple[Frame, Motion]]:
    """Each frame but the last, with its motion towards the next. The model sees it prepared."""
    state, notice = None, _CompileNotice()
    for earlier, later in pairwise(frames):
        with event.install_listener("numba:compile", notice):
            state = state or model.step(prepare(earlier.image.detach()))
            state = model.step(prepare(later.image.detach()), state, later.time - earlier.time)
        assert state.motion
        yield earlier, state.motion


class _CompileNotice(event.Listener):
    """Explains the wait when Numba's cache is empty."""

    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            say("Compiling the motion kernels. This takes about a minute, and happens once.")
        self.said = True

    def on_end(self, _: object) -> None:
        pass
