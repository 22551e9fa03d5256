"""Fig. 9a: what each pathway adds."""

from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import range_of
from bipole.models.motion import FRAME_MS
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving

SIZE, FRAMES, LENGTH = 80, 11, 46
MODELS = {
    "intact": [],
    "no MT lateral": ["MT:MT"],
    "no MSTl:MT": ["MSTl:MT"],
    "no MT:V1": ["MT:V1"],
    "no feedback": ["feedback"],
}


def run(settings: Settings) -> Outcome:
    """The endpoint error on the aperture problem's bar, under each lesion."""
    turns = common.turns(settings)
    films = common.with_noise((moving.bar(SIZE, FRAMES, LENGTH, t) for t in turns), settings)
    truth = torch.stack([moving.heading(45 + t, 8**0.5) for t in turns])[:, None, :, None, None]
    parts = []
    for name, lesions in MODELS.items():
        distance = (common.flows(films, settings, lesions) - truth).norm(dim=2, keepdim=True)
        errors = common.mean_over(distance, common.on_lines(films))[..., 0]
        for turned, error in zip(turns, errors, strict=True):
            course = {"time_ms": FRAME_MS * np.arange(1, FRAMES), "endpoint_error": error.numpy()}
            parts.append(pd.DataFrame({"model": name, "turned": turned} | course))
    table = pd.concat(parts, ignore_index=True)
    means = table.pivot_table("endpoint_error", "turned", "model")[list(MODELS)]
    effects = [
        Effect(
            f"{worse} is worse than {better}",
            range_of(means[worse] - means[better]),
            "px of error",
            at_least(0.01),
        )
        for better, worse in pairwise(list(MODELS)[1:])
    ]
    return Outcome(table, effects, [Plot("Error over time", "time_ms", "endpoint_error", "model")])


EXPERIMENT = Experiment(
    "motion-lesions",
    "Schmid, Jarvers & Neumann 2023, Fig. 9a",
    "Cutting the feedback to MT hurts, cutting that to V1 hurts more, and cutting both hurts most. "
    "MT's lateral links are set so weak here that cutting them tests nothing.",
    run,
)
