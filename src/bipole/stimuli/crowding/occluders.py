"""Where an occlusion experiment hides a display."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.errors import UserError
from bipole.stimuli.crowding.display import Display
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.shapes import rotation

NULL_STRIDE = 3  # The null has no fine structure, so a ninth of the places is enough.
BAND = 16


@dataclass(frozen=True)
class Occluders:
    """Squares of side `size`, with their top left `corners` as (N, yx).

    `outside` says which of them miss the central cell, and `spared` pixels are never hidden.
    """

    corners: NDArray[Any]
    size: int
    outside: NDArray[np.bool_]
    spared: Tensor

    def __len__(self) -> int:
        return len(self.corners)

    def masks(self, start: int, count: int) -> Tensor:
        """The pixels that `count` occluders from number `start` on hide, (count, H, W)."""
        corners = torch.from_numpy(self.corners[start : start + count])
        ys, xs = (torch.arange(n) - corners[:, [i]] for i, n in enumerate(self.spared.shape))
        rows, columns = (ys >= 0) & (ys < self.size), (xs >= 0) & (xs < self.size)
        return rows[:, :, None] & columns[:, None, :] & ~self.spared

    def paint(self, scores: NDArray[Any]) -> NDArray[Any]:
        """(..., N) scores as (..., H, W) maps: at each pixel, the mean of the occluders over it."""
        total = np.zeros((*scores.shape[:-1], *self.spared.shape), np.float32)
        count = np.zeros(self.spared.shape, np.float32)
        for (y, x), score in zip(self.corners, np.moveaxis(scores, -1, 0), strict=True):
            total[..., y : y + self.size, x : x + self.size] += score[..., None, None]
            count[y : y + self.size, x : x + self.size] += 1
        return total / np.maximum(count, 1)


def occluders(
    display: Display, configuration: Configuration, patch: int, stride: int
) -> dict[str, Occluders]:
    """The `patch` positions within the configuration, those of the `null`, and whole `shapes`.

    Hiding the central shape spares the vernier in it.
    """
    geometry = configuration.within(display.geometry)
    centre = np.add(display.centre, (0, geometry.shift))
    if not (1 <= patch <= geometry.cell and 1 <= stride <= patch):
        raise UserError(
            f"the patch must be 1 to {geometry.cell} pixels and the stride 1 to the patch's size, "
            f"not {patch} and {stride}"
        )
    own = geometry.height(large=True) if configuration.large else geometry.cell
    first, last = np.round(centre - own / 2), np.round(centre + own / 2)
    inked = (display.contrast(configuration) > 1e-6).nonzero().cpu().numpy()
    low = np.minimum(inked.min(0), first).clip(0).astype(int)
    high = np.maximum(inked.max(0) + 1, last).clip(None, display.canvas).astype(int)
    nothing = torch.zeros(display.canvas, dtype=torch.bool)

    def placed(corners: NDArray[Any], size: int, spared: Tensor = nothing) -> Occluders:
        corners = corners.reshape(-1, 2).astype(np.int64)
        return Occluders(
            corners, size, ((corners + size <= first) | (corners >= last)).any(1), spared
        )

    def sliding(step: int) -> Occluders:
        axes = (np.arange(a, b - patch + 1, step) for a, b in zip(low, high, strict=True))
        ys, xs = (axis.ravel() for axis in np.meshgrid(*axes))
        # Column by column within bands, so that the patches of a batch lie close together.
        order = np.argsort((ys - low[0]) // (BAND * step), kind="stable")
        return placed(np.column_stack([ys, xs])[order], patch)

    found = {"patch": sliding(stride), "null": sliding(min(NULL_STRIDE * stride, patch))}
    if isinstance(grid := configuration.flankers, Grid):
        filled = np.array([[shape is not None for shape in row] for row in grid.rows])
        steps = np.argwhere(filled) - np.array(filled.shape) // 2
        steps = steps @ rotation(geometry.tilt).numpy()  # Rows count downwards.
        alone = replace(configuration, flankers=None)
        targets = torch.stack([display.contrast(alone, a) for a in range(display.answers)])
        corners = (first + steps * (geometry.cell + geometry.spacing)).round().clip(0)
        found["shapes"] = placed(corners, geometry.cell, (targets.amax(0) > 1e-6).cpu())
    return found
