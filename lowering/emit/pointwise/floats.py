"""The elementwise ops on f32 and f64. The back end provides those of the `math` dialect."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from ....ir.dialects import mhlo
from ....ir.numbers import Number
from ..scalars import Complex, Scalar
from .conversions import widened
from .powers import power


def _math(name: str) -> Callable[..., Number]:
    return lambda x, *others: x.call(name, *others)


def total_order_key(x: Number) -> Number:
    """Integers that sort as IEEE 754's totalOrder sorts the floats."""
    width = x.element.bits
    return x.bits ^ ((x.bits >> width - 1) & (1 << width - 1) - 1)


def next_after(x: Number, target: Number) -> Number:
    """Also takes 16-bit floats, whose neighbours are not those of an f32."""
    a, b = widened(x), widened(target)
    stepped = ((a < b) ^ (a < 0)).select(x.bits + 1, x.bits - 1).bitcast(x.element)
    least = x.bits.like(1).bitcast(x.element).flipsign(target)
    moved = a.eq(0).select(least, stepped)
    return ((a < b) | (a > b)).select(moved, a.is_nan().select(x, target))


def logistic(x: Number) -> Number:
    small = (-abs(x)).call("exp")
    return (x < 0).select(small, 1) / (1 + small)


ON_FLOATS: dict[mhlo.Primitive, Callable[..., Scalar]] = {
    **{each: _math(each.math) for each in mhlo.PRIMITIVES.values() if each.math},
    mhlo.ADD: operator.add,
    mhlo.SUBTRACT: operator.sub,
    mhlo.MULTIPLY: operator.mul,
    mhlo.DIVIDE: operator.truediv,
    mhlo.REMAINDER: operator.mod,
    mhlo.POWER: power,
    mhlo.SQUARE: lambda x: x * x,
    mhlo.MAXIMUM: Number.maximum,
    mhlo.MINIMUM: Number.minimum,
    mhlo.NEGATE: operator.neg,
    mhlo.ABS: operator.abs,
    mhlo.SIGN: lambda x: (abs(x) > 0).select(x.like(1).copysign(x), x),
    mhlo.IS_FINITE: Number.is_finite,
    mhlo.IS_INF: Number.is_inf,
    mhlo.IS_POS_INF: lambda x: x.eq(math.inf),
    mhlo.IS_NEG_INF: lambda x: x.eq(-math.inf),
    mhlo.NEXT_AFTER: next_after,
    mhlo.REAL: lambda x: x,
    mhlo.CONJ: lambda x: x,
    mhlo.IMAG: lambda x: x.like(0),
    mhlo.COMPLEX: Complex,
    mhlo.RSQRT: lambda x: 1 / x.sqrt(),
    mhlo.LOGISTIC: logistic,
}
