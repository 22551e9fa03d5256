"""What the samples of a TIFF page mean. tifffile decodes them, and leaves that to its caller."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from bipole.errors import UserError
from bipole.io.pixels import OVERSHOOT, Stored, brightest, inks_to_rgb, orientation_matrix

Span = tuple[float, float]
"""The stored values of black and of white."""

_COLOURS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def channels(page: TiffPage) -> int:
    """How many separate grey pictures a page holds as its samples."""
    return page.samplesperpixel if _colours(page) == 1 and _alpha(page) is None else 1


def span_of(page: TiffPage, planes: Iterable[NDArray[Any]]) -> Span:
    """Black and white for `(H, W, samples)` planes. Only signed and float samples are looked at.

    Those have no range of their own, unless they are floats from 0 to 1. They are stretched from 0,
    or from their lowest value if that is negative, to their highest. Hot pixels do not count.
    """
    assert page.dtype is not None
    if page.dtype.kind in "bu":
        return 0, 2 ** np.array(page.bitspersample, float) - 1  # type: ignore[return-value]
    if page.dtype.kind not in "if":
        raise UserError(f"an image needs real numbers, not {page.dtype}")
    low = high = 0.0
    for plane in planes:
        values = plane[..., : _colours(page)].astype(np.float32).transpose(2, 0, 1)
        if not np.isfinite(values).all():
            raise UserError("the image holds NaN or infinite values")
        low, high = min(low, -brightest(-values)), max(high, brightest(values))
    return (0, 1) if low >= -OVERSHOOT and high <= 1 + OVERSHOOT else (low, high)


def interpret(page: TiffPage, samples: NDArray[Any], span: Span) -> Stored:
    """A page's `(H, W, samples)` as grey or RGB, with its alpha and its orientation."""
    colour, kind = samples[..., : _colours(page)], _photometric(page)
    if kind == PHOTOMETRIC.PALETTE:
        colour = _palette(page)[colour[..., 0].astype(np.uint16)]
    elif kind == PHOTOMETRIC.MINISWHITE:
        colour = 1 - _unit(colour, span)
    elif kind == PHOTOMETRIC.YCBCR:
        colour = _luma_and_chroma_to_rgb(page, colour, span[1])
    elif kind == PHOTOMETRIC.SEPARATED:
        inks = _as_pillow("CMYK", (255 * _unit(colour, span)).round())
        colour = _unit(inks_to_rgb(inks, page.iccprofile), (0, 255))
    elif kind == PHOTOMETRIC.CIELAB:
        high_bytes = colour >> (page.bitspersample - 8)
        colour = _unit(np.asarray(_as_pillow("LAB", high_bytes).convert("RGB")), (0, 255))
    else:
        colour = _unit(colour, span)
    if (alpha := _alpha(page)) is not None:
        colour = np.dstack([colour, _unit(samples[..., _colours(page) + alpha], (0, span[1]))])
    premultiplied = EXTRASAMPLE.ASSOCALPHA in page.extrasamples
    return Stored(colour, orientation_matrix(page.tags.valueof("Orientation")), premultiplied)


def _photometric(page: TiffPage) -> int:
    """How to take the samples that tifffile returns."""
    interleaved = page.planarconfig == PLANARCONFIG.CONTIG and not page.extrasamples
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEGS and interleaved:
        return PHOTOMETRIC.RGB
    if "PhotometricInterpretation" not in page.tags and page.bitspersample != 1:
        return PHOTOMETRIC.RGB if page.samplesperpixel == 3 else PHOTOMETRIC.MINISBLACK
    return page.photometric


def _colours(page: TiffPage) -> int:
    kind = _photometric(page)
    if kind not in _COLOURS or page.samplesperpixel < _COLOURS[kind]:
        raise UserError(
            f"its {page.samplesperpixel} samples of type {getattr(kind, 'name', kind)} "
            "are not supported; save it as grey or RGB"
        )
    return _COLOURS[kind]


def _alpha(page: TiffPage) -> int | None:
    """Which of the extra samples is alpha. An undeclared fourth sample of RGB is."""
    if not page.extrasamples and (_colours(page), page.samplesperpixel) == (3, 4):
        return 0
    return next((n for n, kind in enumerate(page.extrasamples) if kind in _ALPHAS), None)


def _unit(values: NDArray[Any], span: Span) -> NDArray[np.float32]:
    black, white = (np.asarray(bound, np.float32) for bound in span)
    scaled = values.astype(np.float32)
    scaled -= black
    scaled /= white - black
    return scaled.clip(0, 1, out=scaled)


def _as_pillow(mode: str, values: NDArray[Any]) -> Image.Image:
    return Image.frombytes(mode, values.shape[1::-1], values.astype(np.uint8).tobytes())


def _palette(page: TiffPage) -> NDArray[np.float32]:
    """Palettes have 16 bits, but some programs write 8."""
    if page.colormap is None:
        raise UserError("its palette is missing")
    return _unit(page.colormap.T, (0, 255 if page.colormap.max() < 256 else 65535))


def _luma_and_chroma_to_rgb(page: TiffPage, codes: NDArray[Any], top: float) -> NDArray[np.float32]:
    """The conversion in section 21 of TIFF 6.0."""

    def rationals(name: str, default: list[float]) -> NDArray[np.float32]:
        tag = page.tags.valueof(name)
        return np.array(np.divide(tag[::2], tag[1::2]) if tag else default, np.float32)

    red, green, blue = rationals("YCbCrCoefficients", [0.299, 0.587, 0.114])
    middle = (top + 1) / 2
    black, white = rationals("ReferenceBlackWhite", [0, top] + [middle, top] * 2).reshape(3, 2).T
    y, cb, cr = np.moveaxis((codes - black) / (white - black), -1, 0)
    r, b = (y + c * 2 * (1 - w) * (middle - 1) / top for c, w in ((cr, red), (cb, blue)))
    return _unit(np.dstack([r, (y - red * r - blue * b) / green, b]), (0, 1))
