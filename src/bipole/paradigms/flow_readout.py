"""How the motion paradigms turn a model's flow into the direction or speed that it reports."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bipole.measure.flow import direction, turn
from bipole.stimuli.moving import heading
from bipole.stimuli.screen import Screen

SCREEN = Screen()
LATE = 3
"""The last pairs of frames, over which a settled answer is averaged."""
FLAT = 0.02
"""A velocity under this share of the display's own has no direction."""
TOLERANCE = 15.0
"""The error in degrees within which a model counts as seeing a direction."""


def velocities(flow: Tensor, region: Tensor) -> Tensor:
    """The mean of `(T, 2, H, W)` flow over a region, `(T, 2)`. A moving region may be longer.

    It is NaN where the flow is unknown in over three quarters of the region.
    """
    region = region[:-1][-len(flow) :] if region.ndim == 4 else region
    known = region * flow.isfinite().all(1, keepdim=True)
    total = known.sum((-2, -1))
    mean = (flow.nan_to_num(0, 0, 0) * known).sum((-2, -1)) / total
    return mean.where(total >= region.sum((-2, -1)) / 4, torch.nan)


def contrast_of(film: Tensor) -> Tensor:
    """Where something is to be seen, as a region to read. It comes from the film alone."""
    return (film - SCREEN.background).abs()


def angles(velocity: Tensor, reference: float, speed: float) -> np.ndarray:
    """Signed degrees from `reference` to each velocity, on a display that moves at `speed`."""
    moves = velocity.norm(dim=-1) > FLAT * SCREEN.per_frame(speed)
    return turn(direction(velocity, -1), reference).where(moves, torch.nan).numpy()


def settled(velocity: Tensor, reference: float, speed: float) -> float:
    """The angle of the mean velocity over the last pairs."""
    return float(angles(velocity[-LATE:].mean(0), reference, speed))


def along(velocity: Tensor, reference: float) -> np.ndarray:
    """Each velocity's component in a direction, in degrees per second."""
    return (velocity @ heading(reference) / SCREEN.per_frame(1.0)).numpy()


def times(course: Sequence[float] | np.ndarray) -> np.ndarray:
    """The time in milliseconds at which each pair of frames has been shown."""
    return (SCREEN.frame_ms * np.arange(1, len(course) + 1)).round(1)
