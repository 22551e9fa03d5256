"""From stored values to what a viewer shows. Stills, stacks, animations and video all pass here.

An array stays an array and a tensor stays a tensor, so files are read without loading torch.
"""

from __future__ import annotations

import io
import math
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bipole.arrays import ArrayOrTensor, is_tensor, library, to_numpy
from bipole.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

MOST_PIXELS = 150_000_000
OVERSHOOT = 0.01
"""How far floats may lie outside 0..1, as resampling leaves them."""
_DARK = 0.25
_HOT = 2.0
"""In a brightened image, a pixel is hot if it is this many times as bright as white."""
# For each orientation of TIFF and EXIF: where the stored x axis goes, and where the y axis goes.
_ORIENTATIONS = {
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, 1), (-1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, -1), (1, 0)),
}


class Stored(NamedTuple):
    """A picture as a decoder gives it."""

    values: NDArray[Any]
    """`(H, W)` or `(H, W, C)`: grey or RGB, and then alpha if there is any."""
    matrix: NDArray[Any] = np.eye(2)
    """Where a viewer puts the x axis and the y axis, as two rows."""
    premultiplied: bool = False
    time: float | None = None
    """Milliseconds on the file's own clock, if it has one."""


def orientation_matrix(tag: object) -> NDArray[Any]:
    """The `Stored.matrix` for a TIFF or EXIF orientation. Any other value turns nothing."""
    return np.array(_ORIENTATIONS[tag]) if isinstance(tag, int) and 1 < tag < 9 else np.eye(2)


def show(picture: Stored) -> NDArray[np.float32]:
    """The picture upright, from 0 to 1 and on white, as `(1, C, H, W)`."""
    values, matrix = np.atleast_3d(picture.values), np.asarray(picture.matrix, float)
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        values, matrix = values.swapaxes(0, 1), matrix[::-1]
    values = np.flip(values, tuple(1 - axis for axis in (0, 1) if matrix[axis, axis] < 0))
    return on_white(to_unit_range(values).transpose(2, 0, 1)[None], picture.premultiplied)


def on_white[A: (NDArray[Any], Tensor)](image: A, premultiplied: bool = False) -> A:
    """A `(B, C, H, W)` image without its alpha, which is the last of 2 or 4 channels."""
    if image.shape[1] not in (2, 4):
        return image
    colour, alpha = image[:, :-1], image[:, -1:]
    return (library(image).minimum(colour, alpha) if premultiplied else colour * alpha) + (
        1 - alpha
    )


def to_unit_range[A: (NDArray[Any], Tensor)](source: A) -> A:
    """Floats from 0 to 1. Unsigned integers are scaled by their type's range."""
    values: Any
    if is_tensor(source):
        values, kind = source.float(), str(source.dtype).removeprefix("torch.")
    else:
        array = np.asarray(source)
        if array.dtype.kind not in "buif":
            raise UserError(f"an image needs real numbers, not {array.dtype}")
        if array.dtype == np.uint8 and array.size:  # One pass, for the frames of a video.
            values = np.divide(array, 255, dtype=np.float32, order="C")
            return values
        values, kind = array.astype(np.float32, order="C"), array.dtype.name
    if 0 in values.shape:
        raise UserError(f"the image is empty: its shape is {tuple(values.shape)}")
    if kind in ("uint8", "uint16", "uint32"):
        values /= np.iinfo(kind).max
        return values
    low, high = values.min().item(), values.max().item()
    if not np.isfinite([low, high]).all():
        raise UserError("the image holds NaN or infinite values")
    if kind.startswith("int") and low >= 0 and 1 < high <= 255:
        return values / 255
    if low < -OVERSHOOT or high > 1 + OVERSHOOT:
        raise UserError(
            f"the image's {kind} values run from {low:g} to {high:g}; "
            "scale them to 0..1, or use uint8 or uint16"
        )
    return values if low >= 0 and high <= 1 else values.clip(0, 1)


def inks_to_rgb(inks: Image.Image, profile: bytes | None) -> NDArray[np.uint8]:
    """A CMYK picture in RGB, through its colour profile if it has a sound one."""
    from PIL import ImageCms

    if profile:
        with suppress(ImageCms.PyCMSError):
            profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(inks, *profiles, outputMode="RGB"))
    return np.asarray(inks.convert("RGB"))


def check_size(height: int, width: int, most_pixels: int = MOST_PIXELS) -> None:
    """Refuse an empty or oversized picture. Call it before the pixels are decoded."""
    if not 0 < height * width <= most_pixels:
        raise UserError(f"{width} x {height} is outside the limit of 1 to {most_pixels:,} pixels")


def _peaks(image: ArrayOrTensor) -> NDArray[Any]:
    """Each pixel's highest channel. `max` is slow along an axis whose values are neighbours."""
    return reduce(np.maximum, np.moveaxis(to_numpy(image), -3, 0)).ravel("K")


def brightest(image: ArrayOrTensor) -> float:
    """The highest value of a `(..., C, H, W)` image, apart from as many pixels as may be hot.

    Those are 16 and one in 10,000, but at most one in 100.
    """
    peaks = _peaks(image)
    hot = min(16 + len(peaks) // 10_000, len(peaks) // 100)
    return float(np.partition(peaks, -1 - hot)[-1 - hot])


def light_gain(image: ArrayOrTensor) -> float | None:
    """The power of 2 that brings a very dark image into range, or None for a dark blank one.

    That undoes the storing of a camera's 10 or 12 bits in 16. Ordinary pictures get a gain of 1.
    A few dots on a blank ground count as blank, so that they are not taken for hot pixels.
    """
    if (top := brightest(image)) >= _DARK:
        return 1.0
    blank = top - float(_peaks(image).min()) < 1e-8
    return None if blank else 2.0 ** math.floor(-math.log2(top))


def brighten[A: (NDArray[Any], Tensor)](image: A, gain: float | None) -> A:
    """A `(B, C, H, W)` image under a `light_gain`. Hot pixels take their neighbours' median."""
    if gain is None or gain == 1:
        return image
    image = gain * image
    values = to_numpy(image)
    item, channel, y, x = hot = np.argwhere(values > _HOT).T[..., None]
    near = np.arange(25)
    rows = (y + near // 5 - 2).clip(0, image.shape[2] - 1)
    columns = (x + near % 5 - 2).clip(0, image.shape[3] - 1)
    around = np.sort(values[item, channel, rows, columns])
    sound = (around <= _HOT).sum(1, keepdims=True)
    medians = np.where(sound, np.take_along_axis(around, (sound - 1) // 2, 1), 1)
    image[tuple(hot)] = library(image).asarray(medians, device=image.device)
    return image
