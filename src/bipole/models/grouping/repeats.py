"""Similarity: links between a small figure and a copy of it nearby, in any direction.

Oriented cells describe each point of a figure. The displacements at which most points find a like
point are tried one by one. A link needs the whole of both contours to match, and most of what lies
around them. It is stronger the more figures nearby repeat at the same displacement.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.circuit.kernels import gabor
from bipole.circuit.steerable import ORIENTATIONS
from bipole.models.grouping.arrays import MARGIN, Floats, Links, Places, compiled, helper, ramp
from bipole.models.grouping.ink import Ink
from bipole.models.grouping.parameters import GroupingParameters

DISPLACEMENTS = 8  # The most that are tried in one image.
NEAREST = 3.5  # Shorter displacements match a stroke with itself.
GRID = 6.0  # The spacing of the maps on which matches are pooled, at the standard eccentricity.
FIGURE_AREA = 12.0  # The area of a typical figure on those maps.


class _Points(NamedTuple):
    """The points of small figures. `colour` is the unit direction of their figure's contrast."""

    y: NDArray[np.int64]
    x: NDArray[np.int64]
    orientation: NDArray[np.int64]
    figure: NDArray[np.int64]
    colour: Floats
    exact: NDArray[np.complex64]
    """The centre of the contrast at each point, x + iy, to a fraction of a pixel."""
    normal: NDArray[np.complex64]
    """The unit vector across the contour."""


def link_repeats(ink: Ink, number: Places, p: GroupingParameters, scale: float) -> Links:
    """`number` gives the contour at each place, or -1."""
    points = _points(ink, number, p.figure * scale)
    reach, slack = int(p.proximity[0] * scale), max(1.0, 0.75 * scale)
    border = reach + 4 * int(slack + 1)
    size = np.add(ink.contrast.shape, 2 * border)
    y, x = points.y + border, points.x + border
    near, nearest = _neighbourhoods(y, x, points.orientation, *size, slack)
    votes = _votes(y, x, points.orientation, near, reach)
    steps, closeness = _peaks(votes, (p.proximity[0] * scale, p.proximity[1] * scale), slack)
    cells = (np.stack([points.y, points.x]) / (GRID * scale)).astype(np.int64)
    shape = np.add(cells.max(1, initial=0), 1)
    patch, pool = ([_gaussian(int(n), sd / GRID) for n in shape] for sd in (p.patch, p.pool))
    cell = cells[0] * shape[1] + cells[1]

    def pooled(values: Floats, weights: list[Floats]) -> Floats:
        maps = _binned(values, cell, shape.prod()).reshape(-1, *shape)
        return (weights[0] @ maps @ weights[1]).reshape(len(maps), shape.prod())[:, cell]

    rough, partner = _matches(y, x, *points[2:4], near, nearest, steps, round(slack))
    match = _sharpened(
        rough, partner, points.figure, points.exact, points.normal, *p.precision, max(scale, 1.0)
    )
    density = pooled(np.ones((1, len(y)), np.float32), patch)
    context = pooled(match.max(1), patch) / density
    fit = _fits(rough, match, partner, context, *points[3:5], p.likeness, p.context)
    area = 2 * np.pi * (p.patch / GRID) ** 2 / density / FIGURE_AREA
    per_figure = np.maximum(p.patch * 2.5 * scale / np.hypot(*steps.T), 1)[:, None]
    support = (pooled(fit.mean(1) * area, pool) * per_figure / p.half_support) ** 3
    gain = p.repeat_strength * closeness[:, None] * support / (1 + support)
    strength = (fit * match * gain[:, None]).astype(np.float32)
    kept = np.nonzero(strength > 1e-3 * p.repeat_strength)
    places = (points.y * ink.contrast.shape[1] + points.x).astype(np.int32)
    return Links(places[partner[kept]], places[kept[2]], strength[kept])


@cache
def _gaussian(size: int, sd: float) -> Floats:
    steps = np.arange(size)
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / sd) ** 2)
    return np.where(weights > 1e-3, weights, 0).astype(np.float32)


@cache
def _fields() -> Floats:
    """The even and then the odd fields of the oriented cells, one in each column."""
    fields = [gabor(ORIENTATIONS, 5.0, MARGIN / 3, odd=odd).flatten(1) for odd in (False, True)]
    return np.concatenate(fields).T.copy()


