"""Evenly spaced numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, ceildiv, floordiv, maximum
from ..arrays.values import Traced, as_size, python_int
from ..numpy.promotion import result_dtype
from ..numpy.reductions import check_all
from ..numpy.registry import implements
from .basics import NDArray, converted, count, counted, holds_traced, iota, operand


def integer_range_length(start: Size, stop: Size, step: Size) -> Size:
    if isinstance(step, int):
        return maximum(ceildiv(stop - start if step > 0 else start - stop, abs(step)), 0)
    return maximum(-floordiv(start - stop, step), 0)


def float_range_length(start: Any, stop: Any, step: Any) -> Size:
    steps = (stop - start) / step
    if not isinstance(steps, Traced):
        return len(np.arange(start, stop, step))
    length = np.ceil(operand(steps).astype(np.float64))
    check_all(abs(length) < LARGEST_EXTENT, ValueError, "arange: cannot compute length")
    return counted(np.maximum(length, 0), LARGEST_EXTENT, TYPICAL_EXTENT)


@implements(np.arange)
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Any = None,
    like: Any = None,
) -> NDArray:
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    start, step = 0 if start is None else start, 1 if step is None else step
    bounds = (start, stop, step)
    dtypes = [x.element.dtype if isinstance(x, Traced) else np.asarray(x).dtype for x in bounds]
    dtype = np.result_type(np.intp, *dtypes) if dtype is None else np.dtype(dtype)
    if any(each.kind not in "iuf" for each in (*dtypes, dtype)):
        return NotImplemented
    if isinstance(step, Traced):
        check_all(operand(step) != 0, ZeroDivisionError, "division by zero")
    elif step == 0:
        raise ZeroDivisionError("division by zero")
    if all(each.kind in "iu" for each in dtypes):
        start, stop, step = map(python_int, sizes := [as_size(bound) for bound in bounds])
        length = integer_range_length(*sizes)
    else:
        length = float_range_length(*bounds)
    index = iota(length)
    if dtype == np.int64 and not holds_traced((start, step)) and (start, step) == (0, 1):
        return index
    # NumPy steps by the difference of the first two elements, and halves do so in single precision.
    working = np.dtype(np.float32) if dtype == np.float16 else dtype
    first, second = (operand(x).astype(dtype).astype(working) for x in (start, start + step))
    values = first + index.astype(working) * (second - first)
    return (np.where(index == 1, second, values) if dtype.kind == "f" else values).astype(dtype)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    length = count(num, "Number of samples must be non-negative.")
    working = result_dtype(start, stop, 1.0)
    first, last = converted(start, working), converted(stop, working)
    delta, intervals = last - first, operand(python_int(length - 1 if endpoint else length))
    divisor = np.maximum(intervals, 1).astype(working)
    step, index = delta / divisor, iota(length, 0, delta.ndim + 1)
    position = index.astype(working)
    underflows = np.any(step == 0)
    values = np.where(underflows, position / divisor, position) * np.where(underflows, delta, step)
    values = values + first
    if endpoint:
        values = np.where(index == np.maximum(intervals, 1), last, values)
    values = np.moveaxis(values, 0, axis) if axis else values
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    return (values, np.where(intervals > 0, step, np.nan)[()]) if retstep else values


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> NDArray:
    if operand(base).ndim:
        return NotImplemented
    values = np.power(base, linspace(start, stop, num, endpoint, axis=axis))
    return values if dtype is None else values.astype(dtype)
