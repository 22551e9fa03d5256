"""Texture segregation: a figure that differs from its ground in orientation alone."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import Tensor

from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import mean_of
from bipole.paradigms.paradigm import (
    Finding,
    Paradigm,
    Pictures,
    Plot,
    Settings,
    displays,
    summarise,
)
from bipole.stimuli.contour_displays import BarTexture
from bipole.stimuli.screen import Screen
from bipole.subjects.protocols import ContourSubject

SCREEN = Screen()
NOISES, CONTRASTS = (0, 10, 20), (10, 20, 30, 45, 60, 90)
OPTIONS = {"spacing": (0.75, 0.875, 1.0), "polarity": (-1.0, 1.0)}
INTERNAL_NOISE = 0.1
"""The SD of the noise on the contrast between the two outlines. A fifth more response is 82%."""


def pairs(settings: Settings) -> Iterator[tuple[int, int, int, BarTexture, Tensor]]:
    """Each display's number, noise and contrast, and its images with the figure lying and upright.

    A display keeps its ground in all conditions. A contrast equal to the noise makes no figure.
    """
    for number, display in enumerate(displays(settings, 6, **OPTIONS)):
        texture = BarTexture(display["spacing"], display["polarity"])
        for noise, contrast in product(NOISES, CONTRASTS):
            images = [
                texture.draw(
                    SCREEN, np.random.default_rng([display["seed"], up]), contrast, noise, up
                )
                for up in (False, True)
            ]
            yield number, noise, contrast, texture, torch.stack(images)


def _evidence(strength: Tensor, texture: BarTexture, upright: bool) -> float:
    """The contrast between the responses on the figure's outline and on the other shape's."""
    own, other = (
        texture.figure(SCREEN, shape, 1) & ~texture.figure(SCREEN, shape, -1)
        for shape in (upright, not upright)
    )
    on, off = (strength[only].abs().mean() for only in (own & ~other, other & ~own))
    return float((on - off) / (on + off + 1e-30))


def run(subject: ContourSubject, settings: Settings) -> Finding:
    """The model is told the two shapes, as people are, and picks that with more contour on it."""
    rows, flat = [], True
    for number, noise, contrast, texture, images in pairs(settings):
        for upright, strength in zip((False, True), subject.strength(images), strict=True):
            accuracy = special.ndtr(_evidence(strength, texture, upright) / INTERNAL_NOISE)
            rows.append((number, upright, noise, contrast, accuracy))
            flat &= not strength.std() > 0
    columns = ["display", "upright", "background_noise", "orientation_contrast", "accuracy"]
    trials = pd.DataFrame(rows, columns=columns)

    def percent(noise: int, *contrasts: int) -> pd.Series:
        chosen = (trials["background_noise"] == noise) & trials["orientation_contrast"].isin(
            contrasts
        )
        return 100 * trials[chosen].groupby(["display", "upright"])["accuracy"].mean()

    found = Effect(
        "a figure of contrasting orientation is found",
        mean_of(percent(0, 45, 60, 90)),
        "% correct",
        at_least(75.0),
    ).given(not flat)
    sees = found.status in ("present", "inconclusive")
    effects = [
        found,
        Effect(
            "in a noisy ground it is found better with more contrast",
            mean_of(percent(20, 60, 90) - percent(20, 30)),
            "points",
            at_least(5.0),
        ).given(sees),
        Effect(
            "noise in the ground makes a moderate contrast harder to see",
            mean_of(percent(0, 30) - percent(20, 30)),
            "points",
            at_least(5.0),
        ).given(sees),
    ]
    return Finding(summarise(trials, columns[2:4], "accuracy"), effects)


def show() -> Pictures:
    return {
        f"Contrast {contrast}°, noise {noise}°": BarTexture().draw(
            SCREEN, np.random.default_rng(0), contrast, noise, False
        )
        for contrast, noise in ((30, 0), (90, 20))
    }


PARADIGM = Paradigm(
    "texture",
    ("contours",),
    "A rectangle of bars differs from the bars around it only in orientation. People see its "
    "outline at once if the change across the outline, the orientation contrast, is larger than "
    "the change from bar to bar elsewhere, the background noise (Nothdurft 1991). Can the model "
    "tell whether the rectangle lies or stands?",
    run,
    show,
    [
        Plot(
            "The share of right answers",
            *("orientation_contrast", "accuracy", "model", "background_noise"),
            reference=0.5,
        )
    ],
)
