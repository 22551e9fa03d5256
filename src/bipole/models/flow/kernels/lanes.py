"""Eight floats that a kernel treats as one number.

Left to itself, the compiler vectorises only long and simple loops, behind checks that cost more
than a short row does. With this type every operation is one vector instruction. It has the usual
operators, `abs`, `min` and `max`, and mixes with numbers. A comparison gives 0 or 1 in each lane.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, lower_cast, models, register_model

LANES = 8
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
FAST = ("nnan", "ninf", "nsz", "contract", "reassoc")
"""Not "arcp" or "afn", whose approximate quotients take more instructions than exact ones."""

Lanes = Any
"""Eight neighbouring places of a row. It exists only inside kernels."""

intrinsic: Any = _intrinsic


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    """Emit a choice among the 16 lanes of two vectors."""
    return builder.shuffle_vector(first, second, INTEGERS(list(picks)))


def broadcast(builder: Any, value: Any) -> Any:
    """Emit a vector with one value in every lane."""
    vector = builder.insert_element(
        ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0)
    )
    return shuffle(builder, vector, vector, [0] * LANES)


def call(name: str, builder: Any, *vectors: Any) -> Any:
    """Emit one of LLVM's functions of floats."""
    kind = ir.FunctionType(FLOATS, [FLOATS] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors, fastmath=FAST)


@lower_cast(types.Number, _LanesType)
def _from_number(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return broadcast(builder, context.cast(builder, value, source, types.float32))


def _define(function: Any, count: int, emit: Callable[..., Any]) -> None:
    """Give a function of one or two numbers its meaning for lanes."""

    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, kinds: Sequence[Any], _: Any) -> Any:
            known = all(isinstance(kind, types.Number | _LanesType) for kind in kinds)
            return lanes(*[lanes] * count) if known and lanes in kinds else None

    lower_builtin(function, *[_LanesType] * count)(lambda _, b, __, vectors: emit(b, *vectors))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *vectors: getattr(builder, name)(*vectors, flags=FAST)


def _choice(relation: str, results: tuple[Any, Any] | None = None) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(relation, a, b), *(results or (a, b)))

    return emit


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
_define(operator.neg, 1, _arithmetic("fneg"))
_define(operator.pow, 2, lambda *given: call("pow", *given))
_define(abs, 1, lambda *given: call("fabs", *given))
_define(math.sqrt, 1, lambda *given: call("sqrt", *given))
_define(math.exp, 1, lambda *given: call("exp", *given))
_define(min, 2, _choice("<"))
_define(max, 2, _choice(">"))
_define(operator.lt, 2, _choice("<", (FLOATS(1.0), FLOATS(0.0))))
_define(operator.gt, 2, _choice(">", (FLOATS(1.0), FLOATS(0.0))))


@intrinsic
def every(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return lanes(lanes), lambda _, __, ___, values: values[0]


@intrinsic
def counting(_: Any, start: Any) -> Any:
    """The numbers from `start` upwards."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.fadd(values[0], FLOATS([float(n) for n in range(LANES)]))

    return lanes(lanes), emit


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `condition` is not 0."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", values[0], FLOATS(0.0)), *values[1:])

    return lanes(lanes, lanes, lanes), emit


def _reordering(picks: Sequence[int]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = [
            shuffle(builder, values[0], values[1], half) for half in (picks[:LANES], picks[LANES:])
        ]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(lanes, 2)(lanes, lanes), emit


@intrinsic
def unzip(_: Any, first: Any, second: Any) -> Any:
    """The even and the odd ones of 16 places."""
    return _reordering([*range(0, 2 * LANES, 2), *range(1, 2 * LANES, 2)])


@intrinsic
def interleave(_: Any, even: Any, odd: Any) -> Any:
    """The inverse of `unzip`."""
    return _reordering([n // 2 + LANES * (n % 2) for n in range(2 * LANES)])
