"""Joining, splitting, tiling, rolling and padding arrays."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, SupportsInt, TypedDict, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ....ir.dialects import mhlo
from ....ir.dialects.searches import SearchSorted
from ....ir.layouts import inverse
from ....ir.sizes import (
    LARGEST_EXTENT,
    Size,
    Sizes,
    estimate,
    floordiv,
    maximum,
    minimum,
    mod,
    product,
)
from ...arrays.arguments import (
    as_extent,
    as_shape,
    count,
    counts,
    entries,
    integers,
    iota,
    operand_along,
    python_ints,
    replaced,
    require_at_least,
    require_equal,
    require_shape,
)
from ...arrays.broadcasting import (
    assign,
    filled,
    output,
    overlaps,
    read_as,
    uninitialized,
    write_out,
)
from ...arrays.declining import Unsupported, assume_size, decline_from
from ...arrays.layouts import joined_order, moveaxis, parse_order
from ...arrays.promotion import check_cast, is_weak
from ...arrays.scatter_gather import cycled, take_along
from ...arrays.types import (
    Arrays,
    Axes,
    Casting,
    DTypeLike,
    Indices,
    Integer,
    Ndarray,
    Operand,
    Out,
    ShapeLike,
)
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
from ..registry import AsArray, Function, checked, implements
from ..ufuncs import apply, check_all
from .shapes import broadcast_to

# For a piece of each rank, the axes that it lacks.
_AddedAxes = Callable[[int], Sequence[int]]

_AxisByRank = Callable[[int], int]

_NOTHING_TO_JOIN = "need at least one array to concatenate"


class _CastOptions(TypedDict, total=False):
    dtype: DTypeLike
    casting: Casting


def _up_to(rank: int) -> _AddedAxes:
    return lambda given: range(rank - given)


def _as_depth(rank: int) -> Sequence[int]:
    return {0: (0, 1, 2), 1: (0, 2), 2: (2,)}.get(rank, ())


def _lifted(array: TracedArray, added: Sequence[int]) -> TracedArray:
    return array.with_unit_axes(added) if added else array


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
        fitted = require_shape(piece, replaced(first.sizes, axis, piece.sizes[axis]), message)
        values.append(read_as(fitted, fitted.sizes, order, compilable(dtype)))
    return new_array(mhlo.Concatenate(tuple(values), order.index(axis)), order)


def _join_rows(rows: TracedArray, axis: int, dtype: DTypeLike) -> TracedArray:
    """Join the items of an array's first axis, of which there may be any number."""
    axis = _axis(axis, rows.ndim - 1)
    number, *shape = rows.sizes
    require_at_least(number, 1, _NOTHING_TO_JOIN)
    joined = copy_of(moveaxis(rows, 0, axis), range(rows.ndim), compilable(dtype))
    return joined.reshape(python_ints(replaced(tuple(shape), axis, number * shape[axis])))


@checked
def _join(
    arrays: Operand,
    added: _AddedAxes,
    axis: int | _AxisByRank,
    out: Out = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
) -> TracedArray:
    """Add axes to each piece, and join them. `axis` may depend on the rank that they then have."""
    is_listed = isinstance(arrays, list | tuple)
    if isinstance(arrays, list | tuple):
        pieces = [_lifted(piece, added(piece.ndim)) for piece in map(as_array, arrays)]
    else:
        if not (rows := as_array(arrays)).ndim:
            raise Unsupported
        pieces = [_lifted(rows, [k + 1 for k in added(rows.ndim - 1)])]
    if not pieces:
        raise ValueError(_NOTHING_TO_JOIN)
    if out is not None and (dtype is not None or overlaps(out, arrays)):
        raise Unsupported
    dtypes = [piece.dtype for piece in pieces]
    dtype = dtype if (target := output(out)) is None else target.dtype
    dtype = np.result_type(*dtypes) if dtype is None else np.dtype(dtype)
    for given in dtypes:
        check_cast(given, dtype, casting)
    axis = axis(pieces[0].ndim - (not is_listed)) if callable(axis) else axis
    joined = _join_pieces(pieces, axis, dtype) if is_listed else _join_rows(pieces[0], axis, dtype)
    return write_out(joined, out)


@implements(np.concatenate)
def concatenate(
    arrays: Operand, /, axis: int | None = 0, out: Out = None, **options: Unpack[_CastOptions]
) -> TracedArray:
    if axis is None:
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        arrays, axis = [as_array(each).ravel() for each in listed], 0
    return _join(arrays, _up_to(0), axis, out, **options)


@implements(np.stack)
def stack(
    arrays: Operand, axis: int = 0, out: Out = None, **options: Unpack[_CastOptions]
) -> TracedArray:
    return _join(arrays, lambda rank: [normalize_axis_index(axis, rank + 1)], axis, out, **options)


@implements(np.vstack)
def vstack(tup: Operand, **options: Unpack[_CastOptions]) -> TracedArray:
    return _join(tup, _up_to(2), 0, **options)


@implements(np.hstack)
def hstack(tup: Operand, **options: Unpack[_CastOptions]) -> TracedArray:
    return _join(tup, _up_to(1), lambda rank: min(rank - 1, 1), **options)


