"""Directions of velocities, and errors of flow fields. Unknown vectors are left out."""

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
    _check(flow, truth)
    return float(torch.hypot(*(flow - truth).unbind(-3)).nanmean())


def angular_error(flow: Tensor, truth: Tensor) -> float:
    """The mean angle between the vectors (u, v, 1), in degrees, as Middlebury reports it."""
    _check(flow, truth)
    (u, v), (x, y) = flow.double().unbind(-3), truth.double().unbind(-3)
    cosine = (u * x + v * y + 1) / ((u * u + v * v + 1) * (x * x + y * y + 1)).sqrt()
    return float(torch.rad2deg(cosine.clamp(-1, 1).acos()).nanmean())


def _check(flow: Tensor, truth: Tensor) -> None:
    if flow.shape[-2:] != truth.shape[-2:]:
        sizes = [f"{field.shape[-1]} x {field.shape[-2]}" for field in (truth, flow)]
        raise UserError(f"the true flow is {sizes[0]}, but the frames are {sizes[1]}")
    if not truth.isfinite().any():
        raise UserError("the true flow has no known vector")
