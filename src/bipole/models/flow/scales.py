"""Matching two frames from coarse to fine, with a few velocity channels per place.

A full grid of velocities is too slow and too narrow for real scenes. Here each place holds only
the velocities that something speaks for: its own, its neighbours', the last frame's, and the best
of a wide search. The steps are named after V1 and MT, and the next coarser scale after MSTl.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bipole.models.flow.kernels import mt, planes, v1
from bipole.models.flow.kernels.layout import Planes, size_of, without_margins
from bipole.models.flow.matching import Matcher, Selection
from bipole.models.flow.parameters import FlowParameters
from bipole.models.flow.pyramid import Scale

_BRIEF_ROUNDS = (1, 12)
_SEARCH_ROUNDS = (1, 8)
_FINEST_SEARCH, _SEARCH_PER_SCALE = 6, 4
"""A small frame is searched at its finest scales too. A wide search would take most of its time."""
_LIGHT_PLACES = 2_000
"""The change of light is measured on scales up to this size."""


class Memory(NamedTuple):
    """What one pair of frames hands to the next: MT's prediction, and the pair's first frame."""

    predicted: Planes
    frame: list[Scale]


def estimate(
    before: list[Scale],
    after: list[Scale],
    memory: Memory | None,
    parameters: FlowParameters,
    lesions: Collection[str],
    report: bool,
) -> Selection:
    """Match from the coarsest scale to the finest. Each result is on the finest scale that ran it.

    With `report`, the result has the channels of the last competition.
    """
    p, light = parameters, v1.SAME_LIGHT
    flow = searched = np.zeros_like(before[0].features[:2])
    memory = None if "MT:V1" in lesions else memory
    result: Selection | None = None
    for scale, (first, second) in enumerate(zip(before, after, strict=True)):
        to_go, size = len(before) - 1 - scale, size_of(first.features)
        coarsest, finest = scale == 0, to_go == 0
        last_contest = to_go <= (0 if p.finest_reaches else 1)
        flow, past = rescale(flow, size), None
        if memory and p.memory_weight and to_go < 2:
            past = memory.frame[scale], p.memory_weight * _steadiness(flow, memory.predicted)
        matcher = Matcher(first, second, light, flow, past, p, lesions)
        if finest and result and not p.finest_reaches:
            visible = planes.resize(result.visible, size)
            return result._replace(flow=matcher.refine(flow, _BRIEF_ROUNDS, visible))
        result, proposals = None, []
        if coarsest or math.prod(size) <= p.searched_places:
            searched = matcher.search(min(p.search, _FINEST_SEARCH + _SEARCH_PER_SCALE * to_go))
        if coarsest or math.prod(size) <= 4 * p.searched_places:
            searched = rescale(searched, size)
            # Wrong winners would hide right ones, so all places count as visible.
            searched = matcher.refine(searched, _SEARCH_ROUNDS, np.ones_like(searched[:1]))
            proposals.append(searched)
        if memory and not last_contest:
            proposals.append(rescale(memory.predicted, size))
        if "MSTl:MT" in lesions:
            flow = rescale(searched, size)
        reaches = (p.finest_reaches if finest else ()) or p.reaches
        last_reach, reported = p.last_reach, report and last_contest
        if "MT:V1" in lesions:  # Nothing retunes V1's channels, so there is only one pass.
            reaches, last_reach = reaches[:1], 0
        for reach in reaches:
            flow, _, _, channels = matcher.select(
                flow, reach, proposals, reported and not last_reach
            )
            flow, proposals = matcher.refine(flow, p.rounds), []
        if last_reach:
            result = matcher.select(flow, last_reach, [], reported)
            flow = result.flow
        if last_contest:
            result = matcher.fill(result or matcher.judge(flow, channels))
            flow = result.flow
        if not finest and (coarsest or math.prod(size) <= _LIGHT_PLACES):
            light = _change_of_light(first, second, flow)
    assert result
    return result


def remember(result: Selection, first: list[Scale], parameters: FlowParameters) -> Memory | None:
    """Shift MT's velocities along themselves, on a coarser grid. Nothing crosses a scene cut."""
    confidence = planes.halve(result.confidence)
    if without_margins(confidence).mean() < parameters.cut_below:
        return None
    predicted = mt.carry(rescale(result.flow, size_of(confidence)), confidence)
    return Memory(predicted, first if parameters.memory_weight else [])


def rescale(flow: Planes, size: tuple[int, int]) -> Planes:
    """A flow field at another scale, in that scale's pixels."""
    return planes.resize(flow, size, 2.0)


def _steadiness(flow: Planes, predicted: Planes) -> Planes:
    """Near 1 where most places around move as predicted. Only there is the past a guide."""
    change = abs(rescale(flow, size_of(predicted)) - predicted).sum(0, keepdims=True)
    steady = (change < 0.4 + 0.3 * abs(predicted).sum(0)).astype(np.float32)
    for _ in range(3):
        steady = planes.halve(steady)
    return planes.resize((2 * planes.smooth(steady, 1 / 3) - 0.5).clip(0, 1), size_of(flow))


def _change_of_light(first: Scale, second: Scale, flow: Planes) -> Planes:
    """For each feature, the gain and offset that turn the second frame's into the first's."""
    pair = v1.counterparts(first.features, v1.pack([(second.features, v1.SAME_LIGHT)]), flow)
    here, there = pair = without_margins(pair).reshape(2, 3, -1)
    spread, middle = pair.std(2) + 0.02, pair.shape[2] // 2
    light = v1.SAME_LIGHT.copy()
    light[v1.COLOURS :, 0] = gain = spread[0] / spread[1]
    light[v1.COLOURS :, 1] = np.partition(here - gain[:, None] * there, middle)[:, middle]
    return light
