"""New arrays and scalars: filled, or converted from other objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import Sizes
from ...ir.types import NUMPY_ELEMENTS
from ..arrays.values import (
    Traced,
    TracedArray,
    as_array,
    compilable,
    copy_of,
    new_array,
    python_type_of,
)
from ..context import current_trace
from ..errors import refusal
from ..numpy.broadcasting import assign
from ..numpy.registry import implements
from ..numpy.shapes import contiguous, is_contiguous, laid_out
from .basics import NDArray, count, entries, holds_traced, operand, require_shape, unboxed


def uninitialized(shape: Sizes, dtype: Any, order: Sequence[int] | None = None) -> NDArray:
    stored = shape if order is None else permute(shape, order)
    value = current_trace().build(tensor.Empty(stored, compilable(np.dtype(dtype))))
    return new_array(value, order)


def filled(shape: Sizes, value: Any, dtype: Any, order: Sequence[int] | None = None) -> NDArray:
    result = uninitialized(shape, dtype, order)
    assign(result, value)
    return result


def _order(name: str | None, rank: int, model: NDArray = None) -> Sequence[int]:
    """The axes in the memory order that NumPy calls C, F, or (as in a model) A or K."""
    if model is None and (name or "C").upper() in ("A", "K"):
        raise ValueError("only 'C' or 'F' order is permitted")
    axes = laid_out(name, [model], rank, "C" if model is None else "K")
    if axes is not None:
        return axes
    return range(rank) if model.ndim != rank else model.memory_order


def _on_the_cpu(device: Any) -> None:
    if device not in (None, "cpu"):
        raise ValueError(f'Device not understood. Only "cpu" is allowed, but received: {device}')


@implements(np.empty)
def empty(
    shape: Any, dtype: Any = None, order: str | None = "C", *, device: Any = None, like: Any = None
) -> NDArray:
    _on_the_cpu(device)
    sizes = tuple(map(count, entries(shape)))
    return uninitialized(sizes, dtype, _order(order, len(sizes)))


@implements(np.ndarray)
def _construct(
    shape: Any,
    dtype: Any = None,
    buffer: Any = None,
    offset: Any = 0,
    strides: Any = None,
    order: str | None = None,
) -> NDArray:
    if buffer is not None or strides is not None:
        raise refusal(
            "np.ndarray cannot be compiled with a buffer or strides",
            "Use the view and reshape methods, or sliding_window_view.",
        )
    return empty(shape, dtype, order)


@implements(np.empty_like)
def empty_like(
    prototype: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> NDArray:
    _on_the_cpu(device)
    model = operand(prototype)
    sizes = model.sizes if shape is None else tuple(map(count, entries(shape)))
    dtype = model.dtype if dtype is None else dtype
    return uninitialized(sizes, dtype, _order(order, len(sizes), model))


def _fill(result: NDArray, value: Any) -> NDArray:
    assign(result, value if isinstance(value, int) else operand(value))
    return result


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, *args: Any, **options: Any) -> NDArray:
    dtype = operand(fill_value).dtype if dtype is None else dtype
    return _fill(empty(shape, dtype, *args, **options), fill_value)


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, *args: Any, **options: Any) -> NDArray:
    return _fill(empty_like(a, *args, **options), fill_value)


def _filling(allocate: Callable[..., NDArray], value: int) -> Callable[..., NDArray]:
    return lambda *args, **options: _fill(allocate(*args, **options), value)


zeros = implements(np.zeros)(_filling(empty, 0))
implements(np.ones)(_filling(empty, 1))
implements(np.zeros_like)(_filling(empty_like, 0))
implements(np.ones_like)(_filling(empty_like, 1))


def _leaves(nested: Any) -> Iterator[Any]:
    """The parts that are traced, or that hold nothing traced."""
    if isinstance(nested, list | tuple) and holds_traced(nested):
        for item in nested:
            yield from _leaves(item)
    else:
        yield nested


def _assembled(nested: Any, dtype: np.dtype[Any]) -> NDArray:
    if not holds_traced(nested):
        return as_array(np.array(nested, dtype))
    if isinstance(nested, Traced):
        return filled(operand(nested).sizes, nested, dtype)
    items = [_assembled(item, dtype) for item in nested]
    message = "setting an array element with a sequence: the shape is inhomogeneous"
    rows = tuple(require_shape(item, items[0].sizes, message)[None].read() for item in items)
    return new_array(current_trace().build(mhlo.Concatenate(rows, 0)))


def _converted(given: Any, dtype: Any) -> NDArray:
    """A new array, from anything but an array."""
    if not holds_traced(given):
        contents = np.array(given, dtype)
        # An array of strings or objects can take no traced value, so it stays as it is.
        return as_array(contents) if contents.dtype.kind not in "OSUTMmV" else contents
    if isinstance(given, TracedArray):
        return operand(given).astype(given.element.dtype if dtype is None else dtype)
    if dtype is None:
        found = (
            leaf.element.dtype if isinstance(leaf, Traced) else np.asarray(leaf).dtype
            for leaf in _leaves(given)
        )
        dtype = np.result_type(*set(found))
    return new_array(_assembled(given, compilable(np.dtype(dtype)).dtype).read())


@implements(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    like: Any = None,
) -> NDArray:
    is_array = python_type_of(object) is np.ndarray
    result: Any = object if is_array and isinstance(object, Traced) else _converted(object, dtype)
    if not isinstance(result, TracedArray):
        return np.array(result, order=order, ndmin=ndmin)
    source: NDArray = result
    axes = _order(order, source.ndim, source)
    element = source.element if dtype is None else compilable(np.dtype(dtype))
    if copy is None and element is source.element and order in ("C", "F"):
        source = contiguous(source, axes)
    is_laid_out = order not in ("C", "F") or is_contiguous(source, axes)
    fits = is_laid_out and element is source.element
    if copy is False and not (is_array and fits):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if not fits or (copy and source is object):
        source = copy_of(source, axes, element)
    return source[(None,) * (ndmin - source.ndim)] if ndmin > source.ndim else source


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> NDArray:
    _on_the_cpu(device)
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> NDArray:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> NDArray:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> NDArray:
    """Each requirement is known by its initial. Arrays are always aligned."""
    wanted = {requirement[0].upper() for requirement in requirements or ()}
    if wanted >= {"C", "F"}:
        raise ValueError('Cannot specify both "C" and "F" order')
    if "O" in wanted:
        raise refusal("the requirement OWNDATA cannot be compiled", "Use np.array, which copies.")
    result = array(a, dtype, copy=None, order=next(iter(wanted & {"C", "F"}), "A"))
    return result.copy("K") if "W" in wanted and not result.is_writable() else result


def _scalar_constructor(kind: Any) -> Callable[..., Any]:
    def construct(*given: Any) -> Any:
        if not holds_traced(given):
            return kind(*given)
        return unboxed(asarray(given[0], kind)) if len(given) == 1 else NotImplemented

    return construct


for _kind in {element.dtype.type for element in NUMPY_ELEMENTS} | {np.longlong, np.ulonglong}:
    implements(_kind)(_scalar_constructor(_kind))
