"""What the compiled steps of base grouping share."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bipole.compiling import cached_jit

Floats = NDArray[np.float32]
Places = NDArray[np.int32]
Mask = NDArray[np.bool_]

MARGIN = 4
"""Blank pixels around every map, so that no step needs to test for the border."""

compiled = cached_jit(nogil=True, error_model="numpy")
helper: Any = njit(nogil=True, error_model="numpy")


class Links(NamedTuple):
    """Directed links between places, which are indices into a flattened map."""

    source: Places
    target: Places
    strength: Floats


def joined(*parts: Links) -> Links:
    """The links of all `parts`, in order."""
    return Links(*map(np.concatenate, zip(*parts, strict=True)))


def ring(width: int) -> NDArray[np.int64]:
    """The steps to a place's eight neighbours, counter-clockwise from the right."""
    return np.array([1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1])


@helper
def ramp(value: float, ends: tuple[float, float]) -> float:
    """0 at the first end and beyond, 1 at the second and beyond."""
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)
