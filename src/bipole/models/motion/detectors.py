"""V1's input from frames: how well each velocity explains the change of a small patch.

These are ordinary filters, and no columns.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from bipole.circuit import convolve
from bipole.circuit.integration import gaussian_mean, total
from bipole.circuit.population import disc
from bipole.models.motion.parameters import MotionParameters

SPACING = 4
"""Pixels between the cells of V1, and of MT."""
PATCH = 2.5
"""The SD of a detector's patch, in pixels."""
CONTRAST_FLOOR = 0.01
"""Gradients below this, per pixel, are not raised to full strength."""
LEAST_EXPONENT = -14.0
"""Smaller responses would make products that a processor handles very slowly."""


class Match(NamedTuple):
    """What V1's detectors find in a pair of frames, on V1's grid."""

    mismatch: Tensor
    """`(B, K, h, w)`: the squared difference under each velocity, over a one-pixel shift's."""
    structure: Tensor
    """The first frame's contrast energy, and the two components of its oriented part."""


def gradients(grey: Tensor) -> Tensor:
    """Odd cells of two orientations over the local contrast, and its logarithm, `(B, 3, H, W)`.

    The division hides a pattern's envelope, and the third plane lets the detectors follow it.
    """
    soft = pad(convolve(grey, 1.0), (1, 1, 1, 1), "replicate")
    across, down = soft[..., 1:-1, 2:] - soft[..., 1:-1, :-2], soft[..., 2:, 1:-1]
    slopes = torch.cat([across, down - soft[..., :-2, 1:-1]], 1) / 2
    contrast = (convolve(total(slopes.square()), 2.0) + CONTRAST_FLOOR**2).sqrt()
    return torch.cat([slopes / contrast, (contrast / CONTRAST_FLOOR).log()], 1)


def compare(before: Tensor, after: Tensor, top_speed: float) -> Match:
    """Set each patch of one frame's `gradients` against the displaced patches of the next.

    The unit of mismatch makes the tuning for velocity equally wide at all wavelengths.
    """
    x, y = before[:, :2, ::2, ::2].unbind(1)
    structure = _patch(torch.stack([x * x + y * y, x * x - y * y, 2 * x * y], 1))
    oriented = structure[:, 1:].norm(dim=1, keepdim=True) / (structure[:, :1] + 1e-6)
    one_pixel = total(_differences(before, before, 1)) / 4 * (1 + oriented)
    return Match(_differences(before, after, top_speed) / (one_pixel + 1e-3), structure)


def detect(match: Match, p: MotionParameters) -> Tensor:
    """The detectors' responses. They share at most 1, so an ambiguous place drives each weakly."""
    best, energy = match.mismatch.amin(1, keepdim=True), match.structure[:, :1]
    shares = ((best - match.mismatch) / p.width).clamp(min=LEAST_EXPONENT).softmax(1)
    return shares * (weaken(p.quality * best) * energy / (energy + p.presence))


def weaken(inhibition: Tensor) -> Tensor:
    """The factor by which inhibition scales a place's detectors."""
    return (-inhibition).clamp(min=LEAST_EXPONENT / 2).exp()


def _patch(samples: Tensor) -> Tensor:
    """From every second pixel to V1's grid."""
    return gaussian_mean(samples, PATCH / 2, SPACING // 2, offset=0.25)


def _differences(before: Tensor, after: Tensor, top_speed: float) -> Tensor:
    """The squared difference in each patch for each velocity of `disc`, taken row by row."""
    (height, width), (rows, order) = before.shape[-2:], _rows(top_speed)
    reach, here = len(rows) // 2, before[:, :, None, ::2, ::2].contiguous()
    moved = pad(after, (reach,) * 4, "replicate").unfold(3, width, 1)[..., ::2].transpose(2, 3)
    parts = [
        (moved[:, :, reach - half : reach + half + 1, top : top + height : 2].contiguous() - here)
        .square_()
        .sum(1)
        for top, half in enumerate(rows)
    ]
    return _patch(torch.cat(parts, 1))[:, order]


@cache
def _rows(top_speed: float) -> tuple[list[int], list[int]]:
    """The half-width of each row of `disc`, and where its velocities lie when read by rows."""
    velocities = disc(top_speed)
    by_rows = sorted(velocities, key=lambda velocity: velocity[::-1])
    return list({v: u for u, v in by_rows}.values()), [by_rows.index(v) for v in velocities]
