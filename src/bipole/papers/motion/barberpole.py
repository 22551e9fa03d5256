"""Section 5.1.2: the shape of a window steers the lines behind it."""

from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.barberpole import PARADIGM
from bipole.paradigms.paradigm import Settings


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "feedback", "junction:V1")
    removes = {"no feedback": ["along the slot"], "no junction:V1": ["occluders"]}
    return with_lesions(PARADIGM, settings, subjects, removes)[0]


EXPERIMENT = Experiment(
    "barberpole",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "Diagonal lines seem to move along their window's long side, unless occluders own those ends.",
    run,
)
