"""The aperture problem, with the motion circuit switched to spiking neurons."""

import numpy as np
import pandas as pd
import torch

from bipole.circuit import Spiking
from bipole.models.motion import FRAME_MS
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.papers.motion.aperture import FRAMES, LENGTHS, SIZE, TRUE, angles_of, velocity_at
from bipole.stimuli import moving

NEURONS = 4
_MODELS = {
    "rate": (False, ()),
    "spiking": (True, ()),
    "spiking, no feedback": (True, ("feedback",)),
}


def run(settings: Settings) -> Outcome:
    turns = common.turns(settings)
    films = common.with_noise((moving.bar(SIZE, FRAMES, LENGTHS[0], t) for t in turns), settings)
    rows, activity = [], {}
    for name, (spikes, lesions) in _MODELS.items():
        model = common.model(settings, "paper", lesions)
        if spikes:
            model.circuit = model.circuit.spiking(
                Spiking(neurons=NEURONS, synapse=5, seed=settings.seed)
            )
        motions = list(model.motions(films.to(settings.device)))
        activity[name] = {
            "V1": torch.stack([motion.v1.activity for motion in motions]).sum(0),
            "MT": torch.stack([motion.mt.activity for motion in motions]).sum(0),
        }
        flows = torch.stack([motion.flow for motion in motions], 1).cpu()
        for turned, flow in zip(turns, flows, strict=True):
            angles = angles_of(velocity_at(flow, turned, 0), turned)
            rows += [(name, turned, FRAME_MS * (n + 1), angle) for n, angle in enumerate(angles)]
    table = pd.DataFrame(rows, columns=["model", "turned", "time_ms", "direction"])

    def correlation(area: str) -> float:
        """Over the cells that are active in either model; silent ones would flatter it."""
        pair = torch.stack([activity[name][area].flatten() for name in ("rate", "spiking")])
        return float(pair[:, (pair > 0.01 * pair.max()).any(0)].corrcoef()[0, 1])

    fits = [correlation("V1"), correlation("MT")]
    course = table.pivot(index="time_ms", columns=["model", "turned"], values="direction")
    first, last = course["spiking"].iloc[0], course["spiking"].iloc[-3:].mean()
    unaided = course["spiking, no feedback"].iloc[-3:].mean()
    effects = [
        Effect(
            "spike rates follow the rate model",
            "correlation of 0.9 or better over the active cells of V1 and of MT",
            f"V1 {fits[0]:.3f}, MT {fits[1]:.3f}",
            min(fits) >= 0.9,
        ),
        Effect(
            "the spiking circuit solves the aperture problem",
            "the bar's centre starts under 22.5° and ends within 10° of 45°; "
            "without feedback it stays under 22.5°",
            f"{common.span(first)}°, then {common.span(last)}°; {common.span(unaided)}° without",
            bool(max(first.max(), unaided.max()) < TRUE / 2 and np.abs(last - TRUE).max() < 10),
        ),
    ]
    plot = Plot("Direction at the bar's centre", "time_ms", "direction", "model", reference=TRUE)
    return Outcome(table, effects, [plot])


EXPERIMENT = Experiment(
    "spiking-aperture",
    "Schmid, Jarvers & Neumann 2023, Fig. 8a and section 5.2",
    "The V1-MT loop finds a bar's true motion also when its areas exchange only spikes.",
    run,
)
