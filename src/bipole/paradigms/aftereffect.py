"""The motion aftereffect, or waterfall illusion."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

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

SIZE, SPEED, TEST_MS, GAP_MS = 3.0, 7.5, 200.0, 100.0
STAGES = {
    "after 0.25 s": (250.0, GAP_MS),
    "after 2 s more": (2000.0, GAP_MS),
    "1.5 s later": (0, 1500),
}
"""One film has three tests, each after so many milliseconds of motion and of blank screen."""


def _stimuli(display: dict[str, Any]) -> tuple[Callable[[float, float], Tensor], Tensor]:
    """The adapting film for a speed and a duration, and a test that moves in no direction."""
    if display["stimulus"] == "grating":
        window = (
            SCREEN,
            draw.Grating(wavelength=display["wavelength"], phase=display["phase"]),
            SIZE - 1,
        )
        test = draw.flickering(*window, SPEED, display["rotation_deg"], TEST_MS)
        return lambda speed, ms: draw.drifting(*window, speed, display["rotation_deg"], ms), test

    def dots(speed: float, ms: float, coherence: float = 1.0) -> Tensor:
        speeds = torch.full((SCREEN.frames(ms), 60), speed)
        return draw.dots(SCREEN, SIZE, speeds, display["rotation_deg"], display["seed"], coherence)

    return dots, dots(0.0, TEST_MS, 0.0)


def _answers(subject: FlowSubject, display: dict[str, Any], speed: float) -> np.ndarray:
    """The speed along the display's axis in the adapting film's end, and then in each test."""
    adapt, test = _stimuli(display)
    parts: list[Tensor] = []
    ends: list[int] = []
    for motion_ms, blank_ms in STAGES.values():
        blank = torch.full_like(test[:1], SCREEN.background).repeat(
            SCREEN.frames(blank_ms), 1, 1, 1
        )
        parts += [adapt(speed, motion_ms)] if motion_ms else []
        ends += [] if ends else [len(parts[0])]
        parts += [blank, test]
        ends.append(sum(map(len, parts)))
    film, count = torch.cat(parts), len(test) - 1
    pairs = [pair for end in ends for pair in range(end - 1 - count, end - 1)]
    velocity = read.velocities(subject.watch(film, pairs), draw.disc(SCREEN, SIZE, SIZE - 1))
    return read.along(velocity, display["rotation_deg"]).reshape(len(ends), count).mean(1)


def run(subject: FlowSubject, settings: Settings) -> Finding:
    """Each test follows motion one way and, in a second film, the other, so any bias cancels."""
    shown = displays(settings, 6, stimulus=("dots", "grating"), wavelength=(0.75, 1.0))
    shares = [
        (_answers(subject, display, SPEED) - _answers(subject, display, -SPEED)) / 2
        for display in shown
    ]
    seen, *tests = 100 * np.transpose(shares) / SPEED
    drifts = pd.DataFrame(-np.transpose(tests), columns=list(STAGES))
    brief, long, rested = (drifts[stage] for stage in STAGES)
    unit = "% of the adapting speed"
    effect = Effect(
        "the test drifts against the adapted direction", mean_of(long), unit, at_least(2.0)
    )
    follows = (seen > 100 * read.FLAT).mean() >= 0.75
    effects = [
        effect,
        Effect("the drift grows with exposure", mean_of(long - brief), unit, at_least(0.5)),
        Effect("the drift fades with rest", mean_of(long - rested), unit, at_least(0.5)),
    ]
    trials = drifts.assign(stimulus=[display["stimulus"] for display in shown])
    trials = trials.melt("stimulus", var_name="test", value_name="opposite_drift_percent")
    return Finding(
        summarise(trials, ["stimulus", "test"], "opposite_drift_percent"),
        [e.given(follows and (e is effect or long.mean() >= 0)) for e in effects],
    )


def show() -> Pictures:
    adapt, test = _stimuli(
        {"stimulus": "grating", "wavelength": 1.0, "phase": 0.0, "rotation_deg": 0.0}
    )
    return {"A drifting grating, and then flicker": torch.cat([adapt(SPEED, 500.0), test, test])}


PARADIGM = Paradigm(
    "aftereffect",
    ("flow",),
    "After watching motion in one direction, people see flicker or randomly jumping dots drift the "
    "other way. The illusion grows with the time spent watching, and fades with rest. A model "
    "without a memory cannot have it. Does this one?",
    run,
    show,
    [
        Plot(
            "The test's drift against the adapted direction, as a percentage of the adapting speed",
            *("test", "opposite_drift_percent", "model", "stimulus"),
            kind="bar",
            reference=0,
        )
    ],
)