def _points(ink: Ink, number: Places, largest: float) -> _Points:
    places = np.flatnonzero(number >= 0)
    y, x = np.divmod(places, ink.contrast.shape[1])
    small = _spans(y, x, number[places]) <= largest
    y, x, figure = y[small], x[small], number[places[small]].astype(np.int64)
    patches = np.lib.stride_tricks.sliding_window_view(ink.contrast, (2 * MARGIN + 1,) * 2)
    patches = patches[y - MARGIN, x - MARGIN]
    simple = np.square(patches.reshape(-1, len(_fields())) @ _fields())
    doubled = np.exp(2j * np.pi * np.arange(2 * ORIENTATIONS) / ORIENTATIONS).astype(np.complex64)
    angle = np.angle(simple @ doubled) / 2
    orientation = np.rint(angle * ORIENTATIONS / np.pi).astype(np.int64) % ORIENTATIONS
    core = np.square(patches[:, MARGIN - 1 : MARGIN + 2, MARGIN - 1 : MARGIN + 2].reshape(-1, 9))
    offsets = (np.arange(-1, 2) + 1j * np.arange(-1, 2)[:, None]).ravel()
    exact = x + 1j * y + core @ offsets / (core.sum(1) + 1e-30)
    # Outlines of surfaces get channels of their own, so that they resemble no stroke.
    colour, solid = ink.colour[:, y, x], ink.surfaces[y, x]
    colour = _binned(
        np.vstack([colour * ~solid, colour * solid]), figure, figure.max(initial=0) + 1
    )
    colour /= np.sqrt(np.square(colour).sum(0)) + 1e-30
    normal = 1j * np.exp(-1j * angle)
    return _Points(y, x, orientation, figure, colour, exact.astype("c8"), normal.astype("c8"))


@compiled
def _binned(values: Floats, bins: NDArray[np.int64], count: int) -> Floats:
    """The sums of each row of `values` by bin."""
    sums = np.zeros((len(values), count), np.float32)
    for row in range(len(values)):
        for n in range(len(bins)):
            sums[row, bins[n]] += values[row, n]
    return sums


@compiled
def _spans(y: NDArray[np.int64], x: NDArray[np.int64], number: Places) -> Floats:
    """For each point, the greatest extent of its contour along a row, a column or a diagonal."""
    count = number.max() + 1 if len(number) else 0
    spans = np.zeros(len(y), np.float32)
    for down, right in ((0.0, 1.0), (1.0, 0.0), (0.707, 0.707), (0.707, -0.707)):
        low, high = np.full(count, np.inf), np.full(count, -np.inf)
        for n, k in enumerate(number):
            along = down * y[n] + right * x[n]
            low[k], high[k] = min(low[k], along), max(high[k], along)
        for n, k in enumerate(number):
            spans[n] = max(spans[n], high[k] - low[k])
    return spans


@compiled
def _neighbourhoods(
    y: NDArray[np.int64],
    x: NDArray[np.int64],
    orientation: NDArray[np.int64],
    height: int,
    width: int,
    slack: float,
) -> tuple[NDArray[np.uint8], Places]:
    """For each orientation and place, how like the likest point is, to 255, and which that is."""
    near = np.zeros((ORIENTATIONS, height, width), np.uint8)
    nearest = np.empty((ORIENTATIONS, height, width), np.int32)
    radius = int(1.9 * slack)
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            closeness = 1 - 0.16 * ((dy * dy + dx * dx) / slack**2) ** 1.5
            for turn in (-1, 0, 1):
                value = int(255 * closeness * (0.8 if turn else 1.0))
                for n in range(len(y)):
                    cell = (orientation[n] + turn) % ORIENTATIONS, y[n] + dy, x[n] + dx
                    if value > near[cell]:
                        near[cell], nearest[cell] = value, n
    return near, nearest


@compiled
def _votes(
    y: NDArray[np.int64],
    x: NDArray[np.int64],
    orientation: NDArray[np.int64],
    near: NDArray[np.uint8],
    reach: int,
) -> NDArray[np.uint32]:
    """The summed likeness at each displacement. That of zero is at `[reach, reach]`."""
    side = 2 * reach + 1
    votes = np.zeros((side, side), np.uint32)
    for n in range(len(y)):
        for dy in range(reach + 1):
            row, seen = votes[reach + dy], near[orientation[n], y[n] + dy, x[n] - reach :]
            for dx in range(side):
                row[dx] += seen[dx]
    for dy in range(1, reach + 1):
        for dx in range(side):
            votes[reach - dy, dx] = votes[reach + dy, side - 1 - dx]
    return votes


@compiled
def _peaks(
    votes: NDArray[np.uint32], proximity: tuple[float, float], slack: float
) -> tuple[NDArray[np.int64], Floats]:
    """The best displacements `(N, 2)`, one of each opposite pair, and how near each is."""
    reach, apart = len(votes) // 2, int(2 * slack)
    steps, closeness = np.zeros((DISPLACEMENTS, 2), np.int64), np.zeros(DISPLACEMENTS, np.float32)
    scores = np.zeros(DISPLACEMENTS)
    for dy in range(reach + 1):
        for dx in range(-reach if dy else 1, reach + 1):
            y, x, distance = reach + dy, reach + dx, np.hypot(dy, dx)
            score, worst = votes[y, x] * ramp(distance, proximity), scores.argmin()
            if distance < NEAREST or score <= scores[worst]:
                continue
            others = votes[y - apart : y + apart + 1, max(x - apart, 0) : x + apart + 1]
            if others.argmax() == apart * others.shape[1] + min(x, apart):
                steps[worst, 0], steps[worst, 1] = dy, dx
                scores[worst], closeness[worst] = score, ramp(distance, proximity)
    return steps[scores > 0], closeness[scores > 0]


