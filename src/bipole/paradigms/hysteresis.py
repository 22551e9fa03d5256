"""Hysteresis: a direction, once seen, is held on to."""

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

DOTS = 60
REVERSED = np.arange(DOTS + 1)


def film_of(size: float, speed: float, rotation_deg: float, seed: int) -> Tensor:
    """All dots move one way at first, and in each frame one more of them reverses."""
    signs = torch.where(torch.arange(DOTS) < torch.tensor(REVERSED)[:, None], -1.0, 1.0)
    return draw.dots(SCREEN, size, speed * signs, rotation_deg, seed)


def run(subject: FlowSubject, settings: Settings) -> Finding:
    """The decision is the sign of the dots' mean flow along their first direction."""
    votes = []
    for display in displays(settings, 8, size=(3.0, 4.0), speed=(7.5, 11.25)):
        film = film_of(display["size"], display["speed"], display["rotation_deg"], display["seed"])
        velocity = read.velocities(subject.watch(film), read.contrast_of(film))
        votes.append(read.along(velocity, display["rotation_deg"]) / display["speed"])
    vote = np.array(votes)
    follows = (vote[:, :6].mean(1) > read.FLAT) & (vote[:, -3:].mean(1) < -read.FLAT)
    first = pd.DataFrame((np.sign(vote) + 1) / 2, columns=(100 * REVERSED / DOTS).round(1))
    effect = Effect(
        "the decision flips only after most dots have reversed",
        mean_of(100 * first.mean(axis=1)),
        "% of the dots",
        at_least(55.0),
    ).given(follows.mean() >= 0.75)
    trials = first.melt(var_name="percent_reversed", value_name="first_direction_chosen")
    return Finding(summarise(trials, ["percent_reversed"], "first_direction_chosen"), [effect])


def show() -> Pictures:
    return {"Dots that reverse one by one": film_of(4.0, 7.5, 0.0, 0)}


PARADIGM = Paradigm(
    "hysteresis",
    ("flow",),
    "Sixty dots move one way, and then reverse one by one within a second. People go on seeing "
    "the first direction until well over half have reversed. A model without a memory must flip "
    "at one half. When does this one flip?",
    run,
    show,
    [
        Plot(
            "How often the first direction is chosen",
            *("percent_reversed", "first_direction_chosen", "model"),
            reference=0.5,
        )
    ],
)
