"""Grids of coordinates, and the objects that build arrays from slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib._index_tricks_impl import AxisConcatenator, nd_grid

from ...ir.dialects.bases import other_axes
from ...ir.sizes import maximum
from ..arrays.arguments import as_shape, count, entries, iota
from ..arrays.broadcasting import broadcast_arrays, broadcast_shape, filled
from ..arrays.declining import Unsupported, assume_size
from ..arrays.promotion import converted, result_dtype
from ..arrays.scatter_gather import true_positions
from ..arrays.types import (
    Arrays,
    DType,
    DTypeLike,
    Integer,
    Operand,
    Scalar,
)
from ..arrays.values import TracedArray, TracedNumber, as_array, as_size, python_int
from .conversions import to_int
from .creation import arange, float_range_length, integer_range_length, linspace
from .manipulation.joining import concatenate, stack
from .registry import FUNCTIONS, Function, checked, implements
from .ufuncs import assume_all


def _along(vector: TracedArray, axis: int, rank: int) -> TracedArray:
    return vector.with_unit_axes(other_axes(rank, [axis]))


@implements(np.meshgrid)
def meshgrid(
    *xi: Operand, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> Arrays:
    if sparse and not copy:
        raise Unsupported  # A list or a tuple, by NumPy's version.
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [_along(as_array(x).reshape(-1), k, len(xi)) for x, k in zip(xi, axes, strict=True)]
    if grids and not sparse:
        grids = list(broadcast_arrays(*grids))
    return tuple(grid.copy() if copy else grid for grid in grids)


def _grid(vectors: list[TracedArray], sparse: bool) -> TracedArray | Arrays:
    grids = [_along(vector, axis, len(vectors)) for axis, vector in enumerate(vectors)]
    if sparse:
        return tuple(grids)
    shape = broadcast_shape([grid.sizes for grid in grids])
    return stack([filled(shape, grid, grid.dtype) for grid in grids])


@implements(np.indices)
def indices(
    dimensions: Sequence[Integer], dtype: DTypeLike = int, sparse: bool = False
) -> TracedArray | Arrays:
    for size in as_shape(dimensions):
        assume_size(size, "GE", 0, "a grid of negative size")
    vectors = [iota(count(size)).astype(dtype) for size in entries(dimensions)]
    if not vectors:
        raise Unsupported
    return _grid(vectors, sparse)


@implements(np.fromfunction, ignoring="like")
def fromfunction(
    function: Function, shape: Sequence[Integer], *, dtype: DTypeLike = float, **options: object
) -> object:
    return function(*indices(shape, dtype), **options)


@implements(np.ix_)
def ix_(*args: Operand) -> TracedArray | Arrays:
    vectors = list(map(as_array, args))
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    empty = [x.sizes == (0,) and x is not given for x, given in zip(vectors, args, strict=True)]
    vectors = [
        x.astype(np.intp) if is_empty else x for x, is_empty in zip(vectors, empty, strict=True)
    ]
    return _grid([true_positions(x) if x.dtype == bool else x for x in vectors], sparse=True)


def _is_point_count(step: Scalar | None) -> bool:
    """Whether a slice's step is imaginary, as in `0:1:50j`."""
    return step is not None and as_array(step).dtype.kind == "c"


def _slice_points(key: slice, dtype: DType) -> TracedArray:
    start, step = 0 if key.start is None else key.start, 1 if key.step is None else key.step
    assume_all(as_array(step != 0), "a step of zero")
    if _is_point_count(step):
        length = as_size(_points(key))
        step = (key.stop - start) / python_int(maximum(length - 1, 1))
    elif dtype.kind == "f":
        length = float_range_length(start, key.stop, step)
    else:
        length = integer_range_length(*map(as_size, (start, key.stop, step)))
    return (iota(length).astype(dtype) * step + start).astype(dtype)


def _points(key: slice) -> int | TracedNumber:
    return python_int(count(to_int(abs(key.step))))


@checked
def _subscript_grid(grid: nd_grid, key: slice | tuple[slice, ...]) -> TracedArray | Arrays:
    if isinstance(key, slice) and not _is_point_count(key.step):
        return arange(key.start, key.stop, key.step)
    keys = [key] if isinstance(key, slice) else key
    numbers = [x for each in keys for x in (each.start, each.stop, each.step) if x is not None]
    dtype = result_dtype(0, *(abs(x) if _is_point_count(x) else x for x in numbers))
    vectors = [_slice_points(each, dtype) for each in keys]
    return vectors[0] if isinstance(key, slice) else _grid(vectors, grid.sparse)


@checked
def _subscript_joined(
    joiner: AxisConcatenator, key: Operand | slice | tuple[Operand | slice, ...]
) -> TracedArray:
    """`np.r_[...]` and `np.c_[...]`."""
    items = key if isinstance(key, tuple) else (key,)

    def expanded(item: Operand | slice) -> Operand:
        if not isinstance(item, slice):
            return item
        if _is_point_count(item.step):
            return linspace(0 if item.start is None else item.start, item.stop, _points(item))
        return arange(item.start, item.stop, item.step)

    pieces = list(map(expanded, items))
    dtype = result_dtype(*pieces)
    arrays = [x if x.ndim else x[None] for x in (converted(piece, dtype) for piece in pieces)]
    if joiner.ndmin > 1:
        arrays = [x[:, None] if x.ndim == 1 else x for x in arrays]
    return concatenate(arrays, joiner.axis)


# A subscript has no other way to be made, so these break where they decline.
FUNCTIONS[type(np.mgrid).__getitem__] = _subscript_grid
FUNCTIONS[type(np.r_).__getitem__] = _subscript_joined
