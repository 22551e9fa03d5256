"""Scene cuts: pairs of frames that show different things, so that they have no flow.

This is an ordinary test on the frames, and no part of the circuit. The circuit's confidence cannot
serve, since it is as low in a noisy clip as at a cut. The thresholds are ours.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Values = NDArray[np.floating]

_SMALLEST_SIDE = 40
"""In smaller frames, unrelated pictures match by chance."""
_CHANGED = 0.025
_ALIGNED = 0.2
_SHIFTED = 0.3
_FLAT = 0.002
_TILE = 32
_BROAD = 8
"""The flow is averaged over so many cells along each side."""


def is_cut(first: Values, second: Values, flow: Values) -> bool:
    """Whether two `(1, C, H, W)` frames differ in a way that no motion explains.

    They must differ, their edges must not line up under the broad pattern of `flow`, and most of
    their tiles must not be shifted copies. The last test spares motion that the flow has missed.
    """
    if min(first.shape[-2:]) < _SMALLEST_SIDE:
        return False
    # Most pairs are settled on frames reduced to between 100 and 200 pixels.
    step = 2 ** max(0, (min(first.shape[-2:]) // 100).bit_length() - 1)
    small = _greys(first, second, step)
    if abs(_pooled(small[1] - small[0], max(1, 8 // step))).mean() < _CHANGED:
        return False
    # Black bars are the same in every scene.
    (top, bottom), (left, right) = (_with_detail(small, axis) for axis in (2, 1))
    if min(bottom - top, right - left) * step < _SMALLEST_SIDE:
        return False
    small = small[..., top:bottom, left:right]
    inside = (..., slice(top * step, bottom * step), slice(left * step, right * step))
    u, v = flow[0][inside][..., ::step, ::step] / step
    broad = [
        Image.fromarray(np.float32(part / side)).resize((_BROAD, _BROAD), Image.Resampling.BOX)
        for part, side in ((u, right - left), (v, bottom - top))
    ]
    if any(_alignment(s, broad) > _ALIGNED for s in _scales(small, _SMALLEST_SIDE)[::-1]):
        return False
    whole = _greys(first[inside], second[inside], 1)
    return not any(_likeness_of_tiles(scale) > _SHIFTED for scale in _scales(whole, _TILE))


def _summed_rows(values: Values, step: int) -> Values:
    """The sums of `step` rows each, transposed. Slices add several times as fast as `sum` does."""
    end = values.shape[-2] // step * step
    return reduce(np.add, (values[..., n:end:step, :] for n in range(step))).swapaxes(-1, -2)


def _pooled(values: Values, step: int) -> Values:
    return _summed_rows(_summed_rows(values, step), step) / step**2


def _greys(first: Values, second: Values, step: int) -> Values:
    """Both frames, pooled. The channels are added before the columns, as they may lie between."""
    greys = (reduce(np.add, _summed_rows(f[0], step)) / f.shape[1] for f in (first, second))
    return np.stack([_summed_rows(grey, step) for grey in greys]) / step**2


def _with_detail(pair: Values, axis: int) -> tuple[int, int]:
    spread = abs(pair - pair.mean(axis, keepdims=True)).mean(axis).max(0)
    lines = np.flatnonzero(spread > _FLAT)
    return (int(lines[0]), int(lines[-1]) + 1) if len(lines) else (0, 0)


def _scales(pair: Values, smallest: int) -> list[Values]:
    if min(pair.shape[-2:]) < smallest:
        return []
    return [pair, *_scales(_pooled(pair, 2), smallest)]


def _alignment(pair: Values, flow: list[Image.Image]) -> float:
    """The mean cosine between the frames' gradients, under a flow in sides of the frame."""
    height, width = pair.shape[1:]
    u, v = (np.asarray(part.resize((width, height), Image.Resampling.BILINEAR)) for part in flow)
    x, y = np.arange(width) + width * u, np.arange(height)[:, None] + height * v
    within = (abs(x + 0.5 - width / 2) < width / 2) & (abs(y + 0.5 - height / 2) < height / 2)
    slopes = np.stack(np.gradient([pair[0], _sample(pair[1], x, y)], axis=(1, 2)), 1)
    slopes *= within / (np.sqrt(np.square(slopes).sum(1, keepdims=True)) + _FLAT)
    return float(2 * (slopes[0] * slopes[1]).sum() / (np.square(slopes).sum() + 1e-9))


def _sample(plane: Values, x: Values, y: Values) -> Values:
    """Interpolate bilinearly. The border repeats."""
    x, y = x.clip(0, plane.shape[1] - 1.001), y.clip(0, plane.shape[0] - 1.001)
    column, row = x.astype(int), y.astype(int)
    top, bottom = (
        plane[at, column] + (x - column) * (plane[at, column + 1] - plane[at, column])
        for at in (row, row + 1)
    )
    return top + (y - row) * (bottom - top)


def _likeness_of_tiles(pair: Values) -> float:
    """The peak of phase correlation, from 0 to 1, that two in five tiles reach."""
    tops, lefts = (
        np.linspace(0, side - _TILE, min(most, 2 * side // _TILE - 1)).astype(int)
        for side, most in zip(pair.shape[-2:], (4, 5), strict=True)
    )
    tiles = np.stack([pair[:, y : y + _TILE, x : x + _TILE] for y in tops for x in lefts], 1)
    window, frequency = np.hanning(_TILE + 1)[:-1], np.fft.fftfreq(_TILE) ** 2
    spectra = np.fft.fft2((tiles - tiles.mean((2, 3), keepdims=True)) * window * window[:, None])
    cross = spectra[0] * spectra[1].conj() * (frequency + frequency[:, None])
    # Weak frequencies count less, or the noise in them would drown a grating.
    cross = cross / (abs(cross) + 0.3 * abs(cross).mean((1, 2), keepdims=True) + 1e-9)
    peaks = np.fft.ifft2(cross).real.max((1, 2)) / (abs(cross).mean((1, 2)) + 1e-9)
    return float(np.quantile(peaks, 0.6))
