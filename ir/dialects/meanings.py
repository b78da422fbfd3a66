"""Reference meanings of the elementwise ops that differ from NumPy's functions of those names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..types import Array, Element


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
