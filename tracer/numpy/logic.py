"""Logic functions: truth tests, and comparisons of whole arrays."""

from __future__ import annotations

import functools

import numpy as np

from ...ir.sizes import minimum
from ..arrays.arguments import constant_of
from ..arrays.broadcasting import filled
from ..arrays.promotion import as_operand, result_dtype
from ..arrays.types import (
    Operand,
    Out,
    RealOperand,
)
from ..arrays.values import TracedArray, TracedNumber, as_array, python_int
from .conversions import to_bool
from .dtypes import with_parts
from .registry import AsArray, implements
from .ufuncs import apply, assume_all, untyped_reduction

implements(np.any, method="any")(untyped_reduction(np.logical_or, bool))
implements(np.all, method="all")(untyped_reduction(np.logical_and, bool))


@implements(np.isclose)
def isclose(
    a: Operand,
    b: Operand,
    rtol: RealOperand = 1e-5,
    atol: RealOperand = 1e-8,
    equal_nan: bool = False,
) -> TracedArray:
    x, y = as_operand(a), as_operand(b)
    y = y.astype(result_dtype(y, 1.0), copy=False) if isinstance(y, TracedArray) else y * 1.0
    for tolerance in (rtol, atol):
        known = constant_of(tolerance)
        is_finite = apply(np.isfinite, tolerance) if known is None else as_array(np.isfinite(known))
        assume_all(is_finite, "a tolerance that is not finite")
    margin = as_operand(atol) + as_operand(rtol) * y.__abs__()
    result = apply(np.less_equal, (x - y).__abs__(), margin) & apply(np.isfinite, y) | (x == y)
    return result | apply(np.isnan, x) & apply(np.isnan, y) if equal_nan else result


implements(np.allclose)(lambda *args, **options: to_bool(isclose(*args, **options).all()))
implements(np.isreal)(lambda x: with_parts(x).imag == 0)


@implements(np.iscomplex)
def _iscomplex(x: AsArray) -> TracedArray:
    return x.imag != 0 if x.dtype.kind == "c" else filled(x.sizes, False, bool).unboxed()


@implements(np.array_equal)
def array_equal(a1: AsArray, a2: AsArray, equal_nan: bool = False) -> bool | TracedNumber:
    if a1.ndim != a2.ndim:
        return False
    same_shape = as_array(True)
    for axis, sizes in enumerate(zip(a1.sizes, a2.sizes, strict=True)):
        same_shape = same_shape & (python_int(sizes[0] - sizes[1]) == 0)
        a1, a2 = (each.sliced(axis, 0, minimum(*sizes)) for each in (a1, a2))
    equal = (a1 == a2) | (a1 != a1) & (a2 != a2) if equal_nan else a1 == a2
    return to_bool(same_shape & equal.all())


def _is_infinite(is_negative: bool, x: AsArray, out: Out = None) -> TracedArray:
    is_infinite, has_sign = apply(np.isinf, x), apply(np.signbit, x)
    return apply(np.logical_and, is_infinite, has_sign if is_negative else ~has_sign, out=out)


implements(np.isposinf)(functools.partial(_is_infinite, False))
implements(np.isneginf)(functools.partial(_is_infinite, True))
