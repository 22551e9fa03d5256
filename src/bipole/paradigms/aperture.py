"""The aperture problem: an edge gives only its motion across itself, until its ends correct it."""

import numpy as np
import pandas as pd

from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.intervals import mean_of
from bipole.paradigms import flow_readout as read
from bipole.paradigms.flow_readout import SCREEN, TOLERANCE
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

LENGTHS, SLANT, SPEED, MS = (1.5, 2.25, 3.0), 45.0, 9.0, 300.0
WAVELENGTHS, GRATING_SPEEDS = (0.5, 1.0, 1.5), (3.75, 7.5, 11.25)


def bars(subject: FlowSubject, settings: Settings) -> pd.DataFrame:
    """The direction at a bar's centre over time: 0 is the true one, and 45 the bar's normal."""
    parts = []
    for number, display in enumerate(displays(settings, 6, contrast=(-0.8, 0.8), side=(-1, 1))):
        for length in LENGTHS:
            shape = (
                length,
                display["contrast"],
                SPEED,
                display["side"] * SLANT,
                display["rotation_deg"],
                MS,
            )
            film, middle = draw.oblique_bar(SCREEN, *shape)
            course = read.angles(
                read.velocities(subject.watch(film), middle), display["rotation_deg"], SPEED
            )
            labels = {"stimulus": f"bar of {length:g}°", "display": number, "length": length}
            measured = {"time_ms": read.times(course), "direction": display["side"] * course}
            parts.append(pd.DataFrame(labels | measured))
    return pd.concat(parts, ignore_index=True)


def gratings(subject: FlowSubject, settings: Settings) -> pd.DataFrame:
    """The error in the direction of a grating in a circle, which has no ends that could help."""
    rows = []
    options = {"wavelength": WAVELENGTHS, "speed": GRATING_SPEEDS, "diameter": (2.0, 3.0, 4.0)}
    for display in displays(settings, 12, wave=("sine", "square"), **options):
        grating = draw.Grating(display["wave"], display["wavelength"], phase=display["phase"])
        film = draw.drifting(
            SCREEN, grating, display["diameter"], display["speed"], display["rotation_deg"], MS
        )
        window = draw.disc(SCREEN, display["diameter"] + 1, display["diameter"])
        velocity = read.velocities(subject.watch(film, read.LATE), window)
        rows.append(
            (
                f"{display['wave']} grating",
                MS,
                read.settled(velocity, display["rotation_deg"], display["speed"]),
            )
        )
    return pd.DataFrame(rows, columns=["stimulus", "time_ms", "direction"])


def run(subject: FlowSubject, settings: Settings) -> Finding:
    by_bar, by_grating = bars(subject, settings), gratings(subject, settings)
    courses = by_bar.pivot(index=["length", "display"], columns="time_ms", values="direction")
    late = courses.iloc[:, -read.LATE :].abs().mean(axis=1)
    # The area under a course, which is the time of the turn if the turn is abrupt.
    delay = (courses / SLANT).clip(0, 1).mean(axis=1) * MS
    growth = (delay[LENGTHS[-1]] - delay[LENGTHS[0]]) / np.ptp(LENGTHS)
    turns = subject.memory and late.mean() < SLANT / 2
    effects = [
        Effect(
            "a grating in a circle moves along its normal",
            mean_of(by_grating["direction"].abs()),
            "degrees of error",
            at_most(TOLERANCE),
        ),
        Effect(
            "a bar's centre ends in its true direction",
            mean_of(late),
            "degrees of error",
            at_most(TOLERANCE),
        ),
        Effect(
            "the centre starts along the normal, and then turns",
            mean_of(courses.iloc[:, 0] - late),
            "degrees",
            at_least(SLANT / 2),
        ).given(turns),
        Effect("a longer bar takes longer", mean_of(growth), "ms per degree", at_least(5.0)).given(
            turns
        ),
    ]
    trials = pd.concat([by_bar, by_grating])
    return Finding(summarise(trials, ["stimulus", "time_ms"], "direction"), effects)


def show() -> Pictures:
    return {
        "A bar that moves to the right": draw.oblique_bar(SCREEN, 2.25, 0.8, SPEED, SLANT, 0, MS)[
            0
        ],
        "A grating in a circle": draw.drifting(SCREEN, draw.Grating(), 4.0, 7.5, 30.0, 385.0),
    }


PARADIGM = Paradigm(
    "aperture",
    ("flow",),
    "Seen through a small window, a moving edge gives away only its motion at right angles to "
    "itself, along its normal. People see a grating in a circle move that way. A slanted bar also "
    "starts that way, but within about 100 ms its ends correct the direction, later for a longer "
    "bar. Does the model do the same?",
    run,
    show,
    [
        Plot(
            "The direction at the bar's centre. The true one is 0°, and the normal is 45°.",
            *("time_ms", "direction", "model", "stimulus"),
            reference=0,
            unit="degrees",
            where="stimulus.str.startswith('bar')",
        )
    ],
)
