"""Mosaics of textures with known regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def mosaic(
    tiles: Sequence[NDArray[Any]], regions: int, seed: int, size: int = 384, islands: int = 0
) -> tuple[NDArray[Any], NDArray[Any]]:
    """An image of ``regions`` different ``(H, W)`` tiles with wavy borders, and its labels.

    The last ``islands`` regions are small, about 48 to 80 pixels across, and lie on the others.
    """
    random = np.random.default_rng(seed)
    layouts = random.uniform(0.1, 0.9, (8, regions, 2)) * size
    gaps = np.linalg.norm(layouts[:, :, None] - layouts[:, None], axis=-1) + size * np.eye(regions)
    centres = layouts[gaps.min((1, 2)).argmax()]
    waves = ndimage.gaussian_filter(random.normal(size=(2, size, size)), size / 12, axes=(1, 2))
    places = np.mgrid[:size, :size] + waves * size / 30 / waves.std()
    distances = np.linalg.norm(places - centres[:, :, None, None], axis=1)
    labels = distances[: regions - islands].argmin(0)
    for label in range(regions - islands, regions):
        labels[distances[label] < random.uniform(24, 40)] = label
    crops = []
    for index in random.permutation(len(tiles))[:regions]:
        top, left = (random.integers(n - size + 1) for n in tiles[index].shape)
        crops.append(tiles[index][top : top + size, left : left + size])
    return np.choose(labels, crops), labels
