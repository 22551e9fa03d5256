"""A bar among collinear flankers and random texture (Kapadia et al. 1995)."""

import math

import numpy as np
import pandas as pd
import torch

from bipole.circuit.steerable import ORIENTATIONS
from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.models.contours import ContourModel
from bipole.papers.experiment import Experiment, Outcome, lesion_control
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli.bars import flanked_bar

_SIZE = 161
"""One more than a multiple of 8, so that every area has a cell at the centre."""
_SPACING = 20.0
"""About twice a bar's length, which puts the nearest flanker outside the recorded cell's filter."""
_WIDE = 1.9
"""The widest relative spacing that Li, Piëch & Gilbert (2006) showed to their monkeys."""
# Where bars lie on the recorded cell's axis, whether texture fills the rest, and the spacing.
_DISPLAYS = {
    "bar": ([0], False, 1.0),
    "flanker alone": ([1], False, 1.0),
    "2 flankers": (range(-1, 2), False, 1.0),
    "6 flankers": (range(-3, 4), False, 1.0),
    "texture": ([0], True, 1.0),
    "texture, 2 flankers": (range(-1, 2), True, 1.0),
    "texture, 4 flankers": (range(-2, 3), True, 1.0),
    "texture, 8 flankers": (range(-4, 5), True, 1.0),
    "wide texture": ([0], True, _WIDE),
    "wide texture, 4 flankers": (range(-2, 3), True, _WIDE),
    "gap, both sides": ([-2, -1, 1, 2], False, 1.0),
    "gap, one side": ([1, 2, 3, 4], False, 1.0),
}


def run(settings: Settings) -> Outcome:
    models = {
        "strong feedback": ContourModel(),
        "weak feedback": ContourModel(),
        "no feedback": ContourModel(lesions="feedback"),
        "no pool": ContourModel(lesions=["feedback", "V1:pool"]),
    }
    with torch.no_grad():
        models["weak feedback"].circuit.area("V1").learned["feedback_gain"] -= math.log(2)
    random = np.random.default_rng(settings.seed)
    channels = random.permutation(ORIENTATIONS)[: ORIENTATIONS if settings.full else 3]
    rows = []
    for channel in channels:
        angle = channel * 180 / ORIENTATIONS
        textures = random.integers(2**32, size=8 if settings.full else 3)
        shown = [
            (name, flanked_bar(angle, list(places), texture, _SIZE, stretch, _SPACING))
            for name, (places, busy, stretch) in _DISPLAYS.items()
            for texture in (map(np.random.default_rng, textures) if busy else [None])
        ]
        images = torch.cat([image for _, image in shown]).to(settings.device)
        for label, model in models.items():
            with torch.no_grad():
                state = model.to(settings.device).settle(images)
            v1, v2 = (_at_centre(state[area][:, channel]) for area in ("V1", "V2"))
            rows += [
                (angle, label, name, v1[i], 100 * (v1[i] / v1[0] - 1), v2[i])
                for i, (name, _) in enumerate(shown)
            ]
    columns = ["orientation", "model", "display", "v1", "change_in_percent", "v2"]
    table = pd.DataFrame(rows, columns=columns)
    driven = table[
        (table["model"] != "no pool") & ~table["display"].str.contains("gap|alone|wide|^bar")
    ]
    plot = Plot(
        "V1's response, relative to the lone bar",
        "display",
        "change_in_percent",
        hue="model",
        kind="bar",
        reference=0,
        table=driven,
    )
    pictures = {name: image[0, 0].numpy() for name, image in shown}
    return Outcome(table, _effects(table), [plot], pictures)


def _at_centre(sheet: torch.Tensor) -> list[float]:
    return sheet[:, sheet.shape[1] // 2, sheet.shape[2] // 2].tolist()


def _effects(table: pd.DataFrame) -> list[Effect]:
    """Each must hold at every orientation."""
    change, v2 = (
        table.pivot_table(value, "orientation", ["model", "display"])
        for value in ("change_in_percent", "v2")
    )
    strong, weak, none, unpooled = (
        change[name] for name in ("strong feedback", "weak feedback", "no feedback", "no pool")
    )

    def percent(name: str, values: pd.Series, criterion: Criterion) -> Effect:
        return Effect(name, range_of(values), "% of the lone bar's response", criterion)

    def raised(name: str, display: str) -> list[Effect]:
        return [
            percent(name, weak[display], at_least(5)),
            percent(f"with stronger feedback, {name} more", (strong - weak)[display], at_least(1)),
            percent(f"control, no feedback: no longer true that {name}", none[display], at_most(0)),
        ]

    def gains(model: pd.DataFrame) -> list[Effect]:
        def gain(ground: str, flankers: int) -> pd.Series:
            return (100 + model[f"{ground}, {flankers} flankers"]) / (100 + model[ground])

        changes = {
            "grows with the number of collinear bars": gain("texture", 8) - gain("texture", 2),
            "falls with their spacing": gain("texture", 4) - gain("wide texture", 4),
        }
        unit = "× the response without flankers"
        return [
            Effect(f"in texture, V1's gain {claim}", range_of(values), unit, at_least(0.1))
            for claim, values in changes.items()
        ]

    both, one = (v2["strong feedback", f"gap, {side}"] for side in ("both sides", "one side"))
    return [
        percent("a flanker alone gives nothing", 100 + strong["flanker alone"], at_most(1)),
        *raised("two collinear flankers raise the response", "2 flankers"),
        *raised("six collinear flankers raise the response", "6 flankers"),
        percent("random texture lowers the response", strong["texture"], at_most(-5)),
        percent("control, no pool: texture does nothing", unpooled["texture"], Criterion(-1, 1)),
        *raised("eight flankers in texture lift it above the lone bar", "texture, 8 flankers"),
        *gains(strong),
        *(
            lesion_control(*pair, "no feedback")
            for pair in zip(gains(strong), gains(none), strict=True)
        ),
        Effect("V2 completes a gap between two inducers", range_of(both), "", at_least(0.01)),
        Effect("V2 does not reach beyond one", range_of(100 * one / both), "% of that", at_most(1)),
    ]


EXPERIMENT = Experiment(
    "kapadia",
    "Schmid, Jarvers & Neumann 2023, Fig. 6",
    "Bipole feedback raises a bar that continues a contour, and the pool lowers one in clutter.",
    run,
)
