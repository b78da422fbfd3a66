"""What a key selects: a view for basic indexing, and arrays of indices for advanced indexing."""

from __future__ import annotations

from types import EllipsisType
from typing import TypeAlias

import numpy as np

from ...ir.dialects import tensor
from ...ir.layouts import inverse, permute
from ...ir.sizes import (
    LARGEST_EXTENT,
    Size,
    Sizes,
    Symbol,
    ceildiv,
    interval,
    is_nonnegative,
    maximum,
    minimum,
    product,
    symbols_in,
)
from ...ir.support.records import entity
from ...ir.types import U64
from ..context import current_trace
from .broadcasting import broadcast_arrays, filled
from .declining import assume_size
from .elements import Elements
from .layouts import moveaxis
from .scatter_gather import gather, in_bounds, index_shape, merged, true_positions, unravel
from .types import DTypeLike, Operand
from .values import Traced, TracedArray, as_array, as_size, new_result, python_int, python_type_of
from .views import Axis, Window

Index: TypeAlias = Operand | slice | EllipsisType | None
Key: TypeAlias = Index | tuple[Index, ...]

_VALID_INDICES = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)

# An int that is at most so much less than the size of so long an axis is expected to follow it.
SHORTEST_NAMED_AXIS, WIDEST_BORDERS = 16, 4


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
    first = first if _holds(first, size) else maximum(first, 0)
    last = last if _holds(size - last, size) else minimum(last, size)
    span = last - first if _holds(last - first, size) else maximum(last - first, 0)
    length = span if step == 1 else ceildiv(span, step)
    return (size - 1 - first if is_reversed else first), Axis(length, axis, step, is_reversed)


def _holds(margin: Size, size: Size) -> bool:
    """Whether a margin is never negative.

    It is worth a guard if it depends on a loop, or on an int that stands for the axis's size.
    """
    facts = current_trace().facts
    ints = symbols_in(margin) - facts.array_sizes
    if facts.example(margin) is None or (ints and all(_is_extent(k, size) for k in ints)):
        return facts.assume_at_least(margin, 0)
    return is_nonnegative(margin)


def _is_extent(given: Symbol, size: Size) -> bool:
    """As the `n` of `u[1 : n - 1]` is, with or without a border. Other ints take any value."""
    facts = current_trace().facts
    extent, value = facts.example(size), facts.example(given)
    if extent is None or value is None or not facts.may_guess or given in facts.counters:
        return False
    return extent >= SHORTEST_NAMED_AXIS and 0 <= extent - value <= WIDEST_BORDERS


def _from_front(bound: Size, size: Size) -> Size:
    if _holds(bound, size):
        return bound
    return bound + size * (1 if _holds(-1 - bound, size) else minimum(maximum(-bound, 0), 1))


def _bound(given: object) -> Size | None:
    if given is None:
        return None
    bound = _as_index(given)
    # No array is this long, and sums of such bounds cannot overflow.
    farthest, (low, high) = 2 * LARGEST_EXTENT, interval(bound)
    bound = bound if low >= -farthest else maximum(bound, -farthest)
    return bound if high <= farthest else minimum(bound, farthest)


def _step(given: object) -> tuple[Size, bool]:
    """The magnitude of a step, and whether it is negative."""
    step, trace = _bound(given), current_trace()
    if step is None or trace.facts.assume_at_least(step, 1):
        return 1 if step is None else maximum(step, 1), False
    if trace.facts.assume_at_least(-1, step):
        return maximum(-step, 1), True
    trace.require(step, "NE", 0, ValueError, "slice step cannot be zero")
    assume_size(step, "GE", 1, "a slice's step that turns out to be negative")
    return maximum(step, 1), False


def is_basic(entry: Index) -> bool:
    if entry is None or entry is ... or isinstance(entry, slice):
        return True
    kind = python_type_of(entry)
    if kind is np.ndarray and isinstance(entry, TracedArray | np.ndarray):
        return entry.ndim == 0 and entry.dtype.kind in "iu"
    if issubclass(kind, bool | np.bool_ | list | tuple | range):
        return False
    if not hasattr(kind, "__index__"):
        raise IndexError(_VALID_INDICES)
    return True


def _unindexed_axes(array: TracedArray, indexed: int) -> int:
    if indexed > array.ndim:
        raise IndexError(
            f"too many indices for array: array is {array.ndim}-dimensional, "
            f"but {indexed} were indexed"
        )
    return array.ndim - indexed


def basic_window(array: TracedArray, entries: tuple[Index, ...]) -> Window:
    shape = array.sizes
    if sum(entry is ... for entry in entries) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    count = sum(entry is not None and entry is not ... for entry in entries)
    unnamed = _unindexed_axes(array, count)
    starts: list[Size] = []
    axes: list[Axis] = []
    for entry in entries if any(entry is ... for entry in entries) else (*entries, ...):
        axis = len(starts)
        if entry is None:
            axes.append(Axis(1, None))
        elif entry is ...:
            axes += [Axis(shape[k], k) for k in range(axis, axis + unnamed)]
            starts += [0] * unnamed
        elif isinstance(entry, slice):
            start, along = slice_axis(entry, shape[axis], axis)
            starts.append(start)
            axes.append(along)
        else:
            starts.append(checked_index(_index(entry), shape[axis], axis))
    return Window(tuple(starts), tuple(axes))


def _as_index(given: object) -> Size:
    if isinstance(given, Traced) and given.element is U64:
        return as_size(new_result(Elements(given.read()).minimum(2**63 - 1).value))
    return as_size(given)


