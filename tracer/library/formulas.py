"""Functions that are one short formula in ufuncs and reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.dialects.bases import other_axes
from ...ir.layouts import inverse, permute
from ...ir.sizes import maximum, minimum, product
from ..arrays.values import as_size, python_int
from ..numpy.broadcasting import assign
from ..numpy.conversions import to_bool
from ..numpy.promotion import result_dtype
from ..numpy.reductions import check_all
from ..numpy.registry import implements
from .basics import NDArray, iota, operand, part, require_shape, unboxed
from .creation import filled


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


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> NDArray:
    result = operand(x).copy("K") if copy else operand(x)
    if result.dtype.kind in "fc":
        for each in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            limits = np.finfo(each.dtype)
            finite = np.where(each == np.inf, limits.max if posinf is None else posinf, each)
            finite = np.where(each == -np.inf, limits.min if neginf is None else neginf, finite)
            assign(each, np.where(np.isnan(each), nan, finite))
    return unboxed(result)


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    array = operand(a)
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
    if weights is None:
        mean = array.mean(axis, keepdims=keepdims)
        total = python_int(product(permute(array.sizes, axes)))
    else:
        weights, message = operand(weights), "the shape of weights does not fit that of a"
        if weights.ndim != array.ndim and axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        if weights.ndim != array.ndim:
            weights = require_shape(weights, permute(array.sizes, axes), message)
            weights = np.expand_dims(
                weights.transposed(inverse(axes)), other_axes(array.ndim, axes)
            )
        else:
            weights = require_shape(weights, array.sizes, message)
        dtype = np.result_type(array.dtype, weights.dtype, *[float] * (array.dtype.kind in "biu"))
        total = weights.sum(axis, dtype, keepdims=keepdims)
        check_all(total != 0, ZeroDivisionError, "Weights sum to zero, can't be normalized")
        mean = np.multiply(array, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (mean, unboxed(filled(mean.sizes, total, mean.dtype))) if returned else mean


@implements(np.polyval)
def polyval(p: Any, x: Any) -> NDArray:
    coefficients, points = operand(p), operand(x)
    if coefficients.ndim != 1 or not isinstance(coefficients.sizes[0], int):
        return NotImplemented
    result = filled(points.sizes, 0, points.dtype, points.memory_order)
    for coefficient in coefficients:
        result = result * points + coefficient
    return result


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> NDArray:
    array = operand(z)
    radians = np.arctan2(array.imag, array.real)
    return radians * (180 / np.pi) if deg else radians


@implements(np.sinc)
def sinc(x: Any) -> NDArray:
    turns = np.pi * operand(x)
    safe = np.where(turns != 0, turns, np.finfo(turns.dtype).eps)
    return np.sin(safe) / safe


@implements(np.fix)
def fix(x: Any, out: Any = None) -> NDArray:
    return np.trunc(operand(x), out=out)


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


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> NDArray:
    array = operand(m)
    if len(axes) != 2 or not all(-array.ndim <= axis < array.ndim for axis in axes):
        raise ValueError(f"axes {axes} must be two axes of an array of ndim={array.ndim}")
    first, second = normalize_axis_tuple(axes, array.ndim)
    for _ in range(int(k % 4)):
        array = np.flip(array, second).swapaxes(first, second)
    return array[...]


def _window(shape: Callable[[NDArray], NDArray]) -> Callable[[Any], NDArray]:
    """A window function, from its value at angles from -pi to pi."""

    def window(M: Any) -> NDArray:
        length = maximum(as_size(M), 0)
        span = python_int(length - 1)
        values = shape(np.pi * (2 * iota(length) - span) / span)
        return np.where(span == 0, 1.0, values)

    return window


implements(np.hanning)(_window(lambda t: 0.5 + 0.5 * np.cos(t)))
implements(np.hamming)(_window(lambda t: 0.54 + 0.46 * np.cos(t)))
implements(np.blackman)(_window(lambda t: 0.42 + 0.5 * np.cos(t) + 0.08 * np.cos(2 * t)))
