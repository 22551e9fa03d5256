"""Connection patterns over space and feature, as modules that areas and projections use.

Chain them with ``torch.nn.Sequential`` for a kernel that is separable in space and feature.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from bipole.circuit.blocks import blockwise
from bipole.circuit.convolution import Border, convolve, shrink
from bipole.circuit.population import circular_blur


class Kernel(nn.Module):
    """A spatial kernel in any form that `convolve` takes; a number is a Gaussian's SD."""

    weight: Tensor | float

    def __init__(
        self, weight: Tensor | np.ndarray | float, border: Border = "mirror", *, learn: bool = False
    ) -> None:
        super().__init__()
        self.border = border
        if isinstance(weight, np.ndarray):
            weight = torch.from_numpy(weight.astype(np.float32))
        if not isinstance(weight, Tensor):
            self.weight = weight
        elif learn:
            self.weight = nn.Parameter(weight.clone())
        else:
            self.register_buffer("weight", weight, persistent=False)

    @property
    def gain(self) -> float:
        """The largest response to activity between 0 and 1."""
        if not isinstance(self.weight, Tensor):
            return 1.0
        excitatory = self.weight.detach().relu()
        return float(
            excitatory.sum() if excitatory.ndim == 2 else excitatory.flatten(1).sum(1).max()
        )

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.border)


class FeatureKernel(Kernel):
    """Mixes the channels at each place by a ``(C_out, C)`` matrix."""

    def __init__(self, matrix: Tensor, *, learn: bool = False) -> None:
        super().__init__(matrix[:, :, None, None], "zero", learn=learn)


class Pool(nn.Module):
    """The mean over all features and a Gaussian neighbourhood: one pool cell per place."""

    def __init__(self, sigma: float = 0.0, border: Border = "mirror") -> None:
        super().__init__()
        self.space = Kernel(sigma, border)

    def forward(self, x: Tensor) -> Tensor:
        # Summed in this way, a channels-last sheet gets a channels-last gradient.
        return self.space(x.movedim(1, 3).sum(3)[:, None] / x.shape[1])


class FilterBank(nn.Module):
    """Oriented cells of one size: pairs of even and odd `gabor` fields.

    Each of the ``C`` planes of a sheet gives ``orientations`` channels in a row. `even` and `odd`
    are the simple cells, which are signed. Calling the bank gives the complex cells, whose response
    to a grating is its amplitude at any phase.
    """

    fields: Tensor

    def __init__(
        self,
        wavelength: float,
        sigma: float,
        orientations: int = 8,
        *,
        length: float | None = None,
        span: float = 180.0,
        border: Border = "mirror",
    ) -> None:
        super().__init__()
        fields = [
            gabor(orientations, wavelength, sigma, odd=odd, span=span, length=length)
            for odd in (False, True)
        ]
        self.border = border
        self.register_buffer("fields", torch.stack(fields)[:, :, None], persistent=False)

    def even(self, x: Tensor) -> Tensor:
        """The cells that prefer lines."""
        return self._each_plane(self.fields[0], x)

    def odd(self, x: Tensor) -> Tensor:
        """The cells that prefer edges."""
        return self._each_plane(self.fields[1], x)

    def simple(self, x: Tensor) -> Tensor:
        """For each plane its even cells and then its odd ones, in one step."""
        return self._each_plane(self.fields.flatten(0, 1), x)

    def forward(self, x: Tensor) -> Tensor:
        return blockwise(amplitude, self.even(x), self.odd(x))

    def _each_plane(self, fields: Tensor, x: Tensor) -> Tensor:
        # These strides ask for a channels-last result, which a single plane cannot do by itself.
        fields = fields.as_strided(fields.shape, (fields[0].numel(), 1, fields.shape[-1], 1))
        cells = convolve(x.flatten(0, 1)[:, None], fields, self.border)
        return cells.unflatten(0, x.shape[:2]).flatten(1, 2)


def amplitude(even: Tensor, odd: Tensor) -> Tensor:
    """Complex cells from pairs of simple cells, with a gradient at rest too."""
    return (even * even + odd * odd + 1e-12).sqrt()


class Shrink(nn.Module):
    """Moves activity to the coarser grid of a higher area."""

    def __init__(self, factor: float = 2) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return shrink(x, self.factor)


