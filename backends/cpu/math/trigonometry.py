"""Trigonometric functions and their inverses."""

from __future__ import annotations

import math

from ....ir.coefficients import ASIN, ATAN, COS, HALF_PI, SIN
from ....ir.numbers import Number
from .libm import libm
from .parts import nearest_whole
from .table import defines

# Up to these, three floats hold enough of pi to reduce an argument.
_LARGEST_REDUCED = {32: 2.0**17, 64: 2.0**40}


def _quadrants(x: Number) -> tuple[Number, Number, Number]:
    """The sine and cosine of |x| - n pi / 2, after an integer that is n + 2 modulo 4."""
    rest = abs(x)
    n = nearest_whole(rest, 2 / math.pi)
    for piece in HALF_PI[x.element.bits]:
        rest = n.value.fma(-piece, rest)
    square = rest * rest
    return n.code, (square * rest).fma(square.fitted(SIN), rest), square.fitted(COS).fma(square, 1)


def _negated_by_bit(x: Number, code: Number, bit: int) -> Number:
    return x.flipsign(code << x.element.bits - 1 - bit)


def _unless_huge(function: str, x: Number, result: Number) -> Number:
    return (abs(x) > _LARGEST_REDUCED[x.element.bits]).patch(result, lambda: libm(function, x))


@defines("math.sin")
def sin(x: Number) -> Number:
    code, sine, cosine = _quadrants(x)
    result = _negated_by_bit((code & 1).eq(0).select(sine, cosine), code + 2, 1)
    return _unless_huge("sin", x, result.flipsign(x))


@defines("math.cos")
def cos(x: Number) -> Number:
    code, sine, cosine = _quadrants(x)
    result = _negated_by_bit((code & 1).eq(0).select(cosine, sine), code + 3, 1)
    return _unless_huge("cos", x, result)


@defines("math.tan")
def tan(x: Number) -> Number:
    code, sine, cosine = _quadrants(x)
    is_even = (code & 1).eq(0)
    result = is_even.select(sine, -cosine) / is_even.select(cosine, sine)
    return _unless_huge("tan", x, result.flipsign(x))


def _arcsine(x: Number) -> tuple[Number, Number, Number]:
    """Whether |x| > 1/2, then the head and tail of acos(|x|) / 2 if so, or else of asin(|x|)."""
    size = abs(x)
    is_large = size > 0.5
    square = is_large.select(size.fma(-0.5, 0.5), size * size)
    head = is_large.select(square.sqrt(), size)
    return is_large, head, head * square * square.fitted(ASIN)


@defines("math.asin")
def asin(x: Number) -> Number:
    (is_large, head, tail), (high, low, _) = _arcsine(x), HALF_PI[x.element.bits]
    return is_large.select(head.fma(-2, high) + tail.fma(-2, low), head + tail).copysign(x)


@defines("math.acos")
def acos(x: Number) -> Number:
    (is_large, head, tail), (high, low, _) = _arcsine(x), HALF_PI[x.element.bits]
    right_angles = is_large.select((x < 0).select(x.like(2), 0), 1)
    factor = is_large.select(x.like(2), -1).flipsign(x)
    return factor.fma(head, right_angles * high) + factor.fma(tail, right_angles * low)


@defines("math.atan")
def atan(x: Number) -> Number:
    return atan2(x, x.like(1))


@defines("math.atan2")
def atan2(y: Number, x: Number) -> Number:
    """The angle from the nearest axis or diagonal, plus a number of eighths of a turn."""
    across, up = abs(x), abs(y)
    is_steep = up > across
    short, long = is_steep.select(across, up), is_steep.select(up, across)
    is_diagonal = (short + short > long) | short.eq(math.inf)
    shrink = (long > 1).select(x.like(0.5), 1)  # The sum must not overflow.
    rise = is_diagonal.select((short - long) * shrink, short)
    run = is_diagonal.select(short.fma(shrink, long * shrink), long)
    slope = short.eq(long).select(0, rise / run)
    square = slope * slope
    angle = (square * slope).fma(square.fitted(ATAN), slope)

    eighths = is_diagonal.select(1, is_steep.select(x.like(2), 0))
    eighths = x.signbit().select(4 - eighths, eighths)
    angle = is_steep.select(-angle, angle).flipsign(x)
    high, low, _ = HALF_PI[x.element.bits]
    return eighths.fma(high / 2, eighths.fma(low / 2, angle)).copysign(y)
