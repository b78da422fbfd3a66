"""Pools, the columns that they have, and the references and lists that lead into them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, NoReturn, Protocol, Self, cast

import numpy as np

from ....ir.core import Value
from ....ir.sizes import Size, product
from ...arrays.values import Storage, TracedArray, Undecided, as_size, python_int
from ...capture import Instance, Recipe, is_captured
from ...context import current_trace
from ...outputs import recipe_for
from ...pooling import give_up
from ...restart import is_marked, restart
from ..items import Items, is_numeric, plain
from ..scalars import python_bool, type_of
from ..state import Holder, Lazy, reachable, staging
from .buffers import index_at, vector_of
from .moving import forwarded, mark_moved, replace_everywhere

# The key of a pool's number of objects.
COUNT = object()
ONE_POOL = "all objects of a type go to the same pool"
# Nothing is freed before its pool is. With this many elements in one, Python takes over.
_MOST_ELEMENTS = 2**27


class Source(Protocol):
    """The objects from outside that a pool begins with."""

    count: Size

    def column(self, key: Hashable) -> object:
        """Raises `KeyError` if they have no such field."""

    def keys(self) -> tuple[Hashable, ...]: ...


class Pool(Lazy):
    """The columns, by their keys. Those of objects from outside are loaded as they are needed."""

    # The subclass for each type of object. That for `object` takes instances.
    classes: ClassVar[dict[type, type[Pool]]] = {}

    def __init__(self, kind: type, source: Source | None = None) -> None:
        super().__init__()
        self.kind, self.source, self.objects = kind, source, Objects(self)
        self[COUNT], staging().has_pools = python_int(source.count if source else 0), True
        self.loaded |= self if source else {}

    @staticmethod
    def of(kind: type, source: Source | None = None) -> Pool:
        return next(Pool.classes[x] for x in kind.__mro__ if x in Pool.classes)(kind, source)

    def __missing__(self, key: Hashable) -> object:
        if COUNT not in self:
            give_up("a use of objects that have been moved to another list")
        if self.source is None:
            raise KeyError(key)
        self.loaded[key] = self[key] = column = self.source.column(key)
        return column

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        if self.source:
            give_up("a deep copy of a list from outside")
        memo[id(self)] = made = type(self)(self.kind)
        made.update({key: copy.deepcopy(x, memo) for key, x in self.items() if key is not COUNT})
        made[COUNT] = self[COUNT]
        return made

    @property
    def count(self) -> Size:
        return as_size(self[COUNT])

    def is_changed(self, key: Hashable) -> bool:
        return key in self and self[key] is not self.loaded.get(key)

    @property
    def has_changes(self) -> bool:
        return any(map(self.is_changed, self))

    def item(self, handle: Size) -> object:
        raise NotImplementedError

    def contents_of(self, thing: object) -> object:
        """What `add` needs of an object, taken before that is moved."""
        raise NotImplementedError

    def add(self, held: Sequence[object]) -> None:
        """Lengthen the columns by the contents of some objects."""
        raise NotImplementedError

    def add_pool(self, other: Pool) -> None:
        """Lengthen the columns by those of another pool."""
        raise NotImplementedError

    def overwrite(self, handle: Size, held: object) -> Size | None:
        """Put an object's contents in the place of garbage. Gives its handle, if this can."""
        return None

    def leads_here(self, thing: object) -> bool:
        if issubclass(type(thing), tuple):
            return (place := place_of(thing)) is not None and place[0] is self
        return isinstance(thing, Reference | Members) and thing.pool is self

    def recipe(self) -> Recipe:
        """How a call makes a list of all the objects, and updates those from outside."""
        raise NotImplementedError

    def by_value(self, handles: TracedArray) -> Items:
        """Copies of some of the objects, for NumPy to make an array of."""
        give_up("an array of objects")

    def numbers(self) -> Items | None:
        """The buffers of the numbers that `by_value` would give."""
        return None

    def adopt(self, things: Sequence[object]) -> list[object]:
        """Move objects here. Gives what stands for them from now on."""
        first, held = self.count, list(map(self._taken, things))
        self.add(held)
        if self.count != first:
            give_up("an object that holds the like of itself")
        self[COUNT] = python_int(first + len(things))
        return self._moved(things, [first + k for k in range(len(things))])

    def replace(self, column: Members, index: Size, thing: object) -> Members:
        """Assign a new object to a column that holds none twice, with no garbage if possible."""
        others = (each for each in reachable().values() if each is not column)
        old = index_at(column.handles, index)
        handle = (
            None if any(map(self.leads_here, others)) else self.overwrite(old, self._taken(thing))
        )
        if handle is None:
            return column.with_item(index, thing)
        (item,) = self._moved([thing], [handle])
        return column if handle == old else column.with_item(index, item)

    def _taken(self, thing: object) -> object:
        if type_of(thing) is not self.kind or is_captured(thing):
            give_up("a list of unlike objects, or one of objects from outside")
        return self.contents_of(thing)

    def _moved(self, things: Sequence[object], handles: Sequence[Size]) -> list[object]:
        items = list(map(self.item, handles))
        for thing, item in zip(things, items, strict=True):
            mark_moved(thing, item)
        replace_everywhere(dict(zip(map(id, things), items, strict=True)))
        return items

    def absorb(self, other: Pool) -> Size:
        """Move all of another pool's objects here. Gives what to add to their handles."""
        if other.source or other.kind is not self.kind:
            give_up("a list of objects from several lists")
        first, total = self.count, self.count + other.count
        self.add_pool(other)
        self[COUNT] = python_int(total)
        for storage in (each for each in other.values() if type(each) is Storage):
            mark_moved(storage, None)
        other.clear()
        return first

    def bound_garbage(self) -> None:
        trace, columns = current_trace(), (x for x in self.values() if isinstance(x, Items))
        buffers = [b for x in columns for b in (x.handles if type(x) is Members else x).buffers]
        buffers += [each.value for each in self.values() if type(each) is Storage]
        size = sum(product(each.shape) for each in buffers)
        message = "compiled code has kept too many objects that were put in a list"
        trace.assume(trace.compare(size, "LE", _MOST_ELEMENTS), message)


