"""The Thompson effect: faint gratings look slower."""

from itertools import product

import numpy as np
import pandas as pd

from bipole.data import human_data
from bipole.measure.agreement import Agreement, correlation, noise_ceiling, rms
from bipole.measure.effects import Effect, at_least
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

WAVELENGTH, DIAMETER, MS = 2 / 3, 3.0, 150.0
SPEEDS = np.array([0.25, 0.5, 1, 2, 4, 8, 12, 16])
CONTRASTS = (0.05, 0.075, 0.1, 0.2, 0.4, 0.5, 0.8)
CONDITIONS = ["ref_speed_deg_s", "ref_contrast", "test_contrast"]
RATIO = "matching_speed_ratio"
WIDEST = np.log(8)
"""No match is sought beyond this factor."""


def _seen_speeds(subject: FlowSubject, rotation_deg: float, phase: float) -> pd.DataFrame:
    """The logarithm of the speed that the model reports, by true speed and contrast."""
    middle, found = draw.disc(SCREEN, DIAMETER + 1, DIAMETER - 1), []
    for speed, contrast in product(SPEEDS, CONTRASTS):
        grating = draw.Grating("sine", WAVELENGTH, contrast, phase)
        film = draw.drifting(SCREEN, grating, DIAMETER, speed, rotation_deg, MS)
        found.append(
            read.along(read.velocities(subject.watch(film, read.LATE), middle), rotation_deg)
        )
    seen = np.mean(found, 1).reshape(len(SPEEDS), -1).clip(read.FLAT * SPEEDS[:, None] / 10)
    return pd.DataFrame(np.log(seen), SPEEDS, CONTRASTS)


def _match(seen: pd.DataFrame, speed: float, reference: float, test: float) -> float:
    """The log of the speed at which the test looks as fast as the reference, over the latter's."""
    true = np.log(SPEEDS)
    rising = np.maximum.accumulate(seen[[reference, test]].to_numpy()) + 1e-6 * true[:, None]
    wanted, curve = rising[speed == SPEEDS, 0].item(), rising[:, 1]
    beyond = wanted - np.clip(wanted, curve[0], curve[-1])
    return float(np.clip(np.interp(wanted, curve, true) + beyond - np.log(speed), -WIDEST, WIDEST))


def run(subject: FlowSubject, settings: Settings) -> Finding:
    people = human_data("speed_contrast_by_observer")
    people = np.log(people.pivot(index="observer", columns=CONDITIONS, values=RATIO))
    seen = [
        _seen_speeds(subject, display["rotation_deg"], display["phase"])
        for display in displays(settings, 4)
    ]
    matches = [[_match(own, *condition) for condition in people.columns] for own in seen]
    model = pd.DataFrame(matches, columns=people.columns)
    speed, reference, test = (people.columns.get_level_values(name) for name in CONDITIONS)
    faint = (reference == 0.5) & (test <= 0.1)
    slow, fast = (model.loc[:, faint & half].mean(axis=1) for half in (speed <= 2, speed > 2))
    # A model must tell 1°/s from 8°/s before it can match speeds.
    tells = all(own.at[8.0, 0.5] - own.at[1.0, 0.5] > np.log(1.5) for own in seen)
    tells &= all(own.at[8.0, 0.5] > np.log(read.FLAT * 8) for own in seen)
    effects = [
        Effect(
            "a faint grating must move faster to look as fast",
            mean_of(100 * np.expm1((slow + fast) / 2)),
            "% faster",
            at_least(10.0),
        ).given(tells),
        Effect(
            "the effect is larger at low speed",
            mean_of(100 * np.expm1(slow - fast)),
            "% larger",
            at_least(5.0),
        ).given(tells and slow.mean() > 0),
    ]
    table = summarise(model.melt(value_name=RATIO), CONDITIONS, RATIO)
    table["human"] = people.mean().to_numpy()
    r = correlation(table[RATIO], table["human"]) if tells else np.nan
    table[[RATIO, "ci_low", "ci_high", "human"]] = np.exp(
        table[[RATIO, "ci_low", "ci_high", "human"]]
    )
    error = rms(table[RATIO] - table["human"]) if tells else np.nan
    return Finding(table, effects, {"": Agreement(r, noise_ceiling(people), error, "speed ratio")})


def show() -> Pictures:
    return {
        f"Contrast {contrast:g}": draw.drifting(
            SCREEN, draw.Grating("sine", WAVELENGTH, contrast), DIAMETER, 2.0, 0.0, 317.0
        )
        for contrast in (0.1, 0.5)
    }


PARADIGM = Paradigm(
    "speed-contrast",
    ("flow",),
    "People see a faint grating as slower than a strong one of the same speed, the more so at low "
    "speeds (Stocker & Simoncelli 2006). How much faster must a test grating move for the model to "
    "give it the speed of a reference?",
    run,
    show,
    [
        Plot(
            "The test's speed over that of a reference of contrast 0.5 that looks as fast",
            *("test_contrast", RATIO, "model", "ref_speed_deg_s"),
            reference=1,
            where="ref_contrast == 0.5",
            log_x=True,
        )
    ],
)
