"""How well a model's curve agrees with people's, and how well people agree with each other."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SPLITS = 200


@dataclass(frozen=True)
class Agreement:
    """The correlation with people over conditions, its noise ceiling, and the RMS error."""

    agreement: float = math.nan
    ceiling: float = math.nan
    error: float = math.nan
    unit: str = ""


def correlation(first: ArrayLike, second: ArrayLike) -> float:
    """Pearson's r over the conditions that both have. It is NaN for a flat curve."""
    both = np.array([first, second], float)
    both = both[:, np.isfinite(both).all(0)]
    if both.shape[1] < 3 or (np.ptp(both, axis=1) < 1e-9).any():
        return math.nan
    return float(np.corrcoef(both)[0, 1])


def rms(differences: ArrayLike) -> float:
    """The root mean square of the known values."""
    return float(pd.Series(np.ravel(differences)).pow(2).mean() ** 0.5)


def error_after_fit(predictor: ArrayLike, people: ArrayLike) -> float:
    """The RMS error in people's units, once `predictor` is mapped to them by a rising line."""
    r = correlation(predictor, people)
    return float(np.nanstd(np.asarray(people, float)) * (1 - max(r, 0) ** 2) ** 0.5)


def noise_ceiling(*experiments: pd.DataFrame) -> float:
    """The correlation of one half of the observers with the other, corrected by Spearman-Brown.

    Each experiment has a row for each observer and a column for each condition. The result is the
    mean over random splits, and NaN without two observers.
    """
    random, found = np.random.default_rng(0), []
    tables = [table for table in experiments if len(table) > 1]
    for _ in range(SPLITS if tables else 0):
        shuffled = [table.iloc[random.permutation(len(table))] for table in tables]
        halves = (np.concatenate([t.iloc[start::2].mean() for t in shuffled]) for start in (0, 1))
        found.append(correlation(*halves))
    r = pd.Series(found, dtype=float).mean()
    return float(2 * r / (1 + r)) if r > 0 else float(r)
