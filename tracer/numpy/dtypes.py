"""Changing and asking about element types: `astype`, `view`, `real`, `imag`, `result_type`."""

from __future__ import annotations

import dataclasses
from typing import cast

import numpy as np

from ...ir.sizes import Size, floordiv, mod
from ..arrays.arguments import require_equal, scalar_like
from ..arrays.broadcasting import assign
from ..arrays.elements import Elements
from ..arrays.layouts import contiguous, parse_order
from ..arrays.promotion import check_cast, example_of
from ..arrays.types import (
    Casting,
    DType,
    DTypeLike,
    Ndarray,
    Operand,
    Order,
    Scalar,
)
from ..arrays.values import (
    Traced,
    TracedArray,
    TracedNumber,
    Undecided,
    as_array,
    compilable,
    copy_of,
    new_array,
    new_result,
)
from ..arrays.views import Part, Reinterpreted, Strided
from ..context import current_trace
from ..errors import refusal
from .registry import AsArray, attribute, checked, implements, method
from .ufuncs import apply


@implements(method="astype")
def astype(
    a: TracedArray,
    dtype: DTypeLike,
    order: Order = "K",
    casting: Casting = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> TracedArray:
    element, axes = compilable(dtype), parse_order(order, [a], a.ndim)
    check_cast(a.element.dtype, element.dtype, casting)
    if not copy and element is a.element:
        return a if axes is None else contiguous(a, axes)
    return scalar_like(a, copy_of(a, axes, element))


@implements(np.astype, ignoring="device")
def _astype_function(x: TracedArray, dtype: DTypeLike, /, *, copy: bool = True) -> TracedArray:
    return astype(x, dtype, copy=copy)


@implements(method="view")
def _view(a: TracedArray, dtype: DTypeLike = np.ndarray, type: object = np.ndarray) -> TracedArray:
    if type is not np.ndarray or _is_subclass(dtype):
        raise refusal("subclasses of ndarray cannot be compiled", "Use a plain ndarray.")
    element, view = a.element if dtype is np.ndarray else compilable(dtype), a.view_of_storage
    if element.dtype.itemsize != a.element.dtype.itemsize:
        layout = _resized_layout(a, element.dtype.itemsize)
        view = view.through(Reinterpreted(element, layout.shape), layout)
    elif element is not a.element:
        view = view.through(Reinterpreted(element), view.layout)
    return scalar_like(a, a.viewed(view))


def _is_subclass(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, np.ndarray) and kind is not np.ndarray


def _resized_layout(a: TracedArray, width: int) -> Strided:
    """The layout of the same memory, in elements of so many bytes."""
    trace, layout, old = current_trace(), a.view_of_storage.layout, a.element.dtype.itemsize
    if not layout.shape:
        raise ValueError(
            "Changing the dtype of a 0d array is only supported if the itemsize is unchanged"
        )
    *outer, last = layout.shape
    if layout.strides[-1] != 1 and not trace.facts.at_least(1, last):
        message = "To change to a dtype of a different size, the last axis must be contiguous"
        require_equal(layout.strides[-1], 1, message)
    message = (
        "When changing to a larger dtype, its size must be a divisor of the total size in bytes "
        "of the last axis of the array."
    )
    require_equal(mod(last * old, width), 0, message)

    def rescaled(size: Size) -> Size:
        if not trace.facts.equal(mod(size * old, width), 0):
            raise refusal(
                "the elements of this view may not be aligned to their new size",
                "Take the view of a copy: x.copy().view(dtype).",
            )
        return floordiv(size * old, width)

    shape, strides = (*outer, floordiv(last * old, width)), map(rescaled, layout.strides[:-1])
    return Strided(rescaled(layout.offset), shape, (*strides, 1))


def _part(a: TracedArray, is_imaginary: bool) -> TracedArray:
    view = a.view_of_storage
    offset, shape, strides = view.layout.offset, view.shape, view.layout.strides
    layout = Strided(2 * offset + int(is_imaginary), shape, tuple(2 * each for each in strides))
    return scalar_like(a, a.viewed(view.through(Part(a.element.real, is_imaginary), layout)))


def _set_imag(a: TracedArray, value: Operand) -> None:
    if a.element.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    assign(_imag(a), value)


@attribute("real", setter=lambda a, value: assign(a.real, value))
def _real(a: TracedArray) -> TracedArray:
    return _part(a, False) if a.element.kind == "c" else a


@attribute("imag", setter=_set_imag)
def _imag(a: TracedArray) -> TracedArray:
    if a.element.kind == "c":
        return _part(a, True)
    order = parse_order("A", [a], a.ndim) or ()
    zeros = Elements(a.transposed(order).read()).like(0).value
    if a.is_scalar:
        return new_result(zeros)
    array = new_array(zeros, order)
    return array.viewed(dataclasses.replace(array.view_of_storage, is_read_only=True))


@method("conj", "conjugate")
def _conjugate(a: TracedArray) -> TracedArray:
    return apply(np.conjugate, a) if a.element.kind == "c" else a


@checked
def with_parts(val: Operand) -> Scalar:
    """What `np.real` takes the part of: a number as it is, and anything else as an array."""
    is_number = isinstance(val, int | float | complex | np.generic | TracedNumber | TracedArray)
    return cast(Scalar, val) if is_number else as_array(val)


implements(np.real)(lambda val: with_parts(val).real)
implements(np.imag)(lambda val: with_parts(val).imag)


@implements(np.result_type)
def _result_type(*given: Scalar | Ndarray | DType) -> DType:
    return np.result_type(*map(example_of, given))


@implements(np.iscomplexobj)
def _is_complex(x: AsArray) -> bool:
    return x.element.kind == "c"


implements(np.isrealobj)(lambda x: not _is_complex(x))


@implements(np.can_cast)
def _can_cast(from_: TracedArray | DType, to: DType, casting: Casting = "safe") -> bool:
    return np.can_cast(example_of(from_), to, casting)


@implements(np.common_type)
def _common_type(*arrays: TracedArray) -> type:
    return np.common_type(*(np.empty(0, each.element.dtype) for each in arrays))


@implements(np.isscalar)
def _isscalar(element: object) -> bool:
    if isinstance(element, Traced | Undecided):
        return issubclass(element.python_type, int | float | complex | str | np.generic)
    return np.isscalar(element)
