"""Broadcasting, and assignment to whole arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import Size, Sizes, Symbol, estimate
from ...ir.types import BOOL, C128, Element
from ..context import current_trace, shape_pattern
from ..errors import refusal
from .arguments import require_sizes
from .declining import Unsupported, assume, assume_shape, decline_lossy
from .elements import Elements
from .layouts import result_order
from .promotion import (
    as_operand,
    cast_operand,
    check_cast,
    checked_conversion,
    is_weak,
    result_dtype,
)
from .types import Arrays, DType, DTypeLike, Operand, UfuncOut
from .values import (
    Traced,
    TracedArray,
    as_array,
    compilable,
    first_traced,
    new_array,
    python_type_of,
)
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
            _require_broadcastable(other, kept, message, shown)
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


def _require_broadcastable(size: Size, wanted: Size, message: str, shown: Sizes) -> None:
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
    message = _cannot_broadcast(shape, target)
    if len(shape) > len(target):
        raise current_trace().failure(ValueError, message, *shape, *target)
    for size, wanted in zip(reversed(shape), reversed(target), strict=False):
        _require_broadcastable(size, wanted, message, shape + target)


def read_as(array: TracedArray, shape: Sizes, order: Sequence[int], element: Element) -> Value:
    """An array's contents, converted, broadcast to a shape, and with their axes in `order`."""
    decline_lossy(array.element, element)
    trace, missing = current_trace(), len(shape) - array.ndim
    present = [position for position, axis in enumerate(order) if axis >= missing]
    axes = [order[position] - missing for position in present]
    value = (array if axes == sorted(axes) else array.transposed(axes)).read()
    value, target = Elements(value).to(element).value, permute(shape, order)
    sizes = map(resolved_size, value.shape, permute(target, present))
    value = trace.reshaped_as(value, tuple(sizes))
    if value.shape == target:
        return value
    return trace.build(mhlo.BroadcastInDim(value, target, tuple(present)))


def resolved_size(size: Size, wanted: Size) -> Size:
    """Which of `wanted` and 1 a broadcast size is, or the size itself if only a run can tell."""
    facts = current_trace().facts
    if size == 1 or facts.assume_equal(size, wanted):
        return 1 if size == 1 else wanted
    return 1 if facts.assume_equal(size, 1) else size


def writable(target: object, message: str = "output array is read-only") -> TracedArray:
    """An array that a call has been asked to write to."""
    if not issubclass(python_type_of(target), np.ndarray):
        raise Unsupported
    if not isinstance(target, TracedArray):
        raise refusal(
            "a traced value is written to an array that is not traced",
            "Pass that array as an argument, or make it from one with np.zeros_like.",
        )
    target.check_writable(message)
    return target


def destination(target: object) -> TracedArray:
    """As `writable`, for a function that updates its first argument."""
    return writable(target, "assignment destination is read-only")


def output(out: UfuncOut) -> TracedArray | None:
    """The array, if any, that the `out` argument of a function with one result gives."""
    given = out[0] if isinstance(out, tuple) else out
    return None if given is None or given is ... else writable(given)


def assign(target: TracedArray, value: Operand, where: Operand = True) -> None:
    """`target[...] = value`, for the elements that `where` picks."""
    target.check_writable()
    is_listed = isinstance(value, list | tuple | range)
    source = _assignable(value, target.element)
    if is_listed and (source.ndim > target.ndim or overlaps(target, value)):
        raise Unsupported("assigning a list that is too deep, or holds views of the target,")
    if source.storage is target.storage and source.view_of_storage == target.view_of_storage:
        return
    if (extra := source.ndim - target.ndim) > 0:
        message = _cannot_broadcast(source.sizes, target.sizes)
        require_sizes(source.sizes[:extra], (1,) * extra, message, *source.sizes, *target.sizes)
        source = source.without_axes(range(extra))
    require_broadcast(source.sizes, target.sizes)
    order = target.memory_order
    new, ordered = read_as(source, target.sizes, order, target.element), target.transposed(order)
    if where is not True:
        picked = read_mask(where, target.sizes, order)
        new = picked.select(Elements(new), Elements(ordered.read())).value
    ordered.write(new)


def _assignable(source: Operand, element: Element) -> TracedArray:
    if isinstance(source, Traced):
        # NumPy stores its own scalars in signed integers by way of Python's int.
        is_numpy_scalar = isinstance(source, TracedArray) and source.is_scalar
        narrows = element.kind == "i" and source.element.kind in "iuf"
        if is_weak(source) or (is_numpy_scalar and narrows):
            return new_array(checked_conversion(source, element))
        if source.python_type in (list, tuple) and element.kind in "iu":
            assume_fit(as_array(source), element.dtype)
    elif np.isscalar(source):
        return _constant(source, element)
    elif (traced := first_traced(source)) is not None:
        return traced.__array_function__(np.array, (), (source, element.dtype), {})
    elif isinstance(source, list | tuple | range):
        return _constant(source, element)
    return as_array(source)


