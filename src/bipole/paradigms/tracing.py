"""Curve tracing: do two marks lie on the same curve?

People's response time grows with the distance between the marks along the curve, at a constant
distance on the screen (Jolicoeur, Ullman & Mackay 1986, Memory & Cognition 14, 129-140). Houtkamp,
Spekreijse & Roelfsema (2003, Perception & Psychophysics 65, 1136-1144) trace that delay to
attention which spreads along the curve. We have the direction of the effect, and no data.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from bipole.measure.effects import Criterion, Effect, at_least
from bipole.measure.intervals import mean_of
from bipole.paradigms.paradigm import (
    Finding,
    Paradigm,
    Pictures,
    Plot,
    Settings,
    displays,
    summarise,
)
from bipole.stimuli.curves import interleaved
from bipole.subjects.protocols import BindingSubject

LENGTH, LINES = 1500, 3
ALONG, ON_SCREEN = (200, 400, 600, 800), (50, 80)
"""The distances between the marks, in pixels."""
BOUND = 0.5


class Trial(NamedTuple):
    """An image `(1, H, W)` with two dots on it, and their places as x + iy."""

    image: Tensor
    cue: complex
    mark: complex


def trials(random: np.random.Generator, along: int, on_screen: int) -> Iterator[Trial]:
    """Two trials on one pair of spirals: with the mark on the cued curve, and on the other.

    Both marks are equally far from the cue, and they lie close together.
    """
    fitting = np.empty(0, int)
    while not len(fitting):
        curves = interleaved(random, LENGTH, "spiral", LINES)
        (own, other), clear = curves.pair, curves.clear(0)
        apart = abs(own[along:] - own[:-along])
        fitting = np.flatnonzero((abs(apart - on_screen) < 1) & clear[along:] & clear[:-along])
    first = random.choice(fitting)
    cue, mark = random.permutation(own[[first, first + along]])
    rivals = other[(abs(abs(other - cue) - on_screen) < 1) & curves.clear(1)]
    for end in (mark, rivals[abs(rivals - mark).argmin()]):
        yield Trial(curves.draw(dots=(cue, end)), cue, end)


def _passes(subject: BindingSubject, trial: Trial) -> float:
    """The pass at which the mark is first bound to the cue, or NaN if it never is."""
    row, column = round(trial.mark.imag), round(trial.mark.real)
    maps = subject.bind(trial.image, trial.cue.real, trial.cue.imag)
    return next((n for n, bound in enumerate(maps, 1) if bound[row, column] >= BOUND), np.nan)


def run(subject: BindingSubject, settings: Settings) -> Finding:
    """The model is cued at one mark. It answers "same" as soon as it has bound the other."""
    rows = []
    for number, display in enumerate(displays(settings, 6)):
        for along, on_screen in product(ALONG, ON_SCREEN):
            random = np.random.default_rng([display["seed"], along, on_screen])
            same, other = (_passes(subject, trial) for trial in trials(random, along, on_screen))
            rows.append(
                (number, along, on_screen, same, (1 + np.isnan(other) - np.isnan(same)) / 2)
            )
    conditions = ["distance_along_curve", "distance_on_screen"]
    table = pd.DataFrame(rows, columns=["display", *conditions, "passes", "accuracy"])

    def percent_longer(condition: str, near: int, far: int) -> pd.Series:
        # Each condition's time is taken against that at the same value of the other distance.
        (held,) = set(conditions) - {condition}
        by_value = table.set_index([condition, "display", held])["passes"]
        return 100 * (by_value[far] / by_value[near] - 1).groupby("display").mean()

    answers = mean_of(100 * table.groupby("display")["accuracy"].mean())
    told = Effect("marks on one curve are told from marks on two", answers, "%", at_least(75.0))
    traces = told.status in ("present", "inconclusive")
    slower = Effect(
        "it takes longer the further apart they lie along the curve",
        mean_of(percent_longer(conditions[0], ALONG[0], ALONG[-1])),
        "% longer",
        at_least(20.0),
    ).given(traces)
    unmoved = Effect(
        "their distance on the screen hardly matters",
        mean_of(percent_longer(conditions[1], *ON_SCREEN)),
        "% longer",
        Criterion(-15.0, 15.0),
    ).given(traces and slower.status != "absent")
    summary = summarise(table, conditions, "passes")
    summary["accuracy"] = summarise(table, conditions, "accuracy")["accuracy"]
    return Finding(summary, [told.given(table["passes"].notna().any()), slower, unmoved])


def show() -> Pictures:
    same, other = trials(np.random.default_rng(0), 400, 50)
    return {"The same curve": same.image, "Different curves": other.image}


PARADIGM = Paradigm(
    "tracing",
    ("binding",),
    "Two dots lie on curves that wind side by side. Are they on the same curve? People take longer "
    "the further apart the dots lie along the curve, even at the same distance on the screen "
    "(Jolicoeur, Ullman & Mackay 1986). Does a model that is cued at one dot need more passes to "
    "bind the other?",
    run,
    show,
    [
        Plot(
            "Passes until the second dot is bound",
            *("distance_along_curve", "passes", "model", "distance_on_screen"),
        )
    ],
)
