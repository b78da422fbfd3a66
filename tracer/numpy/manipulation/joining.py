"""Joining, splitting, tiling, rolling and padding arrays."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsInt

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ....ir.dialects import mhlo
from ....ir.layouts import inverse
from ....ir.sizes import LARGEST_EXTENT, Size, estimate, floordiv, maximum, minimum, mod, product
from ...arrays.arguments import (
    count,
    counted,
    counts,
    entries,
    integers,
    iota,
    operand_along,
    part,
    python_ints,
    replaced,
    require_at_least,
    require_equal,
    require_shape,
)
from ...arrays.broadcasting import assign, delivered, filled, output, read_as, uninitialized
from ...arrays.layouts import joined_order, laid_out, moveaxis, with_unit_axes
from ...arrays.promotion import check_cast
from ...arrays.scatter_gather import bin_totals, cycled, take_along
from ...arrays.types import Axes, Casting, DTypeLike, Integer, Operand, Out, ShapeLike
from ...arrays.values import (
    TracedArray,
    as_array,
    as_int,
    as_size,
    compilable,
    copy_of,
    new_array,
    python_int,
)
from ...context import current_trace
from ..creation import asarray
from ..registry import Function, Unsupported, implements
from ..ufuncs import apply, check_all
from .shapes import broadcast_to

# For a piece of each rank, the axes that it lacks.
_AddedAxes = Callable[[int], Sequence[int]]

_NOTHING_TO_JOIN = "need at least one array to concatenate"


def _up_to(rank: int) -> _AddedAxes:
    return lambda given: range(rank - given)


def _as_column(rank: int) -> Sequence[int]:
    return range(rank, 2)


def _as_depth(rank: int) -> Sequence[int]:
    return {0: (0, 1, 2), 1: (0, 2), 2: (2,)}.get(rank, ())


def _lifted(array: TracedArray, added: Sequence[int]) -> TracedArray:
    return with_unit_axes(array, added) if added else array


def _axis(axis: int, rank: int) -> int:
    if not rank:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return normalize_axis_index(axis, rank)


def _join_pieces(pieces: list[TracedArray], axis: int, dtype: DTypeLike) -> TracedArray:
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


def _join_rows(rows: TracedArray, axis: int, dtype: DTypeLike) -> TracedArray:
    """Join the items of an array's first axis, of which there may be any number."""
    axis = _axis(axis, rows.ndim - 1)
    number, *shape = rows.sizes
    require_at_least(number, 1, _NOTHING_TO_JOIN)
    joined = copy_of(moveaxis(rows, 0, axis), range(rows.ndim), compilable(dtype))
    return joined.reshape(python_ints(replaced(tuple(shape), axis, number * shape[axis])))


def _join(
    arrays: Operand,
    added: _AddedAxes,
    axis: int | Callable[[int], int],
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    out: Out = None,
) -> TracedArray:
    """Add axes to each piece, and join them. `axis` may depend on the rank that they then have."""
    is_listed = isinstance(arrays, list | tuple)
    if isinstance(arrays, list | tuple):
        pieces = [_lifted(piece, added(piece.ndim)) for piece in map(as_array, arrays)]
    else:
        rows = as_array(arrays)
        pieces = [_lifted(rows, [k + 1 for k in added(rows.ndim - 1)])]
    if not pieces:
        raise ValueError(_NOTHING_TO_JOIN)
    dtypes = [piece.dtype for piece in pieces]
    dtype = dtype if (target := output(out)) is None else target.dtype
    dtype = np.result_type(*dtypes) if dtype is None else np.dtype(dtype)
    for given in dtypes:
        check_cast(given, dtype, casting)
    axis = axis(pieces[0].ndim - (not is_listed)) if callable(axis) else axis
    joined = _join_pieces(pieces, axis, dtype) if is_listed else _join_rows(pieces[0], axis, dtype)
    return delivered(joined, out)


@implements(np.concatenate)
def concatenate(
    arrays: Operand,
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
) -> TracedArray:
    if axis is None:
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        arrays, axis = [as_array(each).ravel() for each in listed], 0
    return _join(arrays, _up_to(0), axis, dtype, casting, out)


@implements(np.stack)
def stack(
    arrays: Operand,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
) -> TracedArray:
    def added(rank: int) -> list[int]:
        return [normalize_axis_index(axis, rank + 1)]

    return _join(arrays, added, axis, dtype, casting, out)


@implements(np.vstack)
def vstack(tup: Operand, *, dtype: DTypeLike = None, casting: Casting = "same_kind") -> TracedArray:
    return _join(tup, _up_to(2), 0, dtype, casting)


@implements(np.hstack)
def hstack(tup: Operand, *, dtype: DTypeLike = None, casting: Casting = "same_kind") -> TracedArray:
    return _join(tup, _up_to(1), lambda rank: min(rank - 1, 1), dtype, casting)


@implements(np.dstack)
def dstack(tup: Operand) -> TracedArray:
    return _join(tup, _as_depth, 2)


