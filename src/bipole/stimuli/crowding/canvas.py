"""The room that crowding displays need."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bipole.errors import UserError
from bipole.stimuli.crowding.flankers import Configuration, Flankers, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import VERNIER, built_in

JITTERS = 16  # Jittered versions of each configuration.
MAX_SIDE = 1024


def extent(configurations: Sequence[Configuration], geometry: Geometry) -> tuple[int, int]:
    """The height and width about fixation that hold each display, however it is jittered."""
    sizes = []
    for configuration in configurations or [VERNIER]:
        own, large = configuration.within(geometry), configuration.large
        spans: list[Any] = [(max(own.height(large), 2 * sum(own.pointers(large)) + 1), own.cell)]
        if configuration.flankers:
            spans += [configuration.flankers.draw(own, seed).shape for seed in jitters(own)]
        sizes.append(np.add(np.max(spans, axis=0), (0, 2 * own.shift)))
        if max(sizes[-1]) > MAX_SIDE:
            raise UserError(f"{configuration.name} spans more than {MAX_SIDE} pixels")
    height, width = np.max(sizes, axis=0).tolist()
    return height, width


def smallest_canvas(
    configurations: Sequence[Configuration],
    geometry: Geometry,
    distractors: Sequence[Flankers] = (),
) -> tuple[int, int]:
    """Room for `configurations` at every test position, and for the training flankers."""
    large = any(configuration.large for configuration in configurations)
    usual = (
        [c.flankers for c in built_in("lines") if c.flankers]
        if large
        else [uniform_block("circle", 3, 7)]
    )
    training = [
        Configuration("training", flankers, large=large) for flankers in distractors or usual
    ]
    upright = replace(geometry, tilt=0, eccentricity=None)
    sizes = np.maximum(extent(configurations, geometry), extent(training, upright))
    height, width = (8 * math.ceil(n / 8 + 1) for n in sizes)
    return height, width


def jitters(geometry: Geometry) -> range:
    return range(JITTERS if geometry.jitter else 1)


def uniform_block(shape: str, rows: int, columns: int) -> Grid:
    return Grid.parse("/".join([" ".join([shape] * columns)] * rows))
