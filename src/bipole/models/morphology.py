"""Maxima over neighbourhoods."""

from torch import Tensor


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
