"""Reading the arguments of NumPy's functions, and checking their sizes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import LARGEST_EXTENT, Size, Sizes, Symbol, interval, maximum
from ...ir.types import I64, Array
from ..context import current_trace
from .declining import Unsupported
from .types import Axes, Casting, Operand, ShapeLike
from .values import (
    TracedArray,
    TracedNumber,
    as_array,
    as_size,
    first_traced,
    new_array,
    new_result,
    python_int,
    python_type_of,
)


def operand_along(given: Operand, axis: int | None) -> tuple[TracedArray, int]:
    """An argument and one of its axes. None means the only axis of the flattened array."""
    array = as_array(given)
    if axis is None or not array.ndim:
        array, axis = array.ravel(), 0 if axis is None else axis
    return array, normalize_axis_index(axis, array.ndim)


def axes_of(array: TracedArray, axis: Axes) -> tuple[int, ...]:
    """The axes that an `axis` argument names. None means all of them."""
    return normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)


def holds_traced(given: object) -> bool:
    return first_traced(given) is not None


def constant_of(given: Operand) -> Array | None:
    """The contents of an argument, if they are the same on every call."""
    if not holds_traced(given):
        return np.asarray(given)
    producer = as_array(given).read().producer
    return producer.value if isinstance(producer, mhlo.Constant) else None


def scalar_like(given: Operand, result: TracedArray) -> TracedArray:
    """A method's result, as a NumPy scalar if it has rank 0 and `given` is one."""
    is_scalar = issubclass(python_type_of(given), np.generic)
    return new_result(result.read()) if is_scalar and not result.sizes else result


def require_equal(size: Size, wanted: Size, message: str, *shown: Size) -> None:
    current_trace().require(size, "EQ", wanted, ValueError, message, *shown)


def require_at_least(size: Size, least: Size, message: str, *shown: Size) -> None:
    current_trace().require(size, "GE", least, ValueError, message, *shown)


def require_sizes(sizes: Sizes, wanted: Sizes, message: str, *shown: Size) -> None:
    if len(sizes) != len(wanted):
        raise current_trace().failure(ValueError, message, *shown)
    for size, other in zip(sizes, wanted, strict=True):
        require_equal(size, other, message, *shown)


def require_shape(array: TracedArray, shape: Sizes, message: str, *shown: Size) -> TracedArray:
    """The array's contents under a shape that they must have, or else a ValueError."""
    require_sizes(array.sizes, shape, message, *shown)
    if array.sizes == shape:
        return array
    order = array.memory_order
    return new_array(tensor.Cast(array.transposed(order).read(), permute(shape, order)), order)


def count(given: Operand, message: str = "negative dimensions are not allowed") -> Size:
    """An integer argument that must not be negative."""
    size = as_size(given)
    require_at_least(size, 0, message)
    # A few sizes are then safe to add up.
    if interval(size)[1] > 2 * LARGEST_EXTENT:
        require_at_least(2 * LARGEST_EXTENT, size, "array is too big")
    return size if current_trace().facts.assume_at_least(size, 0) else maximum(size, 0)


def as_extent(total: TracedArray, most: Size, typical: int) -> Size:
    """A computed integer, which is known to lie from 0 to `most`, as a size."""
    from_value = total.astype(np.int64).read()
    return tensor.as_size(current_trace().build, from_value, Symbol("n", 0, most, typical))


def entries(given: Operand) -> list[Operand]:
    """An argument that is one number or several, as a list."""
    if isinstance(given, list | tuple | range):
        return list(given)
    if not isinstance(given, np.ndarray | TracedArray):
        return [given]
    contents = constant_of(given)
    return list(as_array(given).ravel() if contents is None else contents.ravel().tolist())


def counts(given: ShapeLike) -> Sizes:
    """The shape of a new array."""
    return tuple(map(count, entries(given)))


def python_ints(shape: Sequence[Size]) -> tuple[int | TracedNumber, ...]:
    return tuple(map(python_int, shape))


def replaced(shape: Sizes, axis: int, *sizes: Size) -> Sizes:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def iota(length: Size, axis: int = 0, rank: int = 1) -> TracedArray:
    """`range(length)` along one axis of an array whose other axes have size 1."""
    return new_array(mhlo.Iota(replaced((1,) * rank, axis, length), I64, axis))


def integers(given: Operand, casting: Casting = "safe") -> TracedArray:
    """An argument that holds indices or counts. Only an empty list may seem to hold floats."""
    array = as_array(given)
    if 0 in array.sizes and isinstance(given, list | tuple):
        return array.astype(np.intp)
    if not np.can_cast(array.dtype, np.intp, casting):
        raise Unsupported(f"{array.dtype} as an index or a count")
    return array if array.dtype.kind in "iu" else array.astype(np.intp)


def as_shape(shape: ShapeLike) -> Sizes:
    """An integer or a sequence of integers, as sizes that may be negative."""
    is_sequence = issubclass(python_type_of(shape), Sequence) or getattr(shape, "ndim", 0) > 0
    return tuple(map(as_size, shape if is_sequence and isinstance(shape, Iterable) else [shape]))
