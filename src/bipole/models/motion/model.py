"""The motion model: V1, MT and MST, one frame at a time."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bipole.circuit import Population, State, resize, resolve_lesions
from bipole.circuit.integration import total
from bipole.circuit.population import disc
from bipole.errors import look_up
from bipole.models.films import FilmModel, Motion
from bipole.models.motion import context, detectors, junctions, layers
from bipole.models.motion.parameters import PRESETS, MotionParameters, Preset
from bipole.models.motion.wiring import wire

PARTS = ("junction:V1", "surround:V1", "V1:layers", "layers:V1", "adaptation", "rest")
"""What can be lesioned besides the connections among V1, MT and MST."""
SILENT = 1e-4
"""Where MT is less active than this, the flow fades to 0."""


@dataclass(frozen=True)
class MotionState:
    """All that the model remembers. `motion` is None until it has seen two frames."""

    shape: tuple[int, ...]
    greys: tuple[Tensor, ...]
    """The last three frames."""
    gradients: Tensor
    outlines: junctions.Outlines
    motion: Motion | None = None
    circuit: State | None = None
    """The activity of V1, MT and MST, and the synapses' weights."""
    layers: Population | None = None
    """The wide MT cells that can hold two velocities, one for every 8 pixels."""


class MotionModel(FilmModel[MotionState]):
    """The V1-MT-MST circuit, with a named preset or parameters of your own.

    V1, MT, MSTl and MSTd are sheets of columns. The detectors that drive V1, the inhibition from
    form that weights them, and the read-out are ordinary filters. `pathways` lists the lesions.
    """

    velocities: Tensor

    def __init__(self, preset: Preset = "paper", lesions: str | Iterable[str] = ()) -> None:
        super().__init__()
        p: MotionParameters = look_up("preset", preset, PRESETS)
        self.register_buffer("velocities", torch.tensor(disc(p.top_speed)).float(), False)
        circuit = wire(p, self.velocities)
        self.preset, self.pathways = p, [*circuit.pathways, *PARTS]
        self.lesions = resolve_lesions(lesions, self.pathways, [*circuit.feedback, "layers:V1"])
        if "adaptation" in self.lesions:
            fixed = replace(p, feedforward_synapse=None, feedback_synapse=None)
            circuit = wire(fixed, self.velocities)
        self.circuit = circuit.lesioned(*self.lesions.difference(PARTS))
        self.occluders, self.layers = junctions.Occluders(), layers.Layers(self.velocities)

    def forward(self, film: Tensor) -> Tensor:
        """The flow `(B, T - 1, 2, H, W)` of a `(B, T, C, H, W)` film."""
        quicker = copy.copy(self)
        quicker.lesions = self.lesions | {"V1:layers"}  # The flow does not depend on them.
        return FilmModel.forward(quicker, film)

    def advance(self, frame: Tensor, before: MotionState | None, dt: float) -> MotionState:
        """Run the detectors on this frame and the last, and step the circuit."""
        p, grey = self.preset, frame.to(self.velocities.dtype).mean(1, keepdim=True)
        now = MotionState(
            (len(frame), *frame.shape[2:]),
            (*before.greys[-2:], grey) if before else (grey,),
            detectors.gradients(grey),
            self.occluders(grey, before.outlines if before else None, dt),
        )
        if before is None:
            return now
        match = detectors.compare(before.gradients, now.gradients, p.top_speed)
        around, detected = context.Context.of(match, p), detectors.detect(match, p)
        inputs = {
            "detectors": detected * self._weights(match, around, now.outlines),
            "prior": context.prior(around, self.velocities, p),
        }
        circuit = self.circuit.step(inputs, before.circuit, dt)
        now = replace(now, circuit=circuit, motion=self._read(circuit, around, now.greys))
        if "V1:layers" in self.lesions:
            return now
        if before.layers and "layers:V1" not in self.lesions:
            detected = detected + layers.unexplained(now.greys, before.layers, p)
        return replace(now, layers=self.layers(detected, before.layers, dt))

    def _weights(
        self, match: detectors.Match, around: context.Context, outlines: junctions.Outlines
    ) -> Tensor:
        """How much form lets each place count."""
        weights = torch.ones_like(around.parallel)
        if "surround:V1" not in self.lesions:
            weights = weights * detectors.weaken(context.surround(around, self.preset))
        if "junction:V1" not in self.lesions:
            marked = junctions.junctions(outlines, match, self.preset)
            weights = weights * detectors.weaken(self.preset.junction_gain * marked)
        return weights

    def _read(self, circuit: State, around: context.Context, greys: Sequence[Tensor]) -> Motion:
        """The flow is MT's population vector, and the confidence its most active cell."""
        v1, mt = (Population.on_grid(circuit[area], self.velocities) for area in ("V1", "MT"))
        rest: Tensor | float = SILENT
        if "rest" not in self.lesions:
            vote_for_rest = context.vote_for_rest(greys[-1] - greys[-2], around, self.preset)
            rest = rest + vote_for_rest * total(mt.activity)
        maps = mt.field(rest), mt.activity.amax(1, keepdim=True)
        flow, confidence = (resize(x, greys[-1].shape[-2:]) for x in maps)
        return Motion(flow, confidence, v1, mt)
