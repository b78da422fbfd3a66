"""Broadcasting, the memory order of results, and assignment."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.layouts import permute
from ...ir.sizes import Size, Sizes, estimate
from ...ir.types import Element
from ..context import current_trace
from ..values import TracedArray


def broadcast_shape(shapes: Sequence[Sizes]) -> Sizes:
    rank = max(map(len, shapes), default=0)
    result: list[Size] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            result[axis] = _broadcast_size(result[axis], size)
    return tuple(result)


def _broadcast_size(left: Size, right: Size) -> Size:
    facts = current_trace().facts
    if left == 1 or right == 1:
        return right if left == 1 else left
    if facts.equal(left, right) or facts.equal(right, 1):
        return left
    if facts.equal(left, 1):
        return right
    raise ValueError(f"operands could not be broadcast together: sizes {left} and {right}")


def result_order(arrays: Sequence[TracedArray], rank: int) -> tuple[int, ...]:
    """NumPy's order "K": axes are sorted by stride where all operands agree, and otherwise as in C."""
    strides = [
        [0] * (rank - len(array.sizes))
        + [
            0 if size == 1 else abs(estimate(stride))
            for size, stride in zip(array.sizes, array.view_of_storage.layout.strides, strict=True)
        ]
        for array in arrays
    ]
    order: list[int] = []
    for axis in reversed(range(rank)):
        place = 0
        for position, other in enumerate(order):
            is_inside = [each[axis] < each[other] for each in strides if each[axis] and each[other]]
            if is_inside and not all(is_inside):
                break
            place = position + 1 if is_inside else place
        order.insert(place, axis)
    return tuple(order)


def read_as(array: TracedArray, shape: Sizes, order: Sequence[int], element: Element) -> Value:
    """An array's contents, converted, broadcast to a shape, and with their axes in `order`."""
    trace, missing = array.trace, len(shape) - len(array.sizes)
    present = [position for position, axis in enumerate(order) if axis >= missing]
    value = array.transposed([order[position] - missing for position in present]).read()
    if value.element is not element:
        value = trace.build(mhlo.Convert(value, element))
    target = permute(shape, order)
    sizes = [
        size
        if size == 1 or trace.facts.equal(size, wanted) is None
        else wanted
        if trace.facts.equal(size, wanted)
        else 1
        for size, wanted in zip(value.shape, permute(target, present), strict=True)
    ]
    value = trace.reshaped_as(value, tuple(sizes))
    return (
        value
        if value.shape == target
        else trace.build(mhlo.BroadcastInDim(value, target, tuple(present)))
    )


def assign(target: TracedArray, source: TracedArray) -> None:
    """`target[...] = source`."""
    broadcast_shape([target.sizes, source.sizes])
    order = target.memory_order
    target.transposed(order).write(read_as(source, target.sizes, order, target.element))
