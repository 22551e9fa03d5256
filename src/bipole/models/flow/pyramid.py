"""A frame's features at every scale. Each scale has half the resolution of the last."""

import math
from typing import NamedTuple

import numpy as np

from bipole.models.colour import OPPONENTS
from bipole.models.flow.kernels import planes, v1
from bipole.models.flow.kernels.layout import FEATURES, Planes, new_planes, without_margins
from bipole.models.flow.parameters import FlowParameters

_SMALLEST_SIDE = 20
_LARGEST_TOP = 10_000


class Scale(NamedTuple):
    """A frame at one scale: V1's filter responses, and the SD of the noise in its luminance."""

    features: Planes
    noise: float


def see(image: Planes, parameters: FlowParameters) -> list[Scale]:
    """Filter a grey or RGB `(C, H, W)` frame at every scale, from coarse to fine."""
    p, size = parameters, image.shape[1:]
    weights = np.array(p.colour_weights, np.float32)[:, None]
    if p.halved and min(size) > 4 * _SMALLEST_SIDE:
        size = planes.halved(size)
    pyramid = [new_planes(FEATURES, *size)]
    planes.mix_colours(image, weights * np.array(OPPONENTS, np.float32), pyramid[0][v1.COLOURS :])
    while min(size) > _SMALLEST_SIDE or math.prod(size) > _LARGEST_TOP:
        size = planes.halved(size)
        pyramid.append(new_planes(FEATURES, *size))
        planes.halve(pyramid[-2][v1.COLOURS :], out=pyramid[-1][v1.COLOURS :])
    scales = []
    noise = _noise(without_margins(pyramid[0])[v1.COLOURS]) / p.colour_weights[0]
    for features in pyramid:
        v1.orient(features, p.colour_weights[0] * math.hypot(p.contrast_floor, 3 * noise))
        scales.append(Scale(features, noise))
        noise *= 0.4  # What halving leaves of white noise.
    return scales[::-1]


def quantile(values: Planes, share: float) -> float:
    """The value that a share of the others lie under. NumPy's own is slow on small arrays."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def _noise(luminance: Planes) -> float:
    """The SD of the sensor's noise, from the quieter places' response to a checkerboard filter."""
    height, width = (n // 8 * 8 for n in luminance.shape)
    a, b, c, d = (luminance[y:height:8, x:width:8] for y in (0, 1) for x in (0, 1))
    # The lower quartile of a half-normal variable is 0.32 SD, and the filter doubles the SD.
    return quantile(abs(a - b - c + d), 0.25) / 0.64 if a.size else 0.0
