"""The spacing from which flankers no longer crowd a target."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from bipole.measure.intervals import Estimate, resample_repeats

RECOVERY = 2 / 3
"""How far from chance to the lone target's accuracy: that of 70% correct among nine letters."""
RESAMPLES = 300


def _crossing(spacings: NDArray[Any], accuracy: NDArray[Any], chance: float) -> float:
    """The last of `accuracy` is the lone target's."""
    rising = isotonic_regression(accuracy).x
    wanted = chance + RECOVERY * (rising[-1] - chance)
    index = int(np.searchsorted(rising[:-1], wanted))
    if index in (0, len(spacings)):
        return np.inf if index else 0.0
    between = slice(index - 1, index + 1)
    return float(np.exp(np.interp(wanted, rising[between], np.log(spacings[between]))))


def critical_spacings(
    spacings: NDArray[Any], correct: NDArray[Any], chance: float, seed: int = 0
) -> NDArray[Any]:
    """The critical spacing, and then its resamples, from (spacings and lone, repeats, trials) hits.

    It is 0 where even the nearest flankers do not crowd, and infinite where the furthest still do.
    One seed resamples the same trials, so the results of two conditions may be compared in pairs.
    """
    random, trials = np.random.default_rng(seed), correct.shape[-1]
    mixtures = resample_repeats(random, correct.shape[1], RESAMPLES)
    picks = random.multinomial(trials, np.full(trials, 1 / trials), RESAMPLES) / trials
    curves = np.einsum("srt,nr,nt->ns", correct.astype(float), mixtures, picks, optimize=True)
    return np.array([_crossing(spacings, c, chance) for c in (correct.mean((1, 2)), *curves)])


def interval(samples: NDArray[Any]) -> Estimate:
    """The first sample, with the middle 95% of the others. An unknown one counts on both sides."""
    value, rest = float(samples[0]), samples[1:]
    low = np.quantile(np.where(np.isnan(rest), -np.inf, rest), 0.025, method="nearest")
    high = np.quantile(np.where(np.isnan(rest), np.inf, rest), 0.975, method="nearest")
    return Estimate(value, float(min(low, value)), float(max(high, value)))
