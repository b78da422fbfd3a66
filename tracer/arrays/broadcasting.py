"""Broadcasting, and assignment to whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import Size, Sizes, Symbol, estimate
from ...ir.types import Element
from ..context import current_trace, shape_pattern
from ..errors import refusal
from .arguments import NDArray
from .elements import Elements
from .layouts import result_order
from .promotion import checked_conversion, is_weak
from .values import Traced, TracedArray, as_array, compilable, new_array, python_type_of
from .views import Axis, Window


def broadcast_shape(shapes: Sequence[Sizes]) -> Sizes:
    rank = max(map(len, shapes), default=0)
    result: list[Size] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            result[axis] = _broadcast_size(result[axis], size, shapes)
    return tuple(result)


def _broadcast_size(left: Size, right: Size, shapes: Sequence[Sizes]) -> Size:
    if 1 in (left, right) or left == right:
        return right if left == 1 else left
    trace = current_trace()
    facts = trace.facts
    # The steadier size is preferred: with no loop index in it, each iteration's result is alike.
    left, right = sorted(
        (left, right), key=lambda n: (facts.example(n) is None, type(n) is not int)
    )
    if facts.assume_equal(left, right):
        return left
    for kept, other in ((left, right), (right, left)):
        if facts.assume_equal(other, 1):
            return kept
    patterns = " ".join(map(shape_pattern, shapes))
    message = f"operands could not be broadcast together with shapes {patterns}"
    shown = sum(shapes, ())
    for kept, other in ((left, right), (right, left)):
        if facts.equal(kept, 1) is False:
            _require_stretch(other, kept, message, shown)
            return kept
    return trace.once(
        frozenset([left, right]), lambda: _undecided_size(left, right, message, shown)
    )


def _undecided_size(left: Size, right: Size, message: str, shown: Sizes) -> Size:
    trace = current_trace()
    a, b = (Elements(tensor.size_value(trace.build, size)) for size in (left, right))
    trace.check((a.eq(b) | a.eq(1) | b.eq(1)).value, ValueError, message, *shown)
    symbol = Symbol(hint=max(estimate(left), estimate(right)))
    for size in (left, right):
        trace.once(frozenset([size, symbol]), lambda: symbol)
    return tensor.as_size(trace.build, a.eq(1).select(b, a).value, symbol)


def _require_stretch(size: Size, wanted: Size, message: str, shown: Sizes) -> None:
    """Raise unless an axis has the wanted size, or size 1."""
    trace = current_trace()
    if trace.facts.assume_equal(size, wanted) or trace.facts.assume_equal(size, 1):
        return
    if trace.facts.equal(size, wanted) is False and trace.facts.equal(size, 1) is False:
        raise trace.failure(ValueError, message, *shown)
    fits = Elements(trace.compare(size, "EQ", wanted)) | Elements(trace.compare(size, "EQ", 1))
    trace.check(fits.value, ValueError, message, *shown)


def require_broadcast(shape: Sizes, target: Sizes) -> None:
    """Raise unless an array of one shape can be broadcast to another."""
    patterns = f"{shape_pattern(shape)} into shape {shape_pattern(target)}"
    message = f"could not broadcast input array from shape {patterns}"
    if len(shape) > len(target):
        raise current_trace().failure(ValueError, message, *shape, *target)
    for size, wanted in zip(reversed(shape), reversed(target), strict=False):
        _require_stretch(size, wanted, message, shape + target)


def read_as(array: TracedArray, shape: Sizes, order: Sequence[int], element: Element) -> Value:
    """An array's contents, converted, broadcast to a shape, and with their axes in `order`."""
    trace, missing = current_trace(), len(shape) - len(array.sizes)
    present = [position for position, axis in enumerate(order) if axis >= missing]
    axes = [order[position] - missing for position in present]
    value = (array if axes == sorted(axes) else array.transposed(axes)).read()
    value, target = Elements(value).to(element).value, permute(shape, order)
    sizes = map(settled_size, value.shape, permute(target, present))
    value = trace.reshaped_as(value, tuple(sizes))
    if value.shape == target:
        return value
    return trace.build(mhlo.BroadcastInDim(value, target, tuple(present)))


def settled_size(size: Size, wanted: Size) -> Size:
    """A size that broadcasts to `wanted`: that, or 1, or itself if only a run can tell which."""
    facts = current_trace().facts
    if size == 1 or facts.assume_equal(size, wanted):
        return 1 if size == 1 else wanted
    return 1 if facts.assume_equal(size, 1) else size


