"""Directions of velocities, and errors of flow fields. Unknown vectors are left out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bipole.arrays import ArrayOrTensor, to_numpy
from bipole.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor


def direction(flow: Tensor, axis: int = -3) -> Tensor:
    """Degrees counter-clockwise from rightward, as seen on screen. `axis` holds u and v."""
    u, v = flow.unbind(axis)
    return (-v).atan2(u).rad2deg()


def turn(angle: Tensor, reference: Tensor | float) -> Tensor:
    """The signed angle from `reference` to `angle`, within -180..180 degrees."""
    return (angle - reference + 180) % 360 - 180


def endpoint_error(flow: ArrayOrTensor, truth: ArrayOrTensor) -> float:
    """The mean distance between estimated and true vectors, in pixels."""
    check_truth(truth, flow.shape[-2:])
    return _known_mean(np.hypot(*np.moveaxis(to_numpy(flow) - to_numpy(truth), -3, 0)))


def angular_error(flow: ArrayOrTensor, truth: ArrayOrTensor) -> float:
    """The mean angle between the vectors (u, v, 1), in degrees, as Middlebury reports it."""
    check_truth(truth, flow.shape[-2:])
    (u, v), (x, y) = (np.moveaxis(to_numpy(f).astype(float), -3, 0) for f in (flow, truth))
    with np.errstate(invalid="ignore"):
        cosine = (u * x + v * y + 1) / np.sqrt((u * u + v * v + 1) * (x * x + y * y + 1))
    return _known_mean(np.degrees(np.arccos(cosine.clip(-1, 1))))


def _known_mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else np.nan


def check_truth(truth: ArrayOrTensor, size: Sequence[int]) -> None:
    """Refuse a true flow that cannot score frames of `(height, width)`."""
    if truth.ndim < 3 or truth.shape[-3] != 2:
        raise UserError(f"a true flow is (2, H, W) or (B, 2, H, W), not {tuple(truth.shape)}")
    if truth.shape[-2:] != tuple(size):
        raise UserError(
            f"the true flow is {truth.shape[-1]} x {truth.shape[-2]}, "
            f"but the frames are {size[1]} x {size[0]}"
        )
    if not np.isfinite(to_numpy(truth)).any():
        raise UserError("the true flow has no known vector")
