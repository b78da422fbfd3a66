"""The behaviour of a list whose items are in buffers."""

from __future__ import annotations

import copy
import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NoReturn

import numpy as np

from ...ir.core import Value
from ...ir.sizes import Size, maximum
from ...ir.support.collector import paused_collection
from ...ir.types import Array, element_of
from ..arrays.indexing import checked_index
from ..arrays.values import as_size, new_array, python_int
from ..capture import Recipe
from ..context import current_trace
from ..errors import refusal
from ..numpy.registry import FUNCTIONS
from ..outputs import Hidden, recipe_for
from .items import (
    BUFFERABLE,
    Buffered,
    Column,
    Form,
    Items,
    buffer_types,
    columns_of,
    items_of,
    note_place,
)
from .mixed import code_of
from .partial_dicts import PartialDict, is_partial
from .pools.base import by_value, on_buffers, resized
from .pools.buffers import sliced
from .pools.columns import column_of
from .pools.moving import forwarded
from .scalars import PYTHON_NUMBERS
from .sequences import LONGEST_UNROLLED
from .tables import KEYED, presented_table

_SHORTEST_BUFFERED = 17


class TracedList(Buffered):
    def append(self, item: Any) -> None:
        self._take(self.items.appended(item), grown=1)

    def pop(self, index: Literal[0, -1] = -1) -> Any:
        items = self.items
        current_trace().require(items.length, "GE", 1, IndexError, "pop from empty list")
        item = items.fetched(items.length - 1 if index else 0)
        self._take(items if index else self[1:].items, grown=-1 if index else 0)
        return item

    def moved(self, index: object) -> object:
        """An item that leaves its place, as in a permutation of the list."""
        return self.items.fetched(self._position(index))

    def popleft(self) -> Any:
        return self.pop(0)

    def clear(self) -> None:
        self._take(resized(self.items, 0))

    def copy(self) -> TracedList:
        return TracedList(self.python_type([self.items]))

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> TracedList:
        return TracedList(copy.deepcopy(self.held, memo))

    def reverse(self) -> None:
        self._take(self[::-1].items)

    def _take(self, items: Items, grown: int = 0) -> None:
        length = self.items.length + grown if grown else items.length
        self.held[0] = resized(items, length)

    def _position(self, index: Any) -> Size:
        return checked_index(as_size(index), self.items.length, 0)

    def __getitem__(self, key: Any) -> Any:
        items = self.items
        if not isinstance(key, slice):
            return self._placed(items.fetched(self._position(key)))
        return TracedList([on_buffers(items, lambda each: sliced(each, key))])

    def __setitem__(self, key: Any, item: Any) -> None:
        if isinstance(key, slice):
            self._needs_python()
        self._take(self.items.with_item(self._position(key), item))
        self._placed(item)

    def _placed(self, item: object) -> object:
        if type(self.items) is Items:
            note_place(item, self.items.form)
        return item

    def __len__(self) -> int:
        length = current_trace().facts.concrete(self.items.length)
        return self._needs_python() if length is None or length > LONGEST_UNROLLED else length

    def __iter__(self) -> Iterator[Any]:
        return map(self.items.fetched, range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if hasattr(self.python_type, name):
            self._needs_python()
        raise AttributeError(f"{self.python_type.__name__!r} object has no attribute {name!r}")

    def _needs_python(self, *_: object) -> NoReturn:
        self.items.needs_python("this operation")

    __add__ = __radd__ = __mul__ = __rmul__ = __delitem__ = __repr__ = _needs_python
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __array__ = _needs_python

    def as_array(self) -> Any:
        """The items stacked, with mixed numbers in their promoted type."""
        items = by_value(self.items)
        return _stacked(items.form, iter(items.used))


def _array(value: Value) -> Any:
    return new_array(value)


def _stacked(form: Form, buffers: Iterator[Value]) -> Any:
    if isinstance(form, Column):
        return _array(form.taken(buffers)[0])
    if form.keys:
        raise refusal(
            "an array of dicts cannot be compiled", "Make a list of one of their entries."
        )
    return FUNCTIONS[np.stack]([_stacked(each, buffers) for each in form.fields], 1)


def presented(thing: Any) -> Any:
    """What stands for a buffered list, a table or a moved object where it is worked on."""
    if type(thing := forwarded(thing)) in KEYED:
        return PartialDict(thing) if is_partial(thing) else presented_table(thing)
    return TracedList(thing) if type(thing) in BUFFERABLE and items_of(thing) else thing


def to_list(array: Any) -> Any:
    """`ndarray.tolist`, with no more code for a long vector than for a short one."""
    kind = type(array.dtype.type().item())
    if array.ndim != 1 or array.dtype == np.uint64 or array.sizes[0] in range(_SHORTEST_BUFFERED):
        return array.tolist()
    column = Column(kind, element_of(kind))
    return TracedList([Items(column, (array.astype(kind).read(),), array.sizes[0])])


def repeated(items: list[Any], times: Any) -> TracedList:
    """`[item] * times`."""
    count = python_int(maximum(as_size(times), 0))

    def spread(one: Items) -> Items:
        columns = (_array(each) for each in one.used)
        buffers = tuple(FUNCTIONS[np.broadcast_to](c, (count,)).read() for c in columns)
        return Items(one.form, buffers, buffers[0].shape[0])

    return TracedList([on_buffers(column_of(items), spread)])


def _joining(join: Callable[..., Any]) -> Callable[..., Any]:
    """From a function of the items stacked on a new first axis, to one of the list."""

    def joined(items: TracedList, *args: Any, **kwargs: Any) -> Any:
        message = "need at least one array to concatenate"
        current_trace().require(items.items.length, "GE", 1, ValueError, message)
        if set(kwargs) - {"axis"} or len(args) > 1:
            items.items.needs_python("joining arrays with `out` or `dtype`")
        if type(items.items) is Items and not items.items.is_in_c_order:
            items.items.needs_python("joining arrays that are not in C order")
        return join(items.as_array(), *args, **kwargs)

    return joined


def _concatenated(stacked: Any, axis: int | None = 0) -> Any:
    if axis is None:
        return stacked.ravel()
    if stacked.ndim == 1:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = np.lib.array_utils.normalize_axis_index(axis, stacked.ndim - 1)
    count, *shape = stacked.shape
    shape[axis] *= count
    return np.moveaxis(stacked, 0, axis).copy().reshape(shape)


def _with_rank(stacked: Any, rank: int, leading: bool) -> Any:
    while stacked.ndim <= rank:
        stacked = stacked[:, None] if leading else stacked[..., None]
    return stacked


JOINERS: dict[Any, Callable[..., Any]] = {
    np.stack: _joining(lambda a, axis=0: np.moveaxis(a, 0, axis).copy()),
    np.concatenate: _joining(_concatenated),
    np.vstack: _joining(lambda a: _concatenated(_with_rank(a, 2, True))),
    np.hstack: _joining(lambda a: _concatenated(_with_rank(a, 1, True), int(a.ndim > 2))),
    np.column_stack: _joining(lambda a: _concatenated(_with_rank(a, 2, False), 1)),
    np.dstack: _joining(lambda a: _concatenated(_with_rank(_with_rank(a, 2, True), 3, False), 2)),
}


@recipe_for.register(list)
@recipe_for.register(deque)
def _list_recipe(made: Any) -> Recipe:
    items = items_of(made)
    return Recipe(type(made), (items,)) if items else recipe_for.dispatch(object)(made)  # type: ignore[return-value]


@recipe_for.register(TracedList)
def _held_list(made: TracedList) -> Recipe:
    return Recipe(lambda same: same, (made.held,))


@recipe_for.register(Items)
def _items_recipe(made: Items) -> Recipe:
    buffers, columns = map(new_array, made.used), list[object]()
    for column in columns_of(made.form):
        wide, *others = itertools.islice(buffers, len(buffer_types(column)))
        columns += [wide, *(Hidden(np.asarray, (each,)) for each in others)]
    return Recipe(functools.partial(_python_items, made.form), tuple(columns))


@paused_collection()
def _python_items(form: Form, *columns: Any) -> list[Any]:
    remaining = iter(columns)

    def unpacked(form: Form) -> list[Any]:
        if isinstance(form, Column):
            wide, tags, values = form.taken(remaining)
            if tags is not None:
                return _mixed_rows(tags, values)
            return _rows_as(wide, form.python_type, *form.inner_types)
        rows = zip(*map(unpacked, form.fields), strict=True)
        return list(rows if form.python_type is tuple else map(form.made_of, rows))

    return unpacked(form)


def _mixed_rows(tags: Array, values: Mapping[type, Array]) -> list[Any]:
    rows = np.empty(tags.shape, object)
    for kind, column in values.items():
        chosen = column[has_kind := tags == code_of(kind)]
        rows[has_kind] = chosen if kind in PYTHON_NUMBERS else np.fromiter(chosen, object)
    return list(rows.tolist())


def _rows_as(column: Any, kind: type, *inner_types: type) -> list[Any]:
    if kind is list:
        return [_rows_as(row, *inner_types) for row in column]
    if kind is np.ndarray:
        return [column[k, ...].copy() for k in range(len(column))]
    return column.tolist() if kind in PYTHON_NUMBERS else list(column.flat)
