"""Stills and animations in the formats that Pillow reads."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from bipole.errors import UserError
from bipole.io.decoding import Pictures, frame_values, open_video
from bipole.io.pixels import Stored, check_size, inks_to_rgb, orientation_matrix

ANIMATION_SIGNATURE = rb"GIF8|\x89PNG|RIFF....WEBP|....ftypavis"


def pictures(path: Path, most_pixels: int) -> Pictures:
    """A still, or each frame of an animation."""
    with _open(path, most_pixels) as file:
        if _has_deep_colour(file):
            yield from _deep_pictures(path, _matrix(file), most_pixels)
            return
        time, matrix = 0.0, None
        # An APNG may begin with a poster for viewers that cannot animate.
        for frame in islice(ImageSequence.Iterator(file), _posters(file), None):
            check_size(frame.height, frame.width, most_pixels)
            values = _values(frame)
            matrix = _matrix(frame) if matrix is None else matrix
            yield Stored(values, matrix, time=time)
            time += frame.info.get("duration", 0)


def count_pictures(path: Path, most_pixels: int) -> int:
    """The number of frames in an animation."""
    with _open(path, most_pixels) as file:
        return getattr(file, "n_frames", 1) - _posters(file)


def stored(image: Image.Image) -> Stored:
    """A Pillow image's present frame."""
    return Stored(_values(image), _matrix(image))


def _open(path: Path, most_pixels: int) -> Image.Image:
    try:
        file = Image.open(path)
    except UnidentifiedImageError as error:
        raise UserError("it is not an image in a known format") from error
    except Image.DecompressionBombError as error:
        raise UserError(f"it has more than {most_pixels:,} pixels") from error
    try:
        check_size(file.height, file.width, most_pixels)
    except UserError:
        file.close()
        raise
    return file


def _posters(file: Image.Image) -> int:
    return int(file.info.get("default_image") is True and getattr(file, "n_frames", 1) > 1)


def _matrix(image: Image.Image) -> NDArray[Any]:
    tag = None
    with suppress(Exception):  # A viewer shows a picture whose tags it cannot parse.
        tag = image.getexif().get(ExifTags.Base.Orientation)
    return orientation_matrix(tag)


def _values(image: Image.Image) -> NDArray[Any]:
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
            values = values.astype(np.uint16)  # Pillow holds 16-bit PGM in 32 bits.
        if "transparency" in image.info:
            values = np.where(values == image.info["transparency"], np.uint16(2**16 - 1), values)
        return values
    if image.mode == "CMYK":
        return inks_to_rgb(image, image.info.get("icc_profile"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _has_deep_colour(file: Image.Image) -> bool:
    """Whether Pillow would cut the file's 16-bit channels to 8 bits."""
    if file.mode not in ("RGB", "RGBA") or not getattr(file, "tile", None):
        return False
    layout = file.tile[0][3]  # type: ignore[attr-defined]
    if file.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return file.format == "PNG" and ";16" in str(layout)


def _deep_pictures(path: Path, matrix: NDArray[Any], most_pixels: int) -> Pictures:
    with open_video(path, most_pixels) as (container, stream):
        frame = None
        for frame in container.decode(stream):
            yield Stored(frame_values(frame), matrix, time=1000 * (frame.time or 0))
        if frame is None:
            raise UserError("its 16-bit colour data cannot be decoded")
