"""Filling-in: values spread between neighbouring places, except across borders.

This is ordinary diffusion, and no column.
"""

import torch
from torch import Tensor

_RATE = 0.2
"""The share of a difference that flows in a step. Above 0.25, diffusion would not be stable."""


class Filling:
    """Diffusion on a sheet whose places have a ``permeability`` ``(1, 1, H, W)`` from 0 to 1."""

    def __init__(self, permeability: Tensor) -> None:
        self.down = _RATE * torch.minimum(permeability[..., 1:, :], permeability[..., :-1, :])
        self.right = _RATE * torch.minimum(permeability[..., 1:], permeability[..., :-1])

    def __call__(self, sheet: Tensor, steps: int) -> Tensor:
        """Each channel keeps its sum. Without borders, a step adds 0.4 to a spot's variance."""
        sheet = sheet.clone(memory_format=torch.contiguous_format)
        for _ in range(steps):
            down, right = sheet.diff(dim=2).mul_(self.down), sheet.diff(dim=3).mul_(self.right)
            sheet[..., :-1, :].add_(down)
            sheet[..., 1:, :].sub_(down)
            sheet[..., :-1].add_(right)
            sheet[..., 1:].sub_(right)
        return sheet
