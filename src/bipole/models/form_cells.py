"""The receptive fields of the form circuit. Sizes are in cells of the sheet that they read."""

import math

import torch
from torch import Tensor, nn

from bipole.circuit import (
    FilterBank,
    Kernel,
    blockwise,
    convolve,
    oriented_grid,
    shrink,
)
from bipole.circuit.kernels import amplitude
from bipole.circuit.steerable import (
    ORIENTATIONS,
    Field,
    Lobes,
    Mix,
    Symmetry,
    first_maps,
    halve,
    join,
)
from bipole.models.colour import OPPONENTS
from bipole.models.features import mix


class Filters(nn.Module):
    """Rectified responses of fixed, oriented filters with wavelengths from 2.4 to 134 pixels.

    From 8 pixels up, each size is twice the last and has five maps. Odd cells look at brightness
    and both opponent colours, and even cells at brightness: one map at any line, and one at light
    lines alone. The two finer sizes see no colour, and the finest has complex cells only.
    """

    opponents: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("opponents", torch.tensor(OPPONENTS), persistent=False)
        self.finest = FilterBank(2.4, 0.9)
        self.fine = FilterBank(3.6, 1.0, length=1.33)
        self.coarse = FilterBank(4.2, 1.05, length=1.33)
        self.ends = EndStopped()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """11 maps for V1, led by its complex and end-stopped cells; 5 for V2; and 15 for V4."""
        colours = mix(self.opponents, image.expand(-1, 3, -1, -1))
        finest = halve(_amplitude(self.finest.simple(colours[:, :1])))
        fine = self.fine.simple(colours[:, :1])
        fine_light, fine = halve(first_maps(fine).relu()), halve(fine.abs())
        sizes = []
        for _ in range(5):
            colours = shrink(colours)
            light = self.coarse.simple(colours[:, :1])
            sizes.append(join(light, self.coarse.odd(colours[:, 1:]), first_maps(light).relu()))
        medium, large, *largest = (size.abs() for size in sizes)
        energy = _amplitude(medium)
        tuned = (energy + _amplitude(fine)) / 2
        tuned = (tuned - tuned.mean(1, keepdim=True)).relu()
        return {
            "input": join(tuned, self.ends(energy), finest, fine, fine_light, medium),
            "edges": large,
            "surfaces": join(*largest),
        }


def _amplitude(sheet: Tensor) -> Tensor:
    """Complex cells, from a sheet whose first maps are even and odd simple cells."""
    return blockwise(amplitude, *sheet[:, : 2 * ORIENTATIONS].chunk(2, 1))


class EndStopped(nn.Module):
    """Cells that respond where a contour of their orientation comes from one side and stops."""

    def __init__(self, reach: float = 2.5, inhibition: float = 1.5) -> None:
        super().__init__()
        along, across = oriented_grid(ORIENTATIONS, reach + 1.5)
        zone = torch.exp(-0.5 * (((along - reach) / 0.8) ** 2 + (across / 0.7) ** 2))
        zone = zone / zone.sum((1, 2), keepdim=True)
        self.ahead, self.behind = Kernel(zone, "nearest"), Kernel(zone.flip(1, 2), "nearest")
        self.inhibition = inhibition

    def forward(self, energy: Tensor) -> Tensor:
        centre = (energy - energy.mean(1, keepdim=True)).relu()
        ahead, behind = self.ahead(centre), self.behind(centre)
        runs = centre.minimum(ahead.maximum(behind))
        return (runs - self.inhibition * ahead.minimum(behind)).relu()


class Compress(nn.Module):
    """``log(1 + gain * contrast)``, with a gain for each map."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.log_gain = nn.Parameter(torch.full((count,), math.log(20.0)))

    def forward(self, sheet: Tensor) -> Tensor:
        gain = _per_channel(self.log_gain.exp(), sheet)
        return blockwise(lambda x: (1 + x * gain).log(), sheet)


class ToV1(nn.Module):
    """V1's drive: the complex cells, the end-stopped cells, and sums of all the filters.

    The complex cells are driven weakly, which leaves room for feedback to raise them.
    """

    WEAK = 0.08

    def __init__(self, count: int) -> None:
        super().__init__()
        self.compress, self.mix = Compress(11), Mix(11, count - 2)

    def forward(self, sheet: Tensor) -> Tensor:
        sheet = self.compress(sheet)
        complex_cells, end_stopped = first_maps(sheet, 2).chunk(2, 1)
        return join(self.WEAK * complex_cells, end_stopped, self.mix(sheet))


class Threshold(nn.Module):
    """Takes a positive amount from each map's drive, so that no cell fires without input."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.log_level = nn.Parameter(torch.full((count,), math.log(0.02)))

    def forward(self, sheet: Tensor) -> Tensor:
        return sheet - _per_channel(self.log_level.exp(), sheet)


def _per_channel(values: Tensor, sheet: Tensor) -> Tensor:
    return values.repeat_interleave(ORIENTATIONS).to(sheet)[:, None, None]


