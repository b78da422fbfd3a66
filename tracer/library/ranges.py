"""Evenly spaced numbers, and grids of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, ceildiv, floordiv, maximum
from ..errors import refusal
from ..numpy.broadcasting import broadcast_shape
from ..numpy.conversions import to_int
from ..numpy.promotion import cast_operand, result_dtype
from ..numpy.reductions import check_all
from ..numpy.registry import implements
from ..values import Traced, as_size, python_int
from .basics import NDArray, count, counted, entries, holds_traced, iota, operand
from .creation import array, filled
from .joining import concatenate, stack
from .scatter_gather import true_positions


def _integer_range_length(start: Size, stop: Size, step: Size) -> Size:
    if isinstance(step, int):
        return maximum(ceildiv(stop - start if step > 0 else start - stop, abs(step)), 0)
    return maximum(-floordiv(start - stop, step), 0)


def _float_range_length(start: Any, stop: Any, step: Any) -> Size:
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
        length = _integer_range_length(*sizes)
    else:
        length = _float_range_length(*bounds)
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
    first, last = operand(cast_operand(start, working)), cast_operand(stop, working)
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


def _along(vector: NDArray, axis: int, rank: int) -> NDArray:
    return vector[(None,) * axis + (slice(None),) + (None,) * (rank - axis - 1)]


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [_along(operand(x).reshape(-1), k, len(xi)) for x, k in zip(xi, axes, strict=True)]
    if grids and not sparse:
        grids = list(np.broadcast_arrays(*grids))
    return tuple(grid.copy() if copy else grid for grid in grids)


def _grid(vectors: list[NDArray], sparse: bool) -> Any:
    grids = [_along(vector, axis, len(vectors)) for axis, vector in enumerate(vectors)]
    if sparse:
        return tuple(grids)
    shape = broadcast_shape([grid.sizes for grid in grids])
    return stack([filled(shape, grid, grid.dtype) for grid in grids])


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [iota(count(size)).astype(dtype) for size in entries(dimensions)]
    return _grid(vectors, sparse) if vectors else NotImplemented


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **options: Any) -> Any:
    return function(*indices(shape, dtype), **options)


@implements(np.ix_)
def ix_(*args: Any) -> Any:
    vectors = list(map(operand, args))
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    vectors = [x.astype(np.intp) if x.sizes == (0,) else x for x in vectors]
    return _grid([true_positions(x) if x.dtype == bool else x for x in vectors], sparse=True)


def _is_point_count(step: Any) -> bool:
    """Whether a slice's step is imaginary, as in `0:1:50j`."""
    return step is not None and operand(step).dtype.kind == "c"


def _slice_points(key: slice, dtype: Any) -> NDArray:
    start, step = 0 if key.start is None else key.start, 1 if key.step is None else key.step
    if _is_point_count(step):
        length = as_size(_points(key))
        step = (key.stop - start) / np.maximum(python_int(length - 1) * 1.0, 1.0)
    elif dtype.kind == "f":
        length = _float_range_length(start, key.stop, step)
    else:
        length = _integer_range_length(*map(as_size, (start, key.stop, step)))
    return (iota(length).astype(dtype) * step + start).astype(dtype)


def _points(key: slice) -> Any:
    return python_int(count(to_int(abs(key.step))))


@implements(type(np.mgrid).__getitem__)
def _subscript_grid(grid: Any, key: Any) -> Any:
    if isinstance(key, slice) and not _is_point_count(key.step):
        return arange(key.start, key.stop, key.step)
    keys = [key] if isinstance(key, slice) else key
    numbers = [x for each in keys for x in (each.start, each.stop, each.step) if x is not None]
    dtype = result_dtype(0, *(abs(x) if _is_point_count(x) else x for x in numbers))
    vectors = [_slice_points(each, dtype) for each in keys]
    return vectors[0] if isinstance(key, slice) else _grid(vectors, grid.sparse)


@implements(type(np.r_).__getitem__)
def _subscript_joined(joiner: Any, key: Any) -> NDArray:
    """`np.r_[...]` and `np.c_[...]`."""
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        raise refusal(
            "np.r_ and np.c_ cannot take a string here", "Use np.concatenate or np.stack."
        )

    def expanded(item: Any) -> Any:
        if not isinstance(item, slice):
            return item
        if _is_point_count(item.step):
            return linspace(0 if item.start is None else item.start, item.stop, _points(item))
        return arange(item.start, item.stop, item.step)

    pieces = list(map(expanded, items))
    dtype = result_dtype(*pieces)
    pieces = [array(cast_operand(piece, dtype), ndmin=1, copy=None) for piece in pieces]
    if joiner.ndmin == 2:
        pieces = [piece[:, None] if piece.ndim == 1 else piece for piece in pieces]
    return concatenate(pieces, joiner.axis)
