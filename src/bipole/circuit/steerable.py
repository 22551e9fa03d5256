"""Trainable kernels that all orientations share.

A sheet here holds several maps of 8 orientations each, ``(B, maps * 8, H, W)``. Each kernel is
stored once, in the frame of the cell that it belongs to, and is turned for each orientation. It is
also its own mirror image, so responses turn and mirror with the input. All weights start at 0.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipole.circuit.convolution import convolve, resize
from bipole.circuit.kernels import both_sides, oriented_grid

ORIENTATIONS = 8

Symmetry = Literal["even", "ends", "sides"]
"""``ends`` is positive ahead of the cell and negative behind it, and ``sides`` likewise to its left
and right. An orientation has no front, so only the size of such a response has a meaning."""


def maps(sheet: Tensor) -> Tensor:
    """View a sheet as ``(B, maps, 8, H, W)``."""
    return sheet.unflatten(1, (-1, ORIENTATIONS))


def first_maps(sheet: Tensor, count: int = 1) -> Tensor:
    """The first ``count`` maps. Cutting the last axis keeps the gradient channels-last as well."""
    return sheet.movedim(1, 3)[..., : count * ORIENTATIONS].contiguous().movedim(3, 1)


def packed(sheet: Tensor) -> Tensor:
    """The same sheet with each place's channels together in memory, where kernels run fastest."""
    return sheet.contiguous(memory_format=torch.channels_last)


def join(*sheets: Tensor) -> Tensor:
    """The maps of several sheets in one, on the grid of the first."""
    return torch.cat([resize(packed(sheet), sheets[0].shape[-2:]) for sheet in sheets], 1)


