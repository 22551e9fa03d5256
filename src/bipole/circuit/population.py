"""Populations of cells that are tuned to velocity, and the read-out that all motion models use."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.arrays import to_tensor

if TYPE_CHECKING:
    from torch import Tensor

    from bipole.circuit.column import Value

DIRECTIONS = 16


class Population(NamedTuple):
    """An area's `activity` `(B, K, h, w)`, and its channels' `velocities` `(B, K, 2, h, w)`.

    Velocities are in the input's pixels, whatever the grid. Axes along which they do not change
    have length 1.
    """

    activity: Tensor
    velocities: Tensor

    @classmethod
    def on_grid(cls, activity: Tensor, velocities: Tensor) -> Population:
        """A population with the same `(K, 2)` velocities at every place."""
        return cls(activity, velocities.to(activity)[None, :, :, None, None])

    def field(self, rest: Value = 1e-20) -> Tensor:
        """The population vector at each place, `(B, 2, h, w)`.

        `rest` is activity that votes for no motion, so that a weak response is read as slow.
        """
        return self._votes() / (self.activity.sum(1, keepdim=True) + rest)

    def mean(self) -> Tensor:
        """The population vector `(B, 2)` of the whole sheet."""
        return self._votes().sum((2, 3)) / (self.activity.sum((1, 2, 3))[:, None] + 1e-20)

    def _votes(self) -> Tensor:
        if self.velocities.shape[-2:] != (1, 1):
            return (self.activity[:, :, None] * self.velocities).sum(1)
        votes = self.velocities[..., 0, 0].mT @ self.activity.flatten(2)
        return votes.unflatten(2, self.activity.shape[2:])


def disc(radius: float) -> list[tuple[int, int]]:
    """The whole-pixel velocities (u, v) up to a speed, slowest first."""
    steps = range(-int(radius), int(radius) + 1)
    inside = [(u, v) for v in steps for u in steps if math.hypot(u, v) <= radius]
    return sorted(inside, key=lambda velocity: math.hypot(*velocity))


def headings(count: int = DIRECTIONS) -> NDArray[np.float32]:
    """Unit velocities `(count, 2)`, counter-clockwise from rightward."""
    angles = np.arange(count, dtype=np.float32) * 2 * math.pi / count
    return np.stack([np.cos(angles), -np.sin(angles)], 1)


def compass(count: int = DIRECTIONS) -> Tensor:
    """The `headings` as a tensor."""
    return to_tensor(headings(count))


def circular_blur(count: int, sigma: float) -> NDArray[np.float32]:
    """A `(count, count)` Gaussian over a circular feature, whose rows sum to 1; SD in channels."""
    steps = np.arange(count, dtype=np.float32)
    distance = (steps[:, None] - steps + count // 2) % count - count // 2
    weights = np.exp(-0.5 * (distance / np.float32(sigma)) ** 2)
    return weights / weights.sum(1, keepdims=True)


def bell(distance: Tensor, sigma: Value) -> Tensor:
    """Gaussian weights that sum to 1 along the last axis.

    The far tails are 0, because products of such tiny numbers slow a processor many times over.
    """
    weights = (-0.5 * (distance / sigma).square()).softmax(-1)
    return weights * (weights > 1e-7)


def velocity_blur(velocities: Tensor, sigma: Value) -> Tensor:
    """A `(K, K)` Gaussian over `(K, 2)` velocities, whose rows sum to 1."""
    return bell((velocities[:, None] - velocities).norm(dim=-1), sigma)
