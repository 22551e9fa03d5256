"""The algorithm of `bipole flow` on NumPy arrays, one frame at a time. It does not load torch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bipole.circuit import Synapse, resolve_lesions
from bipole.errors import look_up
from bipole.models.flow import adaptation, pyramid, scales
from bipole.models.flow.kernels import planes
from bipole.models.flow.kernels.layout import Planes, size_of, without_margins
from bipole.models.flow.parameters import FEEDBACK, PATHWAYS, PRESETS, FlowParameters

_LARGEST_KEPT_BLOCK = 32_000_000
_MOST_REPORTED = 1_000_000
"""On a scale with more places, the channels are reported at every second row and column."""


class Channels(NamedTuple):
    """The channels' velocities `(1, K, 2, h, w)`, and two areas' activity `(1, K, h, w)`."""

    velocities: Planes
    v1: Planes
    mt: Planes


@dataclass(frozen=True)
class Field:
    """The motion in a pair of frames: flow `(1, 2, H, W)` and confidence `(1, 1, H, W)`."""

    flow: Planes
    confidence: Planes
    channels: Channels | None


@dataclass(frozen=True)
class Track:
    """All that the algorithm remembers. `motion` is None after one frame."""

    seen: list[pyramid.Scale]
    """The last frame's filter responses."""
    motion: Field | None = None
    memory: scales.Memory | None = None
    """The expected flow."""
    efficacy: Planes | None = None
    """The weights of the synapses that `adapt` adds."""


class Tracker:
    """Optical flow by a search among neighbours and a variational solver.

    `adapt` adds depressing synapses that undo a lasting distortion of the picture. With
    `channels`, each field also has the velocities that competed for it.
    """

    sure = 0.55
    """Above this mean confidence most places have found a match, so the pair is no scene cut."""

    def __init__(
        self,
        preset: str | FlowParameters = "video",
        lesions: str | Iterable[str] = (),
        adapt: Synapse | None = None,
        channels: bool = False,
    ) -> None:
        self.preset: FlowParameters = look_up("preset", preset, PRESETS)
        self.lesions = resolve_lesions(lesions, PATHWAYS, FEEDBACK)
        self.adapt, self.channels = adapt, channels
        # glibc keeps freed memory up to twice the largest block that it has seen freed. Without
        # this one it hands each frame's planes back, and fresh pages cost more than filling them.
        np.empty(_LARGEST_KEPT_BLOCK, np.uint8)

    def after_cut(self, track: Track) -> Track:
        """The expected flow is dropped. A camera's distortion outlasts the scene."""
        return replace(track, memory=None)

    def step(self, image: Planes, before: Track | None = None, dt: float = 0.0) -> Track:
        """Take in a grey or RGB `(1, C, H, W)` frame, `dt` milliseconds after one of that size."""
        p, (height, width) = self.preset, image.shape[2:]
        seen = pyramid.see(np.asarray(image[0], np.float32), p)
        if before is None:
            return Track(seen)
        found = scales.estimate(before.seen, seen, before.memory, p, self.lesions, self.channels)
        flow, efficacy = found.flow, None
        if self.adapt:
            trust = without_margins(planes.resize(found.confidence, size_of(flow)))[0]
            efficacy = adaptation.adapt(
                before.efficacy, without_margins(flow), trust, dt, self.adapt
            )
            flow = np.einsum("ij,jyx->iyx", adaptation.read_out(efficacy), flow, order="C")
        field = Field(
            planes.resize(flow, (height, width), 2.0, margins=False)[None],
            planes.resize(found.confidence, (height, width), margins=False)[None],
            _channels(found.channels, width) if self.channels else None,
        )
        return Track(seen, field, scales.remember(found, before.seen, p), efficacy)


def _channels(reported: Planes, width: int) -> Channels:
    """The planes of `mt.select`, with velocities in the pixels of a frame of this width."""
    count, zoom = len(reported) // 4, 2 ** round(math.log2(width / size_of(reported)[1]))
    if zoom > 1:
        reported[: 2 * count] *= zoom
    reported = without_margins(reported)
    if reported[0].size > _MOST_REPORTED:
        reported = reported[:, ::2, ::2].copy()
    velocities = reported[: 2 * count].reshape(1, count, 2, *reported.shape[1:])
    return Channels(velocities, reported[None, 2 * count : 3 * count], reported[None, 3 * count :])
