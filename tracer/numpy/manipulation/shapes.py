"""Changing an array's shape or the order of its axes, as a view wherever NumPy gives one."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ....ir.dialects import mhlo
from ....ir.layouts import permute, reshaped_strides
from ....ir.sizes import Size, Sizes, floordiv, product
from ....ir.types import dense_strides
from ...arrays.arguments import NDArray, as_shape, operand
from ...arrays.broadcasting import broadcast_shape, read_as, require_broadcast, settled_size
from ...arrays.layouts import (
    Needs,
    backwards,
    contiguous,
    copied_unless,
    has_strides_on_path,
    is_contiguous,
    laid_out,
    numpy_layout,
    reshaped_if,
    strides_by_pieces,
    with_ones,
    with_unit_axes,
    without_axes,
)
from ...arrays.values import (
    TracedArray,
    as_array,
    copy_of,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from ...arrays.views import Axis, Window
from ...context import current_trace, shape_pattern
from ...errors import refusal
from ..registry import attribute, implements, method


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


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> NDArray:
    array = operand(m)
    if len(axes) != 2 or not all(-array.ndim <= axis < array.ndim for axis in axes):
        raise ValueError(f"axes {axes} must be two axes of an array of ndim={array.ndim}")
    first, second = normalize_axis_tuple(axes, array.ndim)
    for _ in range(int(k % 4)):
        array = np.flip(array, second).swapaxes(first, second)
    return array[...]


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
        strides = strides_by_pieces(with_ones(old), given, with_ones(shape), equal, equal)
    if strides is None:
        return None in answers
    return array.viewed(array.view_of_storage.reshaped(shape, strides))


def _path_needs(array: TracedArray, shape: Sizes) -> Needs:
    return reshaped_if(numpy_layout(array), shape)[1] if has_strides_on_path(array) else []


def _require(needs: Needs, error: type[Exception], message: str) -> None:
    for left, right in needs:
        current_trace().require(left, "EQ", right, error, message)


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
    failure = "Unable to avoid creating a copy while reshaping."
    if not copy and (needs := _path_needs(array, sizes)):
        if copy is False:
            _require(needs, ValueError, failure)
        array = copied_unless(needs, array)
    result = False if copy else _reshaped_view(array, sizes)
    if isinstance(result, bool):
        if copy is False:
            raise ValueError(failure)
        may_be_view, result = result, _reshaped_copy(array, sizes)
        result.storage.may_be_view = may_be_view
    return of_same_kind(a, result)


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
    sizes = _resolved(as_shape(shape), product(array.sizes))
    failure = (
        "Incompatible shape for in-place modification. "
        "Use `.reshape()` to make a copy with the desired shape."
    )
    _require(_path_needs(array, sizes), AttributeError, failure)
    result = _reshaped_view(array, sizes)
    if isinstance(result, bool):
        raise AttributeError(failure)
    array.view_of_storage = result.view_of_storage


def _in_reading_order(a: Any, order: str | None) -> TracedArray:
    array = as_array(a)
    return array.transposed(laid_out(order, [array], len(array.sizes), "C") or array.memory_order)


@implements(np.ravel)
@method("ravel")
def ravel(a: Any, order: str | None = "C") -> TracedArray:
    array = _in_reading_order(a, order)
    if has_strides_on_path(array):
        array = contiguous(array, range(len(array.sizes)))
    shape, is_view = (product(array.sizes),), is_contiguous(array)
    if is_view:
        is_flat = len(array.sizes) == 1
        return array if is_flat else array.viewed(array.view_of_storage.reshaped(shape, (1,)))
    result = _reshaped_copy(array, shape)
    result.storage.may_be_view = is_view is None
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
    return of_same_kind(a, copy(a, order or "C"))


@method("__copy__", "__deepcopy__")
def _python_copy(a: TracedArray, memo: Any = None) -> TracedArray:
    return of_same_kind(a, copy(a))