def halve(sheet: Tensor) -> Tensor:
    """Move activity to a grid half as fine: a fast `shrink`, with silence beyond the rim."""
    height, width = sheet.shape[-2:]
    odd = height % 2 or width % 2
    count = 3 if odd else 4
    taps = (2 - (torch.arange(count, device=sheet.device) - (count - 1) / 2).abs()).to(sheet) / 4
    weights = torch.outer(taps, taps).expand(sheet.shape[1], 1, -1, -1)
    smooth = functional.conv2d(packed(sheet), weights, None, count - 2, 1, groups=len(weights))
    if not odd:
        return smooth
    return functional.interpolate(smooth, ((height + 1) // 2, (width + 1) // 2), mode="bilinear")


def _turns() -> Tensor:
    """For each own and other orientation, by how many channels the other is turned, 0 to 7."""
    channels = torch.arange(ORIENTATIONS)
    return (channels - channels[:, None]) % ORIENTATIONS


class Mix(nn.Module):
    """Weighted sums of maps at each place, with one weight for each difference in orientation.

    ``allowed`` is a ``(targets, sources)`` table of the connections that exist.
    """

    basis: Tensor
    scale: Tensor

    def __init__(self, sources: int, targets: int, allowed: Tensor | None = None) -> None:
        super().__init__()
        apart = _turns().minimum(_turns().T)
        differences = torch.arange(ORIENTATIONS // 2 + 1)
        basis = (apart == differences[:, None, None]).float()
        allowed = torch.ones(targets, sources) if allowed is None else allowed.float()
        scale = allowed / allowed.sum(1, keepdim=True).clamp(min=1).sqrt()
        self.register_buffer("basis", basis / basis[:, :1].sum(2, keepdim=True), persistent=False)
        self.register_buffer("scale", scale[..., None], persistent=False)
        self.weight = nn.Parameter(torch.zeros(targets, sources, len(differences)))

    def kernel(self) -> Tensor:
        """The weights from every channel to every channel, ``(targets * 8, sources * 8)``."""
        weights = torch.tensordot(self.weight * self.scale, self.basis, 1)
        return weights.transpose(1, 2).flatten(2).flatten(0, 1)

    def forward(self, sheet: Tensor) -> Tensor:
        return convolve(sheet, self.kernel()[:, :, None, None], "zero")


class Field(nn.Module):
    """A spatial kernel for each map: a sum of Gaussian bumps on a grid that turns with the cell.

    ``symmetries`` has one entry for each map. ``radius`` is in cells of the sheet.
    """

    basis: Tensor
    places: Tensor
    kinds: Tensor

    def __init__(self, symmetries: Sequence[Symmetry], radius: int, steps: int = 3) -> None:
        super().__init__()
        spacing = radius / steps
        places = spacing * (torch.cartesian_prod(*[torch.arange(steps)] * 2) + 0.5)
        places = places[places.norm(dim=1) < radius + spacing / 4]
        along, across = oriented_grid(ORIENTATIONS, radius)
        u, v = places.T[..., None, None, None]
        bumps = {
            (a, b): _bump(torch.hypot(along - a * u, across - b * v), max(0.55 * spacing, 0.5))
            for a, b in product((1, -1), repeat=2)
        }
        basis = [
            torch.stack([a**ends * b**sides * bump for (a, b), bump in bumps.items()]).mean(0)
            for ends, sides in ((0, 0), (1, 0), (0, 1))
        ]
        kinds = [("even", "ends", "sides").index(symmetry) for symmetry in symmetries]
        self.register_buffer("basis", torch.stack(basis)[kinds], persistent=False)
        self.register_buffer("places", places, persistent=False)
        self.weight = nn.Parameter(torch.zeros(len(symmetries), len(places)))

    def kernel(self) -> Tensor:
        """The kernel of every channel, ``(maps * 8, n, n)``."""
        return (self.weight[..., None, None, None] * self.basis).sum(1).flatten(0, 1)

    def forward(self, sheet: Tensor) -> Tensor:
        return convolve(sheet, self.kernel(), "zero")


class Lobes(nn.Module):
    """Bipole cells with trainable lobes, which span places, orientations and source maps.

    A lobe is a sum of bumps at several distances and bearings ahead of the cell, with a weight for
    each source orientation. It has no weight beside or behind the cell, and the other lobe is its
    point reflection, so input from one side alone gives nothing.
    """

    basis: Tensor
    shared: Tensor
    turns: Tensor

    BEARINGS = (-54, -32, -15, 0, 15, 32, 54)
    """In degrees from the cell's axis."""

    def __init__(
        self, sources: int, targets: int, distances: Sequence[float], softness: float = 0.02
    ) -> None:
        super().__init__()
        self.distances, self.softness = tuple(distances), softness
        along, across = oriented_grid(ORIENTATIONS, distances[-1] + 0.5)
        bumps = [
            _bump(
                torch.hypot(
                    along - distance * math.cos(angle), across - distance * math.sin(angle)
                ),
                0.4 + 0.07 * distance,
                (along - 0.5).clamp(0, 1),
            )
            for distance, angle in product(distances, map(math.radians, self.BEARINGS))
        ]
        # A mirror reverses both the bearing and the turn, and such pairs share one weight.
        index = torch.arange(len(bumps) * ORIENTATIONS).view(len(distances), -1, ORIENTATIONS)
        shared = index.minimum(index.flip(1, 2).roll(1, 2)).unique(return_inverse=True)[1]
        self.register_buffer("basis", torch.stack(bumps) / len(distances), persistent=False)
        self.register_buffer("shared", shared, persistent=False)
        self.register_buffer("turns", _turns(), persistent=False)
        self.weight = nn.Parameter(torch.zeros(targets, sources, int(shared.max()) + 1))

    def kernel(self) -> Tensor:
        """The lobe ahead of every cell, ``(targets * 8, sources * 8, n, n)``."""
        weights = self.weight[..., self.shared.flatten(0, 1)[:, self.turns]]
        return torch.einsum("tsbok,boyx->toskyx", weights, self.basis).flatten(2, 3).flatten(0, 1)

    def forward(self, sheet: Tensor) -> Tensor:
        ahead = self.kernel()
        one, other = convolve(sheet, torch.cat([ahead, ahead.flip(2, 3)]), "zero").chunk(2, 1)
        return both_sides(one, other, self.softness)


def _bump(distance: Tensor, sigma: float, window: Tensor | float = 1.0) -> Tensor:
    """A Gaussian that sums to 1 at each orientation."""
    bump = torch.exp(-0.5 * (distance / sigma) ** 2) * window
    return bump / bump.sum((-2, -1), keepdim=True)
