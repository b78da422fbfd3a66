"""Complex arithmetic, with NumPy's formulas and so with its roundings and special values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from ....ir.dialects import mhlo
from ....ir.numbers import Number
from ....ir.types import F32, F64
from ..scalars import Complex, Scalar


def choose(condition: Number, on_true: Complex, on_false: Complex) -> Complex:
    return Complex(*map(condition.select, on_true, on_false))


def add(z: Complex, w: Complex) -> Complex:
    return Complex(z.real + w.real, z.imag + w.imag)


def negate(z: Complex) -> Complex:
    return Complex(-z.real, -z.imag)


def multiply(z: Complex, w: Complex) -> Complex:
    """NumPy's loop over arrays fuses the first product of each part."""
    (a, b), (c, d) = z, w
    return Complex(a.fma(c, -(b * d)), a.fma(d, b * c))


def multiply_scalars(z: Complex, w: Complex) -> Complex:
    """NumPy's scalars, and Python's, round every product."""
    (a, b), (c, d) = z, w
    return Complex(a * c - b * d, a * d + b * c)


def divide(z: Complex, w: Complex) -> Complex:
    """Smith's method: scale by the ratio of the divisor's parts, and square neither."""
    (a, b), (c, d) = z, w
    is_flat = abs(c) >= abs(d)
    large, small = is_flat.select(c, d), is_flat.select(d, c)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    real = is_flat.select(a + b * ratio, a * ratio + b)
    imag = is_flat.select(b - a * ratio, b * ratio - a)
    by_zero = Complex(a * math.inf, b * math.inf)
    return choose(is_zero(w), by_zero, Complex(real * scale, imag * scale))


def is_zero(z: Complex) -> Number:
    return z.real.eq(0) & z.imag.eq(0)


def is_nan(z: Complex) -> Number:
    return z.real.is_nan() | z.imag.is_nan()


def is_inf(z: Complex) -> Number:
    return z.real.is_inf() | z.imag.is_inf()


def magnitude(z: Complex) -> Number:
    """C's `hypot`. No square overflows or underflows, and an infinite part outweighs a NaN."""
    if z.real.element is F32:
        x, y = z.real.to(F64), z.imag.to(F64)
        length = x.fma(x, y * y).sqrt().to(F32)
    else:
        total = abs(z.real) + abs(z.imag)

        def scale(exponent: int) -> Number:
            if_small = (total < 2.0**-450).select(total.like(2.0**exponent), 1)
            return (total > 2.0**450).select(2.0**-exponent, if_small)

        x, y = z.real * (factor := scale(600)), z.imag * factor
        length = x.fma(x, y * y).sqrt() * scale(-600)
    return is_inf(z).select(math.inf, length)


def compare_magnitude(z: Complex, limit: Number, relation: str) -> Number:
    """The squares decide, unless they are so close that rounding matters, or are not finite."""
    square, bound, limits = z.real.fma(z.real, z.imag * z.imag), limit * abs(limit), limit.limits
    gap, margin = square - bound, (square + bound).fma(16 * float(limits.eps), float(limits.tiny))

    def exact_gap() -> Number:
        length = magnitude(z)
        return length.eq(limit).select(0, length - limit)

    return (~(abs(gap) > margin)).patch(gap, exact_gap).compare(relation, 0)


def sign(z: Complex) -> Complex:
    """An infinite part counts as 1 and the other part as 0; two infinite parts give NaN."""
    (x, y), length = z, magnitude(z)

    def part(own: Number, other: Number) -> Number:
        if_infinite = other.is_inf().select(math.nan, own.like(1).copysign(own))
        return own.is_inf().select(if_infinite, other.is_inf().select(0, own / length))

    return choose(is_zero(z), z, Complex(part(x, y), part(y, x)))


def compare(z: Complex, w: Complex, relation: str) -> Number:
    """The order is lexicographic, and a NaN in either part leaves two numbers unordered."""
    if relation in ("eq", "ne"):
        equal = z.real.eq(w.real) & z.imag.eq(w.imag)
        return equal if relation == "eq" else ~equal
    by_real = z.real.compare(f"{relation[0]}t", w.real) & ~(z.imag.is_nan() | w.imag.is_nan())
    return by_real | (z.real.eq(w.real) & z.imag.compare(relation, w.imag))


ON_COMPLEXES: dict[mhlo.Primitive, Callable[..., Scalar]] = {
    mhlo.ADD: add,
    mhlo.SUBTRACT: lambda z, w: Complex(z.real - w.real, z.imag - w.imag),
    mhlo.MULTIPLY: multiply,
    mhlo.DIVIDE: divide,
    mhlo.SQUARE: lambda z: multiply(z, z),
    mhlo.MAXIMUM: lambda z, w: choose(is_nan(z) | compare(z, w, "ge"), z, w),
    mhlo.MINIMUM: lambda z, w: choose(is_nan(z) | compare(z, w, "le"), z, w),
    mhlo.NEGATE: negate,
    mhlo.ABS: magnitude,
    mhlo.SIGN: sign,
    mhlo.REAL: operator.attrgetter("real"),
    mhlo.IMAG: operator.attrgetter("imag"),
    mhlo.CONJ: lambda z: Complex(z.real, -z.imag),
}
