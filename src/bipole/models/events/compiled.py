"""How the event model's loops are compiled."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from bipole.compiling import cached_jit

Array = NDArray[Any]

# Nothing in the loops allocates, so they need not count references to arrays.
_OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "afn", "nsz", "nnan"},
}
compiled = cached_jit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
# Python calls none of the others, so they are compiled without its wrappers.
_INNER: Any = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner: Any = numba.njit(**_INNER)
inline: Any = numba.njit(forceinline=True, **_INNER)

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
STEADY = np.float32(np.inf)
"""The time step that gives a column's steady state. A plain infinity would make it float64."""
_intrinsic: Any = intrinsic


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask the processor to fetch `array[row, column]` meanwhile. Any index is harmless."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        view, word = context.make_array(array)(context, builder, arguments[0]), ir.IntType(32)
        address = builder.bitcast(view.data, cgutils.voidptr_t)
        for axis, index in enumerate(arguments[1:]):
            address = builder.gep(
                address, [builder.mul(index, builder.extract_value(view.strides, axis))]
            )
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return numba.void(array, numba.intp, numba.intp), build


@_intrinsic
def add_16(_: Any, target: Any, source: Any, factor: Any) -> Any:
    """`target[:16] += factor * source[:16]` in float32. Numba leaves so short a loop scalar."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), 16)
        out, row = (
            builder.bitcast(
                context.make_array(kind)(context, builder, value).data, vector.as_pointer()
            )
            for kind, value in zip((target, source), arguments, strict=False)
        )
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        each = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 16)(None))
        scaled = builder.fmul(each, builder.load(row, align=4), flags=["contract"])
        builder.store(
            builder.fadd(builder.load(out, align=4), scaled, flags=["contract"]), out, align=4
        )

    return numba.void(target, source, numba.float32), build


@inline
def mix(out: Array, before: Array, own: Array, after: Array, side: float) -> None:
    """Fill a row with a mean of three, in which the outer two weigh `side` each."""
    for n in range(len(out)):
        out[n] = (ONE - side - side) * own[n] + side * (before[n] + after[n])