class Bipole(nn.Module):
    """Two lobes joined by a soft AND: activity on one side alone gives nothing.

    ``lobes`` is ``(C, h, w)`` or ``(C, C, h, w)``; the other side is its point reflection. The
    response is `both_sides` of their sums.
    """

    def __init__(self, lobes: Tensor, softness: float = 1e-3, border: Border = "mirror") -> None:
        super().__init__()
        self.ahead = Kernel(lobes, border)
        self.behind = Kernel(lobes.flip(-2, -1), border)
        self.softness = softness

    def forward(self, x: Tensor) -> Tensor:
        return both_sides(self.ahead(x), self.behind(x), self.softness)


def both_sides(ahead: Tensor, behind: Tensor, softness: float) -> Tensor:
    """A soft AND: the geometric mean of two sums, turning into their product below ``softness``."""

    def join(ahead: Tensor, behind: Tensor) -> Tensor:
        both = ahead.relu() * behind.relu()
        return both * torch.rsqrt(both + softness**2)

    return blockwise(join, ahead, behind)


def circular_gaussian(count: int, sigma: float) -> Tensor:
    """A ``(count, count)`` blur over a circular feature such as orientation; SD in channels."""
    return torch.from_numpy(circular_blur(count, sigma))


def oriented_grid(orientations: int, radius: float, span: float = 180.0) -> tuple[Tensor, Tensor]:
    """Coordinates along and across each orientation, both ``(orientations, n, n)``.

    Channel k lies at ``k * span / orientations`` degrees, counter-clockwise from rightward.
    """
    steps = torch.arange(-math.ceil(radius), math.ceil(radius) + 1).double()
    right, up = steps[None, None, :], -steps[None, :, None]
    angle = math.radians(span) / orientations * torch.arange(orientations).double()[:, None, None]
    along = right * angle.cos() + up * angle.sin()
    across = up * angle.cos() - right * angle.sin()
    return along.float(), across.float()


def oriented_gaussian(
    orientations: int, length: float, width: float, offset: float = 0.0, radius: float | None = None
) -> Tensor:
    """Elongated Gaussians that sum to 1, with SDs in pixels, moved ``offset`` sideways."""
    along, across = oriented_grid(orientations, radius or 2.5 * max(length, width + abs(offset)))
    weights = torch.exp(-0.5 * ((along / length) ** 2 + ((across - offset) / width) ** 2))
    return weights / weights.sum((1, 2), keepdim=True)


def gabor(
    orientations: int,
    wavelength: float,
    sigma: float,
    *,
    odd: bool = False,
    span: float = 180.0,
    length: float | None = None,
) -> Tensor:
    """Even or odd Gabor fields, blind to uniform light; a grating of amplitude 1 gives 1.

    The envelope has the SD ``sigma``, or along the stripes the SD ``length`` if that is given.
    """
    length = length or sigma
    along, across = oriented_grid(orientations, 3 * max(sigma, length), span)
    envelope = torch.exp(-0.5 * ((along / length) ** 2 + (across / sigma) ** 2))
    envelope = envelope / envelope.sum((1, 2), keepdim=True)
    carrier = (torch.sin if odd else torch.cos)(2 * math.pi * across / wavelength)
    field = envelope * (carrier - (envelope * carrier).sum((1, 2), keepdim=True))
    return field / (field * carrier).sum((1, 2), keepdim=True)


def bipole_lobes(
    orientations: int,
    reach: float,
    spread: float = 12.0,
    tuning: float | None = None,
    gap: float = 0.5,
) -> Tensor:
    """One lobe per orientation for `Bipole`: a wedge of SD ``spread`` degrees and ``reach`` pixels.

    It begins ``gap`` pixels from the cell. With ``tuning`` (an SD in degrees) it spans orientations
    too, and at each place prefers the one that continues the cell's own on a circular arc.
    The others inhibit, so clutter of all orientations adds up to nothing.
    """
    along, across = oriented_grid(orientations, 2.5 * reach)
    distance, bearing = torch.hypot(along, across), torch.atan2(across, along)
    width = 0.5 + distance * math.radians(spread)
    lobes = torch.exp(-0.5 * ((distance / reach) ** 2 + (across / width) ** 2)) / width
    lobes = lobes * (along - gap).clamp(0, 1)
    lobes = lobes / lobes.sum((1, 2), keepdim=True)
    if tuning is None:
        return lobes
    own = torch.arange(orientations) * math.pi / orientations
    turn = own[None, :, None, None] - own[:, None, None, None] - 2 * bearing[:, None]
    misfit = (turn + math.pi / 2) % math.pi - math.pi / 2
    fit = torch.exp(-0.5 * (misfit / math.radians(tuning)) ** 2)
    return lobes[:, None] * (fit - fit.mean(1, keepdim=True))
