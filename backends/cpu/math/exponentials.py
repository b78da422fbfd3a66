"""Exponentials and hyperbolic functions, from exp(x) = 2^n exp(r) with |r| <= log(2) / 2."""

from __future__ import annotations

import math

from ....ir.coefficients import EXP, EXP2, EXPM1, LN2
from ....ir.numbers import Number
from .parts import Whole, exact_sum, nearest_whole
from .table import defines

# Beyond this, exp(-x) is lost in the rounding of exp(x) or of 1.
SATURATION = 40.0


def exp_limit(x: Number) -> float:
    """Beyond this, exp overflows and underflows, while `Whole.scale` still works."""
    return float(x.limits.maxexp)


def clamped(x: Number, limit: float) -> Number:
    return x.at_least(-limit).at_most(limit)


def _reduced(x: Number) -> tuple[Whole, Number, float]:
    """n, then x - n log(2) as an exact number and a factor of n that is still to be added."""
    n, (high, low) = nearest_whole(x, 1 / math.log(2)), LN2[x.element.bits]
    return n, n.value.fma(-high, x), -low


@defines("math.exp")
def exp(x: Number) -> Number:
    n, rough, correction = _reduced(clamped(x, exp_limit(x)))
    r = n.value.fma(correction, rough)
    return n.scale(r.fitted(EXP).fma(r, 1).fma(r, 1))


def exp_of_sum(x: Number, error: Number) -> tuple[Whole, Number]:
    """n and a number that it scales to exp(x + error), which is all but correctly rounded."""
    n, r, correction = _reduced(x)
    head, lost = exact_sum(r.like(1), r)
    tail = (r * r).fma(r.fitted(EXPM1), lost)
    return n, head + n.value.fma(correction, error).fma(head + tail, tail)


@defines("math.exp2")
def exp2(x: Number) -> Number:
    x = clamped(x, 1.5 * exp_limit(x))
    n = nearest_whole(x)
    return n.scale(exp2_of_fraction(x - n.value))


def exp2_of_fraction(x: Number) -> Number:
    return x.fitted(EXP2).fma(x, 1)


def _expm1_parts(x: Number) -> tuple[Whole, Number]:
    """n and expm1(r)."""
    n, rough, correction = _reduced(x)
    rest = n.value * correction
    r = rough + rest
    return n, rough + (r * r).fma(r.fitted(EXPM1), rest)


def _unsaturated_expm1(n: Whole, fraction: Number) -> Number:
    scale = n.power_of_two()
    return scale.fma(fraction, scale - 1)


@defines("math.expm1")
def expm1(x: Number) -> Number:
    n, fraction = _expm1_parts(x.at_least(-SATURATION).at_most(exp_limit(x)))
    return (x > SATURATION).select(
        n.scale(fraction + 1), _unsaturated_expm1(n, fraction).copysign(x)
    )


@defines("math.sinh")
def sinh(x: Number) -> Number:
    size = abs(x).at_most(exp_limit(x))
    n, fraction = _expm1_parts(size)
    grown = _unsaturated_expm1(n, fraction)
    moderate = 0.5 * (grown + grown / (grown + 1))
    return (size > SATURATION).select(n.scale(fraction + 1, -1), moderate).copysign(x)


@defines("math.cosh")
def cosh(x: Number) -> Number:
    n, fraction = _expm1_parts(abs(x).at_most(exp_limit(x)))
    half = n.scale(fraction + 1, -1)
    return half + 0.25 / half


@defines("math.tanh")
def tanh(x: Number) -> Number:
    grown = _unsaturated_expm1(*_expm1_parts(abs(x + x).at_most(SATURATION)))
    return (grown / (grown + 2)).copysign(x)
