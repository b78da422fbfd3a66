"""Views that rearrange axes, and the rules that say when NumPy copies instead."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir.dialects import mhlo
from ...ir.layouts import permute, reshaped_strides
from ...ir.sizes import Size, Sizes, floordiv, product
from ...ir.types import dense_strides
from ..context import current_trace, shape_pattern
from ..errors import refusal
from ..values import (
    TracedArray,
    as_array,
    as_size,
    copy_of,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from ..views import Axis, Window
from .broadcasting import broadcast_shape, read_as, require_broadcast, settled_size
from .registry import attribute, implements, method


def as_shape(shape: Any) -> Sizes:
    """An integer or a sequence of integers, as sizes."""
    is_sequence = issubclass(python_type_of(shape), Sequence) or getattr(shape, "ndim", 0) > 0
    return tuple(map(as_size, shape)) if is_sequence else (as_size(shape),)


def _backwards(array: TracedArray) -> tuple[int, ...]:
    return tuple(reversed(range(len(array.sizes))))


def _of_same_kind(given: Any, result: TracedArray) -> TracedArray:
    """A NumPy scalar's methods give a scalar where an ndarray's would give rank 0."""
    is_scalar = issubclass(python_type_of(given), np.generic)
    return new_result(result.read()) if is_scalar and not result.sizes else result


def is_contiguous(array: TracedArray, order: Sequence[int] | None = None) -> bool | None:
    """Whether the elements follow one another, by default in C order. None if only a run tells."""
    facts, order = current_trace().facts, range(len(array.sizes)) if order is None else order
    shape, strides = permute(array.sizes, order), permute(array.strides_in_elements, order)
    for size, stride, dense in zip(shape, strides, dense_strides(shape), strict=True):
        if size != 1 and not facts.assume_equal(stride, dense) and not facts.equal(size, 1):
            if facts.equal(product(shape), 0):
                return True
            return facts.equal(stride, dense)
    return True


def _order_letter(order: str | None, default: str) -> str:
    letter = (order or default).upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return letter


def laid_out(
    order: str | None, arrays: Sequence[TracedArray], rank: int, default: str = "K"
) -> tuple[int, ...] | None:
    """The memory order that an `order` argument asks for, or None for "K"."""
    letter, axes = _order_letter(order, default), tuple(range(rank))
    if letter == "A":
        in_columns = all(is_contiguous(array, _backwards(array)) for array in arrays)
        letter = "F" if in_columns and not all(map(is_contiguous, arrays)) else "C"
    return {"C": axes, "F": axes[::-1], "K": None}[letter]


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> TracedArray:
    array = as_array(a)
    rank = len(array.sizes)
    order = _backwards(array) if axes is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError("axes don't match array")
    return _of_same_kind(a, array.transposed(order))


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
    return _of_same_kind(a, without_axes(array, dropped) if dropped else array)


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


def _resolved(shape: Sizes, count: Size) -> Sizes:
    """A new shape for so many elements, with its one negative size worked out."""
    trace = current_trace()
    unknown = [k for k, size in enumerate(shape) if trace.facts.at_least(size, 0) is False]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    message = f"cannot reshape array of size {{}} into shape {shape_pattern(shape)}"
    failure: tuple[Any, ...] = (ValueError, message, count, *shape)
    known = [size for k, size in enumerate(shape) if k not in unknown]
    for size in known:
        trace.require(size, "GE", 1 if unknown else 0, *failure)
    rest = floordiv(count, product(known))
    shape = tuple(rest if k in unknown else size for k, size in enumerate(shape))
    trace.require(product(shape), "EQ", count, *failure)
    return shape


def _reshaped_view(array: TracedArray, shape: Sizes) -> TracedArray | bool:
    """A view in C order. Where there is none, whether NumPy might yet find one at run time."""
    facts, old = current_trace().facts, array.sizes
    if [size for size in old if size != 1] == [size for size in shape if size != 1]:
        bare = without_axes(array, [k for k, size in enumerate(old) if size == 1])
        return with_unit_axes(bare, [k for k, size in enumerate(shape) if size == 1])
    given, answers = array.strides_in_elements, []

    def equal(left: Size, right: Size) -> bool:
        answers.append(facts.equal(left, right))
        return bool(answers[-1])

    strides = reshaped_strides(old, given, shape, facts.assume_equal)
    if strides is None and facts.equal(product(old), 0):
        strides = dense_strides(shape)
    elif strides is None:
        old, new = (tuple(1 if facts.equal(n, 1) else n for n in each) for each in (old, shape))
        strides = _strides_by_pieces(old, given, new, equal)
    if strides is None:
        return None in answers
    return array.viewed(array.view_of_storage.reshaped(shape, strides))


def _strides_by_pieces(
    old: Sizes, strides: Sizes, new: Sizes, equal: Callable[[Size, Size], bool]
) -> Sizes | None:
    """As `reshaped_strides`, but it also finds the runs of axes that only a guard shows equal."""
    for i, j in itertools.product(range(1, len(old)), range(1, len(new))):
        if equal(product(old[:i]), product(new[:j])):
            head = _strides_by_pieces(old[:i], strides[:i], new[:j], equal)
            tail = _strides_by_pieces(old[i:], strides[i:], new[j:], equal)
            return None if head is None or tail is None else head + tail
    return reshaped_strides(old, strides, new, equal)


def _reshaped_copy(array: TracedArray, shape: Sizes) -> TracedArray:
    build = current_trace().build
    return new_array(build(mhlo.COPY(build(mhlo.Reshape(array.read(), shape)))))


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: str | None = "C", *, copy: bool | None = None) -> Any:
    array = as_array(a)
    sizes = _resolved(as_shape(shape), product(array.sizes))
    axes = laid_out(order, [array], 2, "C")
    if axes is None:
        raise ValueError("order 'K' is not permitted for reshaping")
    if axes != (0, 1):
        return transpose(reshape(transpose(a), list(map(python_int, sizes[::-1])), copy=copy))
    result = False if copy else _reshaped_view(array, sizes)
    if isinstance(result, bool):
        if copy is False:
            raise ValueError("Unable to avoid creating a copy while reshaping.")
        may_be_view, result = result, _reshaped_copy(array, sizes)
        result.storage.may_be_view = may_be_view
    return _of_same_kind(a, result)


@method("reshape")
def _reshape_method(a: TracedArray, *shape: Any, **options: Any) -> Any:
    if not shape:
        raise TypeError("reshape() takes exactly 1 argument (0 given)")
    return reshape(a, shape[0] if len(shape) == 1 else shape, **options)


def set_shape(array: TracedArray, shape: Any) -> None:
    if array.home is not current_trace().build.block:
        raise refusal(
            "the shape of an argument, or of an array made outside this loop or branch, is set",
            "Bind the result of reshape to a name instead.",
        )
    result = _reshaped_view(array, _resolved(as_shape(shape), product(array.sizes)))
    if isinstance(result, bool):
        raise AttributeError(
            "Incompatible shape for in-place modification. "
            "Use `.reshape()` to make a copy with the desired shape."
        )
    array.view_of_storage = result.view_of_storage


def _in_reading_order(a: Any, order: str | None) -> TracedArray:
    array = as_array(a)
    return array.transposed(laid_out(order, [array], len(array.sizes), "C") or array.memory_order)


@implements(np.ravel)
@method("ravel")
def ravel(a: Any, order: str | None = "C") -> TracedArray:
    array = _in_reading_order(a, order)
    shape, contiguous = (product(array.sizes),), is_contiguous(array)
    if contiguous:
        is_flat = len(array.sizes) == 1
        return array if is_flat else array.viewed(array.view_of_storage.reshaped(shape, (1,)))
    result = _reshaped_copy(array, shape)
    result.storage.may_be_view = contiguous is None
    return result


@method("flatten")
def flatten(a: Any, order: str | None = "C") -> TracedArray:
    array = _in_reading_order(a, order)
    return _reshaped_copy(array, (product(array.sizes),))


@implements(np.copy)
def copy(a: Any, order: str | None = "K", subok: bool = False) -> TracedArray:
    array = as_array(a)
    return copy_of(array, laid_out(order, [array], len(array.sizes)))


@method("copy")
def _copy_method(a: TracedArray, order: str | None = "C") -> TracedArray:
    return _of_same_kind(a, copy(a, order or "C"))


@method("__copy__", "__deepcopy__")
def _python_copy(a: TracedArray, memo: Any = None) -> TracedArray:
    return _of_same_kind(a, copy(a))
