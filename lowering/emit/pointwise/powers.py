"""Powers of floats. A constant exponent that is whole, or a small half, needs no logarithm."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from ....ir.dialects import scf
from ....ir.numbers import Number

T = TypeVar("T")

# Each plain multiplication may cost 1 ULP, so higher powers carry their rounding errors along.
HIGHEST_PLAIN_POWER = 4
HIGHEST_EXPANDED_POWER = 64
HIGHEST_EXPANDED_HALF = 2.5
# An exponent that is an argument or a global is not known here, and is often one of these.
COMMON_EXPONENTS = (2, 3, 1, -1, -2, 0.5, -0.5)


def by_squaring(x: T, exponent: int, multiply: Callable[[T, T], T]) -> T:
    """A positive power."""
    total = x
    for digit in f"{exponent:b}"[1:]:
        total = multiply(total, total)
        if digit == "1":
            total = multiply(total, x)
    return total


def power(x: Number, y: Number) -> Number:
    if y.known is not None:
        exponent = float(y.known)
        if exponent.is_integer() and abs(exponent) <= HIGHEST_EXPANDED_POWER:
            return _whole_power(x, int(exponent))
        if (2 * exponent).is_integer() and abs(exponent) <= HIGHEST_EXPANDED_HALF:
            return _half_power(x, exponent)
        return x.call("powf", y)
    if x.known == 2:
        return y.call("exp2")
    if y.lanes or not x.lanes:
        return y.ne(2).patch(x * x, lambda: x.call("powf", y))
    return _by_cases(x, y, COMMON_EXPONENTS)


def _by_cases(x: Number, y: Number, exponents: Sequence[float]) -> Number:
    """One exponent for all lanes: it takes a branch, which always goes the same way."""
    if not exponents:
        return x.call("powf", y)
    build, (first, *others) = x.build, exponents
    paths = (
        build.region((), lambda: [power(x, y.like(first)).value]),
        build.region((), lambda: [_by_cases(x, y, others).value]),
    )
    return Number(build, build(scf.If(y.eq(first).value, paths, (x.value.type,))), x.element)


def _whole_power(x: Number, exponent: int) -> Number:
    if exponent in (0, -1):
        return 1 / x if exponent else x.like(1)
    if 0 < exponent <= HIGHEST_PLAIN_POWER:
        return by_squaring(x, exponent, Number.__mul__)
    base = x if exponent > 0 else 1 / x
    error = x.like(-0.0) if exponent > 0 else (-base).fma(x, 1) * base
    value, error = by_squaring((base, error), abs(exponent), _multiply_with_errors)
    return (abs(error) < abs(value)).select(value + error, value)


def _multiply_with_errors(
    left: tuple[Number, Number], right: tuple[Number, Number]
) -> tuple[Number, Number]:
    (a, a_error), (b, b_error) = left, right
    product = a * b
    return product, a.fma(b_error, b.fma(a_error, a.fma(b, -product)))


def _half_power(x: Number, exponent: float) -> Number:
    """Unlike a square root, a power takes no notice of the signs of -0.0 and -inf."""
    x = x.eq(-math.inf).select(math.inf, x + 0)
    whole = _whole_power(x, math.trunc(exponent))
    return whole * x.sqrt() if exponent > 0 else whole / x.sqrt()
