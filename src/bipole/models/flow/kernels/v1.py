"""V1: the features of a frame, and how well two frames' features coincide along a velocity."""

import math
from collections.abc import Sequence

import numpy as np

from bipole.circuit.column import Column, respond
from bipole.models.flow.kernels.bands import in_bands, inline, kernel
from bipole.models.flow.kernels.lanes import LANES, Lanes, counting, every, where
from bipole.models.flow.kernels.layout import (
    FEATURES,
    Planes,
    aligned,
    deposit,
    deposited,
    load,
    new_planes,
    sample_cubic,
    sample_linear,
    set_margins,
    size_of,
    store,
    store_packed,
    width_of,
)
from bipole.models.flow.kernels.planes import smooth

COLOURS = 2
"""The first of the three features that are colours. The two before it are oriented."""
OUTSIDE = 0.15
"""The response to a velocity that leaves the frame, since nothing speaks for or against it."""
TINY = 1e-9
SAME_LIGHT = np.array([(1, 0)] * FEATURES, np.float32)

Constants = tuple[float, ...]
"""The values of a `Column`. Numba takes a plain tuple many times as fast as a named one."""


@kernel
def _gradients(top: int, bottom: int, energy: Planes, luminance: Planes, out: Planes) -> None:
    for y in range(top, bottom):
        for x in range(0, width_of(out), LANES):
            across = 0.5 * (load(luminance, 0, y, x + 1) - load(luminance, 0, y, x - 1))
            down = 0.5 * (load(luminance, 0, y + 1, x) - load(luminance, 0, y - 1, x))
            store(out, 0, y, x, across)
            store(out, 1, y, x, down)
            store(energy, 0, y, x, across * across + down * down)
        set_margins(energy, y)


@kernel
def _normalise(top: int, bottom: int, odd: Planes, energy: Planes, floor: float) -> None:
    for y in range(top, bottom):
        for x in range(0, width_of(odd), LANES):
            gain = 1 / math.sqrt(load(energy, 0, y, x) + floor * floor)
            for c in range(2):
                store(odd, c, y, x, gain * load(odd, c, y, x))
        set_margins(odd, y)


def orient(features: Planes, floor: float) -> None:
    """Set the oriented features: the luminance's gradient, over a contrast of at least `floor`."""
    luminance, odd = smooth(features[COLOURS : COLOURS + 1], 0.1), features[:COLOURS]
    in_bands(_gradients, 1, energy := aligned(*luminance.shape), luminance, odd)
    in_bands(_normalise, 1.5, odd, smooth(energy, 0.25), floor)


@inline
def _lit(features: Planes, light: Planes, c: int, y: int, x: int) -> Lanes:
    return light[c, 0] * load(features, c, y, x) + light[c, 1]


@kernel
def _pack(top: int, bottom: int, planes: Planes, light: Planes, out: Planes, frame: int) -> None:
    for y in range(top or -1, bottom + 2 * (bottom == planes.shape[1])):
        for x in range(-LANES, width_of(planes) + 4, LANES):
            oriented = load(planes, 0, y, x), load(planes, 1, y, x)
            colours = _lit(planes, light, 2, y, x), _lit(planes, light, 3, y, x)
            store_packed(out, frame, y, x, (*oriented, *colours, _lit(planes, light, 4, y, x)))


def pack(frames: Sequence[tuple[Planes, Planes]]) -> Planes:
    """Pack each frame's features, under its light: a gain and an offset for each colour."""
    _, height, stored = frames[0][0].shape
    out = aligned(len(frames), height + 3, stored, FEATURES)
    for index, (features, light) in enumerate(frames):
        in_bands(_pack, 4, features, light, out, index)
    return out


@inline
def likeness(
    features: Planes, y: int, x: int, row: int, column: int, sharpness: Constants
) -> Lanes:
    """1 for two places of one colour, and near 0 across an edge. Each colour has a `sharpness`."""
    spread = every(1)
    for c in range(3):
        change = load(features, COLOURS + c, row, column) - load(features, COLOURS + c, y, x)
        spread += sharpness[c] * change * change
    return 1 / (spread * spread)


@inline
def _leaves(planes: Planes, x: Lanes, y: Lanes) -> Lanes:
    middle_x, middle_y = (width_of(planes) - 1) / 2, (planes.shape[1] - 1) / 2
    return max(abs(x - middle_x) - middle_x, abs(y - middle_y) - middle_y) > 0.5


