"""Section 5.1.2: occluders change which line ends count."""

from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.chopsticks import PARADIGM
from bipole.paradigms.paradigm import Settings


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "junction:V1", "surround:V1")
    removes = {"no junction:V1": ["hidden ends"], "no surround:V1": ["free ends"]}
    return with_lesions(PARADIGM, settings, subjects, removes)[0]


EXPERIMENT = Experiment(
    "chopsticks",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "Two crossed bars slide apart. When occluders hide their ends, they rise as one shape.",
    run,
)