@implements(np.column_stack)
def column_stack(tup: Operand) -> TracedArray:
    return _join(tup, _as_column, 1)


@implements(np.append)
def append(arr: Operand, values: Operand, axis: int | None = None) -> TracedArray:
    return concatenate((arr, values), axis)


def _at_least(added: _AddedAxes) -> Function:
    def lift(*arys: Operand) -> TracedArray | tuple[TracedArray, ...]:
        results = tuple(
            _lifted(each, added(each.ndim)) for each in map(as_array, map(asarray, arys))
        )
        return results[0] if len(results) == 1 else results

    return lift


implements(np.atleast_1d)(_at_least(_up_to(1)))
implements(np.atleast_2d)(_at_least(_up_to(2)))
implements(np.atleast_3d)(_at_least(_as_depth))


def _section_count(indices_or_sections: Operand) -> int | None:
    """The number of sections, if that is what the argument gives. It is the length of a list."""
    if isinstance(indices_or_sections, list | tuple) or as_array(indices_or_sections).ndim:
        return None
    if not isinstance(indices_or_sections, SupportsInt):
        raise Unsupported
    if (sections := int(indices_or_sections)) <= 0:
        raise ValueError("number sections must be larger than 0.")
    return sections


@implements(np.array_split)
def array_split(ary: Operand, indices_or_sections: Operand, axis: int = 0) -> list[TracedArray]:
    array = as_array(ary)
    axis = normalize_axis_index(axis, array.ndim)
    if (sections := _section_count(indices_or_sections)) is None:
        cuts = itertools.pairwise([None, *entries(indices_or_sections), None])
        return [array[(slice(None),) * axis + (slice(*cut),)] for cut in cuts]
    each, extra = floordiv(array.sizes[axis], sections), mod(array.sizes[axis], sections)
    starts = [k * each + minimum(extra, k) for k in range(sections + 1)]
    return [part(array, axis, start, stop - start) for start, stop in itertools.pairwise(starts)]


@implements(np.split)
def split(ary: Operand, indices_or_sections: Operand, axis: int = 0) -> list[TracedArray]:
    if (sections := _section_count(indices_or_sections)) is None:
        return array_split(ary, indices_or_sections, axis)
    array = as_array(ary)
    axis = normalize_axis_index(axis, array.ndim)
    size, message = array.sizes[axis], "array split does not result in an equal division"
    require_equal(mod(size, sections), 0, message)
    each = floordiv(size, sections)
    return [part(array, axis, k * each, each) for k in range(sections)]


def _splitting(name: str, axis: int, least_rank: int) -> Callable[..., list[TracedArray]]:
    def split_along(ary: Operand, indices_or_sections: Operand) -> list[TracedArray]:
        array = as_array(ary)
        if array.ndim < least_rank:
            raise ValueError(f"{name} only works on arrays of {least_rank} or more dimensions")
        return split(array, indices_or_sections, min(axis, array.ndim - 1))

    return split_along


implements(np.vsplit)(_splitting("vsplit", 0, 2))
implements(np.hsplit)(_splitting("hsplit", 1, 1))
implements(np.dsplit)(_splitting("dsplit", 2, 3))


@implements(np.unstack)
def unstack(x: Operand, /, *, axis: int = 0) -> tuple[TracedArray, ...]:
    return tuple(moveaxis(as_array(x), axis, 0))


def _rolled(array: TracedArray, shift: Size, axis: int) -> TracedArray:
    size = array.sizes[axis]
    if isinstance(shift, int) and current_trace().facts.assume_at_least(size, abs(shift)):
        moved = shift if shift >= 0 else size + shift
    else:
        moved = minimum(mod(shift, maximum(size, 1)), size)
    pieces = [part(array, axis, size - moved, moved), part(array, axis, 0, size - moved)]
    return concatenate(pieces, axis)


@implements(np.roll)
def roll(a: Operand, shift: ShapeLike, axis: Axes = None) -> TracedArray:
    array = as_array(a)
    if axis is None:
        return roll(array.ravel(), shift, 0).reshape(array.shape)
    shifts, axes = entries(shift), entries(axis)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    axes = axes * len(shifts) if len(axes) == 1 else axes
    if len(shifts) != len(axes):
        raise ValueError("shape mismatch: objects cannot be broadcast to a single shape")
    totals: dict[int, Size] = {}
    for each, given in zip(shifts, axes, strict=True):
        along = normalize_axis_index(as_int(given), array.ndim)
        totals[along] = totals.get(along, 0) + as_size(each)
    order = array.memory_order
    result = array.transposed(order)
    for position, along in enumerate(order):
        if along in totals:
            result = _rolled(result, totals[along], position)
    return copy_of(result.transposed(inverse(order)), order)


