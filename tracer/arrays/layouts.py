"""Memory layout as NumPy has it: strides, contiguity, and the order of a result's axes.

The strides decide whether a reshape is a view or a copy. They are those of a view's layout,
unless its storage joins arrays that were not dense on every path.

In order "K", a result's axes go by stride where all operands agree, and else as in C. An axis of
size 1 is ignored, so a symbolic size is guarded where that can move the longer axes.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.layouts import inverse, memory_order, permute, reshaped_strides
from ...ir.sizes import Size, Sizes, product, substitute
from ...ir.types import dense_strides
from ..context import current_trace
from ..errors import refusal
from .elements import Elements
from .types import Operand, Order
from .values import TracedArray, as_array, copy_of
from .views import Axis, Reshaped, Strided, View, Window

_Equal: TypeAlias = Callable[[Size, Size], bool | None]
# Pairs of sizes that must be equal for something to be a view.
Conditions: TypeAlias = list[tuple[Size, Size]]


def _strides_by_pieces(
    old: Sizes, strides: Sizes, new: Sizes, same_count: _Equal, same_stride: _Equal
) -> Sizes | None:
    """As `reshaped_strides`, but it also finds the runs of axes that only a guard shows equal."""
    for i, j in itertools.product(range(1, len(old)), range(1, len(new))):
        if same_count(product(old[:i]), product(new[:j])):
            head = _strides_by_pieces(old[:i], strides[:i], new[:j], same_count, same_stride)
            tail = _strides_by_pieces(old[i:], strides[i:], new[j:], same_count, same_stride)
            return None if head is None or tail is None else head + tail
    return reshaped_strides(old, strides, new, lambda x, y: bool(same_stride(x, y)))


def _with_ones(shape: Sizes) -> Sizes:
    return tuple(1 if current_trace().facts.equal(size, 1) else size for size in shape)


def _reshaped_if(layout: Strided, shape: Sizes) -> tuple[Strided, Conditions]:
    """The layout of a reshaped view, and the conditions under which there is one."""
    facts, conditions = current_trace().facts, []

    def suppose(left: Size, right: Size) -> bool:
        conditions.append((left, right))
        return True

    old, new = _with_ones(layout.shape), _with_ones(shape)
    strides = _strides_by_pieces(old, layout.strides, new, facts.equal, suppose)
    assert strides is not None
    return Strided(layout.offset, shape, strides), conditions


def followed(view: View, layout: Strided) -> tuple[Strided, Conditions] | None:
    """The layout that a view of slices and reshapes has, if its storage has the one given."""
    conditions: Conditions = []
    for step in (*view.steps, view.last, *view.lenses):
        if isinstance(step, Window):
            layout = layout.then(step)
        elif isinstance(step, Reshaped):
            layout, more = _reshaped_if(layout, step.shape)
            conditions += [pair for pair in more if pair[0] != pair[1]]
        else:
            return None
    return layout, conditions


def numpy_layout(array: TracedArray) -> Strided:
    """The offset and strides that NumPy would have given the array."""
    storage, view = array.storage, array.view_of_storage
    if storage.strides_on_path is None:
        return view.layout
    found = followed(view, Strided(0, storage.value.shape, storage.strides_on_path))
    return found[0] if found else view.layout


def byte_layout(array: TracedArray) -> Strided | None:
    """The layout of a view of a field within its records. None if it has another element type."""
    field = array.storage.field
    found = followed(array.view_of_storage, field.layout) if field else None
    return found[0] if found else None


def field_strides(outer: Sizes, record_size: int, item_size: int, shape: Sizes) -> Sizes:
    """A field's strides in elements, given those of its records in records, and its own shape.

    Where a record is no whole number of elements, they are still in the right proportions.
    """
    scale = record_size if record_size % item_size else record_size // item_size
    return (*(scale * stride for stride in outer), *dense_strides(shape))


def has_dense_storage(array: TracedArray) -> bool:
    """Whether the array's layout gives positions in its storage, flattened."""
    stored, origin, view = array.storage.value, array.storage.origin, array.view_of_storage
    if array.element is not stored.element or array.storage.field:
        return False
    if origin is None or (view.last == view.layout and len(view.steps) < 2):
        return True
    guard = origin.guard
    if guard is None:
        return False
    dense = zip(stored.shape, dense_strides(stored.shape), strict=True)
    found = zip(guard.shape, guard.strides, strict=True)
    return {pair for pair in dense if pair[0] != 1} == {pair for pair in found if pair[0] != 1}