@compiled
def _matches(
    y: NDArray[np.int64],
    x: NDArray[np.int64],
    orientation: NDArray[np.int64],
    figure: NDArray[np.int64],
    near: NDArray[np.uint8],
    nearest: Places,
    steps: NDArray[np.int64],
    slack: int,
) -> tuple[Floats, Places]:
    """Each point's likeness to its partner, and which that is: `(displacements, 2 ways, points)`.

    Each contour may move as a whole by `slack`, so figures need not be evenly spaced.
    """
    match = np.zeros((len(steps), 2, len(y)), np.float32)
    partner = np.zeros((len(steps), 2, len(y)), np.int32)
    count = figure.max() + 1 if len(y) else 0
    for k in range(len(steps)):
        for way in range(2):
            dy, dx = steps[k, 0] * (1 - 2 * way), steps[k, 1] * (1 - 2 * way)
            totals = np.zeros((count, 9), np.int64)
            for n in range(len(y)):
                for move in range(9):
                    to = y[n] + dy + (move // 3 - 1) * slack, x[n] + dx + (move % 3 - 1) * slack
                    totals[figure[n], move] += near[orientation[n], to[0], to[1]]
            best = np.zeros(count, np.int64)
            for f in range(count):
                best[f] = totals[f].argmax()
                if totals[f, 4] > 0.9 * totals[f, best[f]]:
                    best[f] = 4
            for n in range(len(y)):
                move = best[figure[n]]
                to = y[n] + dy + (move // 3 - 1) * slack, x[n] + dx + (move % 3 - 1) * slack
                value = near[orientation[n], to[0], to[1]]
                if value > 0:
                    other = nearest[orientation[n], to[0], to[1]]
                    if figure[other] != figure[n]:
                        match[k, way, n], partner[k, way, n] = value / 255, other
    return match, partner


@compiled
def _sharpened(
    rough: Floats,
    partner: Places,
    figure: NDArray[np.int64],
    exact: NDArray[np.complex64],
    normal: NDArray[np.complex64],
    distance: float,
    degrees: float,
    scale: float,
) -> Floats:
    """Judge the matches anew by their exact places and angles, less their contour's mean shift."""
    match, count = np.zeros(rough.shape, np.float32), figure.max() + 1 if len(figure) else 0
    for k in range(len(match)):
        for way in range(2):
            shifts, sizes = np.zeros(count, np.complex128), np.zeros(count)
            found = np.flatnonzero(rough[k, way])
            for n in found:
                shifts[figure[n]] += exact[partner[k, way, n]] - exact[n]
                sizes[figure[n]] += 1
            for n in found:
                other = partner[k, way, n]
                miss = exact[other] - exact[n] - shifts[figure[n]] / sizes[figure[n]]
                across = (miss * normal[n].conjugate()).real / (distance * scale)
                turn = (normal[other] * normal[n].conjugate()).imag / np.radians(degrees)
                match[k, way, n] = 1 / (1 + (across**2 + turn**2) ** 2)
    return match


@helper
def _means(values: Floats, figure: NDArray[np.int64], count: int) -> Floats:
    sums, sizes = np.zeros(count, np.float32), np.full(count, 1e-9, np.float32)
    for n in range(len(figure)):
        sums[figure[n]] += values[n]
        sizes[figure[n]] += 1
    return sums / sizes


@compiled
def _fits(
    rough: Floats,
    match: Floats,
    partner: Places,
    context: Floats,
    figure: NDArray[np.int64],
    colour: Floats,
    likeness: tuple[float, float],
    surroundings: tuple[float, float],
) -> Floats:
    """How well each point's contour and its partner's agree in form, context and colour.

    A contour takes a link if nearly all of it is found in its partner, and is half of that or more.
    """
    fit, count = np.zeros(match.shape, np.float32), colour.shape[1]
    for k in range(len(match)):
        around = _means(context[k], figure, count)
        for way in range(2):
            own, back = (
                _means(match[k, way], figure, count),
                _means(rough[k, 1 - way], figure, count),
            )
            for n in range(len(figure)):
                if match[k, way, n] > 0:
                    a, b, hue = figure[n], figure[partner[k, way, n]], 0.0
                    for c in range(len(colour)):
                        hue += colour[c, a] * colour[c, b]
                    fit[k, way, n] = (
                        ramp(min(own[a], 2 * back[b]), likeness)
                        * ramp(min(around[a], around[b]), surroundings)
                        * ramp(hue, (0.6, 0.9))
                    )
    return fit
