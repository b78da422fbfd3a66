"""The error function and its complement."""

from __future__ import annotations

from ....ir.coefficients import ERFC, LARGE_ERF, SMALL_ERF
from ....ir.numbers import Number
from .exponentials import exp2_of_fraction, exp_of_sum
from .parts import exact_product, exact_sum, nearest_whole
from .table import defines

# From these on, erf rounds to 1 and erfc to 0.
_ERF_LIMIT = {32: 4.0, 64: 6.0}
_ERFC_LIMIT = {32: 10.5, 64: 27.5}


@defines("math.erf")
def erf(x: Number) -> Number:
    size = abs(x).at_most(_ERF_LIMIT[x.element.bits])
    small = size.fma((size * size).fitted(SMALL_ERF), size)
    exponent = (size.at_least(1) - 1).fitted(LARGE_ERF)
    n = nearest_whole(exponent)
    large = (-exp2_of_fraction(exponent - n.value)).fma(n.power_of_two(), 1)
    return (size < 1).select(small, large).copysign(x)


@defines("math.erfc")
def erfc(x: Number) -> Number:
    size = abs(x).at_most(_ERFC_LIMIT[x.element.bits])
    n, gaussian = exp_of_sum(*exact_product(-size, size))
    t = size / (size + 3)
    numerator = gaussian.fma(t * t.fma(2, -1).fitted(ERFC), gaussian)
    denominator, lost = exact_sum((size + size).at_least(1), (size + size).at_most(1))
    quotient = numerator / denominator
    residual = (-quotient).fma(lost, (-quotient).fma(denominator, numerator))
    result = n.scale(quotient + residual / denominator)
    return (x < 0).select(2 - result, result)
