"""A linear decoder in closed form, for choosing between the two images of a pair."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ridge(NamedTuple):
    """The weights, and their d' on the training pairs, each predicted from all the others."""

    weights: NDArray[Any]
    sensitivity: float


def fit_differences(pairs: NDArray[Any]) -> Ridge:
    """Ridge regression on (N, 2, features), so that the second of each pair scores higher.

    Features are scaled by their spread over the first images. Leaving one pair out at a time picks
    the penalty.
    """
    spread = pairs[:, 0].astype(float).std(0)
    scale = 1 / (spread + 0.1 * spread.mean() + 1e-12)
    differences = (pairs[:, 1] - pairs[:, 0]) * scale
    values, vectors = np.linalg.eigh(differences @ differences.T)
    fits = []
    for penalty in (values.mean() + 1e-12) * np.geomspace(0.3, 100, 6):
        inverse = vectors / (values + penalty) @ vectors.T
        dual = inverse.sum(1)
        held_out = 1 - dual / inverse.diagonal()
        sensitivity = float(held_out.mean() / (held_out.std() + 1e-12))
        fits.append(Ridge(dual @ differences * scale, sensitivity))
    return max(fits, key=lambda fit: fit.sensitivity)
