"""Section 6.2: the waterfall illusion."""

from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.aftereffect import PARADIGM
from bipole.paradigms.paradigm import Settings


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "adaptation")
    return with_lesions(PARADIGM, settings, subjects, {"no adaptation": ["drifts against"]})[0]


EXPERIMENT = Experiment(
    "aftereffect",
    "Schmid, Jarvers & Neumann 2023, section 6.2",
    "After long motion in one direction, dots that move in none seem to drift the other way.",
    run,
)
