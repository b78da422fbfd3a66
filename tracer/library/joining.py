"""Joining arrays, and splitting them into views."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo
from ...ir.sizes import floordiv, minimum, mod
from ..arrays.values import compilable, copy_of, new_array
from ..context import current_trace
from ..numpy.broadcasting import read_as
from ..numpy.orders import joined_order
from ..numpy.promotion import check_cast
from ..numpy.reductions import delivered
from ..numpy.registry import implements
from .basics import (
    NDArray,
    entries,
    operand,
    part,
    python_ints,
    replaced,
    require_at_least,
    require_shape,
)
from .creation import asarray

# For a piece of each rank, the axes that it lacks.
_AddedAxes = Callable[[int], Sequence[int]]

_NOTHING_TO_JOIN = "need at least one array to concatenate"


def _up_to(rank: int) -> _AddedAxes:
    return lambda given: range(rank - given)


def _as_column(rank: int) -> Sequence[int]:
    return range(rank, 2)


def _as_depth(rank: int) -> Sequence[int]:
    return {0: (0, 1, 2), 1: (0, 2), 2: (2,)}.get(rank, ())


def _lifted(array: NDArray, added: Sequence[int]) -> NDArray:
    return np.expand_dims(array, tuple(added)) if added else array


def _axis(axis: int, rank: int) -> int:
    if not rank:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return normalize_axis_index(axis, rank)


def _join_pieces(pieces: list[NDArray], axis: int, dtype: Any) -> NDArray:
    first, axis = pieces[0], _axis(axis, pieces[0].ndim)
    if any(piece.ndim != first.ndim for piece in pieces):
        raise ValueError("all the input arrays must have same number of dimensions")
    message = "all the input array dimensions except for the concatenation axis must match exactly"
    order, values = joined_order(pieces), []
    for piece in pieces:
        shape = replaced(first.sizes, axis, piece.sizes[axis])
        values.append(
            read_as(require_shape(piece, shape, message), shape, order, compilable(dtype))
        )
    joined = current_trace().build(mhlo.Concatenate(tuple(values), order.index(axis)))
    return new_array(joined, order)


def _join_rows(rows: NDArray, axis: int, dtype: Any) -> NDArray:
    """Join the items of an array's first axis, of which there may be any number."""
    axis = _axis(axis, rows.ndim - 1)
    number, *shape = rows.sizes
    require_at_least(number, 1, _NOTHING_TO_JOIN)
    joined: NDArray = copy_of(np.moveaxis(rows, 0, axis), range(rows.ndim), compilable(dtype))
    return joined.reshape(python_ints(replaced(tuple(shape), axis, number * shape[axis])))


def _join(
    arrays: Any,
    added: _AddedAxes,
    axis: int | Callable[[int], int],
    dtype: Any = None,
    casting: Any = "same_kind",
    out: Any = None,
) -> NDArray:
    """Add axes to each piece, and join them. `axis` may depend on the rank that they then have."""
    is_listed = isinstance(arrays, list | tuple)
    if is_listed:
        pieces = [_lifted(piece, added(piece.ndim)) for piece in map(operand, arrays)]
    else:
        rows = operand(arrays)
        pieces = [_lifted(rows, [k + 1 for k in added(rows.ndim - 1)])]
    if not pieces:
        raise ValueError(_NOTHING_TO_JOIN)
    dtypes = [piece.dtype for piece in pieces]
    dtype = dtype if out is None else out.dtype
    dtype = np.result_type(*dtypes) if dtype is None else np.dtype(dtype)
    for given in dtypes:
        check_cast(given, dtype, casting)
    axis = axis(pieces[0].ndim - (not is_listed)) if callable(axis) else axis
    joined = _join_pieces(pieces, axis, dtype) if is_listed else _join_rows(pieces[0], axis, dtype)
    return delivered(joined, out)


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> NDArray:
    if axis is None:
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        arrays, axis = [operand(each).ravel() for each in listed], 0
    return _join(arrays, _up_to(0), axis, dtype, casting, out)


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> NDArray:
    def added(rank: int) -> list[int]:
        return [normalize_axis_index(axis, rank + 1)]

    return _join(arrays, added, axis, dtype, casting, out)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> NDArray:
    return _join(tup, _up_to(2), 0, dtype, casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> NDArray:
    return _join(tup, _up_to(1), lambda rank: min(rank - 1, 1), dtype, casting)


@implements(np.dstack)
def dstack(tup: Any) -> NDArray:
    return _join(tup, _as_depth, 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> NDArray:
    return _join(tup, _as_column, 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> NDArray:
    return concatenate((arr, values), axis)


def _at_least(added: _AddedAxes) -> Callable[..., Any]:
    def lift(*arys: Any) -> Any:
        results = tuple(_lifted(each, added(each.ndim)) for each in map(asarray, arys))
        return results[0] if len(results) == 1 else results

    return lift


implements(np.atleast_1d)(_at_least(_up_to(1)))
implements(np.atleast_2d)(_at_least(_up_to(2)))
implements(np.atleast_3d)(_at_least(_as_depth))


def _section_count(indices_or_sections: Any) -> int | None:
    """The number of sections, if that is what the argument gives. It is the length of a list."""
    if isinstance(indices_or_sections, list | tuple) or operand(indices_or_sections).ndim:
        return None
    if (sections := int(indices_or_sections)) <= 0:
        raise ValueError("number sections must be larger than 0.")
    return sections


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[NDArray]:
    array = operand(ary)
    axis = normalize_axis_index(axis, array.ndim)
    if (sections := _section_count(indices_or_sections)) is None:
        cuts = itertools.pairwise([None, *entries(indices_or_sections), None])
        return [array[(slice(None),) * axis + (slice(*cut),)] for cut in cuts]
    each, extra = floordiv(array.sizes[axis], sections), mod(array.sizes[axis], sections)
    starts = [k * each + minimum(extra, k) for k in range(sections + 1)]
    return [part(array, axis, start, stop - start) for start, stop in itertools.pairwise(starts)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[NDArray]:
    if (sections := _section_count(indices_or_sections)) is None:
        return array_split(ary, indices_or_sections, axis)
    array = operand(ary)
    axis = normalize_axis_index(axis, array.ndim)
    size, message = array.sizes[axis], "array split does not result in an equal division"
    current_trace().require(mod(size, sections), "EQ", 0, ValueError, message)
    each = floordiv(size, sections)
    return [part(array, axis, k * each, each) for k in range(sections)]


def _splitting(name: str, axis: int, least_rank: int) -> Callable[..., list[NDArray]]:
    def split_along(ary: Any, indices_or_sections: Any) -> list[NDArray]:
        array = operand(ary)
        if array.ndim < least_rank:
            raise ValueError(f"{name} only works on arrays of {least_rank} or more dimensions")
        return split(array, indices_or_sections, min(axis, array.ndim - 1))

    return split_along


implements(np.vsplit)(_splitting("vsplit", 0, 2))
implements(np.hsplit)(_splitting("hsplit", 1, 1))
implements(np.dsplit)(_splitting("dsplit", 2, 3))


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[NDArray, ...]:
    return tuple(np.moveaxis(operand(x), axis, 0))
