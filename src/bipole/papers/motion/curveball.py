"""Fig. 9b: a patch with drifting stripes seems to leave its path."""

from dataclasses import replace

import torch
from torch import Tensor

from bipole.circuit import resize
from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import range_of
from bipole.papers.experiment import INTACT, Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.curveball import PARADIGM
from bipole.paradigms.paradigm import Settings
from bipole.subjects.protocols import FlowSubject


def run(settings: Settings) -> Outcome:
    """V1 is read in the same way as MT: by the sum of its velocities on the patch."""
    model = common.model(settings)

    def v1(film: Tensor) -> Tensor:
        fields = (motion.v1.field() for motion in model.motions(film.to(settings.device)))
        return torch.stack([resize(field, film.shape[-2:]) for field in fields], 1).cpu()

    subjects = [*common.subjects(settings, "MT:V1"), FlowSubject("V1", v1, memory=True)]
    outcome, _ = with_lesions(PARADIGM, settings, subjects, {})
    bends = outcome.table.query("drift_ratio > 0").pivot_table("bend", "drift_ratio", "model")
    larger = {
        "MT's path bends more than V1's": bends[INTACT] - bends["V1"],
        "MT's path bends more without MT:V1": bends["no MT:V1"] - bends[INTACT],
    }
    effects = [Effect(name, range_of(by), "degrees", at_least(1.0)) for name, by in larger.items()]
    return replace(outcome, effects=[*outcome.effects, *effects])


EXPERIMENT = Experiment(
    "curveball",
    "Schmid, Jarvers & Neumann 2023, Fig. 9b",
    "A patch rises while its stripes drift sideways. MT adds the two motions, so its path bends.",
    run,
)
