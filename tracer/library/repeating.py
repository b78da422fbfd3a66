"""Arrays whose elements are another's, shifted or repeated: roll, pad, tile and repeat."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo
from ...ir.layouts import inverse
from ...ir.sizes import (
    LARGEST_EXTENT,
    Size,
    estimate,
    maximum,
    minimum,
    mod,
    product,
)
from ..arrays.values import as_size, copy_of, new_array, python_int
from ..context import current_trace
from ..numpy.broadcasting import assign
from ..numpy.reductions import check_all
from ..numpy.registry import implements
from ..numpy.shapes import laid_out
from .basics import (
    NDArray,
    count,
    counted,
    entries,
    iota,
    operand,
    operand_along,
    part,
    python_ints,
    require_at_least,
)
from .creation import filled, uninitialized
from .joining import concatenate
from .scatter_gather import scatter, take_along
from .selection import cycled, integers


def _rolled(array: NDArray, shift: Size, axis: int) -> NDArray:
    size = array.sizes[axis]
    if isinstance(shift, int) and current_trace().facts.assume_at_least(size, abs(shift)):
        moved = shift if shift >= 0 else size + shift
    else:
        moved = minimum(mod(shift, maximum(size, 1)), size)
    pieces = [part(array, axis, size - moved, moved), part(array, axis, 0, size - moved)]
    return concatenate(pieces, axis)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> NDArray:
    array = operand(a)
    if axis is None:
        return roll(array.ravel(), shift, 0).reshape(array.shape)
    shifts, axes = entries(shift), entries(axis)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    axes = axes * len(shifts) if len(axes) == 1 else axes
    totals: dict[int, Size] = {}
    for each, along in zip(shifts, axes, strict=True):
        along = normalize_axis_index(along, array.ndim)
        totals[along] = totals.get(along, 0) + as_size(each)
    order = array.memory_order
    result = array.transposed(order)
    for position, along in enumerate(order):
        if along in totals:
            result = _rolled(result, totals[along], position)
    return copy_of(result.transposed(inverse(order)), order)


def _repeated(array: NDArray, counts: dict[int, Size], is_inner: bool) -> NDArray:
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
def tile(A: Any, reps: Any) -> NDArray:
    array, counts = operand(A), list(map(count, entries(reps)))
    array = array[(None,) * (len(counts) - array.ndim) + (...,)]
    return _repeated(array, dict(enumerate(counts, array.ndim - len(counts))), is_inner=False)


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> NDArray:
    array, shape = operand(a), tuple(map(count, entries(new_shape)))
    values = cycled(array, iota(product(shape)), array.dtype)
    flat = filled((product(shape),), 0 if values is None else values, array.dtype)
    return flat.reshape(python_ints(shape))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> NDArray:
    array, axis = operand_along(a, axis)
    if not operand(repeats).ndim:
        return _repeated(array, {axis: count(repeats)}, is_inner=True)
    size = array.sizes[axis]
    counts = np.broadcast_to(integers(repeats), python_ints([size])).astype(np.intp)
    ends = np.cumsum(counts)
    is_valid = (counts >= 0) & (ends >= 0) & (ends <= LARGEST_EXTENT)
    check_all(is_valid, ValueError, "repeats may not contain negative values, or be too large")
    # An element's source is the number of runs that end at or before it.
    endings = filled((counted(counts.sum(), LARGEST_EXTENT, 4 * estimate(size)),), 0, np.intp)
    scatter(endings, [ends], operand(1), np.add)
    return take_along(array, np.cumsum(endings), axis)


def _reflected(index: NDArray, period: Any, turn: Any) -> NDArray:
    phase = index % period
    return np.minimum(phase, turn - phase)


# For each mode: the element that stands at an index, which may be outside range(size).
_BORDERS: dict[str, Callable[[NDArray, Any], NDArray]] = {
    "edge": lambda index, size: np.clip(index, 0, size - 1),
    "wrap": lambda index, size: index % size,
    "reflect": lambda index, size: _reflected(index, 2 * size - 2, 2 * size - 2),
    "symmetric": lambda index, size: _reflected(index, 2 * size, 2 * size - 1),
}


def _pairs(given: Any, rank: int) -> list[tuple[Any, ...]]:
    """An argument of `np.pad`, broadcast to a pair for each axis."""
    shape = operand(given).shape
    rows = list(given) if len(shape) == 2 else [given]
    flat = [entry for row in rows for entry in entries(row)]
    places = np.broadcast_to(np.arange(len(flat)).reshape(shape), (rank, 2))
    return [(flat[before], flat[after]) for before, after in places]


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> NDArray:
    source = operand(array)
    values = options.pop("constant_values", 0) if mode == "constant" else 0
    if options or mode not in ("constant", *_BORDERS) or isinstance(pad_width, dict):
        return NotImplemented
    widths = [
        tuple(count(width, "index can't contain negative values") for width in pair)
        for pair in _pairs(pad_width, source.ndim)
    ]
    order = laid_out("A", [source], source.ndim) or ()
    if mode == "constant" and not operand(values).ndim:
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
