"""The algorithm of `bipole flow` as a torch module, with the methods of the other film models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from bipole.arrays import to_numpy
from bipole.circuit import Population, Synapse
from bipole.models.films import FilmModel, Motion
from bipole.models.flow.parameters import FlowParameters
from bipole.models.flow.tracker import Field, Track, Tracker


@dataclass(frozen=True)
class FlowState:
    """A `Track` for each item of the batch. `motion` is None after one frame."""

    shape: tuple[int, ...]
    tracks: tuple[Track, ...]
    motion: Motion | None = None


class VideoFlow(FilmModel[FlowState]):
    """Optical flow for real video, by a search among neighbours and a variational solver.

    These are ordinary algorithms. They run in Numba on the CPU, and have no gradients. `adapt`
    adds depressing synapses that undo a lasting distortion of the picture.
    """

    sure = Tracker.sure

    def __init__(
        self,
        preset: str | FlowParameters = "video",
        lesions: str | Iterable[str] = (),
        adapt: Synapse | None = None,
    ) -> None:
        super().__init__()
        self.tracker = Tracker(preset, lesions, adapt, channels=True)
        self.preset, self.lesions = self.tracker.preset, self.tracker.lesions

    def after_cut(self, state: FlowState) -> FlowState:
        """The expected flow is dropped. A camera's distortion outlasts the scene."""
        return replace(state, tracks=tuple(map(self.tracker.after_cut, state.tracks)))

    def advance(self, frame: Tensor, before: FlowState | None, dt: float) -> FlowState:
        """Filter this frame at every scale, and match the last one to it."""
        earlier = before.tracks if before else (None,) * len(frame)
        items = zip(to_numpy(frame.float())[:, None], earlier, strict=True)
        tracks = tuple(self.tracker.step(image, track, dt) for image, track in items)
        fields = [track.motion for track in tracks if track.motion]
        motion = as_motion(fields, frame.device) if fields else None
        return FlowState((len(frame), *frame.shape[2:]), tracks, motion)


def as_motion(fields: Sequence[Field], device: torch.device | str = "cpu") -> Motion:
    """Fields that have their channels, as one batch of tensors."""
    arrays = zip(*((f.flow, f.confidence, *(f.channels or ())) for f in fields), strict=True)
    flow, confidence, velocities, v1, mt = (
        torch.from_numpy(np.concatenate(batch) if len(batch) > 1 else batch[0]).to(device)
        for batch in arrays
    )
    return Motion(flow, confidence, Population(v1, velocities), Population(mt, velocities))
