"""Duration: people's uncrowding takes time, as if groups had to form."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from bipole.data import human_data
from bipole.measure.agreement import Agreement, correlation, error_after_fit, noise_ceiling
from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import UNKNOWN, accuracy, mean_difference
from bipole.measure.verdicts import Judge, Responses
from bipole.paradigms.crowding.bench import set_up
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.headline import headline_layer
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.crowding.store import Store
from bipole.paradigms.paradigm import Finding, Paradigm, Pictures, Plot, Settings
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.display import thumbnail
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import VERNIER, named
from bipole.subjects.networks.steps import ANY_STEP, Unrolled, find_course
from bipole.subjects.protocols import FeatureSubject

DISPLAYS = named("vernier_large", "2_cuboids", "2_lines")
LONGEST_MS = 640
"""People's longest look. A model's steps are spread evenly up to it."""
MOST_TESTED = 8


@dataclass(frozen=True)
class _CutShort:
    """A circuit in front of a network, stopped after some of its passes."""

    front: Any
    passes: int

    def __call__(self, images: Tensor, at: Tensor, eccentricity: float) -> Tensor:
        return next(islice(self.front.steps(images, at, eccentricity), self.passes - 1, None))


def _by_step(subject: FeatureSubject, design: Design) -> dict[int, Responses]:
    """The responses at each step, all from one set of decoders. A feedforward model has none."""
    if front := subject.front:
        if not design.layers:
            layer = headline_layer(Observer(Store(set_up(subject, [VERNIER], design))))
            design = replace(design, layers=(layer,))
        observer = Observer(Store(set_up(subject, DISPLAYS, design)))
        count = len(list(front.steps(observer.bench.display.training(0, 1)[0])))  # type: ignore[operator]
        steps = np.unique(np.geomspace(1, count, MOST_TESTED).round().astype(int)).tolist()
        found = (observer.behind(_CutShort(front, step)).respond(DISPLAYS) for step in steps)
        return {step: hits[design.layers[0]] for step, hits in zip(steps, found, strict=True)}
    network = subject.network(smallest_canvas(DISPLAYS, design.geometry))
    if not (course := find_course(network.module, network.channels, network.canvas)):
        return {}
    unrolled = replace(subject, module=Unrolled(network.module, course).eval())
    design = replace(design, layers=(ANY_STEP,), canvas=network.canvas, input_sd=network.sd)
    bench = set_up(unrolled, DISPLAYS, design)
    names = (name for name in bench.network.available if name.startswith("output."))
    reading = {name: ANY_STEP for name in names if name != ANY_STEP}
    return dict(enumerate(Observer(Store(bench), reading=reading).respond(DISPLAYS).values(), 1))


def _effects(by_step: dict[int, Responses]) -> list[Effect]:
    gains, judge = [UNKNOWN] * 2, Judge()
    if by_step and judge.decodable((last := by_step[max(by_step)])["vernier_large"]):
        cuboids, lines = (
            1.0 * judge.floored(last[c.name]) - judge.floored(by_step[1][c.name])
            for c in DISPLAYS[1:]
        )
        gains = [mean_difference(cuboids), mean_difference(cuboids - lines)]
    names = ("accuracy between cuboids grows with time", "it grows more than between lines")
    return [
        Effect(name, gain.in_percent(), "points", at_least(5.0))
        for name, gain in zip(names, gains, strict=True)
    ]


def run(subject: FeatureSubject, settings: Settings, layer: str | None = None) -> Finding:
    design = Design(
        trials=1024 if settings.full else 256, seed=settings.seed, device=str(settings.device)
    )
    by_step = _by_step(subject, replace(design, layers=(layer,) if layer else ()))
    rows = [
        (name, step, LONGEST_MS * step / max(by_step), *vars(accuracy(correct)).values())
        for step, responses in by_step.items()
        for name, correct in responses.items()
    ]
    table = pd.DataFrame(
        rows, columns=["flankers", "step", "duration_ms", "accuracy", "ci_low", "ci_high"]
    )
    data = human_data("duration_by_observer")
    people = np.log10(data.pivot_table("threshold_arcsec", "observer", ["flankers", "duration_ms"]))
    means, agreements = people.mean(), {}
    table["human"] = [
        10 ** np.interp(ms, means[name].index, means[name]) if name in means else np.nan
        for name, ms in zip(table["flankers"], table["duration_ms"], strict=True)
    ]
    effects = _effects(by_step)
    if effects[0].status != "untestable":
        curves = {
            name: own[["duration_ms", "accuracy"]].T for name, own in table.groupby("flankers")
        }
        wrong = [1 - np.interp(ms, *curves[name].to_numpy()) for name, ms in means.index]
        error = error_after_fit(wrong, means)
        agreements[""] = Agreement(
            correlation(wrong, means), noise_ceiling(people), error, "log10 of the threshold"
        )
    drawn = (10**means).rename("threshold_arcsec").reset_index()
    return Finding(
        table, effects, agreements, {"model": table.drop(columns="human"), "people": drawn}
    )


def show() -> Pictures:
    return {c.name.replace("_", " "): thumbnail(c, Geometry()) for c in DISPLAYS[1:]}


PARADIGM = Paradigm(
    "duration",
    ("features",),
    "A vernier lies between two lines, or between two cuboids that contain those lines. With a "
    "brief look people do badly with both. With up to 640 ms they improve between the cuboids, and "
    "hardly between the lines (Doerig et al. 2020). Does a model with time steps improve in the "
    "same way? One without steps cannot be tested.",
    run,
    show,
    [
        Plot(
            "The model: higher is better",
            "step",
            "accuracy",
            "model",
            "flankers",
            reference=0.5,
            source="model",
        ),
        Plot(
            "People: lower is better",
            "duration_ms",
            "threshold_arcsec",
            "flankers",
            source="people",
        ),
    ],
)