def _index(entry: Index) -> Size:
    index = _as_index(entry)
    if isinstance(index, int) and not -(2**63) <= index < 2**63:
        raise IndexError(_VALID_INDICES)
    return index


@entity
class Selection:
    """What an advanced key selects: `view[*indices]`, with the indices' axes at `position`."""

    view: TracedArray
    indices: list[TracedArray]
    position: int
    # For the indices that the key holds as integers, the axis of the array that each is for.
    unchecked: dict[int, int]

    @property
    def rank(self) -> int:
        return len(self._order)

    @property
    def _order(self) -> list[int]:
        """The axes of the selection, among those of the indices and then the rest of the view."""
        rank = len(index_shape(self.indices))
        rest = range(rank, rank + self.view.ndim - len(self.indices))
        return [*rest[: self.position], *range(rank), *rest[self.position :]]

    def checked_indices(self) -> list[TracedArray]:
        """The indices, in bounds. NumPy does not check one broadcast against an empty one."""
        indices, shape = list(self.indices), index_shape(self.indices)
        are_broadcast = any(index.sizes != shape for index in indices)
        if are_broadcast and not current_trace().facts.assume_at_least(product(shape), 1):
            indices = list(broadcast_arrays(*indices))
        for k, axis in self.unchecked.items():
            indices[k] = in_bounds(indices[k], self.view.sizes[k], axis)
        return indices

    def read(self) -> TracedArray:
        written = [self.indices[k] for k in self.unchecked]
        return gather(self.view, self.checked_indices(), written).transposed(self._order)

    def broadcast(self, value: Operand, dtype: DTypeLike) -> TracedArray:
        """A value broadcast over the selection, with its axes as `scatter` takes them."""
        shape, order = index_shape(self.indices) + self.view.sizes[len(self.indices) :], self._order
        updates = filled(permute(shape, order), value, dtype)
        return updates.transposed(inverse(order))


def _index_array(entry: Index) -> TracedArray | None:
    """An entry of a key as an array, unless it is one that basic indexing takes."""
    kind = python_type_of(entry)
    if entry is None or entry is Ellipsis or kind in (slice, int):
        return None
    array = as_array(entry)
    if 0 in array.sizes and kind is not np.ndarray:
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return array if array.ndim or array.dtype == bool else None


def _axes_taken(entry: Index, array: TracedArray | None) -> int:
    if array is not None and array.dtype == bool:
        return array.ndim
    return 0 if entry is None or entry is Ellipsis else 1


def _fitted(mask: TracedArray, sizes: Sizes, first_axis: int) -> TracedArray:
    """The mask, with the sizes of the axes that it indexes. NumPy lets an empty axis fit any."""
    trace, sizes = current_trace(), sizes[: mask.ndim]
    if all(map(trace.facts.assume_equal, mask.sizes, sizes)):
        return mask
    for axis, (found, size) in enumerate(zip(mask.sizes, sizes, strict=True), first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; "
            "size of axis is {} but size of corresponding boolean axis is {}"
        )
        misfit = minimum(found, maximum(found - size, size - found))
        trace.require(misfit, "EQ", 0, IndexError, message, size, found)
    fitted = filled(sizes, False, bool)
    fitted[tuple(slice(python_int(found)) for found in mask.sizes)] = mask
    return fitted


def selection_of(array: TracedArray, key: Key) -> Selection:
    """Apply the basic entries of a key, and turn its masks into indices."""
    given = key if isinstance(key, tuple) else (key,)
    arrays = list(map(_index_array, given))
    taken = list(map(_axes_taken, given, arrays))
    unnamed = _unindexed_axes(array, sum(taken))
    basic: list[Index] = []
    advanced: list[tuple[TracedArray, int]] = []
    indexed_axes: list[int] = []
    # Where each entry that counts as advanced is: in the key, and among the view's axes.
    places: dict[int, int] = {}
    axis = view_axis = 0
    for k, (entry, index, number) in enumerate(zip(given, arrays, taken, strict=True)):
        kept = unnamed if entry is Ellipsis else 1
        if index is not None:
            basic += [slice(None) if number else None] * max(number, 1)
            places[k], kept = view_axis, max(number, 1)
            indexed_axes += range(view_axis, view_axis + kept)
            advanced.append((index, axis))
        else:
            basic.append(entry)
            if number and not isinstance(entry, slice):
                places[k], kept = view_axis, 0
        axis, view_axis = axis + (unnamed if entry is Ellipsis else number), view_axis + kept
    has_ellipsis = any(entry is Ellipsis for entry in given)
    view = array[tuple(basic) if has_ellipsis else (*basic, ...)]
    view = moveaxis(view, indexed_axes, range(len(indexed_axes)))
    indices: list[TracedArray] = []
    unchecked: dict[int, int] = {}
    for index, axis in advanced:
        if index.dtype != bool:
            unchecked[len(indices)] = axis
            indices.append(index)
            continue
        mask = _fitted(index, array.sizes[axis:], axis)
        positions = true_positions(mask)
        flat = merged(view, len(indices), mask.ndim) if mask.ndim > 1 else view
        indices += unravel(positions, mask.sizes) if flat is None else [positions]
        view = view if flat is None else flat
    are_together = places and max(places) - min(places) < len(places)
    return Selection(view, indices, min(places.values()) if are_together else 0, unchecked)


def whole_mask(array: TracedArray, key: tuple[Index, ...]) -> TracedArray | None:
    """The key, if it is one mask with a flag for each element."""
    mask = _index_array(key[0]) if len(key) == 1 else None
    if mask is None or mask.dtype != bool or not 0 < mask.ndim == array.ndim:
        return None
    return _fitted(mask, array.sizes, 0)
