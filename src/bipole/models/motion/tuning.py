"""Velocity channels, and the cells that are tuned across them."""

import math

import torch
from torch import Tensor

DIRECTIONS = 16
PATTERNS = {
    "expansion": 0,
    "outward counter-clockwise spiral": 45,
    "counter-clockwise rotation": 90,
    "inward counter-clockwise spiral": 135,
    "contraction": 180,
    "inward clockwise spiral": 225,
    "clockwise rotation": 270,
    "outward clockwise spiral": 315,
}
"""MSTd's patterns, each with the angle between its motion and the outward direction."""
CENTRES = [(x, y) for y in (-0.4, 0.0, 0.4) for x in (-0.4, 0.0, 0.4)]
"""Where the patterns are centred, with the frame reaching from -1 to 1."""


def disc(radius: float) -> list[tuple[int, int]]:
    """The whole-pixel velocities (u, v) up to a speed, slowest first."""
    steps = range(-int(radius), int(radius) + 1)
    inside = [(u, v) for v in steps for u in steps if math.hypot(u, v) <= radius]
    return sorted(inside, key=lambda velocity: math.hypot(*velocity))


def compass(count: int = DIRECTIONS) -> Tensor:
    """Unit velocities `(count, 2)`, counter-clockwise from rightward."""
    angles = torch.arange(count) * 2 * math.pi / count
    return torch.stack([angles.cos(), -angles.sin()], 1)


def direction_tuning(velocities: Tensor) -> Tensor:
    """The weights `(DIRECTIONS, K)` of cells that prefer a direction at any speed above 0."""
    return (compass() @ torch.nn.functional.normalize(velocities, dim=1).T).relu() ** 8


def velocity_blur(velocities: Tensor, sigma: float) -> Tensor:
    """A `(K, K)` Gaussian over velocity whose rows sum to 1."""
    weights = torch.exp(-0.5 * (velocities[:, None] - velocities).square().sum(-1) / sigma**2)
    return weights / weights.sum(1, keepdim=True)


def pattern_templates(velocities: Tensor, size: int) -> Tensor:
    """MSTd's weights `(N, K, size, size)`: each pattern at each centre, and then 8 translations.

    A weight is the cosine between a channel's direction and the pattern's at that place, cubed.
    """
    steps = (torch.arange(size) + 0.5) * 2 / size - 1
    places = steps + 1j * steps[:, None]
    fields = [
        (places - complex(*centre)).sgn() * complex(math.cos(angle), -math.sin(angle))
        for angle in map(math.radians, PATTERNS.values())
        for centre in CENTRES
    ]
    fields += [way.expand(size, size) for way in torch.view_as_complex(compass(8))]
    channels = torch.view_as_complex(velocities).sgn()[:, None, None]
    return (torch.stack(fields)[:, None] * channels.conj()).real ** 3