def moveaxis(
    a: Operand, source: int | Sequence[int], destination: int | Sequence[int]
) -> TracedArray:
    array = as_array(a)
    rank = array.ndim
    sources = normalize_axis_tuple(source, rank, "source")
    places = normalize_axis_tuple(destination, rank, "destination")
    if len(sources) != len(places):
        raise ValueError(
            "`source` and `destination` arguments must have the same number of elements"
        )
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(rank) if axis not in sources)
    return array.transposed([moved[k] if k in moved else next(others) for k in range(rank)])


def is_contiguous(array: TracedArray, order: Sequence[int] | None = None) -> bool | None:
    """Whether the elements follow one another, by default in C order. None if only a run tells."""
    facts, order = current_trace().facts, range(array.ndim) if order is None else order
    shape, strides = permute(array.sizes, order), permute(numpy_layout(array).strides, order)
    for size, stride, dense in zip(shape, strides, dense_strides(shape), strict=True):
        if size != 1 and not facts.assume_equal(stride, dense) and not facts.equal(size, 1):
            if facts.equal(product(shape), 0):
                return True
            return facts.equal(stride, dense)
    return True


def is_c_contiguous(array: TracedArray) -> bool:
    """`flags.c_contiguous`, which must be known when a call begins."""
    if (answer := is_contiguous(array)) is None:
        raise refusal(
            "whether this array is contiguous is known only at run time", "Copy it first."
        )
    return answer


def copied_unless(conditions: Conditions, array: TracedArray) -> TracedArray:
    """The array where the sizes are equal, and otherwise a copy. It is dense in C order."""
    trace = current_trace()
    tests = (Elements(trace.compare(left, "EQ", right)) for left, right in conditions)
    return trace.copy_unless(functools.reduce(operator.and_, tests).value, array)


def contiguous(array: TracedArray, order: Sequence[int]) -> TracedArray:
    """The array if its elements follow one another in this order, and otherwise a copy."""
    answer = is_contiguous(array, order)
    if answer is False or array.storage.strides_on_path is None:
        return array if answer else copy_of(array, order)
    turned = array.transposed(order)
    flat, conditions = _reshaped_if(numpy_layout(turned), (product(array.sizes),))
    result = copied_unless([*conditions, (flat.strides[0], 1)], turned)
    result.storage.strides_on_path = None
    return result.transposed(inverse(order))


def reshaped_view(array: TracedArray, shape: Sizes) -> TracedArray | bool:
    """A view in C order. Where there is none, whether NumPy might yet find one at run time."""
    facts, old = current_trace().facts, array.sizes
    if [size for size in old if size != 1] == [size for size in shape if size != 1]:
        bare = array.without_axes([k for k, size in enumerate(old) if size == 1])
        return bare.with_unit_axes([k for k, size in enumerate(shape) if size == 1])
    given, answers = array.view_of_storage.layout.strides, []

    def equal(left: Size, right: Size) -> bool:
        answers.append(facts.equal(left, right))
        return bool(answers[-1])

    strides = reshaped_strides(old, given, shape, facts.assume_equal)
    if strides is None and facts.equal(product(old), 0):
        strides = dense_strides(shape)
    elif strides is None:
        strides = _strides_by_pieces(_with_ones(old), given, _with_ones(shape), equal, equal)
    if strides is None:
        return None in answers
    return array.viewed(array.view_of_storage.reshaped(shape, strides))


def may_merge(array: TracedArray) -> Elements:
    """Whether an axis turns out to have one element, or no gap from the next, when it is run."""
    trace, layout = current_trace(), numpy_layout(array)
    sizes = [(n, step) for n, step in zip(layout.shape, layout.strides, strict=True) if n != 1]
    pairs: Conditions = [(size, 1) for size, _ in sizes]
    pairs += [(step, n * inner) for (_, step), (n, inner) in itertools.pairwise(sizes)]
    undecided = [pair for pair in pairs if trace.facts.equal(*pair) is None]
    tests = (Elements(trace.compare(left, "EQ", right)) for left, right in undecided or [(0, 1)])
    return functools.reduce(operator.or_, tests)


def view_conditions(array: TracedArray, shape: Sizes) -> Conditions:
    """What must hold at run time for a joined array to take a shape without a copy."""
    is_dense = array.storage.strides_on_path is None
    return [] if is_dense else _reshaped_if(numpy_layout(array), shape)[1]


def parse_order(
    order: Order, arrays: Sequence[TracedArray], rank: int, default: str = "K"
) -> tuple[int, ...] | None:
    """The memory order that an `order` argument asks for, or None for "K"."""
    letter, axes = order or default, tuple(range(rank))
    if letter == "A":
        in_columns = all(is_contiguous(array, range(array.ndim)[::-1]) for array in arrays)
        letter = "F" if in_columns and not all(map(is_contiguous, arrays)) else "C"
    return {"C": axes, "F": axes[::-1], "K": None}[letter]


