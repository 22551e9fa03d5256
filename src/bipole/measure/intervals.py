"""Intervals: for means over displays, and for scores where every decoder answers every trial."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


@dataclass(frozen=True)
class Estimate:
    """A mean and its interval."""

    value: float
    low: float
    high: float

    def in_percent(self) -> "Estimate":
        """A share, or a difference between shares, in hundredths."""
        return Estimate(100 * self.value, 100 * self.low, 100 * self.high)


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def _margin(scores: NDArray[Any], alpha: float) -> float:
    """Half the width of the interval for the mean of (repeats, trials) scores.

    Trials and repeats are both random effects. Each of the two variances gets the t quantile of
    its own degrees of freedom, as in Banerjee's solution to the Behrens-Fisher problem. Pooling
    the degrees of freedom instead trusts a few repeats that happen to agree, and covers too little.
    """
    repeats, trials = scores.shape
    by_trial, by_repeat = scores.mean(0), scores.mean(1)
    from_trials = by_trial.var(ddof=1) / trials
    if repeats == 1:
        return float(special.stdtrit(trials - 1, 1 - alpha / 2) * from_trials**0.5)
    residual = scores - by_trial - by_repeat[:, None] + scores.mean()
    shared = (residual**2).sum() / ((repeats - 1) * (trials - 1)) / scores.size
    # Both variances contain the residual's. It is taken from the one that is known better.
    variances = np.array([max(from_trials - shared, 0), by_repeat.var(ddof=1) / repeats])
    quantiles = special.stdtrit([trials - 1, repeats - 1], 1 - alpha / 2)
    return float(max(quantiles**2 @ variances, quantiles[0] ** 2 * from_trials) ** 0.5)


def mean_difference(differences: NDArray[Any], alpha: float = 0.05) -> Estimate:
    """The mean of paired differences in accuracy, (repeats, trials), with a t interval.

    Near the ceiling errors are rare and skewed, and a few identical answers must not pass for
    certainty. So the margin has a continuity correction, and that for no discordant trial at all is
    added to it in quadrature.
    """
    mean, trials = float(differences.mean()), differences.shape[1]
    least = 1 - (alpha / 2) ** (1 / trials)
    margin = float(np.hypot(_margin(differences.astype(float), alpha) + 1 / trials, least))
    return Estimate(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))


def accuracy(correct: NDArray[Any], alpha: float = 0.05) -> Estimate:
    """The share correct in (repeats, trials), with Wilson's interval.

    Disagreement between repeats lowers the effective number of trials, which widens the interval.
    """
    p, trials = float(correct.mean()), correct.shape[1]
    spread = special.ndtri(1 - alpha / 2) ** 2 / trials
    if 0 < p < 1:
        spread = max(spread, _margin(correct.astype(float), alpha) ** 2 / (p * (1 - p)))
    centre = (p + spread / 2) / (1 + spread)
    margin = (spread * p * (1 - p) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Estimate(p, max(min(centre - margin, p), 0.0), min(max(centre + margin, p), 1.0))


def resample_repeats(random: np.random.Generator, repeats: int, count: int) -> NDArray[Any]:
    """(count, repeats) weights that draw the mean over the repeats from its t distribution.

    Resampling a few repeats with replacement would understate their spread.
    """
    scale = np.sqrt(repeats * random.chisquare(max(repeats - 1, 1), (count, 1)))
    weights = random.standard_normal((count, repeats)) / scale
    return weights - weights.mean(1, keepdims=True) + 1 / repeats


def mean_of(values: ArrayLike) -> Estimate:
    """The mean over displays, with a 95% t interval. It is NaN if over a quarter of them are."""
    given = np.asarray(values, float).ravel()
    known = given[np.isfinite(given)]
    if len(known) < max(0.75 * len(given), 2):
        return UNKNOWN
    mean, margin = float(known.mean()), _margin(known[None], 0.05)
    return Estimate(mean, mean - margin, mean + margin)


def range_of(values: ArrayLike) -> Estimate:
    """The mean of a few cases, with their range as the interval: all must meet a criterion."""
    given = np.asarray(values, float)
    return Estimate(float(given.mean()), float(given.min()), float(given.max()))