class Objects:
    """Stands for the list of all of a pool's objects, which a call makes at most once."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool


class Reference(Holder, Undecided):
    """One of a pool's objects."""

    def __init__(self, pool: Pool, handle: Size) -> None:
        self.pool, self.handle = pool, handle

    def parts(self) -> tuple[Pool]:
        return (self.pool,)

    def _refuse(self, *_: object) -> NoReturn:
        give_up(f"this use of a {self.pool.kind.__name__}")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse
    __repr__ = __array__ = __deepcopy__ = __delitem__ = _refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __or__ = __ror__ = _refuse


def reference_of(thing: object) -> Reference | None:
    """For a list, a dict or an instance that is in a pool."""
    held = thing.names if type(thing) is Instance else thing
    return held if issubclass(type(held), Reference) else None  # type: ignore[return-value]


def place_of(thing: object) -> tuple[Pool, Size] | None:
    """The pool and the handle of an object, which may be an array too."""
    if (found := reference_of(thing)) is not None:
        return found.pool, found.handle
    if issubclass(type(thing), tuple) and (taken := staging().pooled_tuples.get(id(thing))):
        return cast("tuple[Pool, Size]", taken[1:])
    if type(thing) is TracedArray and isinstance(pool := thing.storage.pool, Pool):
        handle = next(iter(getattr(thing.view_of_storage.last, "starts", ())), 0)
        whole = pool.item(handle)
        assert isinstance(whole, TracedArray)
        if thing.is_scalar or thing.view_of_storage.last != whole.view_of_storage.last:
            give_up("a part of an array that is in a list")
        view = thing.view_of_storage
        if view.steps or view.lenses or view.is_read_only:
            give_up("a view of an array that is in a list")
        return pool, handle
    return None


