"""Array creation: from a shape, from other data, ranges, and triangular matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, ceildiv, floordiv, maximum
from ...ir.types import NUMPY_ELEMENTS
from ..arrays.arguments import (
    NDArray,
    converted,
    count,
    counted,
    entries,
    holds_traced,
    iota,
    operand,
    require_shape,
    unboxed,
)
from ..arrays.broadcasting import assign, filled, uninitialized
from ..arrays.layouts import contiguous, is_contiguous, laid_out
from ..arrays.promotion import result_dtype
from ..arrays.values import (
    Traced,
    TracedArray,
    as_array,
    as_size,
    compilable,
    copy_of,
    new_array,
    python_int,
    python_type_of,
)
from ..context import current_trace
from ..errors import refusal
from .registry import implements
from .ufuncs import check_all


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


@implements(np.frombuffer)
def frombuffer(buffer: Any, dtype: Any = float, count: Any = -1, offset: Any = 0) -> Any:
    if not isinstance(buffer, TracedArray) or type(count) is not int or (count, offset) != (-1, 0):
        return NotImplemented
    array: Any = buffer
    if not array.flags.c_contiguous:
        raise ValueError("ndarray is not C-contiguous")
    return array.reshape(-1).view(dtype)


def integer_range_length(start: Size, stop: Size, step: Size) -> Size:
    if isinstance(step, int):
        return maximum(ceildiv(stop - start if step > 0 else start - stop, abs(step)), 0)
    return maximum(-floordiv(start - stop, step), 0)


def float_range_length(start: Any, stop: Any, step: Any) -> Size:
    steps = (stop - start) / step
    if not isinstance(steps, Traced):
        return len(np.arange(start, stop, step))
    length = np.ceil(operand(steps).astype(np.float64))
    check_all(abs(length) < LARGEST_EXTENT, ValueError, "arange: cannot compute length")
    return counted(np.maximum(length, 0), LARGEST_EXTENT, TYPICAL_EXTENT)


@implements(np.arange)
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Any = None,
    like: Any = None,
) -> NDArray:
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    start, step = 0 if start is None else start, 1 if step is None else step
    bounds = (start, stop, step)
    dtypes = [x.element.dtype if isinstance(x, Traced) else np.asarray(x).dtype for x in bounds]
    dtype = np.result_type(np.intp, *dtypes) if dtype is None else np.dtype(dtype)
    if any(each.kind not in "iuf" for each in (*dtypes, dtype)):
        return NotImplemented
    if isinstance(step, Traced):
        check_all(operand(step) != 0, ZeroDivisionError, "division by zero")
    elif step == 0:
        raise ZeroDivisionError("division by zero")
    if all(each.kind in "iu" for each in dtypes):
        start, stop, step = map(python_int, sizes := [as_size(bound) for bound in bounds])
        length = integer_range_length(*sizes)
    else:
        length = float_range_length(*bounds)
    index = iota(length)
    if dtype == np.int64 and not holds_traced((start, step)) and (start, step) == (0, 1):
        return index
    # NumPy steps by the difference of the first two elements, and halves do so in single precision.
    working = np.dtype(np.float32) if dtype == np.float16 else dtype
    first, second = (operand(x).astype(dtype).astype(working) for x in (start, start + step))
    values = first + index.astype(working) * (second - first)
    return (np.where(index == 1, second, values) if dtype.kind == "f" else values).astype(dtype)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    length = count(num, "Number of samples must be non-negative.")
    working = result_dtype(start, stop, 1.0)
    first, last = converted(start, working), converted(stop, working)
    delta, intervals = last - first, operand(python_int(length - 1 if endpoint else length))
    divisor = np.maximum(intervals, 1).astype(working)
    step, index = delta / divisor, iota(length, 0, delta.ndim + 1)
    position = index.astype(working)
    underflows = np.any(step == 0)
    values = np.where(underflows, position / divisor, position) * np.where(underflows, delta, step)
    values = values + first
    if endpoint:
        values = np.where(index == np.maximum(intervals, 1), last, values)
    values = np.moveaxis(values, 0, axis) if axis else values
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    return (values, np.where(intervals > 0, step, np.nan)[()]) if retstep else values


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> NDArray:
    if operand(base).ndim:
        return NotImplemented
    values = np.power(base, linspace(start, stop, num, endpoint, axis=axis))
    return values if dtype is None else values.astype(dtype)


def _above_diagonal(rows: Any, columns: Any) -> NDArray:
    """How far each element of a matrix is above its diagonal."""
    return iota(count(rows if columns is None else columns), 1, 2) - iota(count(rows), 0, 2)


@implements(np.eye)
def eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: str = "C", **options: Any
) -> NDArray:
    result = zeros((N, N if M is None else M), dtype, order, **options)
    assign(result, _above_diagonal(N, M) == python_int(as_size(k)))
    return result


@implements(np.identity)
def identity(n: Any, dtype: Any = None, *, like: Any = None) -> NDArray:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, *, like: Any = None) -> NDArray:
    return (_above_diagonal(N, M) <= k).astype(dtype)


def _lower_part(array: NDArray, k: Any) -> NDArray:
    rows, columns = array.shape[-2:] if array.ndim > 1 else array.shape * 2
    return tri(rows, columns, k, bool)


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> NDArray:
    array = operand(m)
    return np.where(_lower_part(array, k), array, array.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> NDArray:
    array = operand(m)
    return np.where(_lower_part(array, k - 1), array.dtype.type(0), array)
