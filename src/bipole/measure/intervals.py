"""Intervals for scores on a crossed design: every decoder repeat answers every trial."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from scipy import special

CHANCE = 0.5


@dataclass(frozen=True)
class Estimate:
    """A mean and its interval."""

    value: float
    low: float
    high: float


def _variance(scores: NDArray[Any]) -> tuple[float, float]:
    """The variance of the mean of (repeats, trials) scores, and its degrees of freedom.

    Trials and repeats are both random effects; the degrees of freedom are Satterthwaite's.
    """
    repeats, trials = scores.shape
    by_trial, by_repeat = scores.mean(0), scores.mean(1)
    from_trials = by_trial.var(ddof=1) / trials
    if repeats == 1:
        return from_trials, trials - 1
    residual = scores - by_trial - by_repeat[:, None] + scores.mean()
    shared = (residual**2).sum() / ((repeats - 1) * (trials - 1)) / scores.size
    from_repeats = max(by_repeat.var(ddof=1) / repeats - shared, 0.0)
    variance = from_trials + from_repeats
    if variance < 1e-18:
        return 0.0, trials - 1
    return variance, variance**2 / (from_trials**2 / (trials - 1) + from_repeats**2 / (repeats - 1))


def mean_difference(differences: NDArray[Any], alpha: float = 0.05) -> Estimate:
    """The mean of paired differences in accuracy, (repeats, trials), with a t interval.

    The interval is never narrower than one discordant trial would make it, so that a few
    identical answers do not pass for certainty.
    """
    variance, freedom = _variance(differences.astype(float))
    error = max(variance**0.5, 1 / differences.shape[1])
    mean, margin = float(differences.mean()), special.stdtrit(freedom, 1 - alpha / 2) * error
    return Estimate(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))


def accuracy(correct: NDArray[Any], alpha: float = 0.05) -> Estimate:
    """The share correct in (repeats, trials), with Wilson's interval.

    Disagreement between repeats lowers the effective number of trials, which widens the interval.
    """
    p, trials = float(correct.mean()), correct.shape[1]
    variance, freedom = _variance(correct.astype(float))
    spread = special.ndtri(1 - alpha / 2) ** 2 / trials
    if variance:
        spread = max(
            spread, special.stdtrit(freedom, 1 - alpha / 2) ** 2 * variance / (p * (1 - p))
        )
    centre = (p + spread / 2) / (1 + spread)
    margin = (spread * p * (1 - p) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Estimate(p, max(min(centre - margin, p), 0.0), min(max(centre + margin, p), 1.0))
