"""Section 5.1.2: occluders change which line ends count."""

import numpy as np
import pandas as pd
import torch

from bipole.models.motion import FRAME_MS, Preset
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, FRAMES = 116, 15
CONDITIONS = {
    "free ends": (False, []),
    "occluded ends": (True, []),
    "occluded, no junction:V1": (True, ["junction:V1"]),
}


def run(settings: Settings, preset: Preset = "form") -> Outcome:
    """Each place on the bars is nearer to its bar's sideways motion, or to the crossing's."""
    turns = common.turns(settings)
    parts, animations = [], {}
    for name, (occluded, lesions) in CONDITIONS.items():
        drawn = (moving.chopsticks(SIZE, FRAMES, occluded, turned) for turned in turns)
        films = common.with_noise(drawn, settings)
        flows = common.flows(films, settings, preset, lesions)
        animations[name[0].upper() + name[1:]] = common.animation(films[0], flows[0])
        for turned, film, flow in zip(turns, films, flows, strict=True):
            right, up = (
                torch.einsum("tchw,c->thw", flow, moving.heading(turned + angle))[:, None]
                for angle in (0, 90)
            )
            votes = {"left": -right > up.abs(), "right": right > up.abs(), "up": up > right.abs()}
            for motion, vote in votes.items():
                share = common.mean_over(vote, common.on_lines(film))[:, 0].numpy()
                course = {"time_ms": FRAME_MS * np.arange(1, FRAMES), "share_of_bars": share}
                labels = {"condition": name, "turned": turned, "motion": motion}
                parts.append(pd.DataFrame(labels | course))
    table = pd.concat(parts, ignore_index=True)
    late = table[table["time_ms"] > FRAME_MS * (FRAMES - 4.5)]
    shares = late.pivot_table("share_of_bars", ["condition", "turned"], "motion")

    sides = shares.loc[["free ends"], ["left", "right"]].to_numpy()
    rising, blind = (shares.loc[[name], "up"] for name in list(CONDITIONS)[1:])
    effects = [
        Effect(
            "with free ends there are two opposite motions",
            "over 25% of the bars' length moves each way",
            common.span(sides.flat, ".0%"),
            sides.min() > 0.25,
        ),
        Effect(
            "with occluded ends there is one motion, the crossing's",
            "over 80% of the bars' length moves up",
            common.span(rising, ".0%"),
            rising.min() > 0.8,
        ),
        Effect(
            "control: without junction cells the occluded bars do not cohere",
            "under 70% moves up",
            common.span(blind, ".0%"),
            blind.max() < 0.7,
        ),
    ]
    plot = Plot("Motions on the bars", "time_ms", "share_of_bars", "motion", "condition")
    return Outcome(table, effects, [plot], films=animations)


EXPERIMENT = Experiment(
    "chopsticks",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "Two crossed bars slide apart. When occluders hide their ends, they rise as one shape.",
    run,
)
