"""The cortical column: eqs. 2-5 of Schmid, Jarvers & Neumann (2023), one element at a time.

Every function here takes tensors, NumPy values or floats, and can be called inside a Numba
kernel. The expressions hold no literal numbers where it matters, so a kernel that passes float32
values and ``column.single()`` stays in float32 and vectorises.

``dt`` is in milliseconds. ``dt = math.inf`` gives the steady state for the present inputs.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from bipole.arrays import is_tensor
from bipole.errors import UserError

Value = Any
"""A tensor or a number. Numba cannot check a union, and neither need callers."""

_jitable = register_jitable(forceinline=True, error_model="numpy")


class Column(NamedTuple):
    """The constants of eqs. 3 and 4. The paper gives no values; these defaults are ours."""

    alpha: float = 1.0
    """Leak conductance."""
    beta: float = 1.0
    """Upper bound of activity."""
    delta: float = 0.0
    """Activity stays above ``-delta``. At 0 the surround only divides."""
    kappa: float = 1.0
    """Strength of lateral excitation."""
    feedback_gain: float = 1.0
    """The paper's lambda."""
    tau: float = 10.0
    """Time constant of the excitatory cell, in ms."""
    alpha_q: float = 1.0
    """Leak of the pool cell."""
    beta_q: float = 1.0
    """Strength of the pool."""
    tonic: float = 0.0
    """Constant input to the pool cell, the paper's I_c."""
    self_inhibition: float = 0.0
    """Weight of the pool cell's own output on itself: 1 includes that term of eq. 3."""
    tau_q: float = 10.0
    """Time constant of the pool cell, in ms."""

    def single(self) -> "Column":
        """The same constants in float32, for Numba kernels."""
        return Column(*np.array(self, dtype=np.float32))

    def check(self, area: str) -> None:
        """Refuse constants for which the equations have no bounded solution."""
        for name, value in self._asdict().items():
            positive = name in ("alpha", "beta", "tau", "alpha_q", "tau_q")
            if not math.isfinite(value) or value < 0 or (positive and value == 0):
                bound = "above 0" if positive else "at least 0"
                raise UserError(f"area {area}: {name} must be finite and {bound}, not {value}")


class Synapse(NamedTuple):
    """The constants of eq. 5, a synapse that weakens with use."""

    alpha: float = 1.0
    """Rate of recovery."""
    beta: float = 1.0
    """Rate of depletion per unit of presynaptic activity."""
    tau: float = 1000.0
    """Time constant, in ms."""
    saturation: float = 0.0
    """Our addition: release levels off above an activity of 1 over this. At 0 it never does."""


def rectify(x: Value) -> Value:
    """The firing rate function: negative values become 0."""
    return x.relu() if is_tensor(x) else np.maximum(x, 0.0)


def _exp(x: Value) -> Value:
    return x.exp() if is_tensor(x) else np.exp(x)


@overload(rectify, jit_options={"forceinline": True})
def _compiled_rectify(x: Value) -> Value:
    def scalar(x: Value) -> Value:
        return max(x, np.float32(0))

    return scalar


@overload(_exp, jit_options={"forceinline": True})
def _compiled_exp(x: Value) -> Value:
    def scalar(x: Value) -> Value:
        return math.exp(x)

    return scalar


@_jitable
def relax(value: Value, target: Value, rate: Value, dt: Value) -> Value:
    """Solve ``d value/dt = rate * (target - value)`` exactly over ``dt``."""
    if dt == math.inf:
        return target
    return target + (value - target) * _exp(rate * -dt)


@_jitable
def excite(drive: Value, feedback: Value, column: Column) -> Value:
    """Eqs. 2 and 4: feedback amplifies the drive and can never replace it.

    ``drive`` is the filter response plus ``column.kappa`` times the lateral sum.
    """
    return rectify(drive) * (np.float32(1) + column.feedback_gain * feedback)


@_jitable
def respond(
    r: Value, excitation: Value, surround: Value, pool: Value, dt: Value, column: Column
) -> Value:
    """Eq. 3: the activity ``r`` after ``dt``, which lies in ``[-delta, beta]`` for any ``dt``.

    ``excitation`` comes from `excite`; it, ``surround`` and ``pool`` must not be negative.
    """
    conductance = column.alpha + surround + pool + excitation
    target = (column.beta * excitation - column.delta * surround) / conductance
    if dt == math.inf:
        return target
    return relax(r, target, conductance / column.tau, dt)


@_jitable
def pool_response(q: Value, pooled: Value, dt: Value, column: Column) -> Value:
    """Eq. 3, second line: the pool cell ``q`` after ``dt``.

    ``pooled`` is the weighted sum of the activity that `respond` gave for the old ``q``. A change
    in ``q`` will divide that activity in turn, and ignoring this makes a strong pool swing. So the
    step is implicit: it takes the pooled activity to scale as ``1 / (alpha + q)``, as far as ``r``
    can follow within ``dt``, and solves the resulting quadratic. Equilibria are unchanged.
    """
    zero, one, four = np.float32(0), np.float32(1), np.float32(4)
    leak = column.alpha_q + column.self_inhibition
    target = (column.beta_q * pooled + column.tonic) / leak
    q_follows = relax(zero, one, leak / column.tau_q, dt)
    both_follow = q_follows * relax(zero, one, column.alpha / column.tau, dt)
    divisor = column.alpha + q
    gap = divisor - both_follow * q
    root = (gap * gap + four * both_follow * divisor * target) ** np.float32(0.5)
    return q + (q_follows + q_follows) * divisor * (target - q) / (divisor + both_follow * q + root)


@_jitable
def depress(efficacy: Value, signal: Value, dt: Value, synapse: Synapse) -> Value:
    """Eq. 5: the efficacy of a synapse after carrying ``signal`` for ``dt``. It is 1 at rest."""
    rate = synapse.alpha + synapse.beta * signal / (1 + synapse.saturation * signal)
    return relax(efficacy, synapse.alpha / rate, rate / synapse.tau, dt)
