"""The aperture problem, with the motion circuit switched to spiking neurons."""

from dataclasses import replace

import torch

from bipole.circuit import Spiking
from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import range_of
from bipole.models.motion import MotionModel
from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.aperture import PARADIGM
from bipole.paradigms.paradigm import Settings
from bipole.stimuli import moving

NEURONS = 4


def _spiking(settings: Settings, *lesions: str) -> MotionModel:
    model = common.model(settings, lesions)
    model.circuit = model.circuit.spiking(Spiking(neurons=NEURONS, synapse=5, seed=settings.seed))
    return model


def likeness(settings: Settings) -> list[float]:
    """The correlation of spike rates with the rate model in V1 and in MT, on a moving bar.

    It is over the cells that are active in either model; silent ones would flatter it.
    """
    bars = (moving.bar(88, 15, 25, turned) for turned in common.turns(settings))
    films = common.with_noise(bars, settings).to(settings.device)
    runs = [list(model.motions(films)) for model in (common.model(settings), _spiking(settings))]
    found = []
    for area in ("v1", "mt"):
        rates = (torch.stack([getattr(m, area).activity for m in run]).sum(0) for run in runs)
        pair = torch.stack([rate.flatten() for rate in rates])
        found.append(float(pair[:, (pair > 0.01 * pair.max()).any(0)].corrcoef()[0, 1]))
    return found


def run(settings: Settings) -> Outcome:
    subjects = [
        common.subject("spiking", _spiking(settings)),
        common.subject("no feedback", _spiking(settings, "feedback")),
    ]
    outcome, _ = with_lesions(PARADIGM, settings, subjects, {"no feedback": ["true direction"]})
    name = "spike rates in V1 and MT follow the rate model"
    alike = Effect(name, range_of(likeness(settings)), "correlation", at_least(0.9))
    return replace(outcome, effects=[alike, *outcome.effects])


EXPERIMENT = Experiment(
    "spiking-aperture",
    "Schmid, Jarvers & Neumann 2023, Fig. 8a and section 5.2",
    "The V1-MT loop finds a bar's true motion also when its areas exchange only spikes.",
    run,
)
