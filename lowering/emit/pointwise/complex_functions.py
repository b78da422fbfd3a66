"""Complex roots, exponentials and their kin, with C99's branch cuts and special values.

The inverse functions follow Kahan's "Branch cuts for complex elementary functions".
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ....ir.dialects import mhlo
from ....ir.numbers import Number, repeat_while
from ..scalars import Complex, Scalar
from .complexes import add, choose, divide, is_inf, is_zero, magnitude, multiply_scalars, negate
from .powers import by_squaring

# Beyond this, exp(-x) is lost in the rounding of exp(x).
SATURATION = 20.0
# NumPy multiplies out whole powers below this.
MULTIPLIED_POWERS = 100


def _one(like: Complex) -> Complex:
    return Complex(like.real.like(1), like.imag.like(0))


def _scaled(z: Complex, factor: Number | float) -> Complex:
    return Complex(z.real * factor, z.imag * factor)


def _times_i(z: Complex) -> Complex:
    return Complex(-z.imag, z.real)


def _rotated(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """-i f(i z), circular if f is hyperbolic and the reverse. For an odd f, the parts just swap."""
    return lambda z: Complex(*reversed(function(Complex(z.imag, z.real))))


def _is_huge(z: Complex) -> Number:
    """Whether 1 is lost in the rounding of a part."""
    limit = 4 / float(z.real.limits.eps)
    return (abs(z.real) > limit) | (abs(z.imag) > limit)


def _by_size(z: Complex, function: Callable[[int], float]) -> Number:
    """A function of the even exponent that scales z away from overflow and from subnormals."""
    total, limits = abs(z.real) + abs(z.imag), z.real.limits
    is_tiny = total < limits.smallest_normal / limits.eps
    otherwise = is_tiny.select(total.like(function(2 * limits.nmant)), function(0))
    return (total > float(limits.max) / 4).select(function(-2), otherwise)


def _in_range(z: Complex) -> Complex:
    return _scaled(z, _by_size(z, lambda exponent: 2.0**exponent))


def sqrt(z: Complex) -> Complex:
    (x, y), w = z, _in_range(z)
    large = (0.5 * (abs(w.real) + magnitude(w))).sqrt() * _by_size(z, lambda k: 2.0 ** (-k // 2))
    small = is_zero(z).select(0, abs(y) / (large + large))
    large, small = (y.is_inf().select(math.inf, part) for part in (large, small))
    return Complex((x < 0).select(small, large), (x < 0).select(large, small).copysign(y))


def _log_magnitude(z: Complex) -> Number:
    return magnitude(_in_range(z)).call("log") - _by_size(z, lambda k: k * math.log(2))


def log(z: Complex) -> Complex:
    """Near the unit circle, the real part comes from x^2 + y^2 - 1, with exact squares."""
    x, y = z
    is_flat = abs(x) > abs(y)
    a, b = is_flat.select(x, y), is_flat.select(y, x)
    large, small = a * a, b * b
    excess = (large - 1 + small) + (a.fma(a, -large) + b.fma(b, -small))
    real = (abs(excess) < 0.5).select(0.5 * excess.call("log1p"), _log_magnitude(z))
    return Complex(real, y.call("atan2", x))


def log1p(z: Complex) -> Complex:
    x, y = z
    shifted = Complex(x + 1, y)
    excess = x.fma(x, y.fma(y, x + x))
    real = (abs(excess) < 0.5).select(0.5 * excess.call("log1p"), _log_magnitude(shifted))
    return Complex(real, y.call("atan2", shifted.real))


def _growth(z: Complex, for_real: str, for_imag: str) -> Complex:
    """f(x) cos(y) + i g(x) sin(y). A large x is halved, so that only a large result overflows."""
    x, y = z
    is_large = abs(x) > 2 * SATURATION
    half = is_large.select(0.5 * x, x)
    of = {name: half.call(name) for name in dict.fromkeys((for_real, for_imag))}
    again = is_large.select(of["exp"] if for_real == "exp" else 2 * of["cosh"], 1)
    real, imag = of[for_real] * y.call("cos") * again, of[for_imag] * y.call("sin") * again
    real = (x.is_inf() & ~y.is_finite()).select(abs(of[for_real]), real)
    return Complex(real, y.eq(0).select(y.flipsign(x) if for_imag == "sinh" else y, imag))


def exp(z: Complex) -> Complex:
    real, imag = _growth(z, "exp", "exp")
    vanishes = z.real.eq(-math.inf) & ~z.imag.is_finite()
    return Complex(real, vanishes.select(real.copysign(z.imag), imag))


def sinh(z: Complex) -> Complex:
    real, imag = _growth(z, "sinh", "cosh")
    return Complex((z.real.eq(0) & real.is_nan()).select(z.real, real), imag)


def cosh(z: Complex) -> Complex:
    real, imag = _growth(z, "cosh", "sinh")
    return Complex(real, (z.real.eq(0) & imag.is_nan()).select(0, imag))


def expm1(z: Complex) -> Complex:
    x, y = z
    sine = (0.5 * y).call("sin")
    return Complex(x.call("expm1") * y.call("cos") - 2 * sine * sine, x.call("exp") * y.call("sin"))


def tanh(z: Complex) -> Complex:
    x, y = z
    tangent, growth = (x.is_inf() & ~y.is_finite()).select(0, y).call("tan"), x.call("sinh")
    secant2 = tangent.fma(tangent, 1)
    divisor = (secant2 * growth).fma(growth, 1)
    near = Complex(secant2 * growth.fma(growth, 1).sqrt() * growth / divisor, tangent / divisor)
    far = Complex((secant2 / secant2).flipsign(x), tangent / secant2 / abs(growth) / abs(growth))
    real, imag = choose(abs(x) > SATURATION, far, near)
    return Complex(x.eq(0).select(x, real), y.eq(0).select(y, imag))


def _arcsine_parts(z: Complex) -> tuple[Number, Number]:
    """The run of the triangle whose rise is x and whose angle is Re asin(z), and |Im asin(z)|."""
    x, y = abs(z.real), abs(z.imag)
    (a, b), (c, d) = sqrt(Complex(1 - x, y)), sqrt(Complex(1 + x, y))
    is_huge = _is_huge(z)
    imag = is_huge.patch(a.fma(d, b * c).call("asinh"), lambda: _log_magnitude(z) + math.log(2))
    return is_huge.select(y, a.fma(c, b * d)), imag


def asin(z: Complex) -> Complex:
    (x, y), (run, imag) = z, _arcsine_parts(z)
    return Complex(x.eq(0).select(x, x.call("atan2", run)), imag.copysign(y))


def acos(z: Complex) -> Complex:
    (x, y), (run, imag) = z, _arcsine_parts(z)
    return Complex(x.eq(0).select(math.pi / 2, run.call("atan2", x)), -imag.copysign(y))


def acosh(z: Complex) -> Complex:
    angle, height = acos(z)
    return Complex(abs(height), angle.copysign(z.imag))


def atanh(z: Complex) -> Complex:
    x, y, is_huge = abs(z.real), z.imag, _is_huge(z)
    gap = 1 - x
    real = 0.25 * (4 * x / gap.fma(gap, y * y)).call("log1p")
    at_pole = gap.eq(0) & (abs(y) < y.limits.eps)
    real = at_pole.patch(real, lambda: 0.5 * (math.log(2) - abs(y).call("log")))
    length = magnitude(_scaled(z, 0.5))
    real = is_huge.select(0.25 * x / length / length, real)
    real = (is_inf(z) | x.eq(0)).select(0, real)
    imag = 0.5 * (y + y).call("atan2", (-y).fma(y, gap * (1 + x)))
    is_known = y.is_inf() | (is_huge & ~(x + y).is_nan()) | (x.is_inf() & ~y.is_nan())
    return Complex(real.copysign(z.real), is_known.select(y.like(math.pi / 2).copysign(y), imag))


def power(z: Complex, w: Complex) -> Complex:
    n, is_real = w.real, w.imag.eq(0)
    if w.imag.known == 0 and n.known in range(1, MULTIPLIED_POWERS):
        result = by_squaring(z, int(n.known), multiply_scalars)
    else:
        is_whole = is_real & n.is_whole() & (abs(n) < MULTIPLIED_POWERS)
        multiplied = _natural_power(z, is_whole.select(n, 0))
        multiplied = choose(n < 0, divide(_one(z), multiplied), multiplied)
        result = choose(is_whole, multiplied, exp(_multiply_as_c(w, log(z))))
    of_zero = (n > 0).select(n.like(0), math.nan)
    return choose(is_zero(z) & ~is_zero(w), Complex(of_zero, of_zero), result)


def _multiply_as_c(z: Complex, w: Complex) -> Complex:
    """In C99, the product of an infinity and a number other than zero is an infinity."""

    def direction(factor: Complex) -> Complex:
        units = Complex(*(part.is_inf().to(part.element).copysign(part) for part in factor))
        numbers = Complex(*(part.is_nan().select(0, part) for part in factor))
        return choose(is_inf(factor), units, numbers)

    product = multiply_scalars(z, w)
    is_lost = product.real.is_nan() & product.imag.is_nan() & (is_inf(z) | is_inf(w))
    return choose(is_lost, _scaled(multiply_scalars(direction(z), direction(w)), math.inf), product)


def _natural_power(z: Complex, n: Number) -> Complex:
    """z^|n|. Past cubes NumPy starts from 1 * z, in which an infinite z gains a NaN part."""
    starts_from_z = (n > 0) & (n <= 3)

    def step(left: Number, *numbers: Number) -> list[Number]:
        total, square, half = (
            Complex(*numbers[:2]),
            Complex(*numbers[2:]),
            (0.5 * left).call("floor"),
        )
        is_first = starts_from_z & total.real.eq(1) & total.imag.eq(0)
        product = choose(is_first, square, multiply_scalars(total, square))
        total = choose(left > half + half, product, total)
        return [half, *total, *multiply_scalars(square, square)]

    return Complex(*repeat_while(lambda left, *_: left > 0, step, abs(n), *_one(z), *z)[1:3])


def cbrt(z: Complex) -> Complex:
    length, angle = magnitude(z).call("cbrt"), z.imag.call("atan2", z.real) / 3
    return Complex(length * angle.call("cos"), length * angle.call("sin"))


def atan2(y: Complex, x: Complex) -> Complex:
    length = sqrt(add(multiply_scalars(x, x), multiply_scalars(y, y)))
    return negate(_times_i(log(divide(add(x, _times_i(y)), length))))


COMPLEX_FUNCTIONS: dict[mhlo.Primitive, Callable[..., Scalar]] = {
    mhlo.SQRT: sqrt,
    mhlo.RSQRT: lambda z: divide(_one(z), sqrt(z)),
    mhlo.CBRT: cbrt,
    mhlo.POWER: power,
    mhlo.EXPONENTIAL: exp,
    mhlo.EXP2: lambda z: exp(_scaled(z, math.log(2))),
    mhlo.EXPONENTIAL_MINUS_ONE: expm1,
    mhlo.LOGISTIC: lambda z: divide(_one(z), add(_one(z), exp(negate(z)))),
    mhlo.LOG: log,
    mhlo.LOG2: lambda z: _scaled(log(z), math.log2(math.e)),
    mhlo.LOG10: lambda z: _scaled(log(z), math.log10(math.e)),
    mhlo.LOG_PLUS_ONE: log1p,
    mhlo.SINH: sinh,
    mhlo.COSH: cosh,
    mhlo.TANH: tanh,
    mhlo.SINE: _rotated(sinh),
    mhlo.COSINE: lambda z: cosh(_times_i(z)),
    mhlo.TAN: _rotated(tanh),
    mhlo.ASIN: asin,
    mhlo.ACOS: acos,
    mhlo.ATAN: _rotated(atanh),
    mhlo.ASINH: _rotated(asin),
    mhlo.ACOSH: acosh,
    mhlo.ATANH: atanh,
    mhlo.ATAN2: atan2,
}
