"""A figure that differs from its ground in orientation alone: the `texture` paradigm on V4."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

import pandas as pd
import torch
from torch import Tensor

from bipole.circuit import resize
from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import mean_of
from bipole.models.texture import TextureModel
from bipole.papers.experiment import INTACT, Experiment, Outcome, lesion_control, with_lesions
from bipole.paradigms.paradigm import Plot, Settings
from bipole.paradigms.texture import PARADIGM, SCREEN, pairs
from bipole.subjects.protocols import ContourSubject

_LESIONS = {
    INTACT: (),
    "no V2:V1": ("V2:V1",),
    "no V4:V2": ("V4:V2",),
    "no feedback": ("feedback",),
    "no V2:V4": ("V2:V4",),
}
_SPONTANEOUS = 5e-3
"""V4's resting rate, about 6% of its response to a clear figure. A uniform ground adds nothing."""


def _v4(name: str, lesions: Iterable[str], settings: Settings) -> ContourSubject:
    model = TextureModel(lesions=lesions).to(settings.device)

    @torch.no_grad()
    def activity(images: Tensor) -> Tensor:
        cells = model(images.to(settings.device)).mean(1, keepdim=True)
        return resize(cells, images.shape[-2:]).cpu()

    return ContourSubject(name, activity)


def ratios(settings: Settings, count: int) -> pd.DataFrame:
    """The paper's measure on ``count`` displays: V4 on the outlined figure, over the ground."""
    subjects = [_v4(name, cut, settings) for name, cut in _LESIONS.items()]
    rows = []
    shown = takewhile(lambda pair: pair[0] < count, pairs(settings))
    for number, noise, contrast, texture, images in shown:
        if (noise == 20 and contrast >= noise) or (noise, contrast) == (0, 30):
            for subject in subjects:
                for upright, v4 in zip((False, True), subject.strength(images), strict=True):
                    figure = texture.figure(SCREEN, upright, grow=1)
                    on, off = (float(v4[part].mean()) + _SPONTANEOUS for part in (figure, ~figure))
                    rows.append((number, upright, noise, contrast, subject.name, on / off))
    columns = ["display", "upright", "background_noise", "orientation_contrast", "model", "ratio"]
    return pd.DataFrame(rows, columns=columns)


def run(settings: Settings) -> Outcome:
    choices = with_lesions(PARADIGM, settings, [_v4(INTACT, (), settings)], {})[0]
    table = ratios(settings, 18 if settings.full else 6)
    plot = Plot(
        "V4, figure over ground, with 20° of background noise",
        *("orientation_contrast", "ratio", "model"),
        where="background_noise == 20",
    )
    plots = [plot, *(replace(other, table=choices.table) for other in choices.plots)]
    return Outcome(table, [*ratio_effects(table), *choices.effects], plots, choices.pictures)


def ratio_effects(table: pd.DataFrame) -> list[Effect]:
    """Fig. 7's claims, each beside the lesion that should remove it."""
    conditions = ["model", "background_noise", "orientation_contrast"]
    ratio = table.pivot_table("ratio", ["display", "upright"], conditions)

    def effect(
        name: str, values: pd.Series, criterion: Criterion, unit: str = "figure over ground"
    ) -> Effect:
        return Effect(name, mean_of(values), unit, criterion)

    def segregates(name: str, noise: int, contrast: int, lesion: str) -> list[Effect]:
        intact, cut = (
            effect(name, ratio[model, noise, contrast], at_least(2)) for model in (INTACT, lesion)
        )
        return [intact, lesion_control(intact, cut, lesion)]

    curve = ratio[INTACT, 20]
    rise = 100 * (curve[60] - curve[20]) / (curve.mean().max() - curve[20].mean())
    high = {model: ratio[model, 20].loc[:, 45:].mean(axis=1) for model in _LESIONS}
    return [
        *segregates("without noise, a contrast of 30° segregates the figure", 0, 30, "no V2:V4"),
        effect("at 20° noise, a contrast of 20° does not", curve[20], at_most(1.2)),
        *segregates("at 20° noise, a contrast of 90° does", 20, 90, "no feedback"),
        effect("the ratio saturates near 60°", rise, at_least(80), "% of the rise"),
        effect("cutting V2:V1 does not help", high[INTACT] - high["no V2:V1"], at_least(0)),
        effect("cutting V4:V2 costs more", high["no V2:V1"] - high["no V4:V2"], at_least(0.01)),
        effect("so does cutting both", high["no V2:V1"] - high["no feedback"], at_least(0.01)),
    ]


EXPERIMENT = Experiment(
    "texture",
    "Schmid, Jarvers & Neumann 2023, Fig. 7",
    "Feedback from V4 lifts a figure of contrasting orientation out of a noisy ground.",
    run,
)
