"""`bipole group`: what is bound to one place in an image."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import overload

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from bipole.errors import UserError
from bipole.io.images import ImageLike, as_image, write_png
from bipole.io.results import optional_folder
from bipole.models.grouping import Grouping
from bipole.models.grouping.scene import CUE
from bipole.progress import say
from bipole.report.binding import animation, overlay
from bipole.stimuli.crowding.geometry import USUAL_ECCENTRICITY, Geometry
from bipole.tasks.settings import quantity

MOST_PIXELS = 2**22  # A larger image is analysed at a fraction of its size.
PPD = 8.0  # Pixels per degree, as in the crowding test.
FRAMES = 32  # An animation has up to twice as many.
ENDINGS = (".png", "_overlay.png", "_spread.gif")


def _place(at: str | Sequence[float], width: int, height: int) -> tuple[float, float]:
    try:
        x, y = map(float, at.split(",") if isinstance(at, str) else at)
    except (TypeError, ValueError):
        raise UserError(f"the place must be two numbers of pixels, X,Y, not {at!r}") from None
    if not (0 <= x < width and 0 <= y < height):
        raise UserError(
            f"the place {x:g},{y:g} lies outside the image: X runs from 0 at the left to "
            f"{width - 1}, and Y from 0 at the top to {height - 1}"
        )
    return x, y


def _resized(images: Tensor, size: Sequence[int]) -> Tensor:
    same = tuple(images.shape[2:]) == tuple(size)
    return images if same else functional.interpolate(images, tuple(size), mode="area")


def _course(
    circuit: Grouping,
    image: Tensor,
    at: tuple[float, float],
    eccentricity_px: float,
    passes: int | None,
    film: bool,
) -> dict[int, Tensor]:
    """The map after the last pass, and for a `film` after evenly spaced ones before it."""
    factor = math.ceil(math.sqrt(image.shape[2:].numel() / MOST_PIXELS))
    if factor > 1:
        say(f"the image is large, so it is analysed at 1/{factor} of its width and height")
        image = _resized(image, [math.ceil(side / factor) for side in image.shape[2:]])
    (scene,), (spread,) = circuit.from_cue(image, torch.tensor([at]) / factor, eccentricity_px)
    if not spread.selection.any():
        raise UserError(
            f"the image is blank at {at[0]:g},{at[1]:g}: nothing within {factor * CUE:g} "
            "pixels stands out from the background; choose a place on a line or a shape"
        )
    maps, every, done = {}, 1, 0
    while not spread.settled and done != passes:
        if film and done % every == 0:
            maps[done] = scene.picture(spread.selection)
            if len(maps) == 2 * FRAMES:
                every *= 2
                maps = {n: found for n, found in maps.items() if n % every == 0}
        spread.step()
        done += 1
    maps[done] = scene.picture(spread.selection)
    return {n: torch.from_numpy(found)[None, None] for n, found in maps.items()}


@overload
def group(
    source: Tensor,
    at: str | Sequence[float],
    *,
    passes: int | None = None,
    eccentricity: float | str = USUAL_ECCENTRICITY,
    ppd: float = PPD,
    lesions: str | Sequence[str] = (),
    out: str | Path | None = None,
) -> Tensor: ...
@overload
def group(
    source: str | Path | NDArray[np.generic] | Image,
    at: str | Sequence[float],
    *,
    passes: int | None = None,
    eccentricity: float | str = USUAL_ECCENTRICITY,
    ppd: float = PPD,
    lesions: str | Sequence[str] = (),
    out: str | Path | None = None,
) -> NDArray[np.float32]: ...
def group(
    source: ImageLike,
    at: str | Sequence[float],
    *,
    passes: int | None = None,
    eccentricity: float | str = USUAL_ECCENTRICITY,
    ppd: float = PPD,
    lesions: str | Sequence[str] = (),
    out: str | Path | None = None,
) -> Tensor | NDArray[np.float32]:
    """Find how strongly each pixel is bound to what lies at one place in an image.

    Args:
        source: An image file, an array `(H, W)` or `(H, W, C)`, or a tensor `(1, C, H, W)`.
        at: The place as x and y, in pixels from the top left of the upright image.
        passes: Stop the spread after so many steps. By default it runs until it has settled.
        eccentricity: Degrees by which the place lies from the point of fixation. Like figures bind
            at a spacing of up to 0.3 times that.
        ppd: Pixels per degree of visual angle.
        lesions: Pathways to cut: `feedback`, `repeats:links` or `continuation:links`.
        out: A folder for the map as `STEM.png`, with an overlay and an animation of the spread.

    Returns:
        The binding from 0 to 1, as an array `(H, W)`, or for a tensor as a tensor `(1, 1, H, W)`.

    Examples:
        >>> import bipole, numpy as np
        >>> image = np.zeros((100, 100))
        >>> image[50, 10:90] = image[10:90, 50] = 1  # Two lines that cross.
        >>> bound = bipole.group(image, at=(12, 50))
        >>> print(bound[50, 85] > 0.5, bound[15, 50] > 0.5)
        True False
    """
    if passes is not None and not (isinstance(passes, Integral) and passes >= 1):
        raise UserError(f"passes must be a whole number of at least 1, not {passes}")
    seen_at = Geometry(ppd=ppd)
    seen_at = replace(seen_at, eccentricity=quantity("eccentricity", eccentricity, "deg", ppd))
    circuit, image = Grouping(lesions=lesions), as_image(source).detach().cpu()
    if len(image) != 1:
        raise UserError(f"group takes one image, not {len(image)}")
    place = _place(at, image.shape[3], image.shape[2])
    inputs = [source] if isinstance(source, str | Path) else []
    names = [(Path(inputs[0]).stem if inputs else "image") + ending for ending in ENDINGS]
    options = {"at": place, "passes": passes, "eccentricity": seen_at.eccentricity, "ppd": ppd}
    with optional_folder(
        out, "group", device="cpu", inputs=inputs, expect=names, options=options, lesions=lesions
    ) as folder:
        course = _course(
            circuit, image, place, seen_at.told_eccentricity, passes, film=folder is not None
        )
        bound = _resized(course[max(course)], image.shape[2:])
        if folder:
            say(f"the spread took {max(course)} passes")
            write_png(folder.path(names[0]), bound[0, 0].numpy())
            write_png(folder.path(names[1]), overlay(image, bound, place))
            folder.path(names[2]).write_bytes(animation(image, list(course.values()), place))
    return bound.to(source.device) if isinstance(source, Tensor) else bound[0, 0].numpy()
