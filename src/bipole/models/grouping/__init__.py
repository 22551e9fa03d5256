"""Incremental grouping: a selection signal spreads over local links, one step per pass.

    ink        what stands out from the ground, as strokes and as surfaces   ordinary algorithm
    contours   links along strokes, and across the places where they cross   ordinary algorithm
    surfaces   links between neighbouring pixels of like colour              ordinary algorithm
    repeats    links between small figures that resemble their neighbours    ordinary algorithm
    spread     one cell per link, modulated by the selection at its start    columns

The first four are base grouping, which is the same wherever the selection starts.
"""

from bipole.models.grouping.model import Grouping
from bipole.models.grouping.parameters import GroupingParameters
from bipole.models.grouping.twin import FeedforwardTwin, TwinParameters

__all__ = ["FeedforwardTwin", "Grouping", "GroupingParameters", "TwinParameters"]
