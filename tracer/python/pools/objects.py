"""Pools of dicts or of instances. Each entry or attribute has a column."""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, NoReturn, cast

from ....ir.sizes import Size
from ....ir.support.collector import paused_collection
from ...arrays.values import Undecided
from ...capture import Instance, Recipe, is_captured
from ...capture.kinds import Missing, in_class, is_constant, is_library, is_value
from ...capture.namespaces import Fields
from ...context import current_trace
from ...pooling import give_up
from ...restart import is_marked, restart
from ..either import options_of
from ..items import Items, is_numeric
from ..mixed import is_any_number, promoted
from ..scalars import type_of
from ..state import Holder, staging
from .base import COUNT, Members, Pool, Reference, is_poolable, place_of, pool_of, resolved
from .buffers import index_at
from .columns import Run, joined_runs
from .labels import add_labels, decoded, encoded, is_label, labels_of

_VARIES = "is not the same in all objects"
# Unless this is marked, no two objects hold one thing in the same field.
_SHARING = "objects may share what they hold"


class _Late(NamedTuple):
    """Marks a numeric attribute that objects get only once they are in a pool."""

    order: int
    owner: type
    name: Hashable
    kind: type


class Presence(NamedTuple):
    """The key of the column that says which objects have a late attribute."""

    name: Hashable


