"""Logic functions: truth tests, and comparisons of whole arrays."""

from __future__ import annotations

import functools

import numpy as np

from ...ir.sizes import minimum
from ..arrays.broadcasting import filled
from ..arrays.promotion import result_dtype
from ..arrays.types import (
    Operand,
    Out,
    RealOperand,
)
from ..arrays.values import TracedArray, TracedNumber, as_array, python_int
from .conversions import to_bool
from .dtypes import with_parts
from .registry import AsArray, implements
from .ufuncs import apply, is_nan, untyped_reduction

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
    dtype = result_dtype(a, b, 1.0)
    x, y = (as_array(each).astype(dtype) for each in (a, b))
    result = (abs(x - y) <= atol + rtol * abs(y)) & apply(np.isfinite, y) | (x == y)
    return result | is_nan(x) & is_nan(y) if equal_nan else result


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
