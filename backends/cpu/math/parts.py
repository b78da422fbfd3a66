"""Taking floats apart and putting them together, with instructions that every vector unit has."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ....ir.numbers import Number, Operand
from ....ir.types import integer


def unsigned_bits(x: Number) -> Number:
    return x.bitcast(integer(x.element.bits, signed=False))


def _bias(x: Number) -> int:
    return int(x.limits.maxexp) - 1


def _pattern(value: float, like: Number) -> int:
    return int(np.array(value, like.element.dtype).view(f"u{like.element.dtype.itemsize}"))


class Whole(NamedTuple):
    """A whole number as a float. The low bits of `code` hold it plus twice the exponent bias."""

    value: Number
    code: Number

    def power_of_two(self) -> Number:
        """Only for the exponents of normal numbers."""
        x = self.value
        return ((self.code - _bias(x)) << x.mantissa_bits).bitcast(x.element)

    def scale(self, x: Number, offset: int = 0) -> Number:
        """`x * 2**(self + offset)`, in two steps so that it overflows and underflows rightly."""
        code = self.code + offset if offset else self.code
        half = (code >> 1) << x.mantissa_bits
        rest = (code << x.mantissa_bits) - half
        return x * half.bitcast(x.element) * rest.bitcast(x.element)


def nearest_whole(x: Number, factor: float = 1) -> Whole:
    """Round `x * factor`, by adding a number so large that it has no fractional bits."""
    shifter = 1.5 * 2.0**x.mantissa_bits + 2 * _bias(x)
    shifted = x + shifter if factor == 1 else x.fma(factor, shifter)
    return Whole(shifted - shifter, unsigned_bits(shifted))


def exponent_and_mantissa(x: Number, may_be_subnormal: bool = True) -> tuple[Number, Number]:
    """For a positive, finite x. The mantissa is between sqrt(1/2) and sqrt(2)."""
    width, lowest = x.mantissa_bits, _pattern(math.sqrt(0.5), x)
    offset: Operand = 2.0**width + _bias(x)
    if may_be_subnormal:
        is_subnormal = x < x.limits.smallest_normal
        offset = is_subnormal.select(x.like(offset + width), offset)
        x = is_subnormal.select(x * 2.0**width, x)
    bits = unsigned_bits(x) + (_pattern(1, x) - lowest)
    exponent = ((bits >> width) | _pattern(2.0**width, x)).bitcast(x.element) - offset
    return exponent, ((bits & (1 << width) - 1) + lowest).bitcast(x.element)


def exact_sum(large: Number, small: Number) -> tuple[Number, Number]:
    """The rounded sum and its error. `large` is zero, or the larger in magnitude."""
    total = large + small
    return total, (large - total) + small


def exact_product(x: Number, y: Operand) -> tuple[Number, Number]:
    product = x * y
    return product, x.fma(y, -product)