@inline
def coincidence(mismatch: Lanes, tolerance: float) -> Lanes:
    """A detector's response, from 0 to 1."""
    return tolerance * tolerance / (tolerance * tolerance + mismatch * mismatch)


@inline
def respond_row(
    out: Planes,
    first: Planes,
    others: Planes,
    velocities: Planes,
    memory_weight: Planes,
    tolerance: float,
    y: int,
    out_row: int,
    velocity_row: int,
) -> None:
    """Set a row of `out` to the responses of the detectors for row `y` of `first`.

    `others` are the packed next frame and perhaps the one before, which is matched backwards. The
    better of the two matches counts, after the second has been weighted by `memory_weight`.
    """
    for frame in range(len(others)):
        way = 1 - 2 * frame
        for x in range(0, width_of(first), LANES):
            to_x = counting(x) + way * load(velocities, 0, velocity_row, x)
            to_y = y + way * load(velocities, 1, velocity_row, x)
            seen, mismatch = sample_linear(others, frame, to_x, to_y), every(0)
            for c in range(FEATURES):
                mismatch += abs(seen[c] - load(first, c, y, x))
            drive = where(_leaves(first, to_x, to_y), OUTSIDE, coincidence(mismatch, tolerance))
            if frame:
                drive = max(drive * load(memory_weight, 0, y, x), load(out, 0, out_row, x))
            store(out, 0, out_row, x, drive)


@kernel
def _detect(
    top: int,
    bottom: int,
    out: Planes,
    first: Planes,
    others: Planes,
    flow: Planes,
    memory_weight: Planes,
    tolerance: float,
) -> None:
    for y in range(top, bottom):
        respond_row(out, first, others, flow, memory_weight, tolerance, y, y, y)
        set_margins(out, y)


def detect(
    first: Planes, others: Planes, flow: Planes, memory_weight: Planes, tolerance: float
) -> Planes:
    """The response of each place's detector for the velocity in `flow`, as in `respond_row`."""
    out = new_planes(1, *size_of(flow))
    in_bands(_detect, 8 * len(others), out, first, others, flow, memory_weight, tolerance)
    return out


@inline
def _claim(flow: Planes, match: Planes, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    """Where a place lands in the second frame, and how strongly it claims that place."""
    to_x, to_y = counting(x) + load(flow, 0, y, x), y + load(flow, 1, y, x)
    strength = load(match, 0, y, x) * load(match, 0, y, x) + TINY
    strength = where(counting(x) < width_of(flow), strength, 0)
    return to_x, to_y, where(_leaves(flow, to_x, to_y), 0, strength)


@kernel
def _arrivals(flow: Planes, match: Planes) -> Planes:
    _, height, stored = flow.shape
    total = np.zeros((1, height + 1, stored), np.float32)
    for y in range(height):
        for x in range(0, width_of(flow), LANES):
            to_x, to_y, strength = _claim(flow, match, y, x)
            deposit(total, to_x, to_y, strength)
    return total


@kernel
def _visibility(
    top: int, bottom: int, out: Planes, flow: Planes, match: Planes, total: Planes, cell: Constants
) -> None:
    column = Column(*cell)
    for y in range(top, bottom):
        for x in range(0, width_of(flow), LANES):
            to_x, to_y, own = _claim(flow, match, y, x)
            pool = column.beta_q * max(deposited(total, to_x, to_y) - own, 0)
            activity = respond(every(0), own, every(0), pool, math.inf, column)
            store(out, 0, y, x, activity * activity)
        set_margins(out, y)


def visibility(flow: Planes, match: Planes, column: Constants) -> Planes:
    """Activity after cells that claim the same place of the second frame have divided each other.

    It is low where a surface is about to be hidden, and 0 where it leaves the frame.
    """
    out = aligned(*match.shape)
    in_bands(_visibility, 5, out, flow, match, _arrivals(flow, match), column)
    return out


@kernel
def counterparts(first: Planes, others: Planes, flow: Planes) -> Planes:
    """The three colours of each place, and then those that `flow` leads to. Margins are unset."""
    out = np.zeros((6, flow.shape[1], flow.shape[2]), np.float32)
    for y in range(flow.shape[1]):
        for x in range(0, width_of(flow), LANES):
            seen = sample_cubic(
                others, 0, counting(x) + load(flow, 0, y, x), y + load(flow, 1, y, x)
            )
            for c in range(3):
                store(out, c, y, x, load(first, COLOURS + c, y, x))
                store(out, 3 + c, y, x, seen[COLOURS + c])
    return out
