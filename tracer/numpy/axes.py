"""Views that permute, add, remove, reverse or stretch axes."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir.layouts import permute
from ...ir.sizes import Sizes
from ..arrays.values import (
    TracedArray,
    as_array,
    as_size,
    new_array,
    new_result,
    python_type_of,
)
from ..arrays.views import Axis, Window
from ..context import current_trace
from ..errors import refusal
from .broadcasting import broadcast_shape, read_as, require_broadcast, settled_size
from .registry import attribute, implements, method


def as_shape(shape: Any) -> Sizes:
    """An integer or a sequence of integers, as sizes."""
    is_sequence = issubclass(python_type_of(shape), Sequence) or getattr(shape, "ndim", 0) > 0
    return tuple(map(as_size, shape)) if is_sequence else (as_size(shape),)


def backwards(array: TracedArray) -> tuple[int, ...]:
    return tuple(reversed(range(len(array.sizes))))


def of_same_kind(given: Any, result: TracedArray) -> TracedArray:
    """A NumPy scalar's methods give a scalar where an ndarray's would give rank 0."""
    is_scalar = issubclass(python_type_of(given), np.generic)
    return new_result(result.read()) if is_scalar and not result.sizes else result


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> TracedArray:
    array = as_array(a)
    rank = len(array.sizes)
    order = backwards(array) if axes is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError("axes don't match array")
    return of_same_kind(a, array.transposed(order))


@method("transpose")
def _transpose_method(a: TracedArray, *axes: Any) -> TracedArray:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


attribute("T")(transpose)


@implements(np.swapaxes)
@method("swapaxes")
def swapaxes(a: Any, axis1: int, axis2: int) -> TracedArray:
    array = as_array(a)
    order = list(range(len(array.sizes)))
    first, second = (normalize_axis_index(operator.index(k), len(order)) for k in (axis1, axis2))
    order[first], order[second] = second, first
    return array.transposed(order)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
@attribute("mT")
def matrix_transpose(x: Any) -> TracedArray:
    if len(as_array(x).sizes) < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> TracedArray:
    array = as_array(a)
    rank = len(array.sizes)
    sources = normalize_axis_tuple(source, rank, "source")
    places = normalize_axis_tuple(destination, rank, "destination")
    if len(sources) != len(places):
        raise ValueError(
            "`source` and `destination` arguments must have the same number of elements"
        )
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(rank) if axis not in sources)
    return array.transposed([moved[k] if k in moved else next(others) for k in range(rank)])


@implements(np.rollaxis)
def _rollaxis(a: Any, axis: int, start: int = 0) -> TracedArray:
    rank, start = len(as_array(a).sizes), operator.index(start)
    axis = normalize_axis_index(operator.index(axis), rank)
    before = rank if start == rank else normalize_axis_index(start, rank)
    return moveaxis(a, axis, before - (axis < before))


def with_unit_axes(array: TracedArray, places: Sequence[int]) -> TracedArray:
    """A view with new axes of size 1, which have these places in it."""
    kept = iter(Window.whole(array.sizes).axes)
    rank = len(array.sizes) + len(places)
    axes = tuple(Axis(1, None) if axis in places else next(kept) for axis in range(rank))
    return array.windowed(Window((0,) * len(array.sizes), axes))


def without_axes(array: TracedArray, dropped: Sequence[int]) -> TracedArray:
    """A view without some axes of size 1."""
    axes = tuple(Axis(size, axis) for axis, size in enumerate(array.sizes) if axis not in dropped)
    return array.windowed(Window((0,) * len(array.sizes), axes))


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> TracedArray:
    array, places = as_array(a), axis if isinstance(axis, tuple | list) else (axis,)
    return with_unit_axes(array, normalize_axis_tuple(places, len(array.sizes) + len(places)))


@implements(np.squeeze)
@method("squeeze")
def squeeze(a: Any, axis: Any = None) -> TracedArray:
    array, trace = as_array(a), current_trace()
    if axis is None:
        units = [trace.facts.equal(size, 1) for size in array.sizes]
        if None in units:
            raise refusal(
                "the rank that squeeze gives depends on a size that is known only at run time",
                "Name the axes to remove with axis=.",
            )
        dropped = tuple(k for k, is_unit in enumerate(units) if is_unit)
    else:
        dropped = normalize_axis_tuple(axis, len(array.sizes))
        message = "cannot select an axis to squeeze out which has size not equal to one"
        for size in permute(array.sizes, dropped):
            trace.require(size, "EQ", 1, ValueError, message)
    return of_same_kind(a, without_axes(array, dropped) if dropped else array)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    array: Any = as_array(m)
    rank = len(array.sizes)
    flipped = range(rank) if axis is None else normalize_axis_tuple(axis, rank)
    return array[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(rank))]


def _flip_axis(m: Any, axis: int) -> Any:
    if len(as_array(m).sizes) <= axis:
        raise ValueError(f"Input must be >= {axis + 1}-d.")
    return flip(m, axis)


implements(np.flipud)(lambda m: _flip_axis(m, 0))
implements(np.fliplr)(lambda m: _flip_axis(m, 1))


@implements(np.rot90)
def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    if len(axes) != 2:
        raise ValueError("len(axes) must be 2.")
    first, second = normalize_axis_tuple(axes, len(as_array(m).sizes))
    turns = operator.index(k % 4)
    flipped = flip(m, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> TracedArray:
    source, sizes = as_array(array), as_shape(shape)
    for size in sizes:
        message = "all elements of broadcast shape must be non-negative"
        current_trace().require(size, "GE", 0, ValueError, message)
    require_broadcast(source.sizes, sizes)
    return _stretched(source, sizes)


def _stretched(array: TracedArray, shape: Sizes) -> TracedArray:
    missing = len(shape) - len(array.sizes)
    axes = [Axis(size, None) for size in shape]
    for axis, size in enumerate(map(settled_size, array.sizes, shape[missing:])):
        if size == shape[missing + axis]:
            axes[missing + axis] = Axis(size, axis)
        elif size != 1:
            spread = read_as(array, shape, range(len(shape)), array.element)
            return _stretched(new_array(spread), shape)
    view = dataclasses.replace(array.view_of_storage, is_read_only=True)
    return array.viewed(view.then(Window((0,) * len(array.sizes), tuple(axes))))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[TracedArray, ...]:
    arrays = list(map(as_array, args))
    shape = broadcast_shape([array.sizes for array in arrays])

    def has_shape(array: TracedArray) -> bool:
        same = map(current_trace().facts.assume_equal, array.sizes, shape)
        return len(array.sizes) == len(shape) and all(same)

    return tuple(array if has_shape(array) else _stretched(array, shape) for array in arrays)
