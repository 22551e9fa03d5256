"""A figure that differs from its ground in orientation alone (Nothdurft 1991)."""

from itertools import product

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.circuit import resize
from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.measure.psychometric import fit_threshold
from bipole.models.texture import TextureModel
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli.bars import figure_mask, orientation_texture

_LESIONS = {
    "intact": (),
    "no V2:V1": ("V2:V1",),
    "no V4:V2": ("V4:V2",),
    "feedforward": ("feedback",),
}
_NOISES = (0, 20)
_CONTRASTS = (20, 30, 45, 60, 75, 90)
_DECISION_CONTRASTS = (4, 8, 12, 16, 20, 25, 32, 45)
_SPONTANEOUS = 5e-4
"""V4's resting rate. Without it a uniform ground is silent, and the ratio has no value."""


def _ratio(v4: Tensor, upright: bool) -> float:
    """The paper's measure: activity on the figure and its outline, over that on the ground."""
    figure = figure_mask(upright, grow=1)
    return float((v4[figure].mean() + _SPONTANEOUS) / (v4[~figure].mean() + _SPONTANEOUS))


def _looks_upright(v4: Tensor) -> bool:
    """Which of the two possible outlines holds more activity."""
    outline = figure_mask(True, grow=1) & ~figure_mask(True, grow=-1)
    return bool(v4[outline].sum() > v4[outline.T].sum())


def run(settings: Settings, preset: str = "bars") -> Outcome:
    models = {name: TextureModel(preset, cut).to(settings.device) for name, cut in _LESIONS.items()}
    random = np.random.default_rng(settings.seed)

    def v4(model: str, images: list[Tensor]) -> Tensor:
        with torch.no_grad():
            activity = models[model](torch.cat(images).to(settings.device)).mean(1, keepdim=True)
        return resize(activity, images[0].shape[-2:])[:, 0].cpu()

    rows, pictures = [], {}
    shapes = [False, True] * (8 if settings.full else 2)
    for noise in _NOISES:
        # Each contrast is shown on the same grounds, so that the curves are smooth.
        seeds = random.integers(2**32, size=len(shapes))
        for contrast in _CONTRASTS:
            images = [
                orientation_texture(contrast, noise, upright, np.random.default_rng(seed))
                for upright, seed in zip(shapes, seeds, strict=True)
            ]
            for model in models:
                maps = v4(model, images)
                rows += [
                    (noise, contrast, model, upright, _ratio(m, upright))
                    for m, upright in zip(maps, shapes, strict=True)
                ]
                if (contrast, model) == (60, "intact"):
                    both = torch.cat([images[0][0, 0], maps[0] / maps[0].max()], 1)
                    pictures[f"Noise {noise}°, contrast 60°: display and V4"] = both.numpy()
    columns = ["background_noise", "orientation_contrast", "model", "upright", "ratio"]
    table = pd.DataFrame(rows, columns=columns)

    choices, shapes = [], [False, True] * (16 if settings.full else 4)
    for noise, contrast in product(_NOISES, _DECISION_CONTRASTS):
        images = [orientation_texture(contrast, noise, upright, random) for upright in shapes]
        answers = zip(v4("intact", images), shapes, strict=True)
        choices += [(noise, contrast, _looks_upright(m) == upright) for m, upright in answers]
    decisions = pd.DataFrame(
        choices, columns=["background_noise", "orientation_contrast", "correct"]
    )

    plots = [
        *(
            Plot(
                f"V4, figure over ground, with {noise}° of background noise",
                *("orientation_contrast", "ratio", "model"),
                table=table[table["background_noise"] == noise],
            )
            for noise in reversed(_NOISES)
        ),
        Plot(
            "Lying or upright?",
            "orientation_contrast",
            "correct",
            "background_noise",
            reference=0.75,
            table=decisions,
        ),
    ]
    return Outcome(table, [*_ratio_effects(table), _decision_effect(decisions)], plots, pictures)


def _ratio_effects(table: pd.DataFrame) -> list[Effect]:
    clean, noisy = (
        table[table["background_noise"] == noise].pivot_table(
            "ratio", "orientation_contrast", "model"
        )
        for noise in _NOISES
    )
    high, curve = noisy.loc[45:].mean(), noisy["intact"]
    rise = (curve[60] - curve[20]) / (curve.max() - curve[20])
    lowest = max(high["no V4:V2"], high["feedforward"])
    ratios = {
        "without noise, a contrast of 30° segregates the figure": (
            clean["intact"][30],
            at_least(2),
        ),
        "at 20° noise, a contrast of 20° does not": (curve[20], at_most(1.2)),
        "at 20° noise, a contrast of 90° does": (curve[90], at_least(2)),
        "cutting V2:V1 does not help": (high["intact"] - high["no V2:V1"], at_least(0)),
        "cutting V4:V2, or all feedback, costs more": (high["no V2:V1"] - lowest, at_least(0.01)),
    }
    return [
        *(
            Effect(name, range_of(v), "figure over ground", rule)
            for name, (v, rule) in ratios.items()
        ),
        Effect("the ratio saturates near 60°", range_of(100 * rise), "% of its rise", at_least(80)),
    ]


def _decision_effect(decisions: pd.DataFrame) -> Effect:
    clean, noisy = (
        fit_threshold(trials["orientation_contrast"], trials["correct"]).value
        for _, trials in decisions.groupby("background_noise")
    )
    name = "the threshold for the figure's orientation rises with noise"
    return Effect(name, range_of(noisy - clean), "degrees", Criterion(1, 90))


EXPERIMENT = Experiment(
    "texture",
    "Schmid, Jarvers & Neumann 2023, Fig. 7",
    "Feedback from V4 lifts a figure of contrasting orientation out of a noisy ground.",
    run,
)
