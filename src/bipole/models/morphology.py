"""Maxima and minima over neighbourhoods, and the places that contours enclose."""

import torch
from torch import Tensor

SWEEPS = 3  # Turns of the background's spread along rows and then columns.


def dilate(sheet: Tensor, radius: int, axes: tuple[int, ...] = (-2, -1)) -> Tensor:
    """The maximum over a square around each place, or along one of its `axes`."""
    for axis in axes:
        done = 0
        while done < radius and (step := min(done + 1, radius - done)) < sheet.shape[axis]:
            kept = sheet.shape[axis] - step
            grown = sheet.clone()
            grown.narrow(axis, 0, kept).clamp_(min=sheet.narrow(axis, step, kept))
            grown.narrow(axis, step, kept).clamp_(min=sheet.narrow(axis, 0, kept))
            sheet, done = grown, done + step
    return sheet


def erode(sheet: Tensor, radius: int) -> Tensor:
    """The minimum over a square around each place."""
    return -dilate(-sheet, radius)


def enclosed(walls: Tensor) -> Tensor:
    """The places in `(B, 1, H, W)` that the background cannot reach from the image's border.

    The background fills every unbroken run of a row or column that it touches.
    """
    free = ~walls
    ground = free.clone()
    ground[..., 1:-1, 1:-1] = False
    runs = {axis: walls.cumsum(axis) for axis in (-1, -2)}
    for _ in range(SWEEPS):
        for axis, run in runs.items():
            size = list(walls.shape)
            size[axis] += 1
            touched = torch.zeros(size, device=walls.device).scatter_add_(axis, run, ground.float())
            ground = free & (touched.gather(axis, run) > 0)
    return free & ~ground
