"""The colour and orientation channels that the models share."""

import math

import torch
from torch import Tensor

from bipole.models.colour import OPPONENTS


def orientation_vector(sheet: Tensor) -> Tensor:
    """The population vector of one map in doubled angles, ``(B, 2, H, W)``."""
    doubled = torch.arange(sheet.shape[1], device=sheet.device) * (2 * math.pi / sheet.shape[1])
    return mix(torch.stack([doubled.cos(), doubled.sin()]) / sheet.shape[1], sheet)


def opponent_colours(image: Tensor) -> Tensor:
    """Luminance, red against green and yellow against blue, from grey or RGB."""
    return mix(image.new_tensor(OPPONENTS), image.expand(-1, 3, -1, -1))


def mix(weights: Tensor, x: Tensor) -> Tensor:
    """Weighted sums over the second axis."""
    return (weights.expand(len(x), -1, -1) @ x.flatten(2)).unflatten(2, x.shape[2:])
