"""Pictures of what is bound to a cue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bipole.io.images import to_grey
from bipole.report.page import picture

ORANGE, BLUE = np.array([[1.0, 0.5, 0.0], [0.0, 0.6, 1.0]], np.float32)
FILM_SIDE = 640  # The longest side of an animation, in pixels.
HOLD = 15  # The frames for which its last picture stays.


def overlay(image: Tensor, bound: Tensor, at: Sequence[float]) -> NDArray[np.float32]:
    """The image in muted greys, `(H, W, 3)`, with what is bound in orange and the cue ringed."""
    grey = 0.1 + 0.7 * to_grey(image)[0, 0, ..., None].clamp(0, 1).numpy()
    share = 0.8 * bound[0, 0, ..., None].numpy()
    shown = grey * (1 - share) + ORANGE * share
    rows, columns = np.ogrid[: shown.shape[0], : shown.shape[1]]
    radius = max(4.0, max(shown.shape) / 80)
    shown[abs(np.hypot(columns - at[0], rows - at[1]) - radius) < radius / 5] = BLUE
    return shown


def animation(image: Tensor, maps: Sequence[Tensor], at: Sequence[float]) -> bytes:
    """A GIF of the overlay for each of the `(1, 1, H, W)` maps."""
    shrink = min(1.0, FILM_SIDE / max(image.shape[2:]))
    size = [max(1, round(side * shrink)) for side in image.shape[2:]]
    small, *shown = (functional.interpolate(x, size, mode="area") for x in (image, *maps))
    frames = [overlay(small, bound, [shrink * part for part in at]) for bound in shown]
    return picture("", np.stack([*frames, *frames[-1:] * HOLD])).content
