"""What the contours around a place say about its motion, before any velocity is chosen."""

from typing import NamedTuple

import torch
from torch import Tensor

from bipole.circuit.integration import gaussian_mean, total
from bipole.models.motion.detectors import LEAST_EXPONENT, SPACING, Match
from bipole.models.motion.parameters import MotionParameters


class Context(NamedTuple):
    """The contours around each place of V1's grid."""

    energy: Tensor
    """How densely they lie, from 0 to 1."""
    parallel: Tensor
    """1 if they share one orientation, and 0 if none prevails."""
    axis: Tensor
    """The cosine and sine of twice the angle of their normal."""

    @classmethod
    def of(cls, match: Match, p: MotionParameters) -> "Context":
        energy, oriented = gaussian_mean(match.structure, p.surround_field / SPACING).split(
            [1, 2], 1
        )
        strength = (total(oriented.square()) + 1e-3).sqrt()
        return cls(energy, strength / (energy.square() + 1e-3).sqrt(), oriented / strength)


def surround(around: Context, p: MotionParameters) -> Tensor:
    """Inhibition of the detectors, which is least at a free end and most at a crossing."""
    return p.surround_energy * around.energy + p.surround_crossing * (1 - around.parallel.square())


def prior(around: Context, velocities: Tensor, p: MotionParameters) -> Tensor:
    """V1's resting input. Among dense, parallel contours it favours slow motion across them."""
    u, v = velocities.T
    squared = (u * u + v * v)[:, None, None]
    doubled = torch.stack([u * u - v * v, 2 * u * v])
    sliding = (squared - torch.einsum("ck,bchw->bkhw", doubled, around.axis)) / 2
    weight = around.parallel**4 * total(around.axis.square()) / p.prior_sliding**2
    cost = squared / p.prior_speed**2 + sliding * weight
    return (
        p.prior
        * (around.energy * around.parallel).square()
        * (-cost / 2).clamp(min=LEAST_EXPONENT).exp()
    )


def vote_for_rest(change: Tensor, around: Context, p: MotionParameters) -> Tensor:
    """The read-out's vote for rest, as a share of MT's activity.

    It falls with the evidence, which is the `change` of light between two frames. That grows with
    contrast and with speed, and counts for more where contours of several orientations share it.
    """
    variety = 1 + p.rest_variety * (1 - around.parallel.square())
    evidence = (gaussian_mean(change.square(), 6.0, SPACING) + 1e-12).sqrt() * variety / p.rest_half
    share: Tensor = p.rest / (1 + evidence**p.rest_power)
    return share
