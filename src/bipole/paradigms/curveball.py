"""The curveball, or double-drift illusion: stripes that drift within a patch bend its path."""

import numpy as np
import pandas as pd

from bipole.measure.agreement import Agreement, correlation, rms
from bipole.measure.effects import Criterion, Effect, at_most
from bipole.measure.intervals import mean_of
from bipole.paradigms import flow_readout as read
from bipole.paradigms.flow_readout import SCREEN
from bipole.paradigms.paradigm import (
    Finding,
    Paradigm,
    Pictures,
    Plot,
    Settings,
    displays,
    summarise,
)
from bipole.stimuli import motion_displays as draw
from bipole.subjects.protocols import FlowSubject

MS = 300.0
RATIOS = (0.0, 0.5, 1.0, 1.5)
"""The stripes' speed over the patch's."""
OPTIONS = {
    "sigma": (0.25, 0.35),
    "wavelength": (0.625, 0.875),
    "speed": (5.6, 7.5),
    "side": (-1, 1),
}


def human_bend(ratio: pd.Series) -> pd.Series:
    """The fit of Heller et al. (2021), as quoted by 't Hart et al. (2022)."""
    return np.degrees(np.arctan(0.74 * ratio))


def run(subject: FlowSubject, settings: Settings) -> Finding:
    """The path is the sum of the flow on the patch, read in the same way in every condition."""
    rows = []
    for number, display in enumerate(displays(settings, 8, **OPTIONS)):
        grating = draw.Grating("sine", display["wavelength"], 1.0, display["phase"])
        for ratio in RATIOS:
            motion = (
                display["speed"],
                display["side"] * ratio * display["speed"],
                display["rotation_deg"],
                MS,
            )
            film = draw.curveball(SCREEN, grating, display["sigma"], *motion)
            path = read.velocities(subject.watch(film), read.contrast_of(film)).nanmean(0)
            rows.append(
                (
                    number,
                    ratio,
                    display["side"]
                    * float(read.angles(path, display["rotation_deg"], display["speed"])),
                )
            )
    trials = pd.DataFrame(rows, columns=["display", "drift_ratio", "bend"])
    trials["error"] = (trials["bend"] - human_bend(trials["drift_ratio"])).abs()
    bends = trials.pivot(index="display", columns="drift_ratio", values="bend")
    effects = [
        Effect(
            "the path bends towards the drift",
            mean_of(bends[1.0] - bends[0.0]),
            "degrees at equal speeds",
            Criterion(10.0, 80.0),
        ).given(bends[0.0].abs().mean() < 45),
        Effect(
            "it bends as far as for people",
            mean_of(trials[trials["drift_ratio"] > 0].groupby("display")["error"].mean()),
            "degrees of error",
            at_most(10.0),
        ),
    ]
    table = summarise(trials, ["drift_ratio"], "bend")
    table["human"] = human_bend(table["drift_ratio"])
    error = rms(table["bend"] - table["human"])
    agreement = Agreement(correlation(table["bend"], table["human"]), error=error, unit="degrees")
    return Finding(table, effects, {"": agreement})


def show() -> Pictures:
    grating = draw.Grating("sine", 0.75, 1.0)
    return {"The curveball": draw.curveball(SCREEN, grating, 0.35, 7.5, 7.5, 270.0, 400.0)}


PARADIGM = Paradigm(
    "curveball",
    ("flow",),
    "A striped patch moves in a straight line while its stripes drift sideways. In the corner of "
    "the eye its path seems to bend towards the drift, by about 35° when the two speeds are equal. "
    "How far does the model's path bend?",
    run,
    show,
    [
        Plot(
            "The bend in degrees, by the stripes' speed over the patch's",
            "drift_ratio",
            "bend",
            "model",
        )
    ],
)
