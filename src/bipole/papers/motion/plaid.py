"""A type II plaid: from the average of its components to their common velocity."""

import numpy as np
import pandas as pd

from bipole.measure.flow import direction, turn
from bipole.models.motion import FRAME_MS, Preset
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, FRAMES, SPEED = 80, 14, 3.0
NORMALS = (30.0, 70.0)
"""Both lie on one side of the true direction, which makes the plaid type II."""
MODELS = {"intact": [], "no feedback": ["feedback"]}


def run(settings: Settings, preset: Preset = "paper") -> Outcome:
    """Directions are measured from the intersection of constraints, towards the components."""
    cases = [(turned, (-1) ** n) for n, turned in enumerate(common.turns(settings))]
    drawn = (
        moving.plaid(SIZE, FRAMES, moving.heading(t, SPEED), [t + side * n for n in NORMALS])
        for t, side in cases
    )
    films = common.with_noise(drawn, settings)
    middle = common.on_lines(films) * (sum(axis**2 for axis in moving.axes(SIZE)) < 26**2)
    components = sum(moving.heading(n) * moving.heading(n)[0] for n in NORMALS)
    average = float(direction(components, 0))  # type: ignore[arg-type]
    parts, animations = [], {}
    for name, lesions in MODELS.items():
        flows = common.flows(films, settings, preset, lesions)
        animations[name.capitalize()] = common.animation(films[0], flows[0])
        directions = direction(common.mean_over(flows, middle), 2)
        for (turned, side), angles in zip(cases, directions, strict=True):
            time = FRAME_MS * np.arange(1, FRAMES)
            course = {"time_ms": time, "direction": side * turn(angles, turned)}
            parts.append(pd.DataFrame({"model": name, "turned": turned} | course))
    table = pd.concat(parts, ignore_index=True)
    courses = table.pivot_table("direction", "time_ms", ["model", "turned"])
    first, last = courses["intact"].iloc[0], courses["intact"].iloc[-3:].mean()
    unaided = courses["no feedback"].iloc[-3:].mean()
    effects = [
        Effect(
            "the direction starts nearer to the vector average, and ends at the intersection",
            f"over {average / 2:.0f}° at first (the average is {average:.0f}°), then under 10°",
            f"{common.span(first)}°, then {common.span(last)}°",
            first.min() > average / 2 and last.abs().max() < 10,
        ),
        Effect(
            "control: without feedback it stays nearer to the average",
            f"over {average / 2:.0f}° at the end",
            f"{common.span(unaided)}°",
            unaided.min() > average / 2,
        ),
    ]
    plot = Plot("Direction of the plaid", "time_ms", "direction", "model", reference=average)
    return Outcome(table, effects, [plot], films=animations)


EXPERIMENT = Experiment(
    "plaid",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "MT first signals the average of a plaid's components, and then the velocity that fits both.",
    run,
)
