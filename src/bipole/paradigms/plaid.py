"""Plaids: two gratings are seen to move as one pattern."""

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

MS = 300.0
NORMALS = {"type I": (-50.0, 50.0), "type II": (30.0, 70.0)}
"""The gratings' directions from the pattern's. The vector average of the second pair is 41°."""
OPTIONS = {
    "wave": ("sine", "square"),
    "wavelength": (0.5, 1.0, 1.5),
    "speed": (3.75, 7.5, 11.25),
    "side": (-1, 1),
}


def run(subject: FlowSubject, settings: Settings) -> Finding:
    """Directions are measured from the pattern's, towards the gratings of a type II plaid."""
    parts = []
    for number, display in enumerate(displays(settings, 12, **OPTIONS)):
        gratings = [
            draw.Grating(display["wave"], display["wavelength"], 1.0, n * display["phase"])
            for n in (1, 2)
        ]
        for name, pair in NORMALS.items():
            normals = [display["side"] * normal for normal in pair]
            film, middle = draw.plaid(
                SCREEN, gratings, normals, display["speed"], display["rotation_deg"], MS
            )
            velocity = read.velocities(subject.watch(film), middle)
            course = display["side"] * read.angles(
                velocity, display["rotation_deg"], display["speed"]
            )
            measured = {"time_ms": read.times(course), "direction": course}
            parts.append(pd.DataFrame({"plaid": name, "display": number} | measured))
    trials = pd.concat(parts, ignore_index=True)
    courses = trials.pivot(index=["plaid", "display"], columns="time_ms", values="direction")
    late = courses.iloc[:, -read.LATE :].abs().mean(axis=1)
    effects = [
        *(
            Effect(
                f"a {name} plaid moves in the pattern's direction",
                mean_of(late[name]),
                "degrees of error",
                at_most(TOLERANCE),
            )
            for name in NORMALS
        ),
        Effect(
            "a type II plaid starts nearer to its gratings' average, and then turns",
            mean_of((courses.iloc[:, 0] - late)["type II"]),
            "degrees",
            at_least(10.0),
        ).given(subject.memory and late["type II"].mean() < 2 * TOLERANCE),
    ]
    return Finding(summarise(trials, ["plaid", "time_ms"], "direction"), effects)


def show() -> Pictures:
    gratings = [draw.Grating(contrast=1.0)] * 2
    return {
        f"A {name} plaid": draw.plaid(SCREEN, gratings, normals, 7.5, 0.0, 400.0)[0]
        for name, normals in NORMALS.items()
    }


PARADIGM = Paradigm(
    "plaid",
    ("flow",),
    "Two drifting gratings are added. People see one pattern, with the only velocity that fits "
    "both. In a type II plaid both gratings move to one side of that velocity, so averaging them "
    "is wrong; people do it only for very brief displays. Does the model do the same?",
    run,
    show,
    [
        Plot(
            "The plaid's direction. The pattern's is 0°, and the type II gratings' average is 41°.",
            *("time_ms", "direction", "model", "plaid"),
            reference=0,
            unit="degrees",
        )
    ],
)
