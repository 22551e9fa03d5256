"""MSTd: cells with templates for the flow of the whole frame."""

import math

import torch
from torch import Tensor

from bipole.circuit import Area, Column, Kernel, resize
from bipole.circuit.integration import InstantArea, total
from bipole.circuit.population import compass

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


def templates(velocities: Tensor, size: int = 12) -> Tensor:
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


def area() -> Area:
    """The templates' columns, which compete with each other."""
    column = Column(alpha=0.01, beta_q=0.1)
    return InstantArea(column, filter=_expand, surround=total, pool=total)


def _expand(fit: Tensor) -> Tensor:
    return fit.relu().square()


class Match(Kernel):
    """How well MT's whole field fits each template, `(B, N, 1, 1)`."""

    weight: Tensor

    def forward(self, x: Tensor) -> Tensor:
        field = resize(x, self.weight.shape[-2:])
        fit = field.flatten(1) @ self.weight.flatten(1).T
        return fit[..., None, None] / field.shape[-2:].numel()


class Expect(Kernel):
    """The velocities that the active templates expect at each place."""

    weight: Tensor

    def __init__(self, weights: Tensor, strength: float) -> None:
        super().__init__(strength * weights.relu())

    def forward(self, x: Tensor) -> Tensor:
        return (x.flatten(1) @ self.weight.flatten(1)).unflatten(1, self.weight.shape[1:])
