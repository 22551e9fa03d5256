"""How planes lie in memory, and how kernels read and write them.

Planes are `(C, H, LEFT + W + RIGHT)`. The margins of a row repeat its ends, and rows above and
below the frame are read as the nearest, so no kernel has a case for the border. A kernel steps `x`
by `LANES` from 0, and may read from `LANES` places before `x` to as many after.

For matching, features are also packed, `(frames, 1 + H + 2, LEFT + W + RIGHT, FEATURES)`. There
the features of a place lie side by side, and one instruction reads them all.
"""

import math
from collections.abc import Sequence
from ctypes import addressof, c_char
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from bipole.models.flow.kernels.lanes import (
    FAST,
    FLOATS,
    INTEGERS,
    LANES,
    broadcast,
    intrinsic,
    lanes,
    shuffle,
)

Planes = NDArray[np.float32]

LEFT, RIGHT = LANES, 2 * LANES
MARGINS = LEFT + RIGHT
FEATURES = 5
"""V1's filter responses per place: two oriented ones, luminance and two opponent colours."""

_LEAST_ALIGNED = 50_000
"""Aligning fewer values than this costs more time than it saves."""
_INDEX, _LANE = ir.IntType(64), ir.IntType(32)
_FEATURE_LANES = types.UniTuple(lanes, FEATURES)


def new_planes(count: int, height: int, width: int) -> Planes:
    """Unset planes for a frame of this size."""
    return aligned(count, height, width + MARGINS)


def aligned(*shape: int) -> Planes:
    """An unset array that starts on a line of the cache. NumPy's own may split every vector."""
    if (size := math.prod(shape)) < _LEAST_ALIGNED:
        return np.empty(shape, np.float32)
    memory = np.empty(size + 16, np.float32)
    return np.ndarray(shape, np.float32, memory, -addressof(c_char.from_buffer(memory)) % 64)


def size_of(planes: Planes) -> tuple[int, int]:
    """The height and width without the margins."""
    return planes.shape[1], planes.shape[2] - MARGINS


def without_margins(planes: Planes) -> Planes:
    """A view of the frame's own places."""
    return planes[..., LEFT:-RIGHT]


class _Memory:
    """Emits the addresses in a contiguous array, for the intrinsics below."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = signature.args[0]
        if (kind.layout, kind.dtype) != ("C", types.float32):
            raise TypeError(f"planes are contiguous float32, not {kind}")
        array = context.make_array(kind)(context, builder, values[0])
        self.builder, self.data = builder, array.data
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.width = builder.sub(self.shape[2], _INDEX(MARGINS))

    def at(self, plane: Any, y: Any, x: Any, depth: int = 1) -> Any:
        """The address of a place, whose row is clamped. Each place holds `depth` values."""
        b = self.builder
        row = b.add(b.mul(plane, self.shape[1]), _clamp(b, y, self.shape[1]))
        start = b.gep(self.data, [b.mul(b.mul(row, self.shape[2]), _INDEX(depth))])
        return b.gep(start, [b.mul(b.add(x, _INDEX(LEFT)), _INDEX(depth))])

    def read(self, address: Any, offset: int = 0) -> Any:
        return self.builder.load(self._vector(address, offset), align=4, typ=FLOATS)

    def write(self, value: Any, address: Any, offset: int = 0) -> None:
        self.builder.store(value, self._vector(address, offset), align=4)

    def locate(self, x: Any, y: Any, height: Any, depth: int = 1) -> tuple[list[Any], Any, Any]:
        """The offset of the place before each point, and the fractions to the right and down."""
        b = self.builder
        (column, right), (row, lower) = _split(b, x, self.width), _split(b, y, height)
        offsets = b.add(b.mul(row, broadcast(b, b.trunc(self.shape[2], _LANE))), column)
        offsets = b.mul(offsets, INTEGERS(depth))
        return [b.zext(offset, _INDEX) for offset in _singly(b, offsets)], right, lower

    def corners(self, x: Any, y: Any) -> list[tuple[list[Any], Any]]:
        """The four places around each point of plane 0, with their bilinear weights."""
        b = self.builder
        offsets, right, lower = self.locate(x, y, b.sub(self.shape[1], _INDEX(1)))
        origin = self.at(_INDEX(0), _INDEX(0), _INDEX(0))
        corners = []
        for dy, down in enumerate(_linear(b, lower)):
            for dx, across in enumerate(_linear(b, right)):
                start = b.gep(origin, [b.add(b.mul(self.shape[2], _INDEX(dy)), _INDEX(dx))])
                addresses = [b.gep(start, [offset]) for offset in offsets]
                corners.append((addresses, b.fmul(down, across, flags=FAST)))
        return corners

    def _vector(self, address: Any, offset: int) -> Any:
        return self.builder.bitcast(
            self.builder.gep(address, [_INDEX(offset)]), FLOATS.as_pointer()
        )


def _clamp(builder: Any, index: Any, size: Any) -> Any:
    last = builder.sub(size, _INDEX(1))
    index = builder.select(builder.icmp_signed("<", index, last), index, last)
    return builder.select(builder.icmp_signed(">", index, _INDEX(0)), index, _INDEX(0))


def _split(builder: Any, place: Any, size: Any) -> tuple[Any, Any]:
    """A coordinate's whole part and its fraction, inside the frame even for NaN."""
    most = broadcast(builder, builder.trunc(builder.sub(size, _INDEX(1)), _LANE))
    last = builder.sitofp(most, FLOATS)
    place = builder.select(builder.fcmp_ordered(">", place, FLOATS(0.0)), place, FLOATS(0.0))
    place = builder.select(builder.fcmp_ordered("<", place, last), place, last)
    whole = builder.fptosi(place, INTEGERS)
    inside = builder.select(builder.icmp_unsigned("<", whole, most), whole, most)
    return inside, builder.fsub(place, builder.sitofp(whole, FLOATS))


