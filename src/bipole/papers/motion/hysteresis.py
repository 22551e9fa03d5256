"""Fig. 9c: feedback holds on to a direction."""

from dataclasses import replace

from bipole.measure.effects import Criterion
from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.hysteresis import PARADIGM
from bipole.paradigms.paradigm import Settings


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "feedback")
    outcome, _ = with_lesions(PARADIGM, settings, subjects, {"no feedback": ["flips"]})
    name = "it flips when 60 to 75% of the dots have reversed"
    published = replace(outcome.effects[0], name=name, criterion=Criterion(60.0, 75.0))
    return replace(outcome, effects=[*outcome.effects, published])


EXPERIMENT = Experiment(
    "hysteresis",
    "Schmid, Jarvers & Neumann 2023, Fig. 9c",
    "Dots reverse one by one. With feedback, MT keeps its first decision well past halfway.",
    run,
)
