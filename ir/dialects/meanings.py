"""Reference meanings of the elementwise ops that differ from NumPy's functions of those names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..types import Array, Element, element_of


def divide(x: Array, y: Array) -> Any:
    """Integers round towards zero, and division by zero sets every bit."""
    if x.dtype.kind not in "iu":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)


def remainder(x: Array, y: Array) -> Any:
    """The sign is the dividend's. An integer remainder by zero is the dividend."""
    return np.where(y == 0, x, np.fmod(x, y)) if x.dtype.kind in "iu" else np.fmod(x, y)


def power(x: Array, y: Array) -> Any:
    """A negative integer power is 0, except of 1 and -1."""
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where(y >= 0, x ** np.maximum(y, 0), np.where(np.abs(x) == 1, x ** (y & 1), 0))


def maximum(x: Array, y: Array) -> Array:
    """NaN wins, and 0.0 is above -0.0."""
    if x.dtype.kind in "biuc":
        return np.asarray(np.maximum(x, y))
    return np.where((x == y) & np.signbit(y), x, np.where(x == y, y, np.maximum(x, y)))


def minimum(x: Array, y: Array) -> Array:
    return np.asarray(np.minimum(x, y)) if x.dtype.kind in "biuc" else -maximum(-x, -y)


def sign(x: Array) -> Array:
    """A zero keeps its sign."""
    return np.where(x == 0, x, np.sign(x))


def on_bits(function: Callable[..., Any], kind: str) -> Callable[..., Array]:
    """Apply a function to integers as if they were of the given kind, "i" or "u"."""

    def meaning(*operands: Array) -> Array:
        dtype = operands[0].dtype
        bits = function(*(operand.view(f"{kind}{dtype.itemsize}") for operand in operands))
        return np.asarray(bits).astype(dtype)

    return meaning


def leading_zeros(x: Array) -> Any:
    return sum(x >> shift == 0 for shift in range(8 * x.itemsize))


def round_away_from_zero(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def make_complex(real: Array, imag: Array) -> Array:
    result = real.astype(np.promote_types(real.dtype, np.complex64))
    result.imag = imag
    return result


def next_after(x: Array, y: Array) -> Array:
    """Between zeros it is `y`, which NumPy's float16 version overlooks."""
    return np.where(x == y, y, np.nextafter(x, y))


def logistic(x: Array) -> Any:
    if x.dtype.kind == "c":
        return 1 / (1 + np.exp(-x))
    return np.exp(np.minimum(x, 0), dtype=float) / (1 + np.exp(-np.abs(x), dtype=float))


def cbrt(x: Array) -> Any:
    """The principal root of a complex number."""
    if x.dtype.kind != "c":
        return np.cbrt(x)
    return np.cbrt(np.abs(x)) * np.exp(1j * np.angle(x) / 3)


def atan2(y: Array, x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.arctan2(y, x)
    return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))


def special(name: str) -> Callable[..., Array]:
    """A function of `scipy.special`, in double precision. Only the reference back end needs it."""

    def meaning(*operands: Array) -> Array:
        import scipy.special

        return np.asarray(getattr(scipy.special, name)(*(np.asarray(x, float) for x in operands)))

    return meaning


def erf_inv(x: Array) -> Any:
    return np.copysign(special("erfinv")(x), x)


def lgamma(x: Array) -> Array:
    return np.where(np.isinf(x), np.inf, special("gammaln")(x))


def digamma(x: Array) -> Array:
    """NaN at every pole, zero included."""
    return np.where(x == 0, np.nan, special("psi")(x))


def polygamma(n: Array, x: Array) -> Array:
    """NaN unless the order is a natural number."""
    is_natural = (n >= 0) & (n % 1 == 0)
    return np.where(n == 0, digamma(x), np.where(is_natural, special("polygamma")(n, x), np.nan))


def reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    limits, rounded = element_of(x.dtype).float_limits, x
    if (dropped := limits.nmant - mantissa_bits) > 0:
        units, rest = np.divmod(x.view(f"u{x.itemsize}"), 2**dropped)
        half = 2**dropped // 2
        units += (rest > half) | ((rest == half) & (units % 2 == 1))
        rounded = np.asarray(units << dropped).view(x.dtype)
    if exponent_bits < limits.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, np.abs(rounded).astype(np.float64)
        size = np.where(size >= 2.0 ** (bias + 1), np.inf, size * (size >= 2.0 ** (1 - bias)))
        rounded = np.copysign(size.astype(x.dtype), x)
    return np.where(np.isnan(x), x, rounded)


def total_order_key(x: Array) -> Array:
    """Integers that sort as IEEE 754's totalOrder sorts the floats."""
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def convert(x: Array, source: Element, target: Element) -> Array:
    if source.kind == "c" and target.kind not in "cb":
        x = x.real
    if source.kind not in "fc" or target.kind not in "iu":
        return x.astype(target.dtype)
    limits, x = np.iinfo(target.dtype), x.astype(np.float64)
    too_large, too_small = x >= limits.max, x <= limits.min
    inside = np.where(too_large | too_small | np.isnan(x), 0, x).astype(target.dtype)
    return np.where(too_large, limits.max, np.where(too_small, limits.min, inside))
