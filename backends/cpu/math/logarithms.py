"""Logarithms and inverse hyperbolic functions, from log(m) = 2 atanh((m - 1) / (m + 1))."""

from __future__ import annotations

import math

from ....ir.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E, PRECISE_LOG, TWO_THIRDS
from ....ir.numbers import Number
from .parts import exact_product, exact_sum, exponent_and_mantissa
from .table import defines


def _parts(x: Number, may_be_subnormal: bool = True) -> tuple[Number, Number, Number]:
    """The exponent, and the mantissa's logarithm as an exact head and a smaller tail."""
    exponent, mantissa = exponent_and_mantissa(x, may_be_subnormal)
    head = mantissa - 1
    ratio = head / (mantissa + 1)
    square = ratio * ratio
    return exponent, head, ratio * square.fitted(LOG).fma(square, -head)


def with_special_values(x: Number, logarithm: Number) -> Number:
    not_positive = x.eq(0).select(x.like(-math.inf), math.nan)
    return (x > 0).select((x < math.inf).select(logarithm, x), not_positive)


@defines("math.log")
def log(x: Number) -> Number:
    exponent, head, tail = _parts(x)
    return with_special_values(x, exponent.fma(math.log(2), head + tail))


def _times(head: Number, tail: Number, factor: tuple[float, ...]) -> Number:
    high, low = factor
    return head.fma(high, head.fma(low, tail * high))


@defines("math.log2")
def log2(x: Number) -> Number:
    exponent, head, tail = _parts(x)
    return with_special_values(x, exponent + _times(head, tail, LOG2_E[x.element.bits]))


@defines("math.log10")
def log10(x: Number) -> Number:
    (exponent, head, tail), (high, low) = _parts(x), LOG10_2[x.element.bits]
    fraction = _times(head, tail, LOG10_E[x.element.bits])
    return with_special_values(x, exponent.fma(high, exponent.fma(low, fraction)))


@defines("math.log1p")
def log1p(x: Number) -> Number:
    total = x + 1
    exponent, head, tail = _parts(total, may_be_subnormal=False)
    lost = (x - (total - 1)) / total
    return with_special_values(total, exponent.fma(math.log(2), head + (tail + lost)).copysign(x))


def precise_log(x: Number) -> tuple[Number, Number]:
    """A logarithm and its rounding error, good to 12 more bits, for a positive and finite x."""
    exponent, mantissa = exponent_and_mantissa(x)
    above_one, inverse = mantissa - 1, 1 / (mantissa + 1)
    ratio = above_one * inverse
    ratio_error = (-ratio).fma(above_one, ratio.fma(-2, above_one)) * inverse
    square, square_error = exact_product(ratio, ratio)
    cube, cube_error = exact_product(square, ratio)

    third, third_error = TWO_THIRDS[x.element.bits]
    cubic, tail = exact_product(cube, third)
    tail = square_error.fma(ratio, cube_error).fma(third, tail)
    tail = ratio_error.fma(square.polynomial([2, 2, 2]), tail)

    high, low = LN2[x.element.bits]
    octaves, octaves_error = exact_product(exponent, high)
    series, series_error = exact_sum(ratio + ratio, cubic)
    total, total_error = exact_sum(octaves, series)
    tail += series_error + total_error + exponent.fma(low, octaves_error)
    return exact_sum(total, cube.fma(square.fitted(PRECISE_LOG).fma(square, third_error), tail))


def _log_of_twice_if_huge(x: Number, less_one: Number) -> Number:
    """log(1 + less_one), or log(2 x) where the squares in `less_one` might have overflowed."""
    is_huge = x > 2.0 ** (x.mantissa_bits + 2)
    return log1p(is_huge.select(x, less_one)) + is_huge.select(x.like(math.log(2)), 0)


@defines("math.asinh")
def asinh(x: Number) -> Number:
    size = abs(x)
    less_one = size.fma(size / (1 + size.fma(size, 1).sqrt()), size)
    return _log_of_twice_if_huge(size, less_one).copysign(x)


@defines("math.acosh")
def acosh(x: Number) -> Number:
    excess = (x < 1).select(math.nan, x - 1)
    return _log_of_twice_if_huge(x, excess + excess.fma(excess, excess + excess).sqrt())


@defines("math.atanh")
def atanh(x: Number) -> Number:
    size = abs(x)
    return (0.5 * log1p((size + size) / (1 - size))).copysign(x)