@implements(np.dstack)
def dstack(tup: Operand) -> TracedArray:
    return _join(tup, _as_depth, 2)


@implements(np.column_stack)
def column_stack(tup: Operand) -> TracedArray:
    return _join(tup, lambda rank: range(rank, 2), 1)


@implements(np.append)
def append(arr: Operand, values: Operand, axis: int | None = None) -> TracedArray:
    result = concatenate((arr, values), axis)
    if axis is None and is_weak(values) and result.dtype != as_array(arr).dtype:
        decline_from("2.6.0", "appending a number of a wider type")
    return result


def _at_least(added: _AddedAxes) -> Function:
    def lift(*arys: Operand) -> TracedArray | Arrays:
        results = tuple(_lifted(x, added(x.ndim)) for x in map(as_array, map(asarray, arys)))
        return results[0] if len(results) == 1 else results

    return lift


implements(np.atleast_1d)(_at_least(_up_to(1)))
implements(np.atleast_2d)(_at_least(_up_to(2)))
implements(np.atleast_3d)(_at_least(_as_depth))


def _section_count(indices_or_sections: Indices) -> int | None:
    """The number of sections, if that is what the argument gives. It is the length of a list."""
    if isinstance(indices_or_sections, list | tuple) or as_array(indices_or_sections).ndim:
        return None
    if not isinstance(indices_or_sections, SupportsInt):
        raise Unsupported
    if (sections := int(indices_or_sections)) <= 0:
        raise ValueError("number sections must be larger than 0.")
    return sections


@implements(np.array_split)
def array_split(ary: Ndarray, indices_or_sections: Indices, axis: int = 0) -> list[TracedArray]:
    axis = normalize_axis_index(axis, ary.ndim)
    if (sections := _section_count(indices_or_sections)) is None:
        cuts = itertools.pairwise([None, *entries(indices_or_sections), None])
        return [ary[(slice(None),) * axis + (slice(*cut),)] for cut in cuts]
    each, extra = floordiv(ary.sizes[axis], sections), mod(ary.sizes[axis], sections)
    starts = [k * each + minimum(extra, k) for k in range(sections + 1)]
    return [ary.sliced(axis, start, stop - start) for start, stop in itertools.pairwise(starts)]


@implements(np.split)
def split(ary: Ndarray, indices_or_sections: Indices, axis: int = 0) -> list[TracedArray]:
    if (sections := _section_count(indices_or_sections)) is None:
        return array_split(ary, indices_or_sections, axis)
    axis = normalize_axis_index(axis, ary.ndim)
    size, message = ary.sizes[axis], "array split does not result in an equal division"
    require_equal(mod(size, sections), 0, message)
    each = floordiv(size, sections)
    return [ary.sliced(axis, k * each, each) for k in range(sections)]


def _split_along(
    axis: int, least_rank: int, ary: Ndarray, indices_or_sections: Indices
) -> list[TracedArray]:
    if ary.ndim < least_rank:
        raise Unsupported
    return split(ary, indices_or_sections, min(axis, ary.ndim - 1))


implements(np.vsplit)(functools.partial(_split_along, 0, 2))
implements(np.hsplit)(functools.partial(_split_along, 1, 1))
implements(np.dsplit)(functools.partial(_split_along, 2, 3))


@implements(np.unstack)
def unstack(x: Ndarray, /, *, axis: int = 0) -> Arrays:
    return tuple(moveaxis(x, axis, 0))


def _rolled(array: TracedArray, shift: Size, axis: int) -> TracedArray:
    size = array.sizes[axis]
    if isinstance(shift, int) and current_trace().facts.assume_at_least(size, abs(shift)):
        moved = shift if shift >= 0 else size + shift
    else:
        moved = minimum(mod(shift, maximum(size, 1)), size)
    pieces = [array.sliced(axis, size - moved, moved), array.sliced(axis, 0, size - moved)]
    return concatenate(pieces, axis)


@implements(np.roll)
def roll(a: AsArray, shift: ShapeLike, axis: Axes = None) -> TracedArray:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    shifts, axes = entries(shift), entries(axis)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    axes = axes * len(shifts) if len(axes) == 1 else axes
    if len(shifts) != len(axes):
        raise ValueError("shape mismatch: objects cannot be broadcast to a single shape")
    totals: dict[int, Size] = {}
    for each, given in zip(shifts, axes, strict=True):
        along = normalize_axis_index(as_int(given), a.ndim)
        totals[along] = totals.get(along, 0) + as_size(each)
    order = a.memory_order
    result = a.transposed(order)
    for position, along in enumerate(order):
        if along in totals:
            result = _rolled(result, totals[along], position)
    return copy_of(result.transposed(inverse(order)), order)


def _repeated(array: TracedArray, times: Sizes, is_inner: bool) -> TracedArray:
    """Repeat along every axis: each element if `is_inner`, or else the whole run."""
    pairs = list(zip(array.sizes, times, strict=True))
    spread = tuple(n for pair in pairs for n in (pair if is_inner else pair[::-1]))
    copies = filled(spread, array.with_unit_axes(range(is_inner, len(spread), 2)), array.dtype)
    return copies.reshape([python_int(size * count) for size, count in pairs])


