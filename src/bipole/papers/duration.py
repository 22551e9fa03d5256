"""Duration: the grouping circuit's release takes passes, as people's takes time."""

from dataclasses import replace
from functools import partial

from bipole.models.grouping import Grouping
from bipole.papers.experiment import Experiment, Outcome, with_lesions
from bipole.papers.uncrowding import LAYER
from bipole.paradigms import duration
from bipole.paradigms.paradigm import Settings
from bipole.subjects.names import load_module
from bipole.subjects.protocols import FeatureSubject


def run(settings: Settings) -> Outcome:
    """There is no lesion: without feedback every pass is the first, so that check cannot fail."""
    subject = FeatureSubject("grouping+resnet50", load_module("resnet50"), Grouping())
    paradigm = replace(duration.PARADIGM, run=partial(duration.run, layer=LAYER))
    return with_lesions(paradigm, settings, [subject], {})[0]


EXPERIMENT = Experiment(
    "duration",
    "Doerig et al. 2020, PLoS Comput Biol",
    "With longer viewing, people get better between cuboids and hardly better between lines.",
    run,
)
