"""The Middlebury colour wheel (Baker et al. 2011): hue is direction and saturation is speed."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

# Red, yellow, green, cyan, blue, magenta and red again, and the step at which each is reached.
_CORNERS = np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
_STEPS = np.cumsum([0, 15, 6, 4, 11, 13, 6])
_HUES = 1024
_LEGEND = (128, 112)


@cache
def _hues() -> NDArray[np.float32]:
    steps = np.linspace(0, _STEPS[-1] - 1, _HUES)
    return np.stack([np.interp(steps, _STEPS, part) for part in _CORNERS.T], -1, dtype=np.float32)


def colour_flow(flow: Tensor | np.ndarray, scale: float) -> NDArray[np.uint8]:
    """`(..., 2, H, W)` flow as `(..., H, W, 3)` pixels.

    Rest is white and the speed `scale` is fully saturated. Faster is darker, and unknown is black.
    """
    field = torch.as_tensor(flow).detach().cpu().float().numpy()
    u, v = field[..., 0, :, :], field[..., 1, :, :]
    known = np.isfinite(u + v)
    u, v = np.where(known, u, 0), np.where(known, v, 0)
    turn = (np.arctan2(-v, -u) / np.pi + 1) / 2
    hue = _hues().take((turn * (_HUES - 1)).astype(np.intp), axis=0)
    speed = np.sqrt(u * u + v * v) / scale
    light = np.where(speed > 1, np.float32(0.75 * 255), np.float32(255)) * known
    return (light[..., None] * (1 - np.minimum(speed, 1)[..., None] * (1 - hue))).astype(np.uint8)


def top_speed(flow: Tensor) -> float:
    """The speed that 99% of the known vectors stay under, to serve as a colour scale."""
    speeds = torch.hypot(*flow.detach().cpu().unbind(-3)).numpy()
    speeds = speeds[np.isfinite(speeds)]
    return float(np.quantile(speeds, 0.99)) if speeds.size else 0.0


def with_legend(pixels: NDArray[np.uint8], scale: float, unit: str = "px/frame") -> np.ndarray:
    """An `(H, W, 3)` picture with the wheel, and the speed at its rim, in a margin on the right."""
    height, width = pixels.shape[:2]
    page = np.full((max(height, _LEGEND[0]), width + _LEGEND[1], 3), 255, np.uint8)
    page[:height, :width] = pixels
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
