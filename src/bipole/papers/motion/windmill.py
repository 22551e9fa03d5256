"""Fig. 8b: speed along the arms of a windmill."""

import math

import pandas as pd
import torch

from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving

SIZE, FRAMES, SPIN = 80, 12, 5.5
RADII = range(8, 33, 4)


def run(settings: Settings) -> Outcome:
    """The windmill turns either way. As a control, the same shape slides without turning."""
    spins = [(turned, SPIN * (-1) ** n) for n, turned in enumerate(common.turns(settings))]
    films = [moving.windmill(SIZE, FRAMES, spin, turned) for turned, spin in spins]
    shifts = [frame - FRAMES // 2 for frame in range(FRAMES)]
    sliding = torch.stack([films[0][0].roll(shift, -1) for shift in shifts])
    batch = common.with_noise([*films, sliding], settings)
    flows = common.flows(batch, settings)
    x, y = moving.axes(SIZE)
    rows = []
    for (turned, spin), film, flow in zip([*spins, (spins[0][0], 0.0)], batch, flows, strict=True):
        hub = 0 if spin else torch.tensor(shifts[:-1]).view(-1, 1, 1, 1)
        distance = torch.hypot(x - hub, y)
        around = -(flow[:, :1] * y + flow[:, 1:] * x) / distance * math.copysign(1, spin)
        speed = around if spin else flow.norm(dim=1, keepdim=True)
        for radius in RADII:
            ring = common.on_lines(film) * ((distance - radius).abs() < 2)
            decoded = float(common.mean_over(speed, ring)[FRAMES // 2 :].mean())
            true = math.radians(abs(spin)) * radius if spin else 1.0
            rows.append(("turning" if spin else "sliding", turned, spin, radius, decoded, true))
    table = pd.DataFrame(rows, columns=["display", "turned", "spin", "radius", "decoded", "true"])
    turning, slid = (table[table["display"] == name] for name in ("turning", "sliding"))
    fits = [part["decoded"].corr(part["radius"]) for _, part in turning.groupby("turned")]
    errors = (turning["decoded"] - turning["true"]).abs().groupby(turning["turned"]).mean()
    effects = [
        Effect("decoded speed follows the radius", range_of(fits), "correlation", at_least(0.95)),
        Effect("it is near the true speed", range_of(errors), "px/frame of error", at_most(0.3)),
        Effect(
            "control: a sliding windmill has its true speed at every radius",
            range_of(slid["decoded"] / slid["true"]),
            "times the true speed",
            Criterion(0.8, 1.2),
        ),
    ]
    speeds = table.melt(["display", "radius"], ["decoded", "true"], "source", "speed")
    return Outcome(
        table,
        effects,
        [Plot("Speed along the arms", "radius", "speed", "source", "display", table=speeds)],
        {"The windmill and its decoded motion": common.animation(batch[0], flows[0])},
    )


EXPERIMENT = Experiment(
    "windmill",
    "Schmid, Jarvers & Neumann 2023, Fig. 8b",
    "On a turning windmill, the decoded speed grows with the radius.",
    run,
)
