"""Kanizsa's square: an edge where the image has none."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.measure.effects import Effect, at_least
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
from bipole.stimuli.contour_displays import KANIZSA_SIZE, kanizsa
from bipole.stimuli.screen import Screen
from bipole.subjects.protocols import ContourSubject

SCREEN = Screen()
SUPPORTS = (0.5, 0.65, 0.8)
"""The share of the square's side that is real."""
BAND = 0.15
"""How far in degrees a response may lie from a line, and count for it."""
FAINTEST = 0.01
"""Responses are shares of that to a real edge. Below this share they count as nothing."""


def _on_lines(
    strength: Tensor, rotation_deg: float, distance: float, start: float, end: float
) -> float:
    """The mean response from `start` to `end` along the four sides of a square.

    At each step along a side, the strongest response across it counts.
    """
    x, y = SCREEN.axes(KANIZSA_SIZE, rotation_deg)
    peaks = []
    for across, along in ((x, y), (-x, y), (y, x), (-y, x)):
        near = ((across - distance).abs() <= BAND) & (along.abs() >= start) & (along.abs() <= end)
        _, step = (along[near] * SCREEN.ppd).floor().unique(return_inverse=True)
        lowest = torch.full((int(step.max()) + 1,), -torch.inf)
        peaks.append(lowest.scatter_reduce(0, step, strength[near], "amax"))
    return float(torch.cat(peaks).mean())


def run(subject: ContourSubject, settings: Settings) -> Finding:
    """Responses count from that to the blank ground, in units of that to the inducers' edges."""
    rows = []
    shown = displays(settings, 12, side=(2.0, 3.0, 4.0), contrast=(-1.0, 1.0))
    for number, display in enumerate(shown):
        half, rotation_deg = display["side"] / 2, display["rotation_deg"] / 4
        for support in SUPPORTS:
            radius, shape = (
                support * half,
                (SCREEN, display["side"], support * half, display["contrast"], rotation_deg),
            )
            images = torch.stack([kanizsa(*shape, aligned) for aligned in (True, False)])
            figure, control = subject.strength(images)
            gap = max((half - radius) / 2, 1 / SCREEN.ppd)
            blank = _on_lines(figure, rotation_deg, KANIZSA_SIZE / 2 - 0.5, 0, gap)
            real = (
                _on_lines(figure, rotation_deg, half, half - 0.8 * radius, half - 0.2 * radius)
                - blank
            )
            places = {
                "illusory edge": _on_lines(figure, rotation_deg, half, 0, gap),
                "inducers turned away": _on_lines(control, rotation_deg, half, 0, gap),
                "outer hull": _on_lines(figure, rotation_deg, half + radius, 0, gap),
            }
            scale = real if real > 0.1 * float(figure.max() - figure.min()) else np.nan
            rows += [(number, support, name, (v - blank) / scale) for name, v in places.items()]
    trials = pd.DataFrame(rows, columns=["display", "support_ratio", "place", "strength"])
    found = trials.pivot_table("strength", "display", "place", dropna=False).clip(lower=FAINTEST)
    edge, away, hull = (found[name] for name in places)
    unit = "% of a real edge"
    completes = Effect(
        "an edge appears between aligned inducers",
        mean_of(100 * (edge - away)),
        unit,
        at_least(5.0),
    )
    there = completes.status in ("present", "inconclusive")
    effects = [
        completes,
        Effect(
            "it is at least twice as strong as with the inducers turned away",
            mean_of(np.log2(edge / away)),
            "doublings",
            at_least(1.0),
        ).given(there),
        Effect(
            "it is stronger than the figure's outer hull",
            mean_of(100 * (edge - hull)),
            unit,
            at_least(1.0),
        ).given(there),
    ]
    return Finding(summarise(trials, ["place", "support_ratio"], "strength"), effects)


def show() -> Pictures:
    return {
        caption: kanizsa(SCREEN, 4.0, 1.3, -1.0, 0.0, aligned)
        for caption, aligned in (("Aligned inducers", True), ("Inducers turned away", False))
    }


PARADIGM = Paradigm(
    "illusory-contour",
    ("contours",),
    "Four discs, each with a quarter missing, make people see the edges of a square between them. "
    "The edges vanish when the discs are turned away, and nobody sees a hull around the outside. "
    "Does the model mark the same edges?",
    run,
    show,
    [
        Plot(
            "The response as a share of that to a real edge, by the share of a side that is real",
            *("support_ratio", "strength", "model", "place"),
            reference=0,
        )
    ],
)
