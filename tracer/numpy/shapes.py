"""Reshaping and copying, with NumPy's rules for memory order and for which of the two it does."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ...ir.layouts import inverse, permute, reshaped_strides
from ...ir.sizes import Size, Sizes, floordiv, product
from ...ir.types import BOOL, dense_strides
from ..arrays.values import (
    TracedArray,
    as_array,
    copy_of,
    new_array,
    python_int,
)
from ..context import current_trace, shape_pattern
from ..errors import refusal
from .axes import as_shape, backwards, of_same_kind, transpose, with_unit_axes, without_axes
from .registry import implements, method
from .strides import Needs, numpy_layout, reshaped_if, strides_by_pieces, with_ones


def is_contiguous(array: TracedArray, order: Sequence[int] | None = None) -> bool | None:
    """Whether the elements follow one another, by default in C order. None if only a run tells."""
    facts, order = current_trace().facts, range(len(array.sizes)) if order is None else order
    shape, strides = permute(array.sizes, order), permute(numpy_layout(array).strides, order)
    for size, stride, dense in zip(shape, strides, dense_strides(shape), strict=True):
        if size != 1 and not facts.assume_equal(stride, dense) and not facts.equal(size, 1):
            if facts.equal(product(shape), 0):
                return True
            return facts.equal(stride, dense)
    return True


def _copied_unless(needs: Needs, array: TracedArray) -> TracedArray:
    """For a joined array, whose path decides between a view and a copy. It is dense in C order."""
    trace = current_trace()
    test = functools.reduce(
        lambda so_far, pair: trace.build(mhlo.AND(so_far, trace.compare(pair[0], "EQ", pair[1]))),
        needs,
        trace.build(mhlo.constant(True, BOOL)),
    )
    return trace.copy_unless(test, array)


def _has_strides_on_path(array: TracedArray) -> bool:
    return array.storage.strides_on_path is not None


def contiguous(array: TracedArray, order: Sequence[int]) -> TracedArray:
    """The array if its elements follow one another in this order, and otherwise a copy."""
    answer = is_contiguous(array, order)
    if answer is False or not _has_strides_on_path(array):
        return array if answer else copy_of(array, order)
    turned = array.transposed(order)
    flat, needs = reshaped_if(numpy_layout(turned), (product(array.sizes),))
    result = _copied_unless([*needs, (flat.strides[0], 1)], turned)
    result.storage.strides_on_path = None
    return result.transposed(inverse(order))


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
        in_columns = all(is_contiguous(array, backwards(array)) for array in arrays)
        letter = "F" if in_columns and not all(map(is_contiguous, arrays)) else "C"
    return {"C": axes, "F": axes[::-1], "K": None}[letter]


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
    return reshaped_if(numpy_layout(array), shape)[1] if _has_strides_on_path(array) else []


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
        array = _copied_unless(needs, array)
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
    if _has_strides_on_path(array):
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
