"""The barberpole illusion: the shape of a window steers the stripes behind it."""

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

SLANT, MS = 45.0, 300.0
OPTIONS = {
    "width": (1.0, 1.5, 2.0),
    "wavelength": (0.5, 1.0, 1.5),
    "speed": (3.75, 7.5, 11.25),
    "side": (-1, 1),
    "panels": (-0.5, 0.5),
}
CONDITIONS = {"sine": ("sine", 0), "square": ("square", 0), "square, occluders": ("square", 1)}


def run(subject: FlowSubject, settings: Settings) -> Finding:
    """The slot's long side lies at 0 degrees, the stripes' normal at 45, the short side at 90."""
    rows = []
    for number, display in enumerate(displays(settings, 12, **OPTIONS)):
        for name, (wave, occluded) in CONDITIONS.items():
            grating = draw.Grating(wave, display["wavelength"], phase=display["phase"])
            motion = (display["speed"], display["side"] * SLANT, display["rotation_deg"], MS)
            film, slot = draw.barberpole(
                SCREEN, grating, display["width"], *motion, occluded * display["panels"]
            )
            velocity = read.velocities(subject.watch(film, read.LATE), slot)
            angle = display["side"] * read.settled(
                velocity, display["rotation_deg"], display["speed"]
            )
            rows.append((number, name, display["width"], angle))
    trials = pd.DataFrame(rows, columns=["display", "grating", "slot_width_deg", "direction"])
    found = trials.pivot(index="display", columns="grating", values="direction")
    effects = [
        *(
            Effect(
                f"a {wave} grating moves along the slot",
                mean_of(found[wave].abs()),
                "degrees of error",
                at_most(TOLERANCE),
            )
            for wave in ("sine", "square")
        ),
        Effect(
            "occluders on the long sides turn it towards the short side",
            mean_of(found["square, occluders"] - found["square"]),
            "degrees",
            at_least(TOLERANCE),
        ).given(found["square"].abs().mean() < SLANT),
    ]
    table = summarise(
        trials.sort_values("slot_width_deg"), ["grating", "slot_width_deg"], "direction"
    )
    return Finding(table, effects)


def show() -> Pictures:
    return {
        caption: draw.barberpole(SCREEN, draw.Grating(wave), 1.5, 7.5, SLANT, 0, 385.0, panels)[0]
        for caption, wave, panels in (("A plain slot", "sine", 0), ("Occluders", "square", -0.5))
    }


PARADIGM = Paradigm(
    "barberpole",
    ("flow",),
    "Diagonal stripes drift behind a long slot. People see them move along the slot, as the "
    "stripes' ends do. When panels along the slot seem to hide those ends, the ends count for less "
    "and the motion turns towards the short side. Does the model do the same?",
    run,
    show,
    [
        Plot(
            "The stripes' direction. The slot's long side is 0°, and the stripes' normal is 45°.",
            *("slot_width_deg", "direction", "model", "grating"),
            reference=0,
            unit="degrees",
        )
    ],
)
