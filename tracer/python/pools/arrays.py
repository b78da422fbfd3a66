"""Pools of arrays. They are stacked in one storage, and each is a view of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, cast

import numpy as np

from ....ir.core import Value
from ....ir.dialects import tensor
from ....ir.sizes import Size
from ....ir.types import Array
from ...arrays.elements import Elements
from ...arrays.values import Storage, TracedArray, new_array, python_int
from ...arrays.views import Axis, View, Window
from ...capture import Recipe
from ...capture.world import current_world
from ...context import current_trace
from ...pooling import give_up
from ..items import Column, Items
from ..state import reachable, staging
from .base import COUNT, Members, Pool
from .buffers import as_index, box, index_at, with_room
from .moving import mark_moved, replace_everywhere

STACK = "stack"


class Arrays(Pool):
    given_stack: Value | None = None

    @property
    def storage(self) -> Storage:
        return cast(Storage, self[STACK])

    def take_stack(self, value: Value) -> Storage:
        self[STACK] = storage = Storage(value, pool=self)
        return storage

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        memo[id(self)] = made = type(self)(self.kind)
        made.take_stack(self.storage.value)
        made[COUNT] = self[COUNT]
        return made

    @property
    def has_changes(self) -> bool:
        return self.storage.value is not self.given_stack or self.is_changed(COUNT)

    def whole(self) -> TracedArray:
        shape = self.storage.value.shape
        return TracedArray(self.storage, View.of(shape, range(len(shape))))

    def item(self, handle: Size) -> TracedArray:
        shape = self.storage.value.shape[1:]
        axes = tuple(Axis(size, k) for k, size in enumerate(shape, 1))
        item = self.whole().windowed(Window((handle, *(0,) * len(shape)), axes))
        item.home = None  # Its shape must not be assigned.
        return item

    def contents_of(self, thing: object) -> Value:
        if type(thing) is not TracedArray or not _is_its_own(thing):
            give_up("an array that shares its memory, or is not in C order")
        current_world().marks.check_copy(thing)
        return thing.read()

    def add(self, held: Sequence[object]) -> None:
        values = cast("Sequence[Value]", held)
        if STACK not in self and not self.source:
            shape = (len(values), *values[0].shape)
            self.take_stack(current_trace().build(tensor.Empty(shape, values[0].element)))
        self._reserve(self.count + len(values))
        for position, value in enumerate(values):
            self._put(self.count + position, value)

    def add_pool(self, other: Pool) -> None:
        assert isinstance(other, Arrays)
        self._reserve(self.count + other.count)
        self._put(self.count, other.whole().sliced(0, 0, other.count).read(), other.count)

    def _reserve(self, count: Size) -> None:
        (self.storage.value,) = with_room((self.storage.value,), count)

    def _put(self, first: Size, value: Value, count: Size | None = None) -> None:
        """One array, or a stack of `count`."""
        trace, stack = current_trace(), self.storage.value
        shape = stack.shape[1:] if count is None else (count, *stack.shape[1:])
        is_alike = value.element is stack.element and len(value.shape) == len(shape)
        if not is_alike or not all(map(trace.facts.equal, value.shape, shape)):
            give_up("a list of arrays of several shapes or dtypes")
        place = *box(stack, first, 1 if count is None else count), (0,) if count is None else ()
        update = tensor.InsertSlice(trace.reshaped_as(value, shape), stack, *place)
        self.storage.value = trace.build(update)

    def is_seen_only_by(self, column: Members) -> bool:
        """Whether no other list and no view leads to these arrays."""
        storage = self.storage
        if any(storage in (link.merged, link.source) for link in staging().links):
            return False
        return not any(
            (type(x) is Members and x.pool is self and x is not column)
            or (type(x) is TracedArray and x.storage is storage)
            for x in reachable().values()
        )

    def overwritten(self, column: Members, index: Size, array: object) -> Members:
        """Put a new array in the place of one that is garbage now, unless that is the caller's."""
        build, value, count = current_trace().build, self.contents_of(array), self.count
        handle = index_at(column.handles, index)
        if self.source:
            old, given, end = (
                Elements(tensor.size_value(build, x)) for x in (handle, self.source.count, count)
            )
            handle = as_index((old < given).select(end, old).value)
            self[COUNT] = python_int(as_index((old < given).select(end + 1, end).value))
            self._reserve(self.count)
            column = Members(self, column.handles.with_item(index, python_int(handle)))
        self._put(handle, value)
        mark_moved(array, None)
        replace_everywhere({id(array): self.item(handle)})
        return column

    def by_value(self, handles: TracedArray) -> Items:
        rows = self.whole()[handles].read()
        orders = frozenset([tuple(range(len(rows.shape) - 1))])
        form = Column(np.ndarray, rows.element, rows.shape[1:], orders=orders)
        return Items(form, (rows,), rows.shape[0])

    def recipe(self) -> Recipe:
        given = self if self.source else ()
        if not self.has_changes:
            return Recipe(list, (given,))
        return Recipe(_arrays, (given, new_array(self.whole().sliced(0, 0, self.count).read())))


Pool.classes[np.ndarray] = Arrays


def _is_its_own(array: TracedArray) -> bool:
    state, storage, rank = staging(), array.storage, len(array.sizes)
    is_whole = array.view_of_storage.stored_order(storage.value.shape) == tuple(range(rank))
    is_linked = any(storage in (link.merged, link.source) for link in state.links)
    is_shared = storage.origin or storage.may_be_view or is_linked or storage in state.listed
    return bool(rank) and is_whole and not is_shared and storage.strides_on_path is None


def _arrays(given: Sequence[Array], stack: Array) -> list[Array]:
    for original, row in zip(given, stack, strict=False):
        original[...] = row
    return [*given, *map(np.ndarray.copy, stack[len(given) :])]
