"""Section 6.2: the waterfall illusion."""

from dataclasses import replace

from bipole.models.motion.presets import ADAPTING
from bipole.papers.experiment import INTACT, Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.aftereffect import PARADIGM
from bipole.paradigms.paradigm import Settings


def run(settings: Settings) -> Outcome:
    fixed = replace(ADAPTING, feedforward_synapse=None, feedback_synapse=None)
    subjects = [
        common.subject(name, common.model(settings, preset))
        for name, preset in ((INTACT, ADAPTING), ("fixed synapses", fixed))
    ]
    return with_lesions(PARADIGM, settings, subjects, {"fixed synapses": ["drifts against"]})[0]


EXPERIMENT = Experiment(
    "aftereffect",
    "Schmid, Jarvers & Neumann 2023, section 6.2",
    "After long motion in one direction, dots that move in none seem to drift the other way.",
    run,
)
