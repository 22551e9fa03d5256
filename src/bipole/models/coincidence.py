"""Coincidence between a feature map and a displaced one.

Across two frames this is a Reichardt detector; within one picture it finds repeated shapes.
Displacements are whole pixels, `(dx, dy)` with x to the right and y down.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

Displacements = Sequence[tuple[int, int]]


def _windows(maps: Tensor, displacements: Displacements) -> tuple[Tensor, list[int], list[int]]:
    """Every displaced copy of `maps` as one view, and the row and column of each one asked for."""
    reach = max(max(abs(dx), abs(dy)) for dx, dy in displacements)
    height, width = maps.shape[-2:]
    windows = pad(maps, (reach,) * 4).unfold(2, height, 1).unfold(3, width, 1)
    rows = [reach + dy for _, dy in displacements]
    columns = [reach + dx for dx, _ in displacements]
    return windows, rows, columns


def coincidence(
    first: Tensor,
    second: Tensor,
    displacements: Displacements,
    pool: Callable[[Tensor], Tensor],
    floor: float = 1e-3,
) -> Tensor:
    """How well the patch of `first` at x agrees with the patch of `second` at x + d, for each d.

    The maps are `(B, C, H, W)` and the result is `(B, K, H, W)`, within -1..1. `pool` sums each
    channel over a patch with non-negative weights. The pooled product is divided by `floor` plus
    the mean of the two patches' energies, so it nears 1 only where they are equal and not blank.
    """
    windows, rows, columns = _windows(second, displacements)
    copies = (windows[:, :, row, column] for row, column in zip(rows, columns, strict=True))
    products = torch.stack([(first * copy).sum(1) for copy in copies], 1)
    here = pool(first.square().sum(1, keepdim=True))
    energy, _, _ = _windows(second.square().sum(1, keepdim=True), displacements)
    there = pool(energy[:, 0, rows, columns])
    return pool(products) / (floor + (here + there) / 2)


def shift_channels(population: Tensor, displacements: Displacements) -> Tensor:
    """Move channel k of `(B, K, H, W)` by displacement k; what enters at the border is zero."""
    windows, rows, columns = _windows(population, [(-dx, -dy) for dx, dy in displacements])
    return windows[:, list(range(len(rows))), rows, columns]
