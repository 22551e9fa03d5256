"""Psychometric functions, fitted by maximum likelihood."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from bipole.measure.intervals import resample_repeats

RESAMPLES = 400


def fit_cumulative_gaussian(levels: ArrayLike, proportions: ArrayLike) -> tuple[float, float]:
    """The mean and SD of a rising curve through the proportions of one of two responses.

    The mean is the point of subjective equality.
    """
    x, p = np.asarray(levels, float), np.asarray(proportions, float)
    middle, span = x.mean(), np.ptp(x)

    def cost(guess: NDArray[Any]) -> float:
        z = ((x - middle) / span - guess[0]) / np.exp(guess[1])
        return -float(p @ special.log_ndtr(z) + (1 - p) @ special.log_ndtr(-z))

    mean, log_sd = optimize.minimize(cost, [0.0, -1.5], bounds=[(-2, 2), (-6, 3)], tol=1e-12).x
    return float(middle + span * mean), float(span * np.exp(log_sd))


@dataclass(frozen=True)
class Threshold:
    """The level halfway from chance to perfect, with a 95% interval. Nothing is extrapolated.

    Infinity stands for "not reached at any tested level". A threshold at or below the smallest
    level is given as that level.
    """

    value: float
    low: float
    high: float

    @property
    def reached(self) -> bool:
        return math.isfinite(self.value)


def _thresholds(
    levels: NDArray[Any], hits: NDArray[Any], counts: NDArray[Any], chance: float
) -> NDArray[Any]:
    """For each row of `hits`, where the likeliest Weibull curve on a fine grid is halfway.

    The curve's ceiling is free, because a crowded observer levels off well short of perfect.
    """
    axes = (
        np.geomspace(levels[0] / 4, levels[-1] * 4, 240),
        np.geomspace(0.7, 6, 10),
        (1 - chance)
        * np.array([0.05, 0.2, 0.35, 0.45, 0.55, 0.62, 0.7, 0.78, 0.85, 0.91, 0.96, 0.998]),
    )
    scale, slope, rise = (axis.reshape(-1, 1) for axis in np.meshgrid(*axes))
    criterion = (1 + chance) / 2
    curves = chance - rise * np.expm1(-((levels / scale) ** slope))
    best = (hits @ np.log(curves).T + (counts - hits) @ np.log1p(-curves).T).argmax(1)
    share = np.minimum((criterion - chance) / rise[best, 0], 1 - 1e-12)
    crossing = scale[best, 0] * (-np.log1p(-share)) ** (1 / slope[best, 0])
    # A rising curve says nothing of an observer who is below the criterion at the largest level.
    reached = (curves[best, -1] >= criterion) & (hits[:, -1] >= criterion * counts[-1])
    return np.where(reached, np.maximum(crossing, levels[0]), np.inf)


def fit_threshold(
    levels: ArrayLike, correct: ArrayLike, seed: int = 0, chance: float = 0.5
) -> Threshold:
    """Fit responses, (repeats, trials), to trials at `levels`.

    The interval resamples the trials within each level, and the repeats.
    """
    responses = np.atleast_2d(np.asarray(correct, float))
    tested, which, counts = np.unique(levels, return_inverse=True, return_counts=True)
    random, repeats = np.random.default_rng(seed), len(responses)
    resampled = resample_repeats(random, repeats, RESAMPLES) @ responses
    hits = np.empty((RESAMPLES, len(tested)))
    for level, count in enumerate(counts):
        picks = random.choice(np.flatnonzero(which == level), (RESAMPLES, count))
        hits[:, level] = np.take_along_axis(resampled, picks, 1).sum(1).clip(0, count)
    observed = np.bincount(which, responses.mean(0))
    value, *others = _thresholds(tested, np.vstack([observed, hits]), counts, chance)
    low, high = np.quantile(others, [0.025, 0.975], method="nearest")
    return Threshold(float(value), float(min(low, value)), float(max(high, value)))


def fit_observer(levels: ArrayLike, correct: ArrayLike, chance: float = 0.5) -> Threshold:
    """Fit one person's trials, at any levels above 0, so that a staircase serves too.

    The curve is Weibull's with up to 6% lapses, and the interval is that of the profile likelihood.
    """
    tested, which, counts = np.unique(levels, return_inverse=True, return_counts=True)
    hits = np.bincount(which, np.asarray(correct, float))
    candidates = np.geomspace(tested[0] / 4, tested[-1] * 4, 400)
    profile = np.full(len(candidates), -np.inf)
    for slope, lapse in product(np.geomspace(0.5, 8, 17), (0.001, 0.02, 0.04, 0.06)):
        rise = 1 - chance - lapse
        growth = (tested / candidates[:, None]) ** slope * np.log1p(-(1 - chance) / 2 / rise)
        curves = chance - rise * np.expm1(growth)
        profile = np.maximum(profile, np.log(curves) @ hits + np.log1p(-curves) @ (counts - hits))
    likely = candidates[profile >= profile.max() - special.chdtri(1, 0.05) / 2]
    best, high = (
        v if v <= tested[-1] else math.inf for v in (candidates[profile.argmax()], likely[-1])
    )
    return Threshold(float(best), float(min(likely[0], tested[-1])), float(high))
