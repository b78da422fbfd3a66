"""Changing and asking about element types: `astype`, `view`, `real`, `imag`, `result_type`."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ...ir.sizes import Size, floordiv, mod
from ...ir.types import Element
from ..arrays.broadcasting import assign
from ..arrays.elements import Elements
from ..arrays.layouts import contiguous, laid_out
from ..arrays.lenses import Part, Reinterpreted
from ..arrays.promotion import check_cast, example_of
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
from ..arrays.views import Strided
from ..context import current_trace
from ..errors import refusal
from .registry import attribute, implements, method


def _native(dtype: Any) -> Element:
    if not np.dtype(dtype).isnative:
        raise refusal(
            f"an array cannot be given the foreign byte order of {np.dtype(dtype)}",
            "Convert it outside the function.",
        )
    return compilable(np.dtype(dtype))


@method("astype")
def astype(
    a: TracedArray,
    dtype: Any,
    order: str | None = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> TracedArray:
    element, axes = _native(dtype), laid_out(order, [a], len(a.sizes))
    check_cast(a.element.dtype, element.dtype, casting)
    if not copy and element is a.element:
        return a if axes is None else contiguous(a, axes)
    result = copy_of(a, axes, element)
    return new_result(result.read()) if a.is_scalar else result


@implements(np.astype)
def _astype_function(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    if isinstance(x, TracedNumber):
        raise TypeError(
            f"Input should be a NumPy array or scalar. It is a {x.python_type} instead."
        )
    return astype(x, dtype, copy=copy)


@method("view")
def _view(a: TracedArray, dtype: Any = np.ndarray, type: Any = np.ndarray) -> TracedArray:
    if type is not np.ndarray or (_is_subclass(dtype)):
        raise refusal("subclasses of ndarray cannot be compiled", "Use a plain ndarray.")
    element, view = a.element if dtype is np.ndarray else _native(dtype), a.view_of_storage
    if element.dtype.itemsize != a.element.dtype.itemsize:
        layout = _resized_layout(a, element.dtype.itemsize)
        view = view.through(Reinterpreted(element, layout.shape), layout)
    elif element is not a.element:
        view = view.through(Reinterpreted(element), view.layout)
    return new_result(a.viewed(view).read()) if a.is_scalar else a.viewed(view)


def _is_subclass(kind: Any) -> bool:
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
        trace.require(layout.strides[-1], "EQ", 1, ValueError, message)
    message = (
        "When changing to a larger dtype, its size must be a divisor of the total size in bytes "
        "of the last axis of the array."
    )
    trace.require(mod(last * old, width), "EQ", 0, ValueError, message)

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
    part = a.viewed(view.through(Part(a.element.real, is_imaginary), layout))
    return new_result(part.read()) if a.is_scalar else part


def _set_imag(a: TracedArray, value: Any) -> None:
    if a.element.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    assign(_imag(a), value)


def _set_real(a: TracedArray, value: Any) -> None:
    assign(_real(a), value)


@attribute("real", setter=_set_real)
def _real(a: TracedArray) -> TracedArray:
    return _part(a, False) if a.element.kind == "c" else a


@attribute("imag", setter=_set_imag)
def _imag(a: TracedArray) -> TracedArray:
    if a.element.kind == "c":
        return _part(a, True)
    order = laid_out("A", [a], len(a.sizes)) or ()
    zeros = Elements(a.transposed(order).read()).like(0).value
    if a.is_scalar:
        return new_result(zeros)
    array = new_array(zeros, order)
    return array.viewed(dataclasses.replace(array.view_of_storage, is_read_only=True))


@method("conj", "conjugate")
def _conjugate(a: Any) -> Any:
    return np.conjugate(a) if a.element.kind == "c" else a


def _with_parts(val: Any) -> Any:
    return val if isinstance(val, TracedNumber | TracedArray) else as_array(val)


implements(np.real)(lambda val: _with_parts(val).real)
implements(np.imag)(lambda val: _with_parts(val).imag)
implements(np.result_type)(lambda *given: np.result_type(*map(example_of, given)))
implements(np.can_cast)(lambda from_, *args, **kw: np.can_cast(example_of(from_), *args, **kw))
implements(np.iscomplexobj)(lambda x: as_array(x).element.kind == "c")
implements(np.isrealobj)(lambda x: as_array(x).element.kind != "c")
implements(np.common_type)(
    lambda *arrays: np.common_type(*(np.empty(0, array.dtype) for array in arrays))
)


@implements(np.isscalar)
def _isscalar(element: Any) -> bool:
    if isinstance(element, Traced | Undecided):
        return issubclass(element.python_type, int | float | complex | str | np.generic)
    return np.isscalar(element)
