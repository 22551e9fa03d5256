"""Filtering and resampling of planes."""

import numpy as np

from bipole.models.flow.kernels.bands import in_bands, inline, kernel
from bipole.models.flow.kernels.lanes import LANES, Lanes, interleave, unzip
from bipole.models.flow.kernels.layout import (
    LEFT,
    MARGINS,
    Planes,
    aligned,
    load,
    load_pixels,
    new_planes,
    set_margins,
    size_of,
    store,
    width_of,
    without_margins,
)

_OUTER, _INNER = 0.085, 0.415
"""The weights of the four places that make one of half the resolution."""


@kernel
def _smooth(top: int, bottom: int, out: Planes, planes: Planes, side: float) -> None:
    row, centre = np.zeros((1, 1, planes.shape[2]), np.float32), 1 - 2 * side
    for y in range(top, bottom):
        for c in range(len(out)):
            for x in range(-LANES, width_of(out) + 1, LANES):
                around = load(planes, c, y - 1, x) + load(planes, c, y + 1, x)
                store(row, 0, 0, x, centre * load(planes, c, y, x) + side * around)
            for x in range(0, width_of(out), LANES):
                around = load(row, 0, 0, x - 1) + load(row, 0, 0, x + 1)
                store(out, c, y, x, centre * load(row, 0, 0, x) + side * around)
        set_margins(out, y)


def smooth(planes: Planes, side: float) -> Planes:
    """Blur along both axes with the weights `side`, 1 - 2 `side`, `side`."""
    in_bands(_smooth, len(planes), out := aligned(*planes.shape), planes, side)
    return out


