"""Fig. 9b: a patch with drifting stripes seems to leave its path."""

import pandas as pd
import torch

from bipole.circuit import resize
from bipole.measure.flow import direction, turn
from bipole.models.motion import Preset
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, FRAMES = 64, 17
CONDITIONS = {"intact": (2.0, []), "no MT:V1": (2.0, ["MT:V1"]), "no drift": (0.0, [])}
V1_PLACE, V1_SUM, MT_SUM = "V1, place of activity", "V1, summed velocity", "MT, summed velocity"


def run(settings: Settings, preset: Preset = "paper") -> Outcome:
    """Each area's path is the sum of its decoded velocities. V1's place is in the table too."""
    turns = common.turns(settings)
    x, y = moving.axes(SIZE)
    rows, bends = [], []
    for name, (drift, lesions) in CONDITIONS.items():
        films = (moving.curveball(SIZE, FRAMES, drift, turned) for turned in turns)
        steps = []
        for motion in common.watch(common.with_noise(films, settings), settings, preset, lesions):
            active = resize(motion.v1.activity.sum(1, keepdim=True), (SIZE, SIZE)).cpu()
            place = common.mean_over(torch.cat([x, -y]), active.square())
            steps.append(torch.stack([place, motion.v1.mean().cpu(), motion.mt.mean().cpu()]))
        place, v1, mt = torch.stack(steps, 2)
        paths = {V1_PLACE: place - place[:, :1], V1_SUM: v1.cumsum(1), MT_SUM: mt.cumsum(1)}
        for read_out, path in paths.items():
            for turned, own in zip(turns, path, strict=True):
                bend = -float(turn(direction(own[-1], 0), 90 + turned))
                bends.append((name, read_out, turned, bend))
                sideways = (own @ moving.heading(turned)).tolist()
                rows += [(name, read_out, turned, *step) for step in enumerate(sideways, 1)]
    table = pd.DataFrame(rows, columns=["condition", "path", "turned", "frame", "sideways_px"])
    angles = pd.DataFrame(bends, columns=["condition", "path", "turned", "bend"])
    bend = angles.pivot_table("bend", "turned", ["condition", "path"])
    mt_bend, v1_bend, cut = (
        bend["intact", MT_SUM],
        bend["intact", V1_SUM],
        bend["no MT:V1", MT_SUM],
    )
    still = bend["no drift", MT_SUM]
    effects = [
        Effect(
            "MT's path bends while V1's does not",
            "over 25° towards the drift in MT, and under 8° in V1",
            f"MT {common.span(mt_bend)}°, V1 {common.span(v1_bend)}°",
            mt_bend.min() > 25 and v1_bend.abs().max() < 8,
        ),
        Effect(
            "MT's path bends more without MT:V1",
            "a larger angle in every direction",
            f"{common.span(cut)}° against {common.span(mt_bend)}°",
            bool((cut > mt_bend).all()),
        ),
        Effect(
            "control: without drift the path is straight",
            "under 12°",
            f"{common.span(still)}°",
            still.abs().max() < 12,
        ),
    ]
    plots = [
        Plot("Degrees from the true path", "condition", "bend", "path", kind="bar", table=angles),
        Plot("Distance from the true path", "frame", "sideways_px", "path", "condition"),
    ]
    film = moving.curveball(SIZE, FRAMES, 2.0, 0)[:, 0].numpy()
    return Outcome(table, effects, plots, films={"The curveball": film})


EXPERIMENT = Experiment(
    "curveball",
    "Schmid, Jarvers & Neumann 2023, Fig. 9b",
    "A patch rises while its stripes drift sideways. MT adds the two motions, so its path bends.",
    run,
)
