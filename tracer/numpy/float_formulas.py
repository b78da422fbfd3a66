"""The ufuncs that take floats apart, or step between them."""

from __future__ import annotations

import numpy as np

from ...ir.dialects import mhlo
from ...ir.types import I64, Element, integer
from .elements import Elements
from .formulas import FORMULAS, formula, is_finite, is_infinite


def _spacing(x: Elements) -> Elements:
    """NumPy steps away from zero, but always upwards for 16-bit floats."""
    towards = x.like(np.inf) if x.element.bits == 16 else (x < 0).select(-np.inf, x.like(np.inf))
    return is_infinite(x).select(np.nan, x.apply(mhlo.NEXT_AFTER, towards) - x)


def _nextafter(x: Elements, y: Elements) -> Elements:
    """Between two zeros, NumPy gives the second. Before 2.5 it gives the first for float16."""
    following = x.apply(mhlo.NEXT_AFTER, y)
    gives_first = x.element.bits == 16 and not np.signbit(np.nextafter(np.float16(0), -0.0))
    return x.eq(y).select(x, following) if gives_first else following


FORMULAS.update({np.spacing: _spacing, np.nextafter: _nextafter})


@formula(np.frexp)
def _frexp(x: Elements) -> tuple[Elements, Elements]:
    info = np.finfo(x.element.dtype)
    is_subnormal, field = abs(x) < info.tiny, (1 << info.nexp) - 1
    bits = is_subnormal.select(x * 2.0**info.nmant, x).bits
    exponent = ((bits >> info.nmant) & field) + info.minexp
    exponent = is_subnormal.select(exponent - info.nmant, exponent)
    fraction = (bits & ~(field << info.nmant) | -info.minexp << info.nmant).bitcast(x.element)
    is_ordinary = is_finite(x) & x.ne(0)
    return is_ordinary.select(fraction, x), is_ordinary.select(exponent, 0)


@formula(np.ldexp)
def _ldexp(x: Elements, shift: Elements) -> Elements:
    """Scale by two halves, so that only the last product can round or overflow."""
    info, (fraction, exponent) = np.finfo(x.element.dtype), _frexp(x)
    farthest = info.maxexp + info.nmant + 2
    total = shift.to(I64).maximum(-2 * farthest).minimum(2 * farthest) + exponent.to(I64)
    total = total.maximum(-farthest).minimum(farthest)
    first = total >> 1
    return fraction * _power_of_two(first, x.element) * _power_of_two(total - first, x.element)


def _power_of_two(exponent: Elements, element: Element) -> Elements:
    info = np.finfo(element.dtype)
    return (exponent.to(integer(element.bits)) + (info.maxexp - 1) << info.nmant).bitcast(element)