class Members(Items, Holder):
    """What a list of a pool's objects holds. It has no `form` or `buffers` for others to read."""

    def __init__(self, pool: Pool, handles: Items) -> None:
        self.pool, self.handles, self.length = pool, handles, handles.length

    def parts(self) -> tuple[Pool, Items]:
        return self.pool, self.handles

    def __getattr__(self, name: str) -> NoReturn:
        if name not in ("form", "buffers"):
            raise AttributeError(name)
        self.needs_python("this use of a list")

    def __deepcopy__(self, memo: object) -> Members:
        assert isinstance(memo, dict)
        return Members(copy.deepcopy(self.pool, memo), self.handles)

    def needs_python(self, what: str) -> NoReturn:
        give_up(what)

    def fetched(self, index: Size) -> object:
        return self.pool.item(index_at(self.handles, index))

    def with_item(self, index: Size, item: object) -> Members:
        return Members(self.pool, self.handles.with_item(index, self._handle_of(item)))

    def appended(self, item: object) -> Members:
        return Members(self.pool, self.handles.appended(self._handle_of(item)))

    def _handle_of(self, item: object) -> object:
        if (place := place_of(item := resolved(item))) is None:
            self.pool.bound_garbage()
            place = place_of(*self.pool.adopt([item]))
        assert place is not None
        pool, handle = place
        if pool is not self.pool:
            several_pools(pool.kind)
        return python_int(handle)


def are_one(left: object, right: object) -> bool | Value | None:
    """`left is right`, if either is in a pool. Guards keep all other objects out of the pools."""
    if TracedArray in (type(left), type(right)):
        is_pooled = any(
            type(x) is TracedArray and x.storage.pool is not None for x in (left, right)
        )
        is_open = is_pooled and left is not right and type(left) is type(right)
        return give_up("`is` between arrays in a list") if is_open else None
    one, other = reference_of(resolved(left)), reference_of(resolved(right))
    if one is None or other is None:
        return None if one is other else False
    if one.pool is not other.pool or type_of(left) is not type_of(right):
        return False
    return one.handle == other.handle or current_trace().compare(one.handle, "EQ", other.handle)


def is_same_item(left: object, right: object) -> object:
    """The test of identity with which a container's comparisons begin, as far as that is known."""
    return left is right or python_bool(are_one(left, right) or False)


def resolved(thing: object) -> object:
    return forwarded(plain(thing))


def on_buffers(items: Items, change: Callable[[Items], Items]) -> Items:
    """Rearrange items, whether they are values or handles."""
    return Members(items.pool, change(items.handles)) if type(items) is Members else change(items)


def resized(items: Items, length: Size) -> Items:
    return on_buffers(items, lambda each: dataclasses.replace(each, length=length))


def by_value(items: Items) -> Items:
    """With copies in place of any objects that are in a pool."""
    return items.pool.by_value(vector_of(items.handles)) if type(items) is Members else items


def pool_of(items: object) -> Pool | None:
    return items.pool if type(items) is Members else None


def is_poolable(thing: object) -> bool:
    kind = type(thing := resolved(thing))
    if kind is TracedArray:
        return type_of(thing) is np.ndarray
    if issubclass(kind, tuple):
        return not is_numeric(thing)
    return kind in (list, dict, Instance) or issubclass(kind, Reference)


def several_pools(kind: type) -> NoReturn:
    """Objects from two pools have met in one list."""
    if not is_marked((ONE_POOL, kind)):
        restart((ONE_POOL, kind))
    give_up("a list of objects from several lists")


@recipe_for.register(Objects)
def _objects_recipe(made: Objects) -> Recipe:
    if COUNT not in made.pool:
        give_up("a use of objects that have been moved to another list")
    return made.pool.recipe()


@recipe_for.register(Members)
def _members_recipe(made: Members) -> Recipe:
    return Recipe(_objects_at, (vector_of(made.handles), made.pool.objects))


def _objects_at(
    handles: np.ndarray[tuple[int], np.dtype[np.int64]], objects: list[object]
) -> object:
    """Within an option that is not chosen, the handles are junk."""
    is_junk = handles.size and not 0 <= handles.min() <= handles.max() < len(objects)
    return [] if is_junk else list(map(objects.__getitem__, handles.tolist()))


def member_recipe(pool: Pool, handle: Size) -> Recipe:
    return Recipe(_object_at, (pool.objects, python_int(handle)))


def _object_at(objects: list[object], handle: int) -> object:
    """Within an option that is not chosen, the handle is junk."""
    return objects[handle] if 0 <= handle < len(objects) else None