def _repeated(array: TracedArray, counts: dict[int, Size], is_inner: bool) -> TracedArray:
    """Repeat along axes: each element if `is_inner`, or else the whole run."""
    shape, key, spread = list(array.sizes), [], []
    for axis, size in enumerate(array.sizes):
        times = counts.get(axis, 1)
        pair = [(slice(None), size), (None, times)][:: 1 if is_inner else -1]
        key += [entry for entry, _ in pair]
        spread += [extent for _, extent in pair]
        shape[axis] = size * times
    return filled(tuple(spread), array[(*key, ...)], array.dtype).reshape(python_ints(shape))


@implements(np.tile)
def tile(A: Operand, reps: ShapeLike) -> TracedArray:
    array, times = as_array(A), counts(reps)
    array = array[(None,) * (len(times) - array.ndim) + (...,)]
    return _repeated(array, dict(enumerate(times, array.ndim - len(times))), is_inner=False)


@implements(np.resize)
def resize(a: Operand, new_shape: ShapeLike) -> TracedArray:
    array, shape = as_array(a), counts(new_shape)
    values = cycled(array, iota(product(shape)), array.dtype)
    flat = filled((product(shape),), 0 if values is None else values, array.dtype)
    return flat.reshape(python_ints(shape))


@implements(np.repeat)
def repeat(a: Operand, repeats: Operand, axis: int | None = None) -> TracedArray:
    array, axis = operand_along(a, axis)
    if not as_array(repeats).ndim:
        return _repeated(array, {axis: count(repeats)}, is_inner=True)
    size = array.sizes[axis]
    counts = broadcast_to(integers(repeats), python_ints([size])).astype(np.intp)
    ends = counts.cumsum()
    is_valid = (counts >= 0) & (ends >= 0) & (ends <= LARGEST_EXTENT)
    check_all(is_valid, ValueError, "repeats may not contain negative values, or be too large")
    # An element's source is the number of runs that end at or before it.
    endings = bin_totals(ends, counted(counts.sum(), LARGEST_EXTENT, 4 * estimate(size)))
    return take_along(array, endings.cumsum(), axis)


def _mirrored(index: TracedArray, period: Integer, turn: Integer) -> TracedArray:
    phase = index % period
    return apply(np.minimum, phase, turn - phase)


# For each mode: the element that stands at an index, which may be outside range(size).
_BORDERS: dict[str, Callable[[TracedArray, Integer], TracedArray]] = {
    "edge": lambda index, size: index.clip(0, size - 1),
    "wrap": lambda index, size: index % size,
    "reflect": lambda index, size: _mirrored(index, 2 * size - 2, 2 * size - 2),
    "symmetric": lambda index, size: _mirrored(index, 2 * size, 2 * size - 1),
}


def _pairs(given: Operand, rank: int) -> list[tuple[Operand, Operand]]:
    """An argument of `np.pad`, broadcast to a pair for each axis."""
    shape = tuple(map(as_int, as_array(given).shape))
    rows = list(given) if len(shape) == 2 and isinstance(given, Iterable) else [given]
    flat = [entry for row in rows for entry in entries(row)]
    places = np.broadcast_to(np.arange(len(flat)).reshape(shape), (rank, 2))
    return [(flat[before], flat[after]) for before, after in places]


@implements(np.pad)
def pad(
    array: Operand, pad_width: Operand, mode: str = "constant", **options: Operand
) -> TracedArray:
    source = as_array(array)
    values = options.pop("constant_values", 0) if mode == "constant" else 0
    if options or mode not in ("constant", *_BORDERS) or isinstance(pad_width, dict):
        raise Unsupported
    widths = [
        tuple(count(width, "index can't contain negative values") for width in pair)
        for pair in _pairs(pad_width, source.ndim)
    ]
    order = laid_out("A", [source], source.ndim) or ()
    if mode == "constant" and not as_array(values).ndim:
        lows, highs = (tuple(widths[axis][side] for axis in order) for side in (0, 1))
        border = filled((), values, source.dtype).read()
        op = mhlo.Pad(source.transposed(order).read(), border, lows, highs, (0,) * source.ndim)
        return new_array(current_trace().build(op), order)
    shape = tuple(low + size + high for (low, high), size in zip(widths, source.sizes, strict=True))
    # Region k is padded along its first k axes.
    regions = [uninitialized(shape, source.dtype, order)]
    for axis in reversed(range(source.ndim)):
        regions.insert(0, part(regions[0], axis, widths[axis][0], source.sizes[axis]))
    assign(regions[0], source)
    for axis, constants in enumerate(_pairs(values, source.ndim)):
        (low, high), size = widths[axis], source.sizes[axis]
        if mode != "constant":
            message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            require_at_least(size, minimum(low + high, 1), message)
        for start, width, value in zip((0, low + size), (low, high), constants, strict=True):
            if mode != "constant":
                sources = _BORDERS[mode](iota(width) + python_int(start - low), python_int(size))
                value = take_along(regions[axis], sources, axis)
            assign(part(regions[axis + 1], axis, start, width), value)
    return regions[-1]
