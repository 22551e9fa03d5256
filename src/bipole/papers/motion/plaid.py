"""A type II plaid: from the average of its components to their common velocity."""

from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Settings
from bipole.paradigms.plaid import PARADIGM


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "feedback")
    return with_lesions(PARADIGM, settings, subjects, {"no feedback": ["type II plaid moves"]})[0]


EXPERIMENT = Experiment(
    "plaid",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "MT first signals the average of a plaid's components, and then the velocity that fits both.",
    run,
)
