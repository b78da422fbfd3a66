"""NumPy's order "K": a result's axes go by stride where all operands agree, and else as in C.

An axis of size 1 has no say, so a symbolic size is guarded where that can move the longer axes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ...ir.sizes import Size, product, substitute
from ..arrays.values import TracedArray
from ..arrays.views import Axis, Window
from ..context import current_trace

# An operand's stride along each axis of the result in which it has a say.
_Strides = dict[int, int]


def result_order(arrays: Sequence[TracedArray], rank: int) -> tuple[int, ...]:
    """As a ufunc lays out its result. A stride of zero has no say either."""
    operands = _strides(arrays, rank, is_joined=False)
    inwards = [{axis: -step for axis, step in each.items() if step} for each in operands]
    return tuple(reversed(_sorted(reversed(range(rank)), inwards)))


def reduced_order(arrays: Sequence[TracedArray], rank: int) -> tuple[int, ...]:
    """As a reduction visits its operands. These may be empty even if its result is not."""
    return _minding_empties(arrays, lambda given: result_order(given, rank))


def joined_order(pieces: Sequence[TracedArray]) -> tuple[int, ...]:
    """As `concatenate` does. It sorts from the other end, and so settles doubts differently."""
    rank = len(pieces[0].sizes)
    return _minding_empties(
        pieces, lambda given: tuple(_sorted(range(rank), _strides(given, rank, is_joined=True)))
    )


def _minding_empties(
    arrays: Sequence[TracedArray], order_of: Callable[[Sequence[TracedArray]], tuple[int, ...]]
) -> tuple[int, ...]:
    """NumPy gives a new array strides of zero if it is empty. Only other orders than C's ask."""

    def as_allocated(array: TracedArray) -> TracedArray:
        storage = array.storage
        if storage.origin or not current_trace().facts.equal(product(storage.value.shape), 0):
            return array
        axes = tuple(Axis(size, None) for size in array.sizes)
        return array.windowed(Window((0,) * len(axes), axes))

    order = order_of(arrays)
    return order if list(order) == sorted(order) else order_of(list(map(as_allocated, arrays)))


def _strides(arrays: Sequence[TracedArray], rank: int, is_joined: bool) -> list[_Strides]:
    facts = current_trace().facts

    def is_one(size: Size) -> bool:
        return substitute(size, facts.equalities) == 1

    def is_stretched(size: Size, axis: int) -> bool:
        along = (array.sizes[axis] for array in arrays if len(array.sizes) >= -axis)
        return any(other not in (size, 1) for other in along) and facts.assume_equal(size, 1)

    def without(is_unit: Callable[[Size, int], bool | None]) -> list[_Strides]:
        return [
            {
                axis: step
                for axis, step in enumerate(array.typical_strides, rank - len(array.sizes))
                if not is_unit(array.sizes[axis - rank], axis - rank)
            }
            for array in arrays
            if len(array.sizes) > 1
        ]

    typical = without(lambda size, _: is_one(size))
    voting = [{k: step for k, step in each.items() if step or is_joined} for each in typical]
    orders = {tuple(sorted(each, key=lambda axis: -each[axis])) for each in voting}
    if all(list(order) == sorted(order) for order in orders):
        return typical
    if is_joined or (rank > 2 and (len(orders) > 1 or voting != typical)):
        return without(lambda size, _: facts.equal(size, 1))
    # Only a size that is stretched matters here, and broadcasting guards that it stays so.
    return without(lambda size, axis: is_one(size) or is_stretched(size, axis))


def _sorted(axes: Iterable[int], operands: list[_Strides]) -> list[int]:
    """An insertion sort, widest first, that passes over axes which no operand can compare."""
    order: list[int] = []
    for axis in axes:
        place = len(order)
        for position, other in reversed(list(enumerate(order))):
            is_wider = [x[axis] > x[other] for x in operands if axis in x and other in x]
            if not all(is_wider):
                break
            place = position if is_wider else place
        order.insert(place, axis)
    return order
