"""Lists from outside, whose items each call gathers into a pool's columns.

Each function here that takes real objects is a term of the signature. It raises `ValueError`, which
fails its guard, for objects that are not as those that were traced.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from ....ir.core import Value
from ....ir.sizes import Size
from ....ir.types import I64, Array, element_of
from ...capture import Recipe, World
from ...capture.kinds import (
    Missing,
    in_class,
    is_constant,
    is_named_tuple_class,
    is_plain_class,
    is_value,
)
from ...capture.namespaces import is_slot
from ...context import current_trace
from ...places import Path, Place
from ...pooling import give_up
from ..items import Column, Items, Record, arrays_of, is_numeric
from ..mixed import code_of
from ..scalars import common_type
from ..state import staging
from .arrays import STACK, Arrays
from .base import Members, Pool
from .buffers import INDICES
from .labels import add_labels, is_label, labels_of
from .objects import Presence, Records, Shared
from .rows import DATA, STARTS, Rows
from .tuples import Tuples

T = TypeVar("T")
_Objects: TypeAlias = Sequence[object]
_NUMBERS = {bool, int, float, complex, np.bool_, np.int32, np.int64, np.float32, np.float64}
# What gathering and writing back each of these costs, in items of the cost model. They are high
# because that model takes the ops which follow a handle for work that Python would have done.
_ITEMS_PER_VALUE, _ITEMS_PER_OBJECT, _ITEMS_PER_ARRAY, _ELEMENTS_PER_ITEM = 8, 16, 16, 40


class Gathered(NamedTuple):
    """Some real objects, where each call finds them, and the path of their outermost list."""

    values: _Objects
    place: Place
    root: Path

    def term(self, function: Callable[..., T], *constants: Hashable) -> tuple[T, Place]:
        try:
            return function(self.values, *constants), self.place.then(function, *constants)
        except (ValueError, OverflowError, KeyError, AttributeError):
            give_up("a list of unlike items")

    def then(self, function: Callable[..., _Objects], *constants: Hashable) -> Gathered:
        return Gathered(*self.term(function, *constants), self.root)

    def fact(self, function: Callable[..., T], *constants: Hashable) -> T:
        """What a function says of them, as it must in every call."""
        found, place = self.term(function, *constants)
        _world().expect_equal(place, found)
        return found

    def array(self, count: Size | None, function: Callable[..., Array], *args: Hashable) -> Value:
        """An input, which is known to have `count` rows if that is given."""
        trace, inputs = current_trace(), _world().inputs
        with trace.build.inside(inputs.prologue.block):
            value = inputs.array(*self.term(function, *args)).read()
            return value if count is None else trace.reshaped_as(value, (count, *value.shape[1:]))

    def counted(self) -> Size:
        return self.array(None, _placeholders).shape[0]

    def charge(self, items: int) -> None:
        counts = _world().item_counts
        counts[self.root] = counts.get(self.root, 0) + items * len(self.values)


def _world() -> World:
    return current_trace().part(World)


def may_be_gathered(given: object) -> bool:
    if type(given) is not list or not given:
        return False
    kinds = set(map(type, given))
    return kinds <= _NUMBERS or (len(kinds) == 1 and (_is_mutable(*kinds) or _is_tuple(*kinds)))


def _is_mutable(kind: type) -> bool:
    return kind in (list, dict, np.ndarray) or (
        is_plain_class(kind) and not hasattr(kind, "__del__")
    )


def _is_tuple(kind: type) -> bool:
    return kind is tuple or (is_named_tuple_class(kind) and not kind.__dictoffset__)


def capture_pooled(world: World, given: list[object], place: Place) -> list[object]:
    world.expect_type(place, given)
    copy: list[object] = world.remember([], given, place)
    gathered = Gathered(given, place, place.path)
    copy.append(column := _column(gathered, gathered.counted()))

    def changes() -> list[Recipe]:
        is_same = len(copy) == 1 and copy[0] is column
        return [] if is_same else [Recipe(operator.setitem, (copy, slice(None), list(copy)))]

    world.watch(copy, changes)
    return copy


def _column(given: Gathered, count: Size) -> Items:
    given.charge(_ITEMS_PER_VALUE)
    kinds = frozenset(map(type, given.values))
    if kinds and kinds <= _NUMBERS:
        return _numbers(given.then(_checked, kinds), count, kinds)
    if len(kinds) != 1:
        give_up("a list of unlike items")
    given, (kind,) = given.then(_checked, kinds), kinds
    if _is_tuple(kind) and is_numeric(given.values[0]):
        return _tuples(given, count, kind)
    if not _is_mutable(kind) and not _is_tuple(kind):
        give_up(f"a list of {kind.__name__} objects")
    distinct = given.then(_distinct)
    handles = Items(INDICES, (distinct.array(count, operator.getitem, 1),), count)
    return Members(_pool(distinct.then(operator.getitem, 0), kind), handles)


def _numbers(given: Gathered, count: Size, kinds: frozenset[type]) -> Items:
    wide = common_type(list(kinds))
    variants = tuple(sorted(kinds, key=code_of)) if len(kinds) > 1 else ()
    form = Column(wide, element_of(wide), variants=variants)
    arrays = given.then(arrays_of, form)
    buffers = (arrays.array(count, operator.getitem, k) for k in range(len(arrays.values)))
    return Items(form, tuple(buffers), count)


def _tuples(given: Gathered, count: Size, kind: type) -> Items:
    fields = [_column(given.then(_entries, k), count) for k in range(given.fact(_width))]
    if not fields or Members in map(type, fields):
        give_up("a list of tuples that hold more than numbers")
    form = Record(kind, tuple(each.form for each in fields))
    return Items(form, tuple(buffer for each in fields for buffer in each.buffers), count)


def _pool(given: Gathered, kind: type) -> Pool:
    world, source = _world(), _Source(given)
    given.charge(_ITEMS_PER_OBJECT)
    source.pool = pool = Pool.of(kind, source)
    if isinstance(pool, Arrays):
        given.charge(_ITEMS_PER_ARRAY + cast(Array, given.values[0]).size // _ELEMENTS_PER_ITEM)
        pool.loaded[STACK] = storage = pool.take_stack(given.array(source.count, _stacked))
        pool.given_stack = storage.value
    world.remember(pool, given.values, given.place, shared=False)

    def changes() -> list[Recipe]:
        source.is_written |= pool.has_changes
        return [Recipe(len, (pool.objects,))] if pool.has_changes else []

    world.watch(pool, changes)
    return pool


class _Source:
    pool: Pool

    def __init__(self, given: Gathered) -> None:
        self.given, self.count, self.is_written = given, given.counted(), False

    def column(self, key: Hashable) -> object:
        column = self._span(key) if isinstance(self.pool, Rows) else self._field(key)
        staging().notice_captures()
        return column

    def _span(self, key: Hashable) -> Items:
        given, count = self.given, self.count
        if key != DATA:
            return Items(
                INDICES, (given.array(count, _starts if key == STARTS else _lengths),), count
            )
        if not any(given.values):
            given.fact(any)
            raise KeyError(key)
        items = given.then(_flattened)
        return _column(items, items.counted())

    def _field(self, key: Hashable) -> Items | Shared:
        pool, given = self.pool, self.given
        assert isinstance(pool, Records)
        if isinstance(key, Presence):
            return _column(self._holders.then(_presences, key.name), self.count)
        if key in (late := pool.late_fields):
            return _column(self._holders.then(_entries_or, key, late[key]), self.count)
        if isinstance(pool, Tuples):
            values = given.then(_entries, key)
        elif pool.kind is not dict and _is_only_stored(pool.kind, key, given.values[0]):
            values = given.then(_attributes, key)
        elif any(key in cast("dict[Hashable, object]", each) for each in self._holders.values):
            values = self._holders.then(_entries, key)
        else:
            given.charge(1)
            self._holders.fact(_have, key)
            raise KeyError(key)
        first = values.values[0]
        if labels := labels_of(pool.kind, key):
            if not all(is_label(each) and each in labels for each in values.values):
                add_labels(pool.kind, key, values.values)
            return _column(values.then(_codes, labels), self.count)
        is_setting = pool.may_share(key, first) if is_numeric(first) else True
        is_alone = len(values.values) == 1 and _is_mutable(type(first))
        if is_setting and not is_alone and _are_one(values.values):
            values.charge(1)
            values.fact(_are_one)
            return Shared(_world().capture(first, values.place.item(0)))
        if is_label(first):
            add_labels(pool.kind, key, values.values)
        return _column(values, self.count)

    @property
    def _holders(self) -> Gathered:
        return self.given if self.pool.kind is dict else self.given.then(_dicts)

    def keys(self) -> tuple[Hashable, ...]:
        if issubclass(kind := self.pool.kind, tuple):
            return tuple(range(self.given.fact(_width)))
        if any(vars(base).get("__slots__") for base in kind.__mro__):
            give_up("a list of all the slots of objects")
        keys = self._holders.fact(_keys)
        if not all(type(key) is str for key in keys):
            give_up("a dict whose keys are not strings")
        return keys


def sources() -> Iterator[tuple[Pool, Gathered, bool]]:
    """Each pool of objects from outside, with those and whether the trace may change any."""
    for each in _world().captured:
        if isinstance(pool := each.stand_in, Pool) and isinstance(source := pool.source, _Source):
            yield pool, source.given, source.is_written


def _checked(values: _Objects, kinds: frozenset[type]) -> _Objects:
    if not kinds.issuperset(map(type, values)):
        raise ValueError
    return values


def _placeholders(values: _Objects) -> Array:
    return np.empty(len(values), bool)


def _distinct(values: _Objects) -> _Objects:
    """The distinct objects, and the position of each item among them."""
    if len(set(map(id, values))) == len(values):
        return list(values), np.arange(len(values), dtype=I64.dtype)
    seen: dict[int, int] = {}
    handles = np.array([seen.setdefault(id(each), len(seen)) for each in values], I64.dtype)
    return list({id(each): each for each in values}.values()), handles


def _width(rows: Sequence[_Objects]) -> int:
    (width,) = set(map(len, rows))
    return width


def _entries(holders: Sequence[dict[Hashable, object]], key: Hashable) -> _Objects:
    return list(map(operator.itemgetter(key), holders))


def _entries_or(holders: Sequence[dict[Hashable, object]], key: Hashable, kind: type) -> _Objects:
    return list(map(dict.get, holders, itertools.repeat(key), itertools.repeat(kind(0))))


def _codes(values: _Objects, labels: tuple[Hashable, ...]) -> _Objects:
    codes = {label: code for code, label in enumerate(labels)}
    return list(map(codes.__getitem__, _checked(values, frozenset(map(type, labels)))))


def _presences(holders: Sequence[dict[Hashable, object]], key: Hashable) -> _Objects:
    return list(map(operator.contains, holders, itertools.repeat(key)))


def _have(holders: Sequence[dict[Hashable, object]], key: Hashable) -> bool:
    return any(map(operator.contains, holders, itertools.repeat(key)))


def _keys(holders: Sequence[dict[Hashable, object]]) -> tuple[Hashable, ...]:
    (keys,) = set(map(tuple, holders))
    return keys


def _dicts(objects: _Objects) -> _Objects:
    return list(map(vars, objects)) if type(objects[0]).__dictoffset__ else [{}]


def _is_only_stored(kind: type, name: Hashable, first: object) -> bool:
    """Whether `getattr` gives what an object holds itself. That is quicker than `vars`."""
    member = in_class(kind, str(name))
    if is_slot(member):
        return True
    return member is in_class(kind, "__getattr__") is Missing.NAME and hasattr(first, str(name))


def _attributes(objects: _Objects, name: str) -> _Objects:
    if not _is_only_stored(kind := type(objects[0]), name, objects[0]):
        raise ValueError
    if is_slot(member := in_class(kind, name)):
        return list(map(member.__get__, objects))
    return list(map(getattr, objects, itertools.repeat(name)))


def _are_one(values: _Objects) -> bool:
    first = values[0]
    if all(map(operator.is_, values, itertools.repeat(first))):
        return True
    is_plain = (is_value(first) or is_constant(first)) and set(map(type, values)) == {type(first)}
    return is_plain and type(first) in (int, str) and len(set(values)) == 1


def _lengths(rows: Sequence[_Objects]) -> Array:
    return np.fromiter(map(len, rows), I64.dtype, len(rows))


def _starts(rows: Sequence[_Objects]) -> Array:
    return cast(Array, np.cumsum(lengths := _lengths(rows)) - lengths)


def _flattened(rows: Sequence[_Objects]) -> _Objects:
    return list(itertools.chain.from_iterable(rows))


def _stacked(arrays: Sequence[Array]) -> Array:
    outline = operator.attrgetter("dtype", "shape", "strides", "flags.writeable")
    ((dtype, shape, _, is_writable),) = set(map(outline, arrays))
    is_plain = dtype.isnative and dtype.kind in "biufc" and arrays[0].flags.c_contiguous
    if not (is_plain and shape and is_writable):
        raise ValueError
    return np.array(arrays)
