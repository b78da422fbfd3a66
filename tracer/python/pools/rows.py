"""Pools of lists. All their items are in one column, of which each list has a span."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, cast

import numpy as np

from ....ir.core import Value, Values
from ....ir.dialects import mhlo, tensor
from ....ir.sizes import Size, Symbol
from ....ir.support.collector import paused_collection
from ....ir.types import Array
from ...arrays.elements import Elements
from ...arrays.indexing import checked_index
from ...arrays.values import TracedArray, as_size, new_array, python_int
from ...capture import Recipe, is_captured
from ...context import AMORTIZED, current_trace
from ...numpy.registry import FUNCTIONS
from ...outputs import recipe_for
from ...pooling import give_up, may_pool
from ..items import Column, Items, is_numeric, items_of
from .base import Members, Pool, Reference, is_poolable, on_buffers, pool_of, resized, resolved
from .buffers import (
    INDICES,
    as_index,
    index_at,
    indices_of,
    run_of,
    sliced,
    vector_of,
    with_rows,
    written,
)
from .columns import Run, column_of, holds_numbers, joined_runs

# A list may grow in place up to its capacity. Then it goes to the end of the data.
SPANS = STARTS, LENGTHS, CAPACITIES = "starts", "lengths", "capacities"
DATA = "data"
_SMALLEST_CAPACITY = 4


class Rows(Pool):
    """It has no data for as long as all of its lists are sure to be empty."""

    def item(self, handle: Size) -> Row:
        return Row(self, handle)

    def column(self, key: str) -> Items:
        return cast(Items, self[key])

    @property
    def data(self) -> Items | None:
        try:
            return self.column(DATA)
        except KeyError:
            return None

    def contents_of(self, thing: object) -> Run:
        if type(thing) is not list:
            give_up("a list that is a part of one from outside")
        return items_of(thing) or list(thing)

    def add(self, held: Sequence[object]) -> None:
        runs = cast("Sequence[Run]", held)
        lengths = [each.length if isinstance(each, Items) else len(each) for each in runs]
        starts = list(itertools.accumulate(lengths[:-1], initial=self._end))
        spans = ([python_int(size) for size in each] for each in (starts, lengths, lengths))
        self._lengthen([Items.of(each, INDICES) for each in spans], runs)

    def add_pool(self, other: Pool) -> None:
        assert isinstance(other, Rows)
        starts, *others = map(other.column, SPANS)
        moved = indices_of(vector_of(starts) + python_int(self._end))
        self._lengthen([moved, *others], [other.data or ()])

    @property
    def _end(self) -> Size:
        return data.length if (data := self.data) else 0

    def _lengthen(self, spans: Sequence[Items], runs: Sequence[Run]) -> None:
        for key, more in zip(SPANS, spans, strict=True):
            self[key] = joined_runs([self.column(key) if self.source or key in self else (), more])
        self.take_data(joined_runs([self.data or (), *runs]))

    def take_data(self, data: Items | None) -> None:
        if pool_of(data) is self:
            give_up("a list that holds the like of itself")
        if data:
            self[DATA] = data

    def set_span(self, handle: Size, **sizes: Size) -> None:
        for key, size in sizes.items():
            self[key] = self.column(key).with_item(handle, python_int(size))

    def numbers(self) -> Items | None:
        return data.pool.numbers() if type(data := self.data) is Members else data

    def by_value(self, handles: TracedArray) -> Items:
        if (data := self.data) is None:
            give_up("an array of empty lists")
        starts, lengths = (vector_of(self.column(key))[handles] for key in (STARTS, LENGTHS))
        width = python_int(as_index(lengths.max(initial=0).read()))
        is_regular = (lengths == width).all() & (lengths.sum() > 0)
        current_trace().assume(is_regular.read(), "these lists are empty, or differ in length")
        places = (starts[:, None] + FUNCTIONS[np.arange](width)).ravel()
        if type(data) is Members:
            data = data.pool.by_value(vector_of(data.handles)[places])
            parts = list(map(new_array, data.used))
        else:
            parts = [new_array(each)[places] for each in data.used]
        if not isinstance(inner := data.form, Column):
            give_up("an array of lists of tuples")
        rows = tuple(x.reshape((handles.shape[0], width, *x.shape[1:])).read() for x in parts)
        types = (inner.python_type, *inner.inner_types)
        form = inner._replace(python_type=list, shape=rows[0].shape[1:], inner_types=types)
        return Items(form, rows, handles.sizes[0])

    def recipe(self) -> Recipe:
        given = self if self.source else ()
        if not self.has_changes:
            return Recipe(list, (given,))
        if STARTS not in self and not self.source:
            return Recipe(list, ())
        spans = (vector_of(self.column(key)) for key in (STARTS, LENGTHS))
        convert, parts = (self.data and recipe_for(self.data)) or Recipe(list, ())
        return Recipe(_lists, (given, *spans, Recipe(lambda: convert, ()), *parts))


Pool.classes[list] = Rows


@paused_collection()
def _lists(
    given: Sequence[list[object]],
    starts: Array,
    lengths: Array,
    convert: Callable[..., list[object]],
    *parts: object,
) -> list[list[object]]:
    """`convert` makes items of the parts, from which the gaps between the spans are taken first."""
    ends = np.cumsum(lengths)
    if not np.array_equal(starts, ends - lengths):
        used = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
        parts = tuple(each[used] if isinstance(each, np.ndarray) else each for each in parts)
    items, bounds = convert(*parts), [0, *ends.tolist()]
    rows = [items[start:end] for start, end in itertools.pairwise(bounds)]
    for original, row in zip(given, rows, strict=False):
        original[:] = row
    return [*given, *rows[len(given) :]]


class Row(Reference):
    """A list in a pool."""

    python_type = list
    pool: Rows

    def _span(self, key: str) -> Size:
        return index_at(self.pool.column(key), self.handle)

    @property
    def length(self) -> Size:
        return self._span(LENGTHS) if self.pool.data else 0

    def fetched(self, position: Size) -> object:
        if (data := self.pool.data) is None:
            raise IndexError("list index out of range")
        return data.fetched(self._span(STARTS) + position)

    def copy(self) -> list[object]:
        if (data := self.pool.data) is None:
            return []
        return [on_buffers(data, lambda each: run_of(each, self._span(STARTS), self.length))]

    __copy__ = copy

    def __getitem__(self, key: object) -> object:
        if isinstance(key, slice):
            items = items_of(self.copy())
            return [on_buffers(items, lambda each: sliced(each, key))] if items else []
        return self.fetched(checked_index(as_size(key), self.length, 0))

    def __setitem__(self, key: object, item: object) -> None:
        if isinstance(key, slice):
            self._refuse()
        position = checked_index(as_size(key), self.length, 0)
        if (data := self.pool.data) is None:
            raise IndexError("list assignment index out of range")
        self._store(data, self._span(STARTS) + position, item)

    def _store(self, data: Items, place: Size, item: object) -> None:
        if is_poolable(item) != (type(data) is Members) or not _is_storable(item):
            give_up("a list of unlike items")
        self.pool.take_data(data.with_item(place, item))

    def append(self, item: object) -> None:
        trace, pool = current_trace(), self.pool
        if (data := pool.data) is None:
            item = (first := column_of([item])).fetched(0)
            data = resized(first, 0)
        start, length, capacity = map(self._span, SPANS)
        is_full, end = trace.compare(length, "GE", capacity), data.length
        larger = 2 * capacity + _SMALLEST_CAPACITY

        def chosen(if_full: Size, otherwise: Size) -> Size:
            one, other = (Elements(tensor.size_value(trace.build, x)) for x in (if_full, otherwise))
            return as_index(Elements(is_full).select(one, other).value)

        def relocated(items: Items) -> Items:
            def move(buffers: Values) -> Iterator[Value]:
                for each, rows in zip(buffers, run_of(items, start, length).buffers, strict=True):
                    yield with_rows(each, end, rows)

            paths = (
                trace.build.region((), lambda: written(items.buffers, new_end, move)),
                trace.build.region((), lambda: items.buffers),
            )
            capacity = Symbol()
            types = tuple(x.tensor.with_shape((capacity, *x.shape[1:])) for x in items.buffers)
            buffers = trace.build.emit(mhlo.If(is_full, paths, types).because(AMORTIZED))
            return dataclasses.replace(items, buffers=buffers, length=new_end)

        new_start, new_end = chosen(end, start), chosen(end + larger, end)
        spans = {STARTS: new_start, LENGTHS: length + 1, CAPACITIES: chosen(larger, capacity)}
        pool.set_span(self.handle, **spans)
        self._store(on_buffers(data, relocated), new_start + length, item)

    def pop(self, index: int = -1) -> object:
        length = self.length
        current_trace().require(length, "GE", 1, IndexError, "pop from empty list")
        item = self.fetched(length - 1 if index else 0)
        spans = {STARTS: self._span(STARTS) + 1, CAPACITIES: self._span(CAPACITIES) - 1}
        self.pool.set_span(self.handle, lengths=length - 1, **({} if index else spans))
        return item

    def clear(self) -> None:
        self.pool.set_span(self.handle, lengths=0)

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(list, name):
            self._refuse()
        raise AttributeError(f"'list' object has no attribute {name!r}")

    __iter__ = __len__ = __bool__ = Reference._refuse


def _is_storable(item: object) -> bool:
    return is_poolable(item) or is_numeric(item)


def is_own_list(thing: object) -> bool:
    """Whether this is a list of numbers that the function has made, and that may be pooled."""
    if type(held := resolved(thing)) is not list or is_captured(held) or not may_pool():
        return False
    items = items_of(held)
    return holds_numbers(items) if type(items) is Items else all(map(is_numeric, held))


def detached(thing: object) -> object:
    """A copy of a list that is in a pool, for a use that only reads it."""
    return thing.copy() if type(thing) is Row else thing
