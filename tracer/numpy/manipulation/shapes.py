"""Changing an array's shape or the order of its axes, as a view wherever NumPy gives one."""

from __future__ import annotations

import functools
from typing import cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ....ir.dialects import mhlo
from ....ir.layouts import permute
from ....ir.sizes import Size, Sizes, floordiv, product
from ...arrays.arguments import (
    as_shape,
    axes_of,
    python_ints,
    require_at_least,
    require_equal,
    require_sizes,
    scalar_like,
)
from ...arrays.broadcasting import broadcast_arrays, broadcast_view, require_broadcast
from ...arrays.declining import Unsupported, assume
from ...arrays.layouts import (
    Conditions,
    contiguous,
    copied_unless,
    is_contiguous,
    may_merge,
    moveaxis,
    parse_order,
    reshaped_view,
    view_conditions,
)
from ...arrays.types import (
    Axes,
    Integer,
    Operand,
    Order,
    ShapeLike,
)
from ...arrays.values import PossibleView, TracedArray, as_array, as_int, copy_of, new_array
from ...context import current_trace, shape_pattern
from ...errors import refusal, user_location
from ...restart import is_marked
from ..registry import AsArray, attribute, implements, method


@implements(np.transpose)
def transpose(a: Operand, axes: Axes = None) -> TracedArray:
    array = as_array(a)
    order = range(array.ndim)[::-1] if axes is None else axes_of(array, axes)
    if len(order) != array.ndim:
        raise ValueError("axes don't match array")
    return scalar_like(a, array.transposed(order))


@implements(method="transpose")
def _transpose_method(a: TracedArray, *axes: Axes) -> TracedArray:
    return transpose(a, cast(Axes, axes[0] if len(axes) == 1 else axes or None))


attribute("T")(transpose)
implements(np.moveaxis)(moveaxis)
implements(np.broadcast_arrays)(broadcast_arrays)


@implements(np.swapaxes, method="swapaxes")
def swapaxes(a: AsArray, axis1: int, axis2: int) -> TracedArray:
    order = list(range(a.ndim))
    first, second = (normalize_axis_index(as_int(k), len(order)) for k in (axis1, axis2))
    order[first], order[second] = second, first
    return a.transposed(order)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
@attribute("mT")
def matrix_transpose(x: AsArray) -> TracedArray:
    if x.ndim < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@implements(np.rollaxis)
def _rollaxis(a: AsArray, axis: int, start: int = 0) -> TracedArray:
    rank, start = a.ndim, as_int(start)
    axis = normalize_axis_index(as_int(axis), rank)
    before = rank if start == rank else normalize_axis_index(start, rank)
    return moveaxis(a, axis, before - (axis < before))


@implements(np.expand_dims)
def expand_dims(a: AsArray, axis: int | tuple[int, ...] | list[int]) -> TracedArray:
    places = axis if isinstance(axis, tuple | list) else (axis,)
    return a.with_unit_axes(normalize_axis_tuple(places, a.ndim + len(places)))


@implements(np.squeeze, method="squeeze")
def squeeze(a: Operand, axis: int | tuple[int, ...] | None = None) -> TracedArray:
    array, trace = as_array(a), current_trace()
    if axis is None:
        units = [trace.facts.equal(size, 1) for size in array.sizes]
        if None in units:
            raise refusal(
                "the rank that squeeze gives depends on a size that is known only at run time",
                "Name the axes to remove with axis=.",
            )
        dropped = tuple(k for k, is_unit in enumerate(units) if is_unit)
    elif not array.ndim:
        raise Unsupported
    else:
        dropped = normalize_axis_tuple(axis, array.ndim)
        message = "cannot select an axis to squeeze out which has size not equal to one"
        require_sizes(permute(array.sizes, dropped), (1,) * len(dropped), message)
    return scalar_like(a, array.without_axes(dropped) if dropped else array)


@implements(np.flip)
def flip(m: AsArray, axis: Axes = None) -> TracedArray:
    flipped = axes_of(m, axis)
    return m[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(m.ndim))]


def _flip_axis(axis: int, m: AsArray) -> TracedArray:
    if m.ndim <= axis:
        raise ValueError(f"Input must be >= {axis + 1}-d.")
    return flip(m, axis)


implements(np.flipud)(functools.partial(_flip_axis, 0))
implements(np.fliplr)(functools.partial(_flip_axis, 1))


@implements(np.broadcast_to)
def broadcast_to(array: AsArray, shape: ShapeLike, subok: bool = False) -> TracedArray:
    sizes = as_shape(shape)
    for size in sizes:
        require_at_least(size, 0, "all elements of broadcast shape must be non-negative")
    require_broadcast(array.sizes, sizes)
    return broadcast_view(array, sizes)


