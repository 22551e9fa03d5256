"""Uncrowding: a grouping circuit gives ResNet-50 what Doerig et al. found it to lack."""

from dataclasses import replace
from functools import partial

from bipole.models.grouping import Grouping
from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.paradigms import uncrowding
from bipole.paradigms.paradigm import Settings
from bipole.subjects.names import load_module
from bipole.subjects.protocols import FeatureSubject

LAYER = "layer2.3"
"""A layer at which plain ResNet-50 is crowded by one square, yet off the floor."""


def run(settings: Settings) -> Outcome:
    """The network behind the circuit, alone, and behind the circuit without its feedback."""
    module = load_module("resnet50")
    fronts = {
        "grouping+resnet50": Grouping(),
        "resnet50": None,
        "no feedback": Grouping(lesions="feedback"),
    }
    subjects = [FeatureSubject(name, module, front) for name, front in fronts.items()]
    paradigm = replace(uncrowding.PARADIGM, run=partial(uncrowding.run, layer=LAYER))
    removes = {name: ["rows", "mixed grids"] for name in ("resnet50", "no feedback")}
    return with_lesions(paradigm, settings, subjects, removes)[0]


EXPERIMENT = Experiment(
    "uncrowding",
    "Doerig et al., Figs. 1a and 3",
    "More flankers help people and not a frozen feedforward network. Grouping closes that gap.",
    run,
)
