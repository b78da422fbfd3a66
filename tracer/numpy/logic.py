"""Logic functions: truth tests, and comparisons of whole arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.sizes import minimum
from ..arrays.arguments import NDArray, operand, part
from ..arrays.promotion import result_dtype
from ..arrays.values import python_int
from .conversions import to_bool
from .registry import implements, method
from .ufuncs import untyped_reduction

implements(np.any)(method("any")(untyped_reduction(np.logical_or, bool)))
implements(np.all)(method("all")(untyped_reduction(np.logical_and, bool)))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> NDArray:
    dtype = result_dtype(a, b, 1.0)
    x, y = (operand(each).astype(dtype) for each in (a, b))
    result = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return result | np.isnan(x) & np.isnan(y) if equal_nan else result


@implements(np.allclose)
def allclose(*args: Any, **options: Any) -> Any:
    return to_bool(isclose(*args, **options).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = operand(a1), operand(a2)
    if x.ndim != y.ndim:
        return False
    same_shape = operand(True)
    for axis, sizes in enumerate(zip(x.sizes, y.sizes, strict=True)):
        same_shape = same_shape & (python_int(sizes[0] - sizes[1]) == 0)
        x, y = (part(each, axis, 0, minimum(*sizes)) for each in (x, y))
    equal = (x == y) | (x != x) & (y != y) if equal_nan else x == y
    return to_bool(same_shape & equal.all())


@implements(np.isposinf)
def isposinf(x: Any, out: Any = None) -> NDArray:
    return np.logical_and(np.isinf(operand(x)), ~np.signbit(operand(x)), out=out)


@implements(np.isneginf)
def isneginf(x: Any, out: Any = None) -> NDArray:
    return np.logical_and(np.isinf(operand(x)), np.signbit(operand(x)), out=out)


@implements(np.isreal)
def isreal(x: Any) -> NDArray:
    return operand(x).imag == 0


@implements(np.iscomplex)
def iscomplex(x: Any) -> NDArray:
    return operand(x).imag != 0
