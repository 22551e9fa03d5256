"""Texture segregation: V1, V2 and V4, each modulating the one below (section 4.2.2 of the paper).

    image -> V1 <-> V2 <-> V4

V4 responds where a feature is more active than beside it. Its feedback strengthens that feature
there, and the pools then suppress the rest, so borders grow at the cost of uniform texture.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bipole.circuit import (
    Area,
    Bipole,
    Circuit,
    Column,
    FeatureKernel,
    FilterBank,
    Kernel,
    Pool,
    Projection,
    Shrink,
    State,
    bipole_lobes,
    circular_gaussian,
    convolve,
    oriented_gaussian,
    resize,
    shrink,
)
from bipole.errors import look_up
from bipole.models.features import ORIENTATIONS, opponent_colours

BORDER_ORIENTATIONS = 4
_UNORIENTED = 14


@dataclass(frozen=True)
class TextureParameters:
    """All chosen by us, as the paper gives none. Sizes are in pixels of the image."""

    wavelengths: tuple[float, ...]
    envelope: float
    """The SD of a filter's envelope, in wavelengths."""
    unoriented: bool
    """Add cells for light and dark spots, brightness and colour."""
    v1: Column
    v2: Column
    v4: Column
    pools: tuple[float, float, float]
    v4_grid: int
    """Spacing of V4's cells."""
    reach: float
    """SD of a bipole lobe's length."""
    field: tuple[float, float, float, float]
    """V4's subfields: SDs along and across the border, and how far to one side of the cell its
    centre lies, and to the other its flank."""
    flank_weight: float
    tuning: float
    """SD, in channels, of the orientations that a V4 subfield sums."""
    passes: int


PRESETS = {
    "natural": TextureParameters(
        wavelengths=(2.3, 3.2, 4.6, 8.0, 15.0),
        envelope=0.4,
        unoriented=True,
        v1=Column(alpha=1, feedback_gain=1, beta_q=10),
        v2=Column(alpha=0.5, feedback_gain=1, beta_q=2),
        v4=Column(alpha=0.2, beta_q=0.3),
        pools=(8.0, 8.0, 32.0),
        v4_grid=8,
        reach=6.0,
        field=(24.0, 9.0, 12.0, 12.0),
        flank_weight=1.0,
        tuning=0.5,
        passes=3,
    ),
    "bars": TextureParameters(
        wavelengths=(5.0,),
        envelope=0.5,
        unoriented=False,
        v1=Column(alpha=1, delta=1, feedback_gain=1, beta_q=30),
        v2=Column(alpha=0.2, feedback_gain=34, beta_q=30),
        v4=Column(alpha=0.05, beta_q=5),
        pools=(8.0, 16.0, 32.0),
        v4_grid=4,
        reach=4.0,
        field=(10.0, 3.5, 0.0, 10.0),
        flank_weight=1.5,
        tuning=1.5,
        passes=8,
    ),
}


class TextureCells(nn.Module):
    """V1's filters: complex cells in 8 orientations per wavelength, on a grid of 2 pixels."""

    def __init__(self, wavelengths: Sequence[float], envelope: float, unoriented: bool) -> None:
        super().__init__()
        self.unoriented = unoriented
        self.steps = [1 if wavelength < 8 else 2 for wavelength in wavelengths]
        self.banks = nn.ModuleList(
            FilterBank(wavelength / step, envelope * wavelength / step, ORIENTATIONS)
            for wavelength, step in zip(wavelengths, self.steps, strict=True)
        )

    def forward(self, image: Tensor) -> Tensor:
        colours = opponent_colours(image)
        light = colours[:, :1]
        coarse = shrink(light)
        cells = [
            resize(bank(light if step == 1 else coarse), coarse.shape[-2:])
            for step, bank in zip(self.steps, self.banks, strict=True)
        ]
        if self.unoriented:
            spots = [light - convolve(light, 1.0), convolve(light, 1.0) - convolve(light, 3.0)]
            signed = torch.cat([*spots, colours[:, 1:] / 2, (light - 0.5) / 4], 1)
            both = torch.cat([signed, -signed], 1).relu()
            cells.append(shrink(torch.cat([both, both[:, :2] ** 2 * 4, both[:, 5:7] ** 2 * 4], 1)))
        return torch.cat(cells, 1)