def reaching_from(start: int, count: int, sources: int) -> Tensor:
    """The table for a `Mix` that reaches only the maps from ``start`` on."""
    allowed = torch.zeros(count, sources, dtype=torch.bool)
    allowed[start:] = True
    return allowed


class Subfields(nn.Module):
    """Rectified subfields: a centre against its surround, one side or one end against the other."""

    def __init__(self, sources: int, count: int, radius: int = 3) -> None:
        super().__init__()
        kinds: list[Symmetry] = ["even", "sides", "even", "sides", "even", "sides", "even", "ends"]
        self.mix = Mix(sources, count)
        self.field = Field([kinds[index % len(kinds)] for index in range(count)], radius)

    def forward(self, sheet: Tensor) -> Tensor:
        return self.field(self.mix(sheet)).abs()


class Bipoles(nn.Module):
    """V2's view of V1: short and long bipoles, and local subfields.

    The bipoles read V1's first two maps, the contour cells and the end-stopped cells. V2's first
    map is driven by the bipoles alone.
    """

    def __init__(self, sources: int, targets: int, short: int = 2, long: int = 3) -> None:
        super().__init__()
        self.short = Lobes(2, short, (1.3, 2.5))
        self.long = Lobes(2, long, (1.5, 2.6, 3.8, 5.1, 6.5))
        self.local = Subfields(sources, 2 * sources)
        allowed = reaching_from(1, targets, 3 * sources + short + long)
        allowed[0, : short + long] = True
        self.mix = Mix(allowed.shape[1], targets, allowed)

    def forward(self, v1: Tensor) -> Tensor:
        v1 = halve(v1)
        inducers = first_maps(v1, 2)
        return self.mix(join(self.short(inducers), self.long(halve(inducers)), v1, self.local(v1)))


class Contrasts(nn.Module):
    """V4's view of V2: how much the pattern of orientations differs across the cell, at two sizes,
    and local subfields."""

    slopes: Tensor
    steer: Tensor

    def __init__(self, sources: int, targets: int, patterns: int = 6) -> None:
        super().__init__()
        self.patterns = Mix(sources, patterns)
        self.local = Subfields(sources, sources)
        self.mix = Mix(2 * sources + 2 * patterns, targets)
        rightward = torch.outer(torch.tensor([3.0, 10, 3]) / 16, torch.tensor([-1.0, 0, 1]))
        angle = torch.arange(ORIENTATIONS) * math.pi / ORIENTATIONS
        # The squared slope across each orientation, from the three products of two slopes.
        shares = torch.stack([angle.sin() ** 2, (2 * angle).sin(), angle.cos() ** 2])
        steer = [
            torch.block_diag(*[s[:, None].expand(-1, ORIENTATIONS)] * patterns) for s in shares
        ]
        self.register_buffer("slopes", torch.stack([rightward, rightward.T]), persistent=False)
        self.register_buffer("steer", torch.cat(steer, 1) / ORIENTATIONS, persistent=False)

    def forward(self, v2: Tensor) -> Tensor:
        v2 = halve(v2)
        patterns = self.patterns(v2)
        near, far = self._contrast(patterns), self._contrast(halve(patterns))
        return self.mix(join(near, far, v2, self.local(v2)))

    def _contrast(self, patterns: Tensor) -> Tensor:
        right, down = (convolve(patterns, slope, "nearest") for slope in self.slopes)
        products = torch.cat([right * right, right * down, down * down], 1)
        squared = convolve(products, self.steer[:, :, None, None], "zero").relu()
        return squared * torch.rsqrt(squared + 0.02**2)


class Lateral(nn.Module):
    """Links within an area: a sum of linear kernels, each separable in feature and space.

    ``far`` of them lie on a grid twice as coarse. They reach the maps from ``start`` on.
    """

    def __init__(self, count: int, near: int, radius: int, far: int = 0, start: int = 0) -> None:
        super().__init__()
        self.near = nn.Sequential(Mix(count, near), Field(["even"] * near, radius))
        self.far = nn.Sequential(Mix(count, far), Field(["even"] * far, radius)) if far else None
        self.mix = Mix(near + far, count, reaching_from(start, count, near + far))

    def forward(self, sheet: Tensor) -> Tensor:
        near = self.near(sheet)
        return self.mix(near if self.far is None else join(near, self.far(halve(sheet))))


class Feedback(nn.Module):
    """A linear kernel whose sum is squared, so that feedback favours what its source is sure of.

    As in the paper, the target's first map hears only the source's first.
    """

    def __init__(self, sources: int, targets: int) -> None:
        super().__init__()
        allowed = reaching_from(1, targets, sources)
        allowed[0, 0] = True
        self.mix, self.field = Mix(sources, targets, allowed), Field(["even"] * targets, 2, steps=2)

    def forward(self, sheet: Tensor) -> Tensor:
        total = self.field(self.mix(sheet)).relu()
        return total * total
