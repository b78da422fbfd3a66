"""CHLO's special functions, in terms of the `math` dialect."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....ir import coefficients
from ....ir.dialects import mhlo
from ....ir.numbers import Number, repeat_while
from ....ir.types import F64
from ..scalars import Scalar

# The Bernoulli numbers B(2), B(4) and so on. The series in them are exact from LARGE on.
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
LARGE = 12


def erf_inv(x: Number) -> Number:
    """Giles's method: polynomials in w = -log(1 - x^2) and, in the tails, in its square root."""
    w = -(-x).fma(x, 1).call("log")

    def in_tails() -> Number:
        root = w.sqrt()
        ratio = (root - 3.25).fitted(coefficients.OUTER_ERF_INV)
        if x.element is F64:
            ratio = (root < 4).select(ratio, (root - 5).fitted(coefficients.OUTERMOST_ERF_INV))
        return w.is_inf().select(w, ratio)

    return x * (w > 6.25).patch((w - 3).fitted(coefficients.CENTRAL_ERF_INV), in_tails)


def _half_turns(x: Number) -> Number:
    """pi x, less a multiple of pi, without the error that rounding pi x first would bring."""
    return math.pi * (x - x.call("roundeven"))


def lgamma(x: Number) -> Number:
    size = abs(x)
    of_size = _lgamma_of_positive(size)

    def reflected() -> Number:
        return -(abs(_half_turns(x).call("sin")) * size / math.pi).call("log") - of_size

    return x.is_inf().select(math.inf, (x < -(2.0**-60)).patch(of_size, reflected))


def _lgamma_of_positive(x: Number) -> Number:
    """Stirling's series, or else the recurrence that leads to a polynomial around 2."""
    whole = x.call("roundeven")
    offset = x - whole
    product = whole.eq(0).select(x.fma(x, x), whole.eq(1).select(x, 1))
    for k in range(2, LARGE):
        product *= (whole > k).select(offset + k, 1)
    is_large = x > LARGE
    logarithm = is_large.select(x, product).call("log")
    small = offset.fma(
        offset.fitted(coefficients.LGAMMA), (whole < 2).select(-logarithm, logarithm)
    )
    inverse = 1 / x
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]
    series = inverse.fma((inverse * inverse).polynomial(terms), (math.log(2 * math.pi) - 1) / 2)
    return is_large.select((x - 0.5).fma(logarithm - 1, series), small + 0)


def digamma(x: Number) -> Number:
    """psi(x) = psi(x + 1) - 1 / x leads to the asymptotic series."""
    positive = (x < 0).select(1 - x, x)
    shifted = positive + LARGE
    inverse = 1 / shifted
    square = inverse * inverse
    terms = [b / (2 * k) for k, b in enumerate(BERNOULLI, 1)]
    excess = square.fma(square.polynomial(terms), 0.5 * inverse)
    for k in reversed(range(LARGE)):
        excess += 1 / (positive + k)
    result = shifted.call("log") - excess
    result = (x < 0).patch(result, lambda: result - math.pi / _half_turns(x).call("tan"))
    return ((x <= 0) & x.is_whole()).select(math.nan, result)


def zeta(s: Number, q: Number) -> Number:
    """Hurwitz's: the sum of (q + k)^-s over the natural numbers k."""
    fraction = q - q.call("floor")
    result = _zeta_of_positive(s, (q < 0).select(fraction, q))

    def with_negative_terms() -> Number:
        terms = _zeta_of_positive(s, 1 - fraction) - _zeta_of_positive(s, 1 - q)
        return s.is_whole().select(
            (0.5 * s).is_whole().select(result + terms, result - terms), math.nan
        )

    result = (q < 0).patch(result, with_negative_terms)
    is_pole = s.eq(1) | ((q <= 0) & q.is_whole())
    return (s >= 1).select(is_pole.select(math.inf, result), math.nan)


def _zeta_of_positive(s: Number, q: Number) -> Number:
    """The first terms one by one, and the rest by the Euler-Maclaurin formula."""

    def add_term(k: Number, total: Number, term: Number) -> list[Number]:
        return [k + 1, total + term, (q + k).call("powf", -s)]

    zero, count = (s + q).like(0), 2 * LARGE
    _, total, last = repeat_while(lambda k, *_: k <= count, add_term, zero, zero, zero)
    inverse = 1 / (q + count)
    series = zero
    for k, bernoulli in reversed(list(enumerate(BERNOULLI, 1))):
        growth = (s + (2 * k - 1)) * inverse * (s + 2 * k) * inverse
        series = series.fma(growth, bernoulli / math.factorial(2 * k))
    integral = (q + count).call("powf", 1 - s) / (s - 1)
    return total + integral + last.eq(0).select(0, last * series.fma(s * inverse, 0.5))


def polygamma(n: Number, x: Number) -> Number:
    factorial = _lgamma_of_positive(n + 1).call("exp").call("roundeven")
    result = (0.5 * n).is_whole().select(-factorial, factorial) * zeta(n + 1, x)
    return n.eq(0).patch(((n > 0) & (n % 1).eq(0)).select(result, math.nan), lambda: digamma(x))


def bessel_i1e(x: Number) -> Number:
    size = abs(x)
    small = size * (x * x).fitted(coefficients.SMALL_I1) * (-size).call("exp")
    large = (1 / size).fitted(coefficients.LARGE_I1) / size.sqrt()
    return (size < 16).select(small, large).copysign(x)


def _in_f64(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda *operands: function(*(x.to(F64) for x in operands)).to(operands[0].element)


SPECIAL_FUNCTIONS: dict[mhlo.Primitive, Callable[..., Scalar]] = {
    mhlo.ERF_INV: erf_inv,
    mhlo.LGAMMA: _in_f64(lgamma),
    mhlo.DIGAMMA: _in_f64(digamma),
    mhlo.POLYGAMMA: _in_f64(polygamma),
    mhlo.ZETA: _in_f64(zeta),
    mhlo.BESSEL_I1E: _in_f64(bessel_i1e),
}