@implements(np.rot90)
def rot90(m: AsArray, k: Integer = 1, axes: tuple[int, ...] | list[int] = (0, 1)) -> TracedArray:
    if len(axes) != 2 or not all(-m.ndim <= axis < m.ndim for axis in axes):
        raise ValueError(f"axes {axes} must be two axes of an array of ndim={m.ndim}")
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(int(k % 4)):
        m = swapaxes(flip(m, second), first, second)
    return m[...]


def _resolved(shape: Sizes, count: Size) -> Sizes:
    """A new shape for so many elements, with its one negative size worked out."""
    trace = current_trace()
    unknown = [k for k, size in enumerate(shape) if trace.facts.at_least(size, 0) is False]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    message = f"cannot reshape array of size {{}} into shape {shape_pattern(shape)}"
    known = [size for k, size in enumerate(shape) if k not in unknown]
    for size in known:
        require_at_least(size, 1 if unknown else 0, message, count, *shape)
    rest = floordiv(count, product(known))
    resolved = tuple(rest if k in unknown else size for k, size in enumerate(shape))
    require_equal(product(resolved), count, message, count, *shape)
    return resolved


def _require(conditions: Conditions, error: type[Exception]) -> None:
    for left, right in conditions:
        current_trace().require(left, "EQ", right, error, "the new shape needs a copy")


def _reshaped_copy(array: TracedArray, shape: Sizes) -> TracedArray:
    return new_array(mhlo.COPY(current_trace().build(mhlo.Reshape(array.read(), shape))))


def _copy_for_view(array: TracedArray, shape: Sizes) -> TracedArray:
    """A reshaped copy, where NumPy gives a view for some sizes that only a run can tell."""
    result, mark = _reshaped_copy(array, shape), (PossibleView, user_location())
    if is_marked(mark):
        assume((~may_merge(array)).value, "a reshaped slice that turns out to be a view")
    else:
        result.storage.may_be_view = PossibleView(array.storage, array.storage.value, mark)
    return result


@implements(np.reshape)
def reshape(
    a: Operand, /, shape: ShapeLike, order: Order = "C", *, copy: bool | None = None
) -> TracedArray:
    array = as_array(a)
    sizes = _resolved(as_shape(shape), product(array.sizes))
    axes = parse_order(order, [array], 2, "C")
    if axes is None:
        raise Unsupported
    if axes != (0, 1):
        return transpose(reshape(transpose(a), python_ints(sizes[::-1]), copy=copy))
    if not copy and (conditions := view_conditions(array, sizes)):
        if copy is False:
            _require(conditions, ValueError)
        array = copied_unless(conditions, array)
    result = False if copy else reshaped_view(array, sizes)
    if isinstance(result, bool):
        if copy is False:
            raise Unsupported
        result = (_copy_for_view if result else _reshaped_copy)(array, sizes)
    return scalar_like(a, result)


@implements(method="reshape")
def _reshape_method(
    a: TracedArray, *shape: ShapeLike, order: Order = "C", copy: bool | None = None
) -> TracedArray:
    if not shape:
        raise Unsupported
    return reshape(a, cast(ShapeLike, shape[0] if len(shape) == 1 else shape), order, copy=copy)


def set_shape(array: TracedArray, shape: ShapeLike) -> None:
    if array.home is not current_trace().build.block:
        raise refusal(
            "the shape of an argument, or of an array made outside this loop or branch, is set",
            "Bind the result of reshape to a name instead.",
        )
    sizes = _resolved(as_shape(shape), product(array.sizes))
    _require(view_conditions(array, sizes), AttributeError)
    result = reshaped_view(array, sizes)
    if isinstance(result, bool):
        raise Unsupported
    array.view_of_storage = result.view_of_storage


def _in_reading_order(array: TracedArray, order: Order) -> TracedArray:
    return array.transposed(parse_order(order, [array], array.ndim, "C") or array.memory_order)


@implements(np.ravel, method="ravel")
def ravel(a: AsArray, order: Order = "C") -> TracedArray:
    array = _in_reading_order(a, order)
    if array.storage.strides_on_path is not None:
        array = contiguous(array, range(array.ndim))
    shape, is_view = (product(array.sizes),), is_contiguous(array)
    if is_view:
        is_flat = array.ndim == 1
        return array if is_flat else array.viewed(array.view_of_storage.reshaped(shape, (1,)))
    return (_copy_for_view if is_view is None else _reshaped_copy)(array, shape)


@implements(method="flatten")
def flatten(a: AsArray, order: Order = "C") -> TracedArray:
    array = _in_reading_order(a, order)
    return _reshaped_copy(array, (product(array.sizes),))


@implements(np.copy)
def copy(a: AsArray, order: Order = "K", subok: bool = False) -> TracedArray:
    return copy_of(a, parse_order(order, [a], a.ndim))


@implements(method="copy")
def _copy_method(a: TracedArray, order: Order = "C") -> TracedArray:
    return scalar_like(a, copy(a, order or "C"))


@method("__copy__", "__deepcopy__")
def _python_copy(a: TracedArray, memo: object = None) -> TracedArray:
    return scalar_like(a, copy(a))