class Shared(Holder):
    """A column in which all objects have one constant, or one object from outside."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __deepcopy__(self, memo: object) -> Shared:
        return self if _is_fixed(self.value) else give_up("a deep copy of an object from outside")

    def holds(self, value: object) -> bool:
        if _is_fixed(value) and type(value) is type(self.value) and is_value(value):
            return repr(value) == repr(self.value)
        return value is self.value


def _is_fixed(value: object) -> bool:
    return (is_constant(value) or is_value(value)) and value is not Missing.NAME


class Records(Pool):
    @property
    def late_fields(self) -> dict[Hashable, type]:
        marks = sorted(each for each in current_trace().marks if type(each) is _Late)
        return {each.name: each.kind for each in marks if each.owner is self.kind}

    def _add_late_field(self, key: Hashable, value: object) -> NoReturn:
        is_plain = self.kind is not dict and in_class(self.kind, "__slots__") is Missing.NAME
        if not is_plain or not is_any_number(value) or key in self.late_fields:
            give_up(f"`{key}`, which only some objects have")
        restart(_Late(len(current_trace().marks), self.kind, key, type_of(promoted(value))))

    def may_share(self, key: Hashable, value: object) -> bool:
        """An int or a bool is kept as a constant while it can be, as it may be a size or a flag."""
        if isinstance(key, Presence) or key in self.late_fields or labels_of(self.kind, key):
            return False
        if is_numeric(value):
            is_setting = type(value) in (bool, int) or (type(value) is tuple and is_value(value))
            return is_setting and not is_marked((_VARIES, self.kind, key))
        return _is_fixed(value) or is_captured(value)

    def differs(self, key: Hashable, shared: Shared) -> NoReturn:
        if is_numeric(shared.value) and not is_marked((_VARIES, self.kind, key)):
            restart((_VARIES, self.kind, key))
        add_labels(self.kind, key, [shared.value])

    @property
    def keys_in_order(self) -> tuple[Hashable, ...]:
        if self.source is None:
            return tuple(key for key in self if key is not COUNT)
        late = self.late_fields
        keys = (key for key in self.source.keys() if key not in late)  # noqa: SIM118
        return (*keys, *(key for name in late for key in (name, Presence(name))))

    def item(self, handle: Size) -> object:
        entries = Entries(self, handle)
        return entries if self.kind is dict else Instance(self.kind, cast(Fields, entries))

    def contents_of(self, thing: object) -> dict[Hashable, object]:
        held = thing.names if type(thing) is Instance else thing
        if type(held) not in (dict, Fields) or getattr(held, "is_exposed", False):
            give_up(f"a list of {self.kind.__name__} objects")
        assert isinstance(held, dict)
        if not is_value(tuple(held)):
            give_up("a dict that is keyed by objects")
        fields = dict(held)
        for name, kind in self.late_fields.items():
            fields |= {name: fields.pop(name, kind(0)), Presence(name): name in held}
        return fields

    def add(self, held: Sequence[object]) -> None:
        objects = cast("Sequence[dict[Hashable, object]]", held)
        for key in self._common_keys([tuple(each) for each in objects]):
            values = [resolved(each[key]) for each in objects]
            if labels_of(self.kind, key):
                values = [encoded(self.kind, key, each) for each in values]
            is_shared = self.may_share(key, values[0]) and all(map(Shared(values[0]).holds, values))
            options = [option for each in values for option in options_of(each).values()]
            if not is_shared and all(map(is_label, options)):
                add_labels(self.kind, key, options)
            self._lengthen(key, Shared(values[0]) if is_shared else values)

    def add_pool(self, other: Pool) -> None:
        assert isinstance(other, Records)
        for key in self._common_keys([other.keys_in_order]):
            self._lengthen(key, cast("Shared | Items", other[key]))

    def overwrite(self, handle: Size, held: object) -> Size | None:
        if self.source:
            return None
        fields = cast("dict[Hashable, object]", held)
        with staging().holding(fields):
            for key in self._common_keys([tuple(fields)]):
                self.write(handle, key, fields[key])
        return handle

    def _common_keys(self, keys: list[tuple[Hashable, ...]]) -> tuple[Hashable, ...]:
        keys = [self.keys_in_order, *keys] if self.source or self.count != 0 else keys
        if len(set(map(repr, keys))) > 1:
            give_up("objects with different fields")
        return keys[0]

    def _lengthen(self, key: Hashable, more: Shared | Run) -> None:
        old = cast("Shared | Items | None", self[key] if self.source else self.get(key))
        if isinstance(old, Shared):
            if not isinstance(more, Shared) or not old.holds(more.value):
                self.differs(key, old)
        elif isinstance(more, Shared):
            self[key] = more if old is None else self.differs(key, more)
        else:
            if isinstance(more, Items):
                _note_sharing(type(more) is Members and more.pool is pool_of(old))
            else:
                objects = [id(each) for each in more if is_poolable(each)]
                _note_sharing(any(map(place_of, more)) or len(set(objects)) < len(objects))
            self._take(key, joined_runs([old or (), more]))

    def _take(self, key: Hashable, column: Items | None) -> None:
        if pool_of(column) is self:
            give_up("an object that holds the like of itself")
        self[key] = column

    def read(self, handle: Size, key: Hashable) -> object:
        column = self[key]
        if key in self.late_fields:
            is_present = cast(Items, self[Presence(key)]).fetched(handle).read()
            current_trace().assume(is_present, f"an object in a list has no attribute {key!r}")
        if isinstance(column, Shared):
            return column.value
        value, labels = cast(Items, column).fetched(handle), labels_of(self.kind, key)
        return decoded(labels, value) if labels else value

    def write(self, handle: Size, key: Hashable, value: object) -> None:
        try:
            column, value = cast("Shared | Items", self[key]), resolved(value)
        except KeyError:
            self._add_late_field(key, value)
        if key in self.late_fields:
            self.write(handle, Presence(key), True)
        if labels_of(self.kind, key):
            value = encoded(self.kind, key, value)
        if isinstance(column, Shared):
            return None if column.holds(value) else self.differs(key, column)
        if not (is_poolable(value) if type(column) is Members else is_numeric(value)):
            give_up(f"`{key}`, which is of another kind in some objects")
        if type(column) is Members:
            place = place_of(value)
            if place and place[0] is column.pool and place[1] == index_at(column.handles, handle):
                return None
            _note_sharing(place is not None)
            if not is_marked(_SHARING):
                return self._take(key, column.pool.replace(column, handle, value))
        return self._take(key, column.with_item(handle, value))

    def recipe(self) -> Recipe:
        given, is_longer = self if self.source else (), self.is_changed(COUNT)
        keys = self.keys_in_order if is_longer else tuple(filter(self.is_changed, self))
        keys = tuple(key for key in keys if not isinstance(key, Presence))
        columns = [
            (self.values_of(key), key in self.late_fields and self[Presence(key)]) for key in keys
        ]
        changed = frozenset(key for key in keys if self.is_changed(key))
        make = functools.partial(_records, self.kind, keys, changed)
        return Recipe(make, (given, self[COUNT] if is_longer else 0, *columns))

    def values_of(self, key: Hashable) -> object:
        """What gives a call a column's values."""
        column = self[key]
        if labels := labels_of(self.kind, key):
            return Recipe(functools.partial(map, labels.__getitem__), (column,))
        return Recipe(itertools.repeat, (column.value,)) if isinstance(column, Shared) else column


