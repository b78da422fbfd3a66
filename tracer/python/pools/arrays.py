"""Pools of arrays. They are stacked in one storage, and each is a view of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, cast

import numpy as np

from ....ir.core import Value, Values
from ....ir.dialects import mhlo, tensor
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
from ..state import staging
from .base import COUNT, Pool
from .buffers import as_index, with_rows, written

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
        self._put(self.count, [self._as_rows(each) for each in values], self.count + len(values))

    def add_pool(self, other: Pool) -> None:
        assert isinstance(other, Arrays)
        linked = (each for link in staging().links for each in (link.merged, link.source))
        if other.storage in staging().listed or other.storage in linked:
            give_up("a list of arrays that are known by other names")
        rows = self._fitted(other.whole().sliced(0, 0, other.count).read())
        self._put(self.count, [rows], self.count + other.count)

    def overwrite(self, handle: Size, held: object) -> Size:
        """The caller's arrays keep their places, and their contents."""
        if self.source:
            build, sizes = current_trace().build, (handle, self.source.count, self.count)
            old, given, end = (Elements(tensor.size_value(build, each)) for each in sizes)
            handle = as_index((old < given).select(end, old).value)
            self[COUNT] = python_int(as_index((old < given).select(end + 1, end).value))
        self._put(handle, [self._as_rows(cast(Value, held))], self.count if self.source else None)
        return handle

    def _as_rows(self, value: Value) -> Value:
        return self._fitted(current_trace().build(mhlo.Reshape(value, (1, *value.shape))))

    def _fitted(self, rows: Value) -> Value:
        trace, stack = current_trace(), self.storage.value
        is_alike = rows.element is stack.element and len(rows.shape) == len(stack.shape)
        if not is_alike or not all(map(trace.facts.equal, rows.shape[1:], stack.shape[1:])):
            give_up("a list of arrays of several shapes or dtypes")
        return trace.reshaped_as(rows, (rows.shape[0], *stack.shape[1:]))

    def _put(self, first: Size, runs: Sequence[Value], needed: Size | None) -> None:
        def write(buffers: Values) -> Values:
            (stack,), start = buffers, first
            for rows in runs:
                stack, start = with_rows(stack, start, rows), start + rows.shape[0]
            return (stack,)

        old = (self.storage.value,)
        (self.storage.value,) = write(old) if needed is None else written(old, needed, write)

    def leads_here(self, thing: object) -> bool:
        if type(thing) is not TracedArray:
            return super().leads_here(thing)
        pairs = ((link.merged, link.source) for link in staging().links)
        return thing.storage is self.storage or any(self.storage in pair for pair in pairs)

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
    is_copy = storage.may_be_view or storage.field or is_linked or storage in state.listed
    return bool(rank) and is_whole and not (storage.origin or is_copy or storage.strides_on_path)


def _arrays(given: Sequence[Array], stack: Array) -> list[Array]:
    for original, row in zip(given, stack, strict=False):
        original[...] = row
    return [*given, *map(np.ndarray.copy, stack[len(given) :])]