@implements(np.tile)
def tile(A: AsArray, reps: ShapeLike) -> TracedArray:
    for size in as_shape(reps):
        assume_size(size, "GE", 0, "a negative number of tiles")
    times = counts(reps)
    array = A.with_unit_axes(range(len(times) - A.ndim))
    return _repeated(array, (1,) * (A.ndim - len(times)) + times, is_inner=False)


@implements(np.resize)
def resize(a: AsArray, new_shape: ShapeLike) -> TracedArray:
    shape = counts(new_shape)
    values = cycled(a, iota(product(shape)), a.dtype)
    flat = filled((product(shape),), 0 if values is None else values, a.dtype)
    return flat.reshape(python_ints(shape))


@implements(np.repeat)
def repeat(a: Operand, repeats: Indices, axis: int | None = None) -> TracedArray:
    array, axis = operand_along(a, axis)
    if not integers(repeats).ndim:
        return _repeated(array, replaced((1,) * array.ndim, axis, count(repeats)), is_inner=True)
    size = array.sizes[axis]
    counts = broadcast_to(integers(repeats), python_ints([size])).astype(np.intp)
    ends = counts.cumsum()
    is_valid = (counts >= 0) & (ends >= 0) & (ends <= LARGEST_EXTENT)
    check_all(is_valid, ValueError, "repeats may not contain negative values, or be too large")
    # An element's source is the number of runs that end at or before it.
    positions = iota(as_extent(counts.sum(), LARGEST_EXTENT, 4 * estimate(size)))
    return take_along(array, new_array(SearchSorted(ends.read(), positions.read(), True)), axis)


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


def _border(array: TracedArray, axis: int, mode: str, first: Size, width: Size) -> TracedArray:
    """What stands before or after an axis. A narrow border is a slice, which fuses best."""
    size, gap = array.sizes[axis], int(mode == "reflect")
    needed = 1 if mode == "edge" else width + gap
    if not current_trace().facts.assume_at_least(size, needed):
        sources = _BORDERS[mode](iota(width) + python_int(first), python_int(size))
        return take_along(array, sources, axis)
    is_after = first == size
    if mode == "edge":
        return array.sliced(axis, size - 1 if is_after else 0, 1)
    if mode == "wrap":
        return array.sliced(axis, 0 if is_after else size - width, width)
    mirrored = array.sliced(axis, size - needed if is_after else gap, width)
    return mirrored[(slice(None),) * axis + (slice(None, None, -1),)]


def _pairs(given: Operand, rank: int) -> list[tuple[Operand, Operand]]:
    """An argument of `np.pad`, broadcast to a pair for each axis."""
    shape = tuple(map(as_int, as_array(given).shape))
    rows = list(given) if len(shape) == 2 and isinstance(given, Iterable) else [given]
    flat = [entry for row in rows for entry in entries(row)]
    places = np.broadcast_to(np.arange(len(flat)).reshape(shape), (rank, 2))
    return [(flat[before], flat[after]) for before, after in places]


@implements(np.pad)
def pad(
    array: AsArray,
    pad_width: Indices,
    mode: Literal["constant", "edge", "wrap", "reflect", "symmetric"] = "constant",
    **options: Operand,
) -> TracedArray:
    values = options.pop("constant_values", 0) if mode == "constant" else 0
    if options:
        raise Unsupported
    widths = [
        tuple(count(width, "index can't contain negative values") for width in pair)
        for pair in _pairs(pad_width, array.ndim)
    ]
    for size, (low, high) in zip(array.sizes, widths, strict=True):
        # A stencil on the result then has edges that do not meet, which takes fewer kernels.
        if isinstance(both := low + high, int):
            current_trace().facts.assume_at_least(size, both + 1)
    order = parse_order("A", [array], array.ndim) or ()
    if mode == "constant" and not as_array(values).ndim:
        lows, highs = (tuple(widths[axis][side] for axis in order) for side in (0, 1))
        border = filled((), values, array.dtype).read()
        op = mhlo.Pad(array.transposed(order).read(), border, lows, highs, (0,) * array.ndim)
        return new_array(op, order)
    shape = tuple(low + size + high for (low, high), size in zip(widths, array.sizes, strict=True))
    # Region k is padded along its first k axes.
    regions = [uninitialized(shape, array.dtype, order)]
    for axis in reversed(range(array.ndim)):
        regions.insert(0, regions[0].sliced(axis, widths[axis][0], array.sizes[axis]))
    assign(regions[0], array)
    for axis, constants in enumerate(_pairs(values, array.ndim)):
        (low, high), size = widths[axis], array.sizes[axis]
        if mode != "constant":
            message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            require_at_least(size, minimum(low + high, 1), message)
        for start, width, value in zip((0, low + size), (low, high), constants, strict=True):
            if mode != "constant":
                value = _border(regions[axis], axis, mode, start - low, width)
            assign(regions[axis + 1].sliced(axis, start, width), value)
    return regions[-1]