def elementwise(
    function: Callable[..., Elements], arrays: Sequence[TracedArray], elements: Sequence[Element]
) -> TracedArray:
    """A new ndarray: a function of broadcast arrays, each converted to its own element type."""
    shape = broadcast_shape([array.sizes for array in arrays])
    order = result_order(arrays, len(shape))
    values = (read_as(x, shape, order, each) for x, each in zip(arrays, elements, strict=True))
    return new_array(function(*map(Elements, values)).value, order)


def writable(target: Any, message: str = "output array is read-only") -> TracedArray:
    """An array that a call has been asked to write to."""
    if not issubclass(python_type_of(target), np.ndarray):
        raise TypeError("return arrays must be of ArrayType")
    if not isinstance(target, TracedArray):
        raise refusal(
            "a traced value is written to an array that is not traced",
            "Pass that array as an argument, or make it from one with np.zeros_like.",
        )
    target.check_writable(message)
    return target


def assign(target: TracedArray, source: Any, where: Any = True) -> None:
    """`target[...] = source`, for the elements that `where` picks."""
    target.check_writable()
    source = _assignable(source, target.element)
    if source.storage is target.storage and source.view_of_storage == target.view_of_storage:
        return
    source = _without_leading_units(source, target.sizes)
    require_broadcast(source.sizes, target.sizes)
    order = target.memory_order
    value, ordered = read_as(source, target.sizes, order, target.element), target.transposed(order)
    if where is not True:
        mask = as_mask(where)
        require_broadcast(mask.sizes, target.sizes)
        picked = Elements(read_as(mask, target.sizes, order, mask.element))
        value = picked.select(Elements(value), Elements(ordered.read())).value
    ordered.write(value)


def _assignable(source: Any, element: Element) -> TracedArray:
    if isinstance(source, Traced):
        # NumPy stores its own scalars in signed integers by way of Python's int.
        is_numpy_scalar = isinstance(source, TracedArray) and source.is_scalar
        narrows = element.kind == "i" and source.element.kind in "iuf"
        if is_weak(source) or (is_numpy_scalar and narrows):
            return new_array(checked_conversion(source, element))
    elif np.isscalar(source):
        stored = np.empty((), element.dtype)
        with np.errstate(all="ignore"):
            stored[()] = source
        return as_array(stored)
    elif isinstance(source, list | tuple) and all(map(np.isscalar, source)):
        return as_array(np.array(source, element.dtype))
    return as_array(source)


def _without_leading_units(source: TracedArray, target: Sizes) -> TracedArray:
    shape, extra = source.sizes, len(source.sizes) - len(target)
    if extra <= 0:
        return source
    patterns = f"{shape_pattern(shape)} into shape {shape_pattern(target)}"
    message = f"could not broadcast input array from shape {patterns}"
    for size in shape[:extra]:
        current_trace().require(size, "EQ", 1, ValueError, message, *shape, *target)
    return source.windowed(
        Window((0,) * len(shape), tuple(Axis(shape[k], k) for k in range(extra, len(shape))))
    )


def as_mask(where: Any) -> TracedArray:
    """The `where` argument of a ufunc."""
    mask = as_array(where)
    if mask.element.kind != "b" and python_type_of(where) is np.ndarray:
        raise TypeError(
            f"Cannot cast array data from {mask.element.dtype!r} to dtype('bool') "
            "according to the rule 'safe'"
        )
    return mask if mask.element.kind == "b" else np.not_equal(mask, 0)  # type: ignore


def delivered(result: TracedArray, out: Any) -> TracedArray:
    """A result, or the `out` array of just its shape that it has been written to."""
    out = out[0] if isinstance(out, tuple) else out
    if out is None or out is ...:
        return result if out is None else as_array(result)
    target, trace = writable(out), current_trace()
    patterns = f"{shape_pattern(target.sizes)}, but the result has {shape_pattern(result.sizes)}"
    failure: tuple[Any, ...] = (ValueError, f"output has shape {patterns}")
    failure += target.sizes + result.sizes
    if len(target.sizes) != len(result.sizes):
        raise trace.failure(*failure)
    for size, wanted in zip(target.sizes, result.sizes, strict=True):
        trace.require(size, "EQ", wanted, *failure)
    assign(target, as_array(result))
    return target


def uninitialized(shape: Sizes, dtype: Any, order: Sequence[int] | None = None) -> NDArray:
    stored = shape if order is None else permute(shape, order)
    value = current_trace().build(tensor.Empty(stored, compilable(np.dtype(dtype))))
    return new_array(value, order)


def filled(shape: Sizes, value: Any, dtype: Any, order: Sequence[int] | None = None) -> NDArray:
    result = uninitialized(shape, dtype, order)
    assign(result, value)
    return result
