"""Basic indexing. A key with arrays in it goes to whatever implements `operator.getitem`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...ir.dialects import mhlo, tensor
from ...ir.sizes import (
    LARGEST_EXTENT,
    Size,
    Symbol,
    ceildiv,
    interval,
    is_nonnegative,
    maximum,
    minimum,
)
from ...ir.types import U64
from ..arrays.values import Traced, TracedArray, as_size, new_result, python_type_of
from ..arrays.views import Axis, Window
from ..context import current_trace
from ..errors import TraceError, refusal
from .broadcasting import assign
from .elements import Elements
from .registry import call, method

_VALID_INDICES = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)


def checked_index(index: Size, size: Size, axis: int) -> Size:
    """An index in `range(size)`, from one that may be out of bounds or count from the end."""
    trace, facts = current_trace(), current_trace().facts
    message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
    if facts.assume_at_least(index, 0):
        trace.require(size - 1, "GE", index, IndexError, message, index, size)
        return index
    if facts.assume_at_least(-1, index):
        trace.require(index, "GE", -size, IndexError, message, index, size)
        return index + size

    def wrapped() -> Size:
        given, extent = (Elements(tensor.size_value(trace.build, each)) for each in (index, size))
        position = (given < 0).select(given + extent, given)
        trace.check((position.to(U64) < extent.to(U64)).value, IndexError, message, index, size)
        return tensor.as_size(trace.build, position.value, Symbol("i", 0, maximum(size - 1, 0)))

    return trace.once((checked_index, index, size), wrapped)


def slice_axis(entry: slice, size: Size, axis: int) -> tuple[Size, Axis]:
    """The first index and the axis of a slice. An empty one may start anywhere.

    Bounds are clamped only where that changes the length, so `[2:]`, `[1:-1]` and `[:-2]` all
    have the very same one.
    """
    start, stop = map(_bound, (entry.start, entry.stop))
    key = start, stop, *_step(entry.step), size, axis
    return current_trace().once((slice_axis, key), lambda: _sliced(*key))


def _sliced(
    start: Size | None, stop: Size | None, step: Size, is_reversed: bool, size: Size, axis: int
) -> tuple[Size, Axis]:
    if is_reversed:
        start, stop = (None if bound is None else -1 - bound for bound in (start, stop))
    first = 0 if start is None else _from_front(start, size)
    last = size if stop is None else _from_front(stop, size)
    first = first if _holds(first) else maximum(first, 0)
    last = last if _holds(size - last) else minimum(last, size)
    span = last - first if _holds(last - first) else maximum(last - first, 0)
    length = span if step == 1 else ceildiv(span, step)
    return (size - 1 - first if is_reversed else first), Axis(length, axis, step, is_reversed)


def _holds(margin: Size) -> bool:
    """Whether a margin is never negative. Only one that depends on a loop is worth a guard."""
    facts = current_trace().facts
    if facts.example(margin) is None:
        return facts.assume_at_least(margin, 0)
    return is_nonnegative(margin)


def _from_front(bound: Size, size: Size) -> Size:
    if _holds(bound):
        return bound
    return bound + size * (1 if _holds(-1 - bound) else minimum(maximum(-bound, 0), 1))


def _bound(given: Any) -> Size | None:
    if given is None:
        return None
    try:
        bound = as_size(given)
    except TypeError:
        raise TypeError(
            "slice indices must be integers or None or have an __index__ method"
        ) from None
    # No array is this long, and sums of such bounds cannot overflow.
    farthest, (low, high) = 2 * LARGEST_EXTENT, interval(bound)
    bound = bound if low >= -farthest else maximum(bound, -farthest)
    return bound if high <= farthest else minimum(bound, farthest)


def _step(given: Any) -> tuple[Size, bool]:
    """The magnitude of a step, and whether it is negative."""
    step, trace = _bound(given), current_trace()
    if step is None or trace.facts.assume_at_least(step, 1):
        return 1 if step is None else maximum(step, 1), False
    if trace.facts.assume_at_least(-1, step):
        return maximum(-step, 1), True
    trace.require(step, "NE", 0, ValueError, "slice step cannot be zero")
    refused = refusal(
        "a slice's step is negative, and its sign is known only at run time",
        "Reverse the array with [::-1], and slice that with a positive step.",
    )
    trace.require(step, "GE", 1, TraceError, trace.wording(refused)[0])
    return maximum(step, 1), False


def _is_basic(entry: Any) -> bool:
    if entry is None or entry is ... or isinstance(entry, slice):
        return True
    kind = python_type_of(entry)
    if kind is np.ndarray:
        return entry.ndim == 0 and entry.dtype.kind in "iu"
    if issubclass(kind, bool | np.bool_ | list | tuple | range):
        return False
    if not hasattr(kind, "__index__"):
        raise IndexError(_VALID_INDICES)
    return True


def _window(array: TracedArray, entries: tuple[Any, ...]) -> Window:
    shape = array.sizes
    if sum(entry is ... for entry in entries) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    count = sum(entry is not None and entry is not ... for entry in entries)
    if count > len(shape):
        raise IndexError(
            f"too many indices for array: array is {len(shape)}-dimensional, "
            f"but {count} were indexed"
        )
    starts: list[Size] = []
    axes: list[Axis] = []
    for entry in entries if any(entry is ... for entry in entries) else (*entries, ...):
        axis = len(starts)
        if entry is None:
            axes.append(Axis(1, None))
        elif entry is ...:
            axes += [Axis(shape[k], k) for k in range(axis, axis + len(shape) - count)]
            starts += [0] * (len(shape) - count)
        elif isinstance(entry, slice):
            start, along = slice_axis(entry, shape[axis], axis)
            starts.append(start)
            axes.append(along)
        else:
            starts.append(checked_index(_index(entry), shape[axis], axis))
    return Window(tuple(starts), tuple(axes))


def _index(entry: Any) -> Size:
    if isinstance(entry, Traced) and entry.element is U64:
        return as_size(new_result(Elements(entry.read()).minimum(2**63 - 1).value))
    index = as_size(entry)
    if isinstance(index, int) and not -(2**63) <= index < 2**63:
        raise IndexError(_VALID_INDICES)
    return index


def _names_an_element(entries: tuple[Any, ...], part: TracedArray) -> bool:
    return not part.sizes and not any(entry is ... for entry in entries)


@method("__getitem__")
def getitem(array: TracedArray, key: Any) -> TracedArray:
    entries = key if isinstance(key, tuple) else (key,)
    if not all(map(_is_basic, entries)):
        return call(operator.getitem, array, entries)  # type: ignore[no-any-return]
    part = array.windowed(_window(array, entries))
    if _names_an_element(entries, part):
        value = part.read()
        return new_result(value if entries else current_trace().build(mhlo.COPY(value)))
    # NumPy takes a rank-0 array as an advanced index, which copies.
    has_array = any(python_type_of(entry) is np.ndarray for entry in entries)
    return call(np.copy, part) if has_array else part


@method("__setitem__")
def setitem(array: TracedArray, key: Any, value: Any) -> None:
    if array.is_scalar:
        name = array.python_type.__name__
        raise TypeError(f"'numpy.{name}' object does not support item assignment")
    array.check_writable()
    entries = key if isinstance(key, tuple) else (key,)
    if not all(map(_is_basic, entries)):
        call(operator.setitem, array, entries, value)
        return
    part = array.windowed(_window(array, entries))
    if _names_an_element(entries, part) and call(np.ndim, value):
        raise ValueError("setting an array element with a sequence.")
    assign(part, value)
