"""Images from files, arrays and tensors, as grey or RGB ``(B, C, H, W)`` floats in 0..1."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bipole.arrays import LUMA, ArrayOrTensor, is_tensor, library, to_tensor
from bipole.errors import UserError
from bipole.io import pillow, tiff
from bipole.io.decoding import begins_like, shown
from bipole.io.order import natural_key
from bipole.io.paths import existing_file
from bipole.io.pixels import MOST_PIXELS, check_size, on_white, show, to_unit_range

if TYPE_CHECKING:
    from torch import Tensor

type ImageLike = str | Path | NDArray[Any] | Tensor | Image.Image

_ENDINGS = "apng avif bmp btf gif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tga tif tiff webp"
SUFFIXES = frozenset(f".{ending}" for ending in _ENDINGS.split())


def as_image(source: ImageLike) -> Tensor:
    """Any image, or a batch of them, as ``(B, C, H, W)``.

    Arrays are ``(H, W)``, ``(H, W, C)`` or ``(B, H, W, C)``; tensors have their channels before the
    height. The other order is taken where only it fits. Integers are scaled by their type's range,
    floats must lie in 0..1, and transparent parts show white.
    """
    return to_tensor(as_pixels(source))


def as_pixels(source: ImageLike) -> ArrayOrTensor:
    """`as_image` without loading torch: only a tensor gives a tensor."""
    if isinstance(source, str | Path):
        return read_pixels(source)
    if isinstance(source, Image.Image):
        return show(pillow.stored(source))
    values: Any = source
    return on_white(_to_batch(to_unit_range(values)))


def read_image(path: str | Path, most_pixels: int = MOST_PIXELS) -> Tensor:
    """`read_pixels` as a tensor."""
    return to_tensor(read_pixels(path, most_pixels))


def read_pixels(path: str | Path, most_pixels: int = MOST_PIXELS) -> NDArray[np.float32]:
    """A file's first picture, upright and at full depth, as ``(1, C, H, W)``."""
    path = existing_file(path)
    read = tiff.first_page if begins_like(path, tiff.SIGNATURE) else pillow.pictures
    with closing(shown(path, read(path, most_pixels))) as images:
        return next(images)[0]


def read_layer(path: str | Path) -> Tensor:
    """A picture to lay over a background, `(4, H, W)`: its opacity, and its colours times that."""
    shown = read_pixels(path)[0]
    opacity = np.ones_like(shown[:1])
    with suppress(OSError), Image.open(existing_file(path)) as file:  # Not every TIFF is Pillow's.
        if file.has_transparency_data:
            alpha = ImageOps.exif_transpose(file).convert("RGBA").getchannel("A")
            opacity = np.array(alpha, np.float32)[None] / 255
    colours = np.broadcast_to((shown - (1 - opacity)).clip(0), (3, *shown.shape[1:]))
    return to_tensor(np.concatenate([opacity, colours]))


def list_images(sources: str | Path | Iterable[str | Path]) -> list[Path]:
    """The named files, and each named folder's images in natural order, hidden files aside."""
    paths: list[Path] = []
    for source in [sources] if isinstance(sources, str | Path) else sources:
        path = Path(source).expanduser()
        if not path.exists():
            raise UserError(f"{path} does not exist")
        found = [path]
        if path.is_dir():
            visible = (p for p in path.iterdir() if not p.name.startswith(".") and not p.is_dir())
            found = sorted((p for p in visible if p.suffix.lower() in SUFFIXES), key=natural_key)
        if not found:
            raise UserError(f"{path} holds no images")
        paths += found
    return paths


def to_grey[A: (NDArray[Any], Tensor)](image: A) -> A:
    """The luma of ``(..., C, H, W)`` images, with one channel."""
    if image.shape[-3] == 1:
        return image
    red, green, blue = (weight * image[..., n : n + 1, :, :] for n, weight in enumerate(LUMA))
    return red + green + blue


def to_pillow(pixels: NDArray[Any]) -> Image.Image:
    """``(H, W)`` or ``(H, W, 3)`` pixels in 8 bits: integers as they are, floats from 0..1."""
    if pixels.dtype.kind == "f":
        pixels = (np.nan_to_num(pixels).clip(0, 1) * 255).round()
    return Image.fromarray(pixels.astype(np.uint8))


def write_png(target: Path | IO[bytes], pixels: NDArray[Any]) -> None:
    """Save pixels as `to_pillow` takes them."""
    to_pillow(pixels).save(target, "PNG", compress_level=3)


def _to_batch(values: Any) -> Any:
    channels_last = not is_tensor(values)
    batch = values[None, None] if values.ndim == 2 else values[None] if values.ndim == 3 else values
    if batch.ndim == 4:
        layouts = [batch, library(batch).moveaxis(batch, 3, 1)]
        for image in layouts[::-1] if channels_last and values.ndim > 2 else layouts:
            if image.shape[1] <= 4:
                check_size(*image.shape[2:])
                return image
    raise UserError(
        f"shape {tuple(values.shape)} is not an image; give (H, W), or 1 to 4 channels, "
        "with or without a batch axis"
    )
