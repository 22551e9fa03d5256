"""Ink that touches a repeating figure, and that the figure's copy lacks, is no part of it."""

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import Links, Places
from bipole.models.grouping.ink import Ink

EXCESS = 0.4  # The share of a pixel's contrast that the copy must lack.


def attached(
    ink: Ink, owner: Places, number: Places, links: Links, pixels: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Those of `pixels` that are such ink. `number` gives the contour at each place.

    A contour's copy lies at the mean displacement of the links that resemble its strongest.
    """
    width, contrast = ink.contrast.shape[1], ink.contrast.ravel()
    contours = number[owner[pixels]]
    used = np.isin(number[links.target], contours)
    source, target, strength = links.source[used], links.target[used], links.strength[used]
    figure, count = number[target], number.max() + 2  # The last stands for no contour.
    steps = source % width - target % width + 1j * (source // width - target // width)
    order, best = np.argsort(strength), np.zeros(count, complex)
    best[figure[order]] = steps[order]
    like = abs(steps - best[figure]) < 3
    sizes, right, down = (np.bincount(figure, like * v, count) for v in (1, steps.real, steps.imag))
    pixels, contours = pixels[sizes[contours] > 0], contours[sizes[contours] > 0]
    # A copy that falls between two pixels may be found on either.
    dx, dy = (np.rint(v[contours] / sizes[contours] + [[-0.38], [0.38]]) for v in (right, down))
    copies = (pixels + dx + width * dy[:, None]).astype(np.int64)
    excess = contrast[pixels] - contrast.take(copies, mode="clip").max((0, 1))
    return pixels[excess > np.maximum(EXCESS * contrast[pixels], 1.3 * ink.noise)]
