"""Directions of velocities, and errors of flow fields. Unknown vectors are left out."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bipole.errors import UserError


def direction(flow: Tensor, axis: int = -3) -> Tensor:
    """Degrees counter-clockwise from rightward, as seen on screen. `axis` holds u and v."""
    u, v = flow.unbind(axis)
    return torch.rad2deg(torch.atan2(-v, u))


def turn(angle: Tensor, reference: Tensor | float) -> Tensor:
    """The signed angle from `reference` to `angle`, within -180..180 degrees."""
    return (angle - reference + 180) % 360 - 180


def endpoint_error(flow: Tensor, truth: Tensor) -> float:
    """The mean distance between estimated and true vectors, in pixels."""
    check_truth(truth, flow.shape[-2:])
    return float(torch.hypot(*(flow - truth).unbind(-3)).nanmean())


def angular_error(flow: Tensor, truth: Tensor) -> float:
    """The mean angle between the vectors (u, v, 1), in degrees, as Middlebury reports it."""
    check_truth(truth, flow.shape[-2:])
    (u, v), (x, y) = flow.double().unbind(-3), truth.double().unbind(-3)
    cosine = (u * x + v * y + 1) / ((u * u + v * v + 1) * (x * x + y * y + 1)).sqrt()
    return float(torch.rad2deg(cosine.clamp(-1, 1).acos()).nanmean())


def check_truth(truth: Tensor, size: Sequence[int]) -> None:
    """Refuse a true flow that cannot score frames of `(height, width)`."""
    if truth.ndim < 3 or truth.shape[-3] != 2:
        raise UserError(f"a true flow is (2, H, W) or (B, 2, H, W), not {tuple(truth.shape)}")
    if truth.shape[-2:] != tuple(size):
        raise UserError(
            f"the true flow is {truth.shape[-1]} x {truth.shape[-2]}, "
            f"but the frames are {size[1]} x {size[0]}"
        )
    if not truth.isfinite().any():
        raise UserError("the true flow has no known vector")
