"""Powers, cube roots and remainders."""

from __future__ import annotations

import math

from ....ir.coefficients import CBRT
from ....ir.numbers import Number
from .exponentials import clamped, exp_limit, exp_of_sum
from .libm import libm
from .logarithms import precise_log, with_special_values
from .parts import exact_product, exponent_and_mantissa, nearest_whole
from .table import defines


@defines("math.powf")
def power(x: Number, y: Number) -> Number:
    """exp(y log|x|). The exponential magnifies the product's error, so that is carried along."""
    size, limit = abs(x), exp_limit(x)
    logarithm, log_error = precise_log(size)
    product, error = exact_product(y, with_special_values(size, logarithm))
    error = (abs(product) < limit).select(y.fma(log_error, error), 0)
    n, mantissa = exp_of_sum(clamped(product, limit), error)
    result = (y.eq(0) | size.eq(1)).select(1, n.scale(mantissa))

    def of_negative() -> Number:
        is_whole = y.is_whole()
        signed = (is_whole & ~(0.5 * y).is_whole()).select(-result, result)
        is_real = is_whole | size.eq(0) | size.eq(math.inf)
        return is_real.select(signed, math.nan)

    return x.signbit().patch(result, of_negative)


@defines("math.cbrt")
def cbrt(x: Number) -> Number:
    size = abs(x)
    exponent, mantissa = exponent_and_mantissa(size)
    third = nearest_whole(exponent, 1 / 3)
    cube = mantissa * nearest_whole(third.value.fma(-3, exponent)).power_of_two()
    root = cube.polynomial(CBRT[32])
    # Each of Newton's steps doubles the 15 bits. With an exact residual, exact roots come out so.
    for _ in range(x.element.bits // 32):
        square, error = exact_product(root, root)
        root -= error.fma(root, square.fma(root, -cube)) / (3 * square)
    return ((size > 0) & x.is_finite()).select((root * third.power_of_two()).copysign(x), x)


@defines("arith.remf")
def fmod(x: Number, y: Number) -> Number:
    """Exact, as long as the quotient's whole part is. Rounding can only make that 1 too large."""
    size, modulus = abs(x), abs(y)
    quotient = (size / modulus).call("trunc")
    rest = (-quotient).fma(modulus, size)
    rest = (size < modulus).select(size, (rest < 0).select(rest + modulus, rest))
    is_rare = (quotient >= 2.0**x.mantissa_bits) & (modulus > 0)
    return is_rare.patch(rest.copysign(x), lambda: libm("fmod", x, y))
