"""Array creation: from a shape, from other data, ranges, and triangular matrices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from ...ir.dialects import mhlo
from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, ceildiv, floordiv, maximum
from ...ir.types import NUMPY_ELEMENTS, Array
from ..arrays.arguments import as_extent, count, counts, holds_traced, iota, require_shape
from ..arrays.broadcasting import assign, filled, select, uninitialized
from ..arrays.declining import Unsupported, assume_size
from ..arrays.layouts import (
    contiguous,
    is_c_contiguous,
    is_contiguous,
    moveaxis,
    parse_order,
    resized_order,
)
from ..arrays.promotion import converted, result_dtype
from ..arrays.types import (
    DType,
    DTypeLike,
    Integer,
    Ndarray,
    Operand,
    Order,
    Real,
    Scalar,
    ShapeLike,
    WideInteger,
)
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
from ..errors import refusal
from .registry import AsArray, Function, Lowering, implements
from .ufuncs import apply, assume_all, check_all

_REQUIREMENTS = {*"CFAWE", "C_CONTIGUOUS", "F_CONTIGUOUS", "CONTIGUOUS", "ALIGNED", "WRITEABLE"}


def _order(name: Order, rank: int, model: TracedArray | None = None) -> Sequence[int]:
    """The axes in the memory order that NumPy calls C, F, or (as in a model) A or K."""
    if model is None and name in ("A", "K"):
        raise Unsupported
    axes = parse_order(name, [], rank, "C") if model is None else parse_order(name, [model], rank)
    return axes or (model.memory_order if model is not None and model.ndim == rank else range(rank))


@implements(np.empty, ignoring="like device")
def empty(shape: ShapeLike, dtype: DTypeLike = None, order: Order = "C") -> TracedArray:
    sizes = counts(shape)
    return uninitialized(sizes, dtype, _order(order, len(sizes)))


@implements(np.ndarray)
def _construct(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    buffer: object = None,
    offset: Literal[0] = 0,
    strides: object = None,
    order: Order = None,
) -> TracedArray:
    if buffer is not None or strides is not None:
        raise refusal(
            "np.ndarray cannot be compiled with a buffer or strides",
            "Use the view and reshape methods, or sliding_window_view.",
        )
    return empty(shape, dtype, order)


@implements(np.empty_like, ignoring="device")
def empty_like(
    prototype: AsArray,
    /,
    dtype: DTypeLike = None,
    order: Order = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
) -> TracedArray:
    sizes = prototype.sizes if shape is None else counts(shape)
    dtype = prototype.dtype if dtype is None else dtype
    is_resized = shape is not None and order in ("K", None) and len(sizes) == prototype.ndim
    axes = resized_order(prototype) if is_resized else _order(order, len(sizes), prototype)
    return uninitialized(sizes, dtype, axes)


@implements(np.full, ignoring="like device")
def full(
    shape: ShapeLike, fill_value: Operand, dtype: DTypeLike = None, *args: object, **options: object
) -> TracedArray:
    dtype = as_array(fill_value).dtype if dtype is None else dtype
    return _filling(empty, fill_value)(shape, dtype, *args, **options)


@implements(np.full_like, ignoring="device")
def full_like(a: Operand, fill_value: Operand, *args: object, **options: object) -> TracedArray:
    return _filling(empty_like, fill_value)(a, *args, **options)


def _filling(allocate: Lowering, value: Operand) -> Lowering:
    def fill(*args: object, **options: object) -> TracedArray:
        result = allocate(*args, **options)
        assign(result, value if python_type_of(value) is int else as_array(value))
        return result

    return fill


zeros = implements(np.zeros, ignoring="like device")(_filling(empty, 0))
implements(np.ones, ignoring="like device")(_filling(empty, 1))
implements(np.zeros_like, ignoring="device")(_filling(empty_like, 0))
implements(np.ones_like, ignoring="device")(_filling(empty_like, 1))


def _leaf_dtypes(nested: Operand) -> Iterator[DType]:
    """The dtypes of the parts that are traced, or that hold nothing traced."""
    if isinstance(nested, list | tuple) and holds_traced(nested):
        for item in nested:
            yield from _leaf_dtypes(item)
    else:
        yield nested.element.dtype if isinstance(nested, Traced) else np.asarray(nested).dtype


def _assembled(nested: Operand, dtype: DType) -> TracedArray:
    if isinstance(nested, Traced):
        return filled(as_array(nested).sizes, nested, dtype)
    if not (isinstance(nested, list | tuple) and holds_traced(nested)):
        return as_array(np.array(nested, dtype))
    items = [_assembled(item, dtype) for item in nested]
    message = "setting an array element with a sequence: the shape is inhomogeneous"
    rows = tuple(require_shape(item, items[0].sizes, message)[None].read() for item in items)
    return new_array(mhlo.Concatenate(rows, 0))


def _converted(given: Operand, dtype: DTypeLike) -> TracedArray | Array:
    """A new array, from anything but an array."""
    if not holds_traced(given):
        contents = np.array(given, dtype)
        # An array of strings or objects can take no traced value, so it stays as it is.
        return as_array(contents) if contents.dtype.kind not in "OSUTMmV" else contents
    if isinstance(given, TracedArray):
        return as_array(given).astype(given.dtype if dtype is None else dtype)
    dtype = np.result_type(*set(_leaf_dtypes(given))) if dtype is None else dtype
    return new_array(_assembled(given, compilable(dtype).dtype).read())


@implements(np.array, ignoring="like")
def array(
    object: Operand,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> TracedArray | Array:
    is_array = python_type_of(object) is np.ndarray
    source = object if is_array and isinstance(object, TracedArray) else _converted(object, dtype)
    if not isinstance(source, TracedArray):
        return np.array(source, order=order, ndmin=ndmin)
    element = source.element if dtype is None else compilable(dtype)
    is_kept = order == "A" and element is not source.element
    axes = _order("K" if is_kept else order, source.ndim, source)
    if copy is None and element is source.element and order in ("C", "F"):
        source = contiguous(source, axes)
    is_laid_out = order not in ("C", "F") or is_contiguous(source, axes)
    fits = is_laid_out and element is source.element
    if copy is False and not (is_array and fits):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if not fits or (copy and source is object):
        source = copy_of(source, axes, element)
    return source.with_unit_axes(range(ndmin - source.ndim)) if ndmin > source.ndim else source


@implements(np.asarray, np.asanyarray, ignoring="like device")
def asarray(
    a: Operand, dtype: DTypeLike = None, order: Order = None, *, copy: bool | None = None
) -> TracedArray | Array:
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray, ignoring="like")
def ascontiguousarray(a: Operand, dtype: DTypeLike = None) -> TracedArray | Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray, ignoring="like")
def asfortranarray(a: Operand, dtype: DTypeLike = None) -> TracedArray | Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require, ignoring="like")
def require(
    a: Operand, dtype: DTypeLike = None, requirements: str | Sequence[str] | None = None
) -> TracedArray:
    """An array that meets requirements, each known by its initial. Arrays are always aligned."""
    wanted = {requirement[:1] for requirement in requirements or ()}
    if wanted >= {"C", "F"} or not _REQUIREMENTS.issuperset(requirements or ()):
        raise Unsupported
    result = as_array(asarray(a, dtype, "C" if "C" in wanted else "F" if "F" in wanted else "A"))
    return result.copy("K") if "W" in wanted and not result.is_writable() else result


def _scalar_constructor(kind: type) -> Function:
    def construct(*given: Operand) -> object:
        if not holds_traced(given):
            return kind(*given)
        if len(given) != 1:
            raise Unsupported
        return as_array(asarray(given[0], kind)).unboxed()

    return construct


for _kind in {element.dtype.type for element in NUMPY_ELEMENTS}:
    implements(_kind)(_scalar_constructor(_kind))


@implements(np.frombuffer)
def frombuffer(
    buffer: Ndarray, dtype: DTypeLike = float, count: Literal[-1] = -1, offset: Literal[0] = 0
) -> TracedArray:
    if not is_c_contiguous(buffer):
        raise Unsupported
    return buffer.reshape(-1).view(dtype)


def integer_range_length(start: Size, stop: Size, step: Size) -> Size:
    if isinstance(step, int):
        return maximum(ceildiv(stop - start if step > 0 else start - stop, abs(step)), 0)
    return maximum(-floordiv(start - stop, step), 0)


def float_range_length(start: Scalar, stop: Scalar, step: Scalar) -> Size:
    steps = (stop - start) / step
    if not isinstance(steps, Traced):
        return len(np.arange(*np.array([start, stop, step], object)))
    length = apply(np.ceil, as_array(steps).astype(np.float64))
    check_all(abs(length) < LARGEST_EXTENT, ValueError, "arange: cannot compute length")
    return as_extent(apply(np.maximum, length, 0), LARGEST_EXTENT, TYPICAL_EXTENT)


@implements(np.arange, ignoring="like device")
def arange(
    start: Real | None = None,
    stop: Real | None = None,
    step: Real | None = None,
    dtype: DTypeLike = None,
) -> TracedArray:
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise Unsupported
    start, step = 0 if start is None else start, 1 if step is None else step
    bounds = (start, stop, step)
    dtypes = [each for bound in bounds for each in _leaf_dtypes(bound)]
    dtype = np.result_type(np.intp, *dtypes) if dtype is None else np.dtype(dtype)
    if any(each.kind not in "iuf" for each in (*dtypes, dtype)):
        raise Unsupported
    if isinstance(step, Traced):
        check_all(as_array(step) != 0, ZeroDivisionError, "division by zero")
    elif step == 0:
        raise Unsupported
    if all(each.kind in "iu" for each in dtypes):
        if any(each.kind == "u" or each.itemsize < 4 for each in dtypes[:2]):
            # NumPy subtracts the bounds in their own type.
            span = python_int(as_size(stop) - as_size(start))
            assume_all(as_array(apply(np.subtract, stop, start) == span), "a span that wraps")
        start, stop, step = map(python_int, sizes := [as_size(bound) for bound in bounds])
        length = integer_range_length(*sizes)
    else:
        length = float_range_length(*bounds)
    index = iota(length)
    if dtype == np.int64 and not holds_traced((start, step)) and (start, step) == (0, 1):
        return index
    # NumPy steps by the difference of the first two elements, and halves do so in single precision.
    working = np.dtype(np.float32) if dtype == np.float16 else dtype
    first, second = (filled((), x, dtype).astype(working) for x in (start, start + step))
    values = first + index.astype(working) * (second - first)
    return (select(index == 1, second, values) if dtype.kind == "f" else values).astype(dtype)


@implements(np.linspace, ignoring="device")
def linspace(
    start: Operand,
    stop: Operand,
    num: Integer = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> TracedArray | tuple[TracedArray, TracedArray]:
    length = count(num, "Number of samples must be non-negative.")
    working = result_dtype(start, stop, 1.0)
    first, last = converted(start, working), converted(stop, working)
    delta, intervals = last - first, as_array(python_int(length - 1 if endpoint else length))
    divisor = apply(np.maximum, intervals, 1).astype(working)
    step, index = delta / divisor, iota(length, 0, delta.ndim + 1)
    position = index.astype(working)
    underflows = (step == 0).any()
    values = select(underflows, position / divisor, position) * select(underflows, delta, step)
    values = values + first
    if endpoint:
        values = select(index == apply(np.maximum, intervals, 1), last, values)
    values = moveaxis(values, 0, axis) if axis else values
    if dtype is not None:
        values = (apply(np.floor, values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    return (values, select(intervals > 0, step, np.nan)[()]) if retstep else values


@implements(np.logspace)
def logspace(
    start: Operand,
    stop: Operand,
    num: Integer = 50,
    endpoint: bool = True,
    base: Scalar = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> TracedArray:
    values = apply(np.power, base, linspace(start, stop, num, endpoint, axis=axis))
    return values if dtype is None else values.astype(dtype)


def _above_diagonal(rows: Integer, columns: Integer | None) -> TracedArray:
    """How far each element of a matrix is above its diagonal."""
    return iota(count(rows if columns is None else columns), 1, 2) - iota(count(rows), 0, 2)


@implements(np.eye, ignoring="like device")
def eye(
    N: Integer,
    M: Integer | None = None,
    k: WideInteger = 0,
    dtype: DTypeLike = float,
    order: Order = "C",
) -> TracedArray:
    result = zeros((N, N if M is None else M), dtype, order)
    assign(result, _above_diagonal(N, M) == python_int(as_size(k)))
    return result


@implements(np.identity, ignoring="like")
def identity(n: Integer, dtype: DTypeLike = None) -> TracedArray:
    return eye(n, dtype=dtype)


@implements(np.tri, ignoring="like")
def tri(
    N: Integer, M: Integer | None = None, k: WideInteger = 0, dtype: DTypeLike = float
) -> TracedArray:
    for size in (N, N if M is None else M):
        assume_size(as_size(size), "GE", 0, "a triangle of negative size")
    return (_above_diagonal(N, M) <= k).astype(dtype)


def _lower_part(array: TracedArray, k: Integer) -> TracedArray:
    if not array.ndim:
        raise Unsupported
    rows, columns = array.shape[-2:] if array.ndim > 1 else array.shape * 2
    return tri(rows, columns, k, bool)


@implements(np.tril)
def tril(m: AsArray, k: WideInteger = 0) -> TracedArray:
    return select(_lower_part(m, k), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: AsArray, k: WideInteger = 0) -> TracedArray:
    return select(_lower_part(m, k - 1), m.dtype.type(0), m)