Pool.classes[object] = Records


def _note_sharing(is_shared: bool) -> None:
    if is_shared and not is_marked(_SHARING):
        restart(_SHARING)


@paused_collection()
def _records(
    kind: type,
    keys: Sequence[Hashable],
    changed: frozenset[Hashable],
    given: Sequence[object],
    count: int,
    *columns: tuple[Iterable[object], Sequence[bool] | Literal[False]],
) -> list[object]:
    """None of the user's code runs."""
    base: type[object] = next(filter(is_library, kind.__mro__))
    new: list[object] = list(map(base.__new__, itertools.repeat(kind, count - len(given))))
    store = cast("Callable[..., None]", dict.__setitem__ if kind is dict else object.__setattr__)
    if kind is not dict and in_class(kind, "__setattr__") is vars(object)["__setattr__"]:
        store = setattr  # It is quicker.
    objects = [*given, *new]
    for key, (values, presences) in zip(keys, columns, strict=True):
        first = 0 if key in changed else len(given)
        stores = itertools.islice(zip(objects, itertools.repeat(key), values), first, None)
        chosen = itertools.compress(stores, presences[first:]) if presences else stores
        deque(itertools.starmap(store, chosen), maxlen=0)
    return objects


class Entries(Reference):
    """A dict in a pool, or the attributes of an instance in one."""

    python_type = dict
    pool: Records

    def __getitem__(self, key: Hashable) -> object:
        return self.pool.read(self.handle, _constant(key))

    def __setitem__(self, key: Hashable, value: object) -> None:
        self.pool.write(self.handle, _constant(key), value)

    def __contains__(self, key: Hashable) -> bool:
        return _constant(key) in self._keys

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def _keys(self) -> tuple[Hashable, ...]:
        return self._refuse() if self.pool.late_fields else self.pool.keys_in_order

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(len(self))

    def get(self, key: Hashable, default: object = None) -> object:
        return self[key] if key in self else default  # noqa: SIM401

    def copy(self) -> dict[Hashable, object]:
        return {key: self[key] for key in self}

    __copy__ = copy

    def keys(self) -> object:
        return dict.fromkeys(self).keys()

    def values(self) -> _View:
        return _View(self, self.__getitem__)

    def items(self) -> _View:
        return _View(self, lambda key: (key, self[key]))

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(dict, name):
            self._refuse()
        raise AttributeError(f"'dict' object has no attribute {name!r}")


class _View(Holder, Undecided):
    """The values or the items of a dict, which are read as they are reached."""

    def __init__(self, entries: Entries, item: Callable[[Hashable], object]) -> None:
        self._entries, self._item = entries, item

    def __iter__(self) -> Iterator[object]:
        return (self._item(key) for key in self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _constant(key: Hashable) -> Hashable:
    return key if is_value(key) else give_up("a key that is not a constant")
