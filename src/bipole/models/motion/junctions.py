"""Junction cells: they find the line ends that an occluder makes, which tell no true velocity."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from bipole.circuit import Column, FilterBank, respond, shrink
from bipole.circuit.column import relax
from bipole.circuit.integration import gaussian_mean
from bipole.models.motion.detectors import SPACING, Match
from bipole.models.motion.parameters import MotionParameters

SUSTAINED_MS = 75.0
UNREST, BOTH_SIGNS = 2.0, 6.0
"""How much each counts against a border. A line that slides along itself shows only the second."""
JUNCTION = Column(alpha=0.02)


class Outlines(NamedTuple):
    """Long odd cells at half the frame's size."""

    sustained: Tensor
    """Their signed responses, averaged over the last moments."""
    still: Tensor
    """The strongest of those at each place, less the signs that it is no surface's border."""


class Occluders(nn.Module):
    """Finds long edges that keep their place and their sign, as a surface's border does.

    The edge of a plain window has neither for long: its contrast turns with each stripe.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cells = FilterBank(4.0, 1.0, 16, length=7.0, border="nearest")

    def forward(self, grey: Tensor, before: Outlines | None, dt: float) -> Outlines:
        edges = self.cells.odd(shrink(grey))
        past = edges if before is None else before.sustained
        sustained = relax(past, edges, 1 / SUSTAINED_MS, dt)
        strength = sustained.abs()
        # Unrest tells a moving edge, and both signs side by side tell a thin line.
        against = gaussian_mean(UNREST * (edges - past).abs() + BOTH_SIGNS * strength, 2.0)
        against = against - BOTH_SIGNS * gaussian_mean(sustained, 2.0).abs()
        return Outlines(sustained, (strength - against).amax(1, keepdim=True))


def junctions(outlines: Outlines, match: Match, p: MotionParameters) -> Tensor:
    """Cells that respond where something moves beside a still edge, `(B, 1, h, w)`."""
    edge = respond(
        0.0, (outlines.still - p.junction_threshold).relu(), 0.0, 0.0, math.inf, JUNCTION
    )
    moving = match.mismatch[:, :1] - match.mismatch.amin(1, keepdim=True)
    change = (moving * match.structure[:, :1] / p.junction_change).square()
    return gaussian_mean(edge, p.junction_field / 2, SPACING // 2) * gaussian_mean(
        change / (change + 1), 1.5
    )
