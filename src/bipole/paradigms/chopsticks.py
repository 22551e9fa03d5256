"""The chopstick illusion: occluders change which line ends count."""

import numpy as np
import pandas as pd

from bipole.measure.effects import Effect, at_most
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
OPTIONS = {"height": (3.0, 3.5, 4.0), "speed": (3.75, 5.6), "contrast": (-0.9, 0.9)}
SEEN = {"free": 90.0, "hidden": 0.0}
"""The direction that people see, from the crossing's towards each bar's own. Its normal is 45."""


def run(subject: FlowSubject, settings: Settings) -> Finding:
    rows = []
    for number, display in enumerate(displays(settings, 8, **OPTIONS)):
        for ends, seen in SEEN.items():
            panels = -0.5 * display["contrast"] * (ends == "hidden")
            shape = (
                display["height"],
                display["contrast"],
                display["speed"],
                display["rotation_deg"],
                MS,
                panels,
            )
            film, bars = draw.chopsticks(SCREEN, *shape)
            flow = subject.watch(film, read.LATE)
            angles = [
                side
                * read.settled(
                    read.velocities(flow, bar), display["rotation_deg"] + 90, display["speed"]
                )
                for side, bar in zip((1, -1), bars, strict=True)
            ]
            rows.append((number, ends, np.mean(angles), np.abs(np.subtract(angles, seen)).mean()))
    trials = pd.DataFrame(rows, columns=["display", "ends", "direction", "error"])
    claims = {
        "free": "with free ends each bar slides its own way",
        "hidden": "with hidden ends both bars follow the crossing",
    }
    effects = [
        Effect(claims[str(ends)], mean_of(own["error"]), "degrees of error", at_most(22.5))
        for ends, own in trials.groupby("ends")
    ]
    table = summarise(trials, ["ends"], "direction")
    return Finding(table.assign(human=table["ends"].map(SEEN)), effects)


def show() -> Pictures:
    return {
        caption: draw.chopsticks(SCREEN, 3.5, 0.9, 5.6, 0.0, 400.0, panels)[0]
        for caption, panels in (("Free ends", 0.0), ("Hidden ends", -0.45))
    }


PARADIGM = Paradigm(
    "chopsticks",
    ("flow",),
    "Two crossed bars slide sideways in opposite directions, so that their crossing rises. People "
    "see two sliding bars. When panels hide the bars' ends, they see one cross that rises. Does "
    "the model do the same?",
    run,
    show,
    [
        Plot(
            "The bars' direction. The crossing's is 0°, their normal is 45° and their own is 90°.",
            *("ends", "direction", "model"),
            kind="bar",
            reference=45,
            unit="degrees",
        )
    ],
)
