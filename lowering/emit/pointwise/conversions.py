"""Conversions between element types. Each rounds at most once."""

from __future__ import annotations

import math

import numpy as np

from ....ir.numbers import Number
from ....ir.types import BF16, BOOL, F32, F64, I32, I64, Element
from ..scalars import Complex, Scalar


def widened(x: Number) -> Number:
    """A 16-bit float as an f32, and any other number as it is."""
    return x.to(F32) if x.element.kind == "f" and x.element.bits == 16 else x


def convert(scalar: Scalar, element: Element) -> Scalar:
    if scalar.element is element:
        return scalar
    if isinstance(scalar, Complex):
        if element is BOOL:
            return scalar.real.ne(0) | scalar.imag.ne(0)
        if element.kind == "c":
            return Complex(scalar.real.to(element.real), scalar.imag.to(element.real))
        scalar = scalar.real
    real = _convert_real(widened(scalar), element.real)
    return Complex(real, real.like(0)) if element.kind == "c" else real


def _convert_real(x: Number, element: Element) -> Number:
    if x.element.kind == "f":
        return _to_integer(x, element) if element.kind in "iu" else x.to(element)
    if x.lanes and x.element is I64 and element.kind == "f" and element.bits > 16:
        # Many processors convert no vector of i64. One of 52 bits can be laid in a mantissa.
        biased = x + 2**51
        usual = (biased | 0x433 << 52).bitcast(F64) - (2.0**52 + 2.0**51)
        return (biased >> 52).ne(0).patch(usual.to(element), lambda: x.to(element))
    if element.kind != "f" or element.bits > 16:
        return x.to(element)
    # An integer that an f32 cannot hold is too large for an f16 either way.
    if element is not BF16 or x.element.bits <= 16:
        return x.to(F32).to(element)
    return (_fit_in_f64(x) if x.element.bits == 64 else x).to(F64).to(element)


def _fit_in_f64(x: Number) -> Number:
    """Round a 64-bit integer to odd, which leaves a later, coarser rounding as it would be."""
    low = 2**11 - 1
    return (abs(x.to(F64)) < 2.0**53).select(x, (x | (x & low) + low) & ~low)


def _to_integer(x: Number, element: Element) -> Number:
    """Most values fit 32 bits, and many processors convert vectors to nothing wider."""
    if element.kind != "i" or element.bits < 32:
        return _saturate(x, element)
    is_small = abs(x) < 2.0**31
    usual = is_small.select(x, 0).to(I32).to(element)
    return (~is_small).patch(usual, lambda: _saturate(x, element))


def _saturate(x: Number, element: Element) -> Number:
    limits = np.iinfo(element.dtype)
    ceiling = float(limits.max + 1)
    inside = (x < ceiling).select(x.at_least(float(limits.min)), 0)
    return (x >= ceiling).select(limits.max, inside.to(element))


def reduce_precision(x: Number, exponent_bits: int, mantissa_bits: int) -> Number:
    rounded = x
    if (dropped := x.mantissa_bits - mantissa_bits) > 0:
        is_odd = (x.bits >> dropped) & 1
        rounded = ((x.bits + is_odd + (2 ** (dropped - 1) - 1)) & -(2**dropped)).bitcast(x.element)
    if exponent_bits < x.limits.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, abs(widened(rounded))
        size = (size < 2.0 ** (1 - bias)).select(0, size)
        size = (size >= 2.0 ** (bias + 1)).select(math.inf, size)
        rounded = size.to(x.element).flipsign(x)
    return widened(x).is_nan().select(x, rounded)
