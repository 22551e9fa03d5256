"""The steps that improve a flow field at one scale, for one pair of frames."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bipole.circuit.population import disc
from bipole.models.flow.kernels import fill, mt, planes, search, solver, v1
from bipole.models.flow.kernels.layout import Planes, without_margins
from bipole.models.flow.parameters import FlowParameters
from bipole.models.flow.pyramid import Scale, quantile


class Selection(NamedTuple):
    """The outcome of a competition between velocities."""

    flow: Planes
    confidence: Planes
    visible: Planes
    channels: Planes
    """As `mt.select` reports them."""


class Matcher:
    """V1 and MT at one scale.

    `light` turns the second frame's colours into the first's, and `wide` is the coarser scale's
    flow. `past` is the frame before the first, with the weight of a match in it at each place.
    """

    def __init__(
        self,
        first: Scale,
        second: Scale,
        light: Planes,
        wide: Planes,
        past: tuple[Scale, Planes] | None,
        parameters: FlowParameters,
        lesions: Collection[str],
    ) -> None:
        p = self.parameters = parameters
        self.first, self.second, self.light, self.wide = (
            first.features,
            second.features,
            light,
            wide,
        )
        earlier = [(past[0].features, v1.SAME_LIGHT)] if past else []
        self.others = v1.pack([(second.features, light), *earlier])
        self.memory_weight = past[1] if past else wide
        self.v1, self.v1_pool, self.mt = _columns(p, frozenset(lesions))
        self.linked = "MT:MT" not in lesions
        noisiness = math.hypot(1, first.noise / p.noise)
        edges = ("form:MT" not in lesions) / noisiness
        self.sharpness = tuple(p.edge_sharpness * (edges / w) ** 2 for w in p.colour_weights)
        self.fill_edge = tuple(p.fill_edge * edges / w for w in p.colour_weights)
        self.coupling = p.coupling * noisiness
        self.links = solver.links(self.first, self.sharpness, p.least_link)

    def search(self, top_speed: int) -> Planes:
        """The winners among all whole-pixel velocities, with no help from context."""
        p, (gain, offset) = self.parameters, self.light.T[..., None, None]
        second = np.add(gain * self.second, offset, order="C")
        return search.winners(self.first, second, _velocities(top_speed), p.tolerance)

    def select(
        self, flow: Planes, reach: int, proposals: Sequence[Planes], report: bool
    ) -> Selection:
        """One pass through V1 and MT, in which each place's velocity competes with others."""
        p = self.parameters
        drive, visible, match = self._match(flow, self.others)
        confidence = np.multiply(match, visible, out=match)
        evidence = mt.Evidence(
            self.first,
            self.others,
            self.memory_weight,
            p.tolerance,
            drive,
            visible,
            confidence,
            self.wide,
        )
        offsets = _offsets(reach, 4 * self.linked, len(proposals), p.field, p.voters)
        wiring = mt.Wiring(*offsets, p.vote_floor, self.sharpness, self.v1, self.mt)
        sources = np.concatenate([flow, *proposals]) if proposals else flow
        flow, channels = mt.select(sources, evidence, wiring, report)
        return Selection(flow, confidence, visible, channels)

    def refine(
        self, flow: Planes, rounds: tuple[int, int], visible: Planes | None = None
    ) -> Planes:
        """The solver's flow, starting from `flow`. Unless given, what is `visible` is found."""
        if visible is None:
            visible = self._match(flow, self.others[:1])[1]
        lines = solver.constraints(self.first, self.others, flow, self.parameters.gradient_floor)
        if not self.linked:
            lines = planes.smooth(planes.smooth(lines, 1 / 3), 1 / 3)
            return solver.refine(lines, flow, visible, self.links, 0.0, (1, 2))
        return planes.median(solver.refine(lines, flow, visible, self.links, self.coupling, rounds))

    def judge(self, flow: Planes, channels: Planes) -> Selection:
        """A flow that has had no competition since it was refined, with its confidence."""
        _, visible, match = self._match(flow, self.others)
        return Selection(flow, match * visible, visible, channels)

    def fill(self, selection: Selection) -> Selection:
        """The flow with its unmatched places filled in, and the confidence, which is low there."""
        p, (flow, confidence, *rest) = self.parameters, selection
        if not (self.linked and p.unmatched):
            return selection
        # In a noisy clip all confidence is low.
        least = min(p.unmatched, 0.3 * quantile(without_margins(confidence)[0, ::8, ::8], 0.5))
        filled = fill.fill(flow, confidence, self.first, least, p.fill_reach, self.fill_edge)
        return Selection(*filled, *rest)

    def _match(self, flow: Planes, others: Planes) -> tuple[Planes, Planes, Planes]:
        """The detectors' response to `flow`, how visible each place is, and the local response."""
        drive = v1.detect(self.first, others, flow, self.memory_weight, self.parameters.tolerance)
        match = planes.smooth(drive, 1 / 3)
        return drive, v1.visibility(flow, match, self.v1_pool), match


@lru_cache(maxsize=16)
def _columns(p: FlowParameters, lesions: frozenset[str]) -> tuple[v1.Constants, ...]:
    """The constants of V1, of its pool and of MT."""

    def kept(pathway: str, value: float) -> float:
        return 0.0 if pathway in lesions else value

    columns = (
        p.v1._replace(feedback_gain=kept("MT:V1", p.v1.feedback_gain)),
        p.v1_pool._replace(beta_q=kept("V1:pool", p.v1_pool.beta_q)),
        p.mt._replace(
            kappa=kept("MT:MT", p.mt.kappa),
            feedback_gain=kept("MSTl:MT", p.mt.feedback_gain),
            beta_q=kept("MT:pool", p.mt.beta_q),
        ),
    )
    return tuple(tuple(map(float, column)) for column in columns)


@lru_cache(maxsize=16)
def _velocities(top_speed: int) -> mt.Indices:
    return np.array(disc(top_speed), np.int64)


@lru_cache(maxsize=64)
def _offsets(
    reach: int, neighbours: int, proposals: int, field: tuple[int, ...], voters: tuple[int, int]
) -> tuple[mt.Indices, mt.Indices, mt.Indices]:
    """The channels, the field and the voters of `mt.Wiring`."""
    channels = [(0, *offset) for offset in [(0, 0), *_ring(reach, neighbours, 0)]]
    channels += [(2 * n + 2, 0, 0) for n in range(proposals)]
    voting = [(0, 0), *_ring(reach, voters[0], 0.5), *_ring(reach / 2, voters[1], 0)]
    return np.array(channels, np.int64), np.array(field, np.int64), np.array(voting, np.int64)


def _ring(radius: float, count: int, phase: float) -> list[tuple[int, int]]:
    angles = [2 * math.pi * (n + phase) / count for n in range(count)]
    return [(round(radius * math.cos(a)), round(radius * math.sin(a))) for a in angles]
