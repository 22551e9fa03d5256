"""The Middlebury colour wheel (Baker et al. 2011): hue is direction and saturation is speed."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from bipole.arrays import ArrayOrTensor, is_tensor, to_numpy

# Red, yellow, green, cyan, blue, magenta and red again, and the step at which each is reached.
_CORNERS = np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
_STEPS = np.cumsum([0, 15, 6, 4, 11, 13, 6])
_RIM = 128
"""The steps of the palette from rest to the rim, along u and along v."""
_SIDE = 2 * _RIM + 1
_LEGEND = (128, 112)


@cache
def _palette() -> NDArray[np.uint32]:
    """Packed colours by v and then u. Then the same for what is too fast, and black for unknown."""
    v, u = (np.indices((_SIDE, _SIDE)).reshape(2, -1) - _RIM) / _RIM
    steps = (np.arctan2(-v, -u) + np.pi) * (_STEPS[-1] - 1) / (2 * np.pi)
    hues = np.stack([np.interp(steps, _STEPS, part) for part in _CORNERS.T], -1)
    shades = 1 - np.hypot(u, v).clip(max=1)[:, None] * (1 - hues)
    colours = (255 * np.concatenate([shades, 0.75 * hues, np.zeros((1, 3))])).astype(np.uint8)
    return np.pad(colours, ((0, 0), (0, 1))).view(np.uint32).ravel()


def colour_flow(flow: ArrayOrTensor, scale: float) -> NDArray[np.uint8]:
    """`(..., 2, H, W)` flow as `(..., H, W, 3)` pixels.

    Rest is white and the speed `scale` is fully saturated. Faster is darker, and unknown is black.
    """
    u, v = _components(flow)
    rim = np.float32(max(scale, 1e-9))
    with np.errstate(all="ignore"):
        speed = np.sqrt(u * u + v * v)
        gain = _RIM / np.maximum(speed, rim)
        index = np.rint(gain * v) * _SIDE + np.rint(gain * u) + _SIDE**2 // 2
    index += (speed > rim) * np.float32(_SIDE**2)
    index[~np.isfinite(speed)] = 2 * _SIDE**2
    return _palette().take(index.astype(np.intp))[..., None].view(np.uint8)[..., :3]


def top_speed(flow: ArrayOrTensor) -> float:
    """The speed that 99% of the known vectors stay under, to serve as a colour scale."""
    speeds = np.hypot(*_components(flow))
    speeds = speeds[np.isfinite(speeds)]
    return float(np.quantile(speeds, 0.99)) if speeds.size else 0.0


def _components(flow: ArrayOrTensor) -> NDArray[np.float32]:
    values = to_numpy(flow.float() if is_tensor(flow) else flow)
    return np.moveaxis(values.astype(np.float32, copy=False), -3, 0)


def with_legend(pixels: NDArray[np.uint8], scale: float, unit: str = "px/frame") -> np.ndarray:
    """An `(H, W, 3)` picture with the wheel, and the speed at its rim, in a margin on the right."""
    height, width = pixels.shape[:2]
    page = np.full((max(height, _LEGEND[0]), width + _LEGEND[1], 3), 255, np.uint8)
    for channel in range(3):  # NumPy is slow at copying runs of three bytes.
        page[:height, :width, channel] = pixels[..., channel]
    page[: _LEGEND[0], width:] = _legend(f"rim: {scale:.3g} {unit}")
    return page


@cache
def _legend(text: str) -> NDArray[np.uint8]:
    rows, columns = np.indices(_LEGEND)
    field = np.stack([columns, rows]) - _LEGEND[1] / 2
    radius = _LEGEND[1] / 2 - 8
    picture = Image.fromarray(colour_flow(field * (np.hypot(*field) < radius), radius))
    place = (_LEGEND[1] / 2, _LEGEND[0] - 12)
    ImageDraw.Draw(picture).text(place, text, "black", ImageFont.load_default(11), "mm")
    return np.asarray(picture)