@inline
def _halve_row(out: Planes, y: int, planes: Planes, ring: int, gain: float, row: Planes) -> None:
    """Row `y` at half the resolution. Only the bits in `ring` of a row's number count."""
    a, b, d, e = (2 * y - 1) & ring, (2 * y) & ring, (2 * y + 1) & ring, (2 * y + 2) & ring
    for c in range(len(out)):
        for x in range(-LANES, width_of(planes) + 2, LANES):
            outer = load(planes, c, a, x) + load(planes, c, e, x)
            inner = load(planes, c, b, x) + load(planes, c, d, x)
            store(row, 0, 0, x, gain * _OUTER * outer + gain * _INNER * inner)
        for x in range(0, 2 * width_of(out), 2 * LANES):
            before, left = unzip(load(row, 0, 0, x - 1), load(row, 0, 0, x - 1 + LANES))
            right, after = unzip(load(row, 0, 0, x + 1), load(row, 0, 0, x + 1 + LANES))
            store(out, c, y, x // 2, _OUTER * (before + after) + _INNER * (left + right))
    set_margins(out, y)


@kernel
def _halve(top: int, bottom: int, out: Planes, planes: Planes, gain: float) -> None:
    row = np.zeros((1, 1, planes.shape[2] + LANES), np.float32)
    for y in range(top, bottom):
        _halve_row(out, y, planes, -1, gain, row)


def halved(size: tuple[int, ...]) -> tuple[int, int]:
    """The size of the next coarser scale."""
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def halve(planes: Planes, gain: float = 1.0, out: Planes | None = None) -> Planes:
    """The planes at half the resolution, times `gain`."""
    out = new_planes(len(planes), *halved(size_of(planes))) if out is None else out
    in_bands(_halve, 3 * len(planes), out, planes, gain)
    return out


@kernel
def _mix(top: int, bottom: int, out: Planes, image: Planes, matrix: Planes, halving: bool) -> None:
    width = image.shape[2]
    last_rows, row = (
        np.zeros((3, 4, width + MARGINS), np.float32),
        np.zeros((1, 1, width + MARGINS + LANES), np.float32),
    )
    mixed, ring = (last_rows, 3) if halving else (out, -1)
    for y in range(2 * top - 1, 2 * bottom + 1) if halving else range(top, bottom):
        for x in range(0, width, LANES):
            red, green = load_pixels(image, 0, y, x), load_pixels(image, 1, y, x)
            blue = load_pixels(image, 2, y, x)
            for c in range(3):
                value = matrix[c, 0] * red + matrix[c, 1] * green + matrix[c, 2] * blue
                store(mixed, c, y & ring, x, value)
        set_margins(mixed, y & ring)
        if halving and y % 2 == 0 and y > 2 * top:
            _halve_row(out, y // 2 - 1, mixed, ring, 1.0, row)


def mix_colours(image: Planes, matrix: Planes, out: Planes) -> None:
    """Multiply each pixel of an ordinary grey or RGB `(C, H, W)` array by a 3 x 3 matrix.

    `out` has the image's size, or half of it.
    """
    halving = size_of(out) != image.shape[1:]
    in_bands(_mix, 18 if halving else 4, out, image, matrix, halving)


@kernel
def _double(top: int, bottom: int, out: Planes, planes: Planes, gain: float, width: int) -> None:
    row, wide = (
        np.zeros((1, 1, planes.shape[2]), np.float32),
        np.zeros((1, 1, width + MARGINS), np.float32),
    )
    start = np.uint64(LEFT if out.shape[2] == width else 0)
    for y in range(top, bottom):
        near, far = y // 2, y // 2 + 2 * (y % 2) - 1
        for c in range(len(out)):
            for x in range(-LANES, width_of(planes) + 1, LANES):
                own = load(planes, c, near, x)
                store(row, 0, 0, x, gain * (own + 0.25 * (load(planes, c, far, x) - own)))
            for x in range(0, width_of(planes), LANES):
                own, left, right = (
                    load(row, 0, 0, x),
                    load(row, 0, 0, x - 1),
                    load(row, 0, 0, x + 1),
                )
                first, second = interleave(own + 0.25 * (left - own), own + 0.25 * (right - own))
                store(wide, 0, 0, 2 * x, first)
                store(wide, 0, 0, 2 * x + LANES, second)
            set_margins(wide, 0)
            for at in range(np.uint64(out.shape[2])):
                out[c, y, at] = wide[0, 0, start + at]


def resize(
    planes: Planes, size: tuple[int, int], gain: float = 1.0, margins: bool = True
) -> Planes:
    """Planes of one scale at another. Doubling multiplies them by `gain`, and halving divides.

    Without `margins`, the result is an ordinary array of its own.
    """
    if size_of(planes) == size:
        return planes if margins else without_margins(planes).copy()
    if size_of(planes) > size:
        return resize(halve(planes, 1 / gain), size, gain, margins)
    out = new_planes(len(planes), *size) if margins else aligned(len(planes), *size)
    in_bands(_double, len(planes), out, resize(planes, halved(size), gain), gain, size[1])
    return out


@inline
def _middle(a: Lanes, b: Lanes, c: Lanes, d: Lanes, e: Lanes) -> Lanes:
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


@kernel
def _median(top: int, bottom: int, out: Planes, planes: Planes) -> None:
    row = np.zeros((1, 1, planes.shape[2]), np.float32)
    for y in range(top, bottom):
        for c in range(len(out)):
            for x in range(-LANES, width_of(out) + 2, LANES):
                above = load(planes, c, y - 2, x), load(planes, c, y - 1, x)
                below = load(planes, c, y + 1, x), load(planes, c, y + 2, x)
                store(row, 0, 0, x, _middle(*above, *below, load(planes, c, y, x)))
            for x in range(0, width_of(out), LANES):
                left = load(row, 0, 0, x - 2), load(row, 0, 0, x - 1)
                right = load(row, 0, 0, x + 1), load(row, 0, 0, x + 2)
                store(out, c, y, x, _middle(*left, *right, load(row, 0, 0, x)))
        set_margins(out, y)


def median(planes: Planes) -> Planes:
    """The median of five rows, and then of five columns."""
    in_bands(_median, 1.5 * len(planes), out := aligned(*planes.shape), planes)
    return out
