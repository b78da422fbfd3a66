"""The conversions of 16-bit floats that LLVM would leave to a library that may not be there."""

from __future__ import annotations

from ....ir.numbers import Number
from ....ir.types import BF16, F16, F32, F64, I32, U16, U32, Element


def needs_function(source: Element, target: Element) -> bool:
    return BF16 in (source, target) or (source, target) == (F64, F16)


def convert_float(x: Number, target: Element) -> Number:
    if x.element is BF16:
        return (x.bitcast(U16).to(U32) << 16).bitcast(F32).to(target)
    if x.element is F64:
        return _rounded_to_odd(x).to(target)
    bits = x.bitcast(U32)
    nearest = bits + ((bits >> 16) & 1) + 0x7FFF
    return (x.is_nan().select(bits | 0x400000, nearest) >> 16).to(U16).bitcast(BF16)


def _rounded_to_odd(x: Number) -> Number:
    """An f32 whose last bit says if it is inexact, so that rounding it again is rounding once."""
    nearest = x.to(F32)
    size, rounded_size = abs(x), abs(nearest).to(F64)
    truncated = nearest.bits - (rounded_size > size).to(I32)
    return (truncated | rounded_size.ne(size).to(I32)).bitcast(F32)
