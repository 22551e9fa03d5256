"""Section 5.1.2: the shape of a window steers the lines behind it."""

import numpy as np
import pandas as pd

from bipole.measure.flow import direction, turn
from bipole.models.motion import FRAME_MS, Preset
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, FRAMES = 88, 22
CONDITIONS = {
    "no occluders": (False, []),
    "occluders": (True, []),
    "occluders, no junction:V1": (True, ["junction:V1"]),
    "no occluders, no feedback": (False, ["feedback"]),
}


def run(settings: Settings, preset: Preset = "form") -> Outcome:
    """The window's long side lies at 0 degrees, the lines' normal at 45, the short side at 90."""
    parts, animations = [], {}
    turns = common.turns(settings)
    for name, (occluded, lesions) in CONDITIONS.items():
        drawn = (moving.barberpole(SIZE, FRAMES, occluded, turned) for turned in turns)
        films = common.with_noise(drawn, settings)
        flows = common.flows(films, settings, preset, lesions)
        if not lesions:
            animations[name.capitalize()] = common.animation(films[0], flows[0])
        directions = direction(common.mean_over(flows, common.on_lines(films)), 2)
        for turned, angles in zip(turns, directions, strict=True):
            course = {"time_ms": FRAME_MS * np.arange(1, FRAMES), "direction": turn(angles, turned)}
            parts.append(pd.DataFrame({"condition": name, "turned": turned} | course))
    table = pd.concat(parts, ignore_index=True)
    late = table[table["time_ms"] > FRAME_MS * (FRAMES - 7.5)]
    means = late.pivot_table("direction", "turned", "condition")
    free, occluded_, blind, unaided = (means[name] for name in CONDITIONS)
    effects = [
        Effect(
            "the direction follows the window's long side",
            "under 22.5°, halfway to the lines' normal",
            f"{common.span(free)}°",
            free.abs().max() < 22.5,
        ),
        Effect(
            "occluders on the long sides shift it towards the short side",
            "by over 25°",
            f"{common.span(occluded_ - free)}°",
            (occluded_ - free).min() > 25,
        ),
        Effect(
            "control: without junction cells the occluders do little",
            "under half of that shift",
            f"{common.span(blind - free)}°",
            bool(((blind - free).abs() < (occluded_ - free) / 2).all()),
        ),
        Effect(
            "control: without feedback the direction stays nearer to the normal",
            "over 22.5°",
            f"{common.span(unaided)}°",
            unaided.min() > 22.5,
        ),
    ]
    plot = Plot("Direction of the lines", "time_ms", "direction", "condition", reference=45)
    return Outcome(table, effects, [plot], films=animations)


EXPERIMENT = Experiment(
    "barberpole",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "Diagonal lines seem to move along their window's long side, unless occluders own those ends.",
    run,
)
