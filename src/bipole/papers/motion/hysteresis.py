"""Fig. 9c: feedback holds on to a direction."""

import numpy as np
import pandas as pd
import torch

from bipole.models.motion import Preset
from bipole.models.motion.readouts import prefers
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, DOTS, SPEED = 48, 60, 3.0
# As in the paper, MSTl takes no part.
MODELS = {"intact": ["MSTl:MT"], "no feedback": ["feedback"]}


def run(settings: Settings, preset: Preset = "wide") -> Outcome:
    """In each of 60 frames one more of 60 dots reverses. Each start is shown several times."""
    starts, repeats = ((0, 180, 90, 270), 6) if settings.full else ((0, 180), 3)
    trials = [(start, repeat) for start in starts for repeat in range(repeats)]
    switched = torch.arange(1, DOTS + 1)
    signs = torch.where(torch.arange(DOTS) < switched[:, None], -1.0, 1.0)[..., None]
    films = torch.stack(
        [
            moving.dots(SIZE, signs * moving.heading(start, SPEED), 100 * settings.seed + n)
            for n, (start, _) in enumerate(trials)
        ]
    )
    percent = 100 * switched.numpy() / DOTS
    parts = []
    for name, lesions in MODELS.items():
        shares = [
            [prefers(motion.mt, moving.heading(start)).cpu() for start in starts]
            for motion in common.watch(films, settings, preset, lesions)
        ]
        for n, (start, repeat) in enumerate(trials):
            share = [float(frame[starts.index(start)][n]) for frame in shares]
            course = {"percent_reversed": percent, "share_of_first_direction": share}
            parts.append(pd.DataFrame({"model": name, "start": start, "repeat": repeat} | course))
    table = pd.concat(parts, ignore_index=True)
    curves = table.pivot_table("share_of_first_direction", "percent_reversed", ["model", "start"])
    flips = {name: (curves[name] < 0.5).idxmax() for name in MODELS}
    fits = [np.corrcoef(percent, curves["no feedback", start])[0, 1] ** 2 for start in starts]
    effects = [
        Effect(
            "the decision flips late, from either start",
            "when 60 to 75% of the dots have reversed",
            f"{common.span(flips['intact'])}%",
            bool(flips["intact"].between(60, 75).all()),
        ),
        Effect(
            "control: without feedback the response is linear",
            "a flip at 42 to 58%, and R² above 0.95",
            f"{common.span(flips['no feedback'])}%, R² {min(fits):.3f}",
            bool(flips["no feedback"].between(42, 58).all()) and min(fits) > 0.95,
        ),
    ]
    plot = Plot(
        "MT's vote", "percent_reversed", "share_of_first_direction", "start", "model", reference=0.5
    )
    return Outcome(table, effects, [plot], films={"The dots": films[0, :, 0].numpy()})


EXPERIMENT = Experiment(
    "hysteresis",
    "Schmid, Jarvers & Neumann 2023, Fig. 9c",
    "Dots reverse one by one. With feedback, MT keeps its first decision well past halfway.",
    run,
)