def assume_fit(items: TracedArray, dtype: DType) -> None:
    """NumPy raises for a listed number that an integer dtype cannot hold."""
    if not np.can_cast(items.dtype, dtype):
        limits = np.iinfo(dtype.name)
        fit = (items >= limits.min) & (items < limits.max + 1)
        assume(fit.all().read(), "a listed number that does not fit the array")


def _constant(source: object, element: Element) -> TracedArray:
    """What assigning numbers to an array stores."""
    given = np.asarray(source)
    if given.dtype.kind == "c":
        decline_lossy(C128, element)
    stored = np.empty(given.shape, element.dtype)
    stored[...] = source
    return as_array(stored)


def overlaps(target: TracedArray, source: object) -> bool:
    """Whether an array, or any in a list, may share memory with the target."""
    if isinstance(source, list | tuple):
        return any(overlaps(target, item) for item in source)
    return isinstance(source, TracedArray) and source.storage is target.storage


def as_mask(where: Operand) -> TracedArray:
    """The `where` argument of a ufunc."""
    mask = as_array(where)
    if python_type_of(where) is np.ndarray:
        check_cast(mask.dtype, np.dtype(bool), "safe")
    return mask if mask.element.kind == "b" else mask != 0


def read_mask(where: Operand, shape: Sizes, order: Sequence[int]) -> Elements:
    mask = as_mask(where)
    require_broadcast(mask.sizes, shape)
    return Elements(read_as(mask, shape, order, BOOL))


def write_out(result: TracedArray, out: UfuncOut, casts: bool = False) -> TracedArray:
    """A result, or the `out` array of just its shape that it has been written to.

    Each function has its own rule for an `out` of another dtype. `casts` says that it is met.
    """
    if (target := output(out)) is None:
        return as_array(result) if out is ... else result
    if target.element is not result.element and not casts:
        raise Unsupported("an `out` of another dtype than the result")
    assume_shape(target.sizes, result.sizes, "an `out` of another shape than the result")
    assign(target, as_array(result))
    return target


def broadcast_out(result: TracedArray, out: UfuncOut) -> TracedArray:
    """As `write_out`, but the result is broadcast to the shape of `out`."""
    if (target := output(out)) is None:
        return result
    assign(target, result)
    return target


def uninitialized(
    shape: Sizes, dtype: DTypeLike, order: Sequence[int] | None = None
) -> TracedArray:
    stored = shape if order is None else permute(shape, order)
    return new_array(tensor.Empty(stored, compilable(dtype)), order)


def filled(
    shape: Sizes, value: Operand, dtype: DTypeLike, order: Sequence[int] | None = None
) -> TracedArray:
    result = uninitialized(shape, dtype, order)
    assign(result, value)
    return result


def _cannot_broadcast(shape: Sizes, target: Sizes) -> str:
    patterns = f"{shape_pattern(shape)} into shape {shape_pattern(target)}"
    return f"could not broadcast input array from shape {patterns}"


def broadcast_view(array: TracedArray, shape: Sizes) -> TracedArray:
    """A read-only view with a shape that the array is known to broadcast to."""
    missing = len(shape) - array.ndim
    axes = [Axis(size, None) for size in shape]
    for axis, size in enumerate(map(resolved_size, array.sizes, shape[missing:])):
        if size == shape[missing + axis]:
            axes[missing + axis] = Axis(size, axis)
        elif size != 1:
            spread = read_as(array, shape, range(len(shape)), array.element)
            return broadcast_view(new_array(spread), shape)
    view = dataclasses.replace(array.view_of_storage, is_read_only=True)
    return array.viewed(view.then(Window((0,) * array.ndim, tuple(axes))))


def broadcast_arrays(*args: Operand, subok: bool = False) -> Arrays:
    arrays = list(map(as_array, args))
    shape = broadcast_shape([array.sizes for array in arrays])

    def has_shape(array: TracedArray) -> bool:
        same = map(current_trace().facts.assume_equal, array.sizes, shape)
        return array.ndim == len(shape) and all(same)

    def stretched(array: TracedArray) -> TracedArray:
        result = broadcast_view(array, shape)
        return result.viewed(dataclasses.replace(result.view_of_storage, warns=True))

    return tuple(array if has_shape(array) else stretched(array) for array in arrays)


def select(condition: Operand, x: Operand, y: Operand) -> TracedArray:
    """`np.where`, with its two choices."""
    choices = as_operand(x), as_operand(y)
    dtype = result_dtype(*choices)
    # Here NumPy wraps a Python int that does not fit.
    arrays = [as_array(x) if dtype.kind in "iu" else cast_operand(x, dtype) for x in choices]
    arrays, elements = [as_array(condition), *arrays], [BOOL, *[compilable(dtype)] * 2]
    shape = broadcast_shape([array.sizes for array in arrays])
    order = result_order(arrays, len(shape))
    values = (read_as(x, shape, order, each) for x, each in zip(arrays, elements, strict=True))
    return new_array(mhlo.Select(*values), order)