def resized_order(model: TracedArray) -> tuple[int, ...]:
    """The order of `empty_like` with other sizes, in which the model's unit axes count too."""
    axes = tuple(range(model.ndim))
    dense = (order for order in (axes, axes[::-1]) if is_contiguous(model, order))
    return next(dense, memory_order(tuple(model.typical_strides)))


# An operand's stride along each axis of the result that it takes part in ordering.
_Strides = dict[int, int]


def result_order(arrays: Sequence[TracedArray], rank: int) -> tuple[int, ...]:
    """The memory order of a ufunc's result. A stride of zero is ignored."""
    operands = _strides(arrays, rank, is_joined=False)
    inwards = [{axis: -step for axis, step in each.items() if step} for each in operands]
    return tuple(reversed(_sorted(reversed(range(rank)), inwards)))


def reduced_order(arrays: Sequence[TracedArray], rank: int) -> tuple[int, ...]:
    """The order in which a reduction visits operands, which may be empty if its result is not."""
    return _allowing_for_empty(arrays, lambda given: result_order(given, rank))


def joined_order(pieces: Sequence[TracedArray]) -> tuple[int, ...]:
    """The memory order of a concatenation, which sorts from the other end than a ufunc."""
    rank = len(pieces[0].sizes)
    return _allowing_for_empty(
        pieces, lambda given: tuple(_sorted(range(rank), _strides(given, rank, is_joined=True)))
    )


def _allowing_for_empty(
    arrays: Sequence[TracedArray], order_of: Callable[[Sequence[TracedArray]], tuple[int, ...]]
) -> tuple[int, ...]:
    """An order, allowing for the strides of zero that NumPy gives a new array if it is empty."""

    def as_allocated(array: TracedArray) -> TracedArray:
        storage = array.storage
        if storage.origin or not current_trace().facts.equal(product(storage.value.shape), 0):
            return array
        return array.windowed(Window((0,) * array.ndim, tuple(Axis(n, None) for n in array.sizes)))

    order = order_of(arrays)
    return order if list(order) == sorted(order) else order_of(list(map(as_allocated, arrays)))


def _strides(arrays: Sequence[TracedArray], rank: int, is_joined: bool) -> list[_Strides]:
    facts = current_trace().facts

    def is_one(size: Size) -> bool:
        return substitute(size, facts.equalities) == 1

    def is_broadcast(size: Size, axis: int) -> bool:
        along = (array.sizes[axis] for array in arrays if array.ndim >= -axis)
        return any(other not in (size, 1) for other in along) and facts.assume_equal(size, 1)

    def without(is_unit: Callable[[Size, int], bool | None]) -> list[_Strides]:
        return [
            {
                axis: step
                for axis, step in enumerate(array.typical_strides, rank - array.ndim)
                if not is_unit(array.sizes[axis - rank], axis - rank)
            }
            for array in arrays
            if array.ndim > 1
        ]

    typical = without(lambda size, _: is_one(size))
    compared = [{k: step for k, step in each.items() if step or is_joined} for each in typical]
    orders = {tuple(sorted(each, key=lambda axis: -each[axis])) for each in compared}
    if all(list(order) == sorted(order) for order in orders):
        return typical
    if is_joined or (rank > 2 and (len(orders) > 1 or compared != typical)):
        return without(lambda size, _: facts.equal(size, 1))
    # Only a size that is broadcast matters here, and broadcasting guards that it stays so.
    return without(lambda size, axis: is_one(size) or is_broadcast(size, axis))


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


def restrided(
    array: TracedArray, restride: Callable[[Strided], Strided], is_read_only: bool = True
) -> TracedArray:
    """A view whose layout is any function of the array's."""
    view = array.view_of_storage
    layout = restride(view.layout)
    if has_dense_storage(array):
        result = View.general(array.storage.value.shape, layout)
    else:
        # The array has gaps in memory, so this views a dense copy, which a write copies back.
        flat = Reshaped((product(view.shape),), may_copy=True)
        dense = restride(Strided(0, view.shape, dense_strides(view.shape)))
        result = View(layout, (*view.steps, view.last, *view.lenses, flat), dense)
    warns, is_read_only = view.warns and not is_read_only, is_read_only or view.is_read_only
    return array.viewed(dataclasses.replace(result, is_read_only=is_read_only, warns=warns))