class FeatureContrast(nn.Module):
    """V4's filter: an elongated centre minus each flank, rectified and summed.

    Each feature gets one cell per orientation of the border, ``(B, features * 4, H, W)``.
    """

    def __init__(self, field: Sequence[float], flank_weight: float) -> None:
        super().__init__()
        length, width, to_centre, to_flank = field
        radius = 2.5 * max(length, width + to_flank)
        centre, flank = (
            oriented_gaussian(BORDER_ORIENTATIONS, length, width, offset, radius)
            for offset in (-to_centre, to_flank)
        )
        one_side = centre - flank_weight * flank
        self.fields = Kernel(torch.cat([one_side, one_side.flip(1, 2)])[:, None])

    def forward(self, sheet: Tensor) -> Tensor:
        sides = self.fields(sheet.flatten(0, 1)[:, None]).relu().unflatten(1, (2, -1)).sum(1)
        return sides.unflatten(0, sheet.shape[:2]).flatten(1, 2)


def by_border(v4: Tensor) -> Tensor:
    """View V4's activity as ``(B, features, border orientations, H, W)``."""
    return v4.unflatten(1, (-1, BORDER_ORIENTATIONS))


class TextureModel(nn.Module):
    """Images ``(B, C, H, W)`` in, V4's activity per border orientation out, on V4's grid."""

    def __init__(
        self, preset: str | TextureParameters = "natural", lesions: str | Iterable[str] = ()
    ) -> None:
        super().__init__()
        p = look_up("preset", preset, PRESETS)
        self.cells = TextureCells(p.wavelengths, p.envelope, p.unoriented)
        lobes = bipole_lobes(ORIENTATIONS, p.reach / 4, spread=20).repeat(len(p.wavelengths), 1, 1)
        if p.unoriented:
            disc = (lobes + lobes.flip(1, 2)).mean(0) / 2
            lobes = torch.cat([lobes, disc.expand(_UNORIENTED, -1, -1)])
        broadening = [circular_gaussian(ORIENTATIONS, p.tuning)] * len(p.wavelengths)
        broadening += [torch.eye(_UNORIENTED)] * p.unoriented
        to_v4 = nn.Sequential(Shrink(p.v4_grid / 4), FeatureKernel(torch.block_diag(*broadening)))
        contrast = FeatureContrast([size / p.v4_grid for size in p.field], p.flank_weight)
        self.circuit = Circuit(
            {
                "V1": Area(
                    p.v1, surround=Pool(1.0) if p.v1.delta else None, pool=Pool(p.pools[0] / 2)
                ),
                "V2": Area(p.v2, filter=Bipole(lobes), pool=Pool(p.pools[1] / 4)),
                "V4": Area(p.v4, filter=contrast, pool=Pool(p.pools[2] / p.v4_grid)),
            },
            [
                Projection("input", "V1"),
                Projection("V1", "V2", Shrink()),
                Projection("V2", "V4", to_v4),
                Projection("V4", "V2", _over_borders, modulates=True),
                Projection("V2", "V1", modulates=True),
            ],
            passes=p.passes,
            lesions=lesions,
        )

    def settle(self, image: Tensor) -> State:
        """The activity of every area."""
        return self.circuit.settle(self.cells(image), passes=self.circuit.passes)

    def borders(self, state: State) -> Tensor:
        """V4's activity per border orientation, averaged over the features."""
        return by_border(state["V4"]).mean(1)

    def forward(self, image: Tensor) -> Tensor:
        return self.borders(self.settle(image))


def _over_borders(v4: Tensor) -> Tensor:
    return by_border(v4).mean(2)