def _singly(builder: Any, vector: Any) -> list[Any]:
    """Each lane, by way of memory, where reading it costs less than a shuffle would."""
    slot = cgutils.alloca_once(builder, vector.type)
    builder.store(vector, slot)
    first = builder.bitcast(slot, vector.type.element.as_pointer())
    # An empty instruction that may touch the slot, or the optimiser would shuffle after all.
    builder.asm(ir.FunctionType(ir.VoidType(), [first.type]), "", "r,~{memory}", [first], True)
    return [builder.load(builder.gep(first, [_INDEX(n)])) for n in range(LANES)]


def _gather(builder: Any, addresses: Sequence[Any]) -> Any:
    vector = FLOATS(None)
    for n, address in enumerate(addresses):
        vector = builder.insert_element(vector, builder.load(address), _LANE(n))
    return vector


def _dot(builder: Any, terms: Sequence[Any], weights: Sequence[Any]) -> Any:
    products = (builder.fmul(*pair, flags=FAST) for pair in zip(terms, weights, strict=True))
    return reduce(lambda a, b: builder.fadd(a, b, flags=FAST), products)


def _linear(builder: Any, fraction: Any) -> list[Any]:
    return [builder.fsub(FLOATS(1.0), fraction), fraction]


def _transpose(builder: Any, rows: Sequence[Any]) -> list[Any]:
    """Turn eight vectors, in the three rounds that x86 has single instructions for."""
    for gap, low, high in (
        (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    ):
        rows = [
            shuffle(builder, rows[n & ~gap], rows[n | gap], high if n & gap else low)
            for n in range(LANES)
        ]
    return [rows[n] for n in (0, 2, 1, 3, 4, 6, 5, 7)]


@intrinsic
def width_of(_: Any, planes: Any) -> Any:
    """The width without the margins."""
    return types.int64(planes), lambda *given: _Memory(*given).width


@intrinsic
def load(_: Any, planes: Any, plane: Any, y: Any, x: Any) -> Any:
    """The places of a row from `x` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = _Memory(context, builder, signature, values)
        return memory.read(memory.at(*values[1:]))

    return lanes(planes, *[types.int64] * 3), emit


@intrinsic
def store(_: Any, planes: Any, plane: Any, y: Any, x: Any, value: Any) -> Any:
    """Set the places of a row from `x` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = _Memory(context, builder, signature, values)
        memory.write(values[4], memory.at(*values[1:4]))

    return types.void(planes, *[types.int64] * 3, lanes), emit


@intrinsic
def set_margins(_: Any, planes: Any, y: Any) -> Any:
    """Repeat the ends of a row that has been written, in all planes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = _Memory(context, builder, signature, values)
        with cgutils.for_range(builder, memory.shape[0]) as loop:
            first, end = (memory.at(loop.index, values[1], x) for x in (_INDEX(0), memory.width))
            memory.write(broadcast(builder, builder.load(first)), first, -LEFT)
            last = broadcast(builder, builder.load(builder.gep(end, [_INDEX(-1)])))
            for offset in range(0, RIGHT, LANES):
                memory.write(last, end, offset)

    return types.void(planes, types.int64), emit


@intrinsic
def store_packed(_: Any, packed: Any, frame: Any, y: Any, x: Any, features: Any) -> Any:
    """Set the packed places from `x` on. This spills into the next, so go from left to right."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        memory = _Memory(context, builder, signature, values)
        start = memory.at(values[1], builder.add(values[2], _INDEX(1)), values[3], FEATURES)
        rows = cgutils.unpack_tuple(builder, values[4]) + [FLOATS(0.0)] * (LANES - FEATURES)
        for n, place in enumerate(_transpose(builder, rows)):
            memory.write(place, start, n * FEATURES)

    return types.void(packed, *[types.int64] * 3, _FEATURE_LANES), emit


def _sampling(packed: Any, taps: int) -> Any:
    """Interpolation of packed features, linear for 2 taps and cubic for 4."""

    def weights(builder: Any, fraction: Any) -> list[list[Any]]:
        if taps == 2:
            rows = _linear(builder, fraction)
        else:
            square = builder.fmul(fraction, fraction)
            powers = [builder.fmul(square, fraction), square, fraction, FLOATS(1.0)]
            rows = [_dot(builder, powers, [FLOATS(c) for c in row]) for row in _CUBIC]
        return [[broadcast(builder, weight) for weight in _singly(builder, row)] for row in rows]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory, first = _Memory(context, builder, signature, values), 1 - taps // 2
        height = builder.sub(memory.shape[1], _INDEX(3))
        offsets, right, lower = memory.locate(values[2], values[3], height, FEATURES)
        across, down = weights(builder, right), weights(builder, lower)
        starts = [
            memory.at(values[1], _INDEX(1 + first + n), _INDEX(first), FEATURES)
            for n in range(taps)
        ]
        places = []
        for lane, offset in enumerate(offsets):
            rows = []
            for start in starts:
                address = builder.gep(start, [offset])
                row = [memory.read(address, n * FEATURES) for n in range(taps)]
                rows.append(_dot(builder, row, [weight[lane] for weight in across]))
            places.append(_dot(builder, rows, [weight[lane] for weight in down]))
        return context.make_tuple(builder, _FEATURE_LANES, _transpose(builder, places)[:FEATURES])

    return _FEATURE_LANES(packed, types.int64, lanes, lanes), emit


_A = -0.75
_CUBIC = (
    (_A, -2 * _A, _A, 0.0),
    (_A + 2, -_A - 3, 0.0, 1.0),
    (-_A - 2, 2 * _A + 3, -_A, 0.0),
    (-_A, _A, 0.0, 0.0),
)
"""Keys's kernel: for each of four places, a polynomial in the fraction, highest power first."""


@intrinsic
def sample_linear(_: Any, packed: Any, frame: Any, x: Any, y: Any) -> Any:
    """The packed features at eight points, interpolated bilinearly."""
    return _sampling(packed, 2)


@intrinsic
def sample_cubic(_: Any, packed: Any, frame: Any, x: Any, y: Any) -> Any:
    """The packed features at eight points, interpolated bicubically."""
    return _sampling(packed, 4)


@intrinsic
def deposit(_: Any, plane: Any, x: Any, y: Any, amount: Any) -> Any:
    """Share out amounts among the four places around each point. The plane has one row to spare."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for addresses, weight in _Memory(context, builder, signature, values).corners(*values[1:3]):
            shares = _singly(builder, builder.fmul(weight, values[3]))
            for address, share in zip(addresses, shares, strict=True):
                builder.store(builder.fadd(builder.load(address), share), address)

    return types.void(plane, lanes, lanes, lanes), emit


@intrinsic
def deposited(_: Any, plane: Any, x: Any, y: Any) -> Any:
    """The plane of `deposit` at eight points, interpolated bilinearly."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        corners = _Memory(context, builder, signature, values).corners(*values[1:])
        found = [_gather(builder, addresses) for addresses, _ in corners]
        return _dot(builder, found, [weight for _, weight in corners])

    return lanes(plane, lanes, lanes), emit


@intrinsic
def load_pixels(_: Any, image: Any, channel: Any, y: Any, x: Any) -> Any:
    """`load` for an ordinary `(C, H, W)` array with any strides. All three indices are clamped."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(image)(context, builder, values[0])
        shape, addresses = cgutils.unpack_tuple(builder, array.shape), []
        for lane in range(LANES):
            place = [*values[1:3], builder.add(values[3], _INDEX(lane))]
            inside = [_clamp(builder, *pair) for pair in zip(place, shape, strict=True)]
            addresses.append(cgutils.get_item_pointer(context, builder, image, array, inside))
        return _gather(builder, addresses)

    return lanes(image, *[types.int64] * 3), emit
