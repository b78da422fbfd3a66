"""Everything that Python code can change, saved before a region is traced and put back after."""

from __future__ import annotations

import builtins
import enum
import functools
import gc
import operator
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, MappingView
from contextlib import contextmanager
from dataclasses import field
from types import BuiltinMethodType, CellType, MethodType, MethodWrapperType
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from ...ir.core import Op, Value
from ...ir.sizes import Size, Symbol, symbols_in
from ...ir.support.records import entity
from ..arrays.values import ArrayLike, Storage, Traced, TracedArray
from ..arrays.views import View
from ..capture import Instance
from ..capture.kinds import Missing, is_stand_in
from ..capture.namespaces import Namespace, contents_of
from ..capture.world import Captured, current_world
from ..context import current_trace
from ..errors import refusal
from ..pooling import Candidate, want_pool
from .set_orders import set_orders

T = TypeVar("T")
_ATOMS = {int, float, bool, str, complex, type(None), Missing}
_WRAPPERS = (functools.partial, Iterator, MappingView)
_WITHOUT_PARTS = {dict, list}
_Entries: TypeAlias = dict[Hashable, object]
# What a container or an object holds, and that or the tensor in an array's storage.
Held: TypeAlias = _Entries | tuple[object, ...]
Contents: TypeAlias = Held | Value
_Contents = TypeVar("_Contents", bound=Contents | None)


class Dead(enum.Enum):
    """The value of something that nothing will read."""

    VALUE = enum.auto()


class Variables(dict[str, object]):
    """A call's variables. One that is unbound is `Missing.NAME`, and one that is dead is absent."""


class Lazy(dict[Hashable, object]):
    """A dict whose entries may be read from outside, into `loaded` too, when first needed."""

    def __init__(self) -> None:
        self.loaded: _Entries = {}


class Scoped:
    """Its attributes can be set for the length of a `with`."""

    @contextmanager
    def setting(self, name: str, value: object) -> Iterator[None]:
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)


class Holder:
    """An immutable object of the interpreter's, through which other objects can be reached."""

    def parts(self) -> Iterable[object]:
        return vars(self).values()

    def name_in(self, snapshot: Snapshot) -> Hashable:
        """If this was made in a region but holds nothing from it, what its equals there share."""
        return None


class Link(NamedTuple):
    """While `is_active` holds, `merged` stands for the same memory as `view` of `source`.

    Without a view, the two overlap in a way that is not known.
    """

    merged: Storage
    source: Storage
    view: View | None
    is_active: Value


@entity
class Staging(Scoped):
    """What the interpreter keeps for one trace."""

    roots: list[object] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    links: tuple[Link, ...] = ()
    # Arrays of which a buffered list holds a copy, with the lines that put them there.
    listed: dict[Storage, frozenset[Hashable]] = field(default_factory=dict)
    # Likewise lists and dicts, by their ids, with what they held when they were copied.
    listed_containers: dict[int, tuple[object, Contents | None]] = field(default_factory=dict)
    # The lines that fill the lists out of which arrays have been taken.
    taken_lines: frozenset[Hashable] = frozenset()
    is_in_loop: bool = False
    # Whether this pass over a loop's body is only to learn what it changes.
    is_probing: bool = False
    # How many more passes than usual each loop has needed for its types to settle.
    further_passes: dict[Hashable, int] = field(default_factory=dict)
    # How many copies of the present statement unrolling has made.
    copies: int = 1
    # Whether the items of a generator are wanted one by one, by code that is not interpreted.
    must_unroll: bool = False
    # Whether arrays of different memory orders stay apart where paths meet, or become one in C's.
    keeps_orders: bool = True
    captured_count: int = 0
    # How many insertions into hash tables have been traced.
    insertions: int = 0
    # The iterators that have been gone through, by their ids.
    used: dict[int, object] = field(default_factory=dict)
    # The tuples, slices and views that joins have made, by their ids.
    remade: dict[int, object] = field(default_factory=dict)
    # Where in buffered lists each array has been put, and whether by more than a probing pass.
    placed: dict[Storage, dict[Hashable, bool]] = field(default_factory=dict)
    # The lines that put in a list an array whose copy could not stand for it after the call.
    inexact_lines: frozenset[Hashable] = frozenset()
    has_pools: bool = False
    # The plain lists that could have been pooled, in the order in which they were met.
    unpooled: list[Candidate] = field(default_factory=list)
    # The tuples that have been taken out of pools, by their ids, with their pools and handles.
    pooled_tuples: dict[int, tuple[object, object, Size]] = field(default_factory=dict)
    # What is in the storages of the arrays that have been moved to pools.
    moved_values: set[Value] = field(default_factory=set)

    @contextmanager
    def holding(self, *objects: object) -> Iterator[None]:
        """Keep these alive to the end of the block, and what is evaluated in it no longer."""
        count = len(self.roots)
        self.roots += objects
        try:
            yield
        finally:
            del self.roots[count:]

    def check_listed(self) -> None:
        for thing, held in self.listed_containers.values():
            if not is_unchanged(held, contents(thing)):
                raise changed_item(thing)

    def all_roots(self) -> list[object]:
        return [*self.roots, *(each.stand_in for each in current_world().captured)]

    def notice_captures(self) -> None:
        """An object that is first read within a region was there before it."""
        captured = cast("Collection[Captured]", current_world().captured)
        if self.snapshots and len(captured) > self.captured_count:
            new = [each.stand_in for each in list(captured)[self.captured_count :]]
            for snapshot in self.snapshots:
                snapshot.add(new)
        self.captured_count = len(captured)


def changed_item(thing: object) -> Exception:
    want_pool(type(thing))
    return refusal(
        "a list or dict may change after it was put in a list that grows at run time",
        "Fill it before appending it, or append a copy.",
    )


def staging() -> Staging:
    return current_trace().part(Staging)


def remade(thing: T) -> T:
    """Note an object that may be any of several in Python."""
    staging().remade[id(thing)] = thing
    return thing


def note_advanced(*roots: object) -> None:
    """Note that iterators have been taken further than they are on some path, or in Python."""
    seen: dict[int, object] = {}
    reach(roots, seen, lambda thing: items_in(contents(thing)))
    staging().used |= {key: each for key, each in seen.items() if is_native_iterator(each)}


def is_native_iterator(thing: object) -> bool:
    return issubclass(type(thing), Iterator) and not is_stand_in(type(thing))


def contents(thing: object) -> Contents | None:
    """A copy of what a mutable object holds. Goes by `type`, since stand-ins fool `isinstance`."""
    kind = type(thing)
    if type(thing) is Storage:
        return thing.value
    if issubclass(kind, dict):
        # Every module leads to the builtins, which would be most of each snapshot.
        return None if thing is vars(builtins) else dict(cast(_Entries, thing))
    if kind in (list, set, deque):
        return tuple(cast("Iterable[object]", thing))
    return {"cell_contents": contents_of(thing)} if type(thing) is CellType else None


def fill(thing: object, held: Contents) -> None:
    """The inverse of `contents`."""
    if isinstance(held, Value):
        cast(Storage, thing).value = held
    elif isinstance(held, tuple):
        items = cast("list[object] | deque[object] | set[object]", thing)
        items.clear()
        if isinstance(items, set):
            items.update(set_orders().in_order(items, held))
        else:
            items.extend(held)
    elif issubclass(type(thing), dict):
        (entries := cast(_Entries, thing)).clear()
        entries.update(completed(thing, held))
    else:
        cast(CellType, thing).cell_contents = held["cell_contents"]


def completed(thing: object, held: _Contents) -> _Contents:
    """Earlier contents, with the names that have been captured since."""
    if isinstance(held, dict) and issubclass(type(thing), (Namespace, Lazy)):
        return cast(_Contents, cast(Namespace, thing).loaded | held)
    return held


def items_in(held: Contents | None) -> Iterable[object]:
    return held.values() if type(held) is dict else held if type(held) is tuple else ()


def fixed_parts(thing: object) -> Iterable[object]:
    """What an object refers to for as long as it lasts."""
    kind = type(thing)
    if issubclass(kind, Traced):
        array = cast(TracedArray, thing)
        is_array = issubclass(kind, TracedArray) and array.python_type is np.ndarray
        return (array.storage,) if is_array else ()
    if type(thing) is Storage:
        return () if thing.pool is None else (thing.pool,)
    if kind in _WITHOUT_PARTS:
        return ()
    if issubclass(kind, tuple):
        return tuple(cast("Iterable[object]", thing))
    if issubclass(kind, Holder):
        return cast(Holder, thing).parts()
    if issubclass(kind, ArrayLike):
        return tuple(vars(thing).values())
    if issubclass(kind, Instance):
        return cast(Instance, thing).names, vars(thing).get("wrapped")
    if issubclass(kind, (MethodType, BuiltinMethodType, MethodWrapperType)):
        return (cast(MethodType, thing).__self__,)
    if issubclass(kind, _WRAPPERS):
        return _referents(thing)
    return (vars(thing),) if issubclass(kind, BaseException) else ()


def _referents(thing: object) -> list[object]:
    """Leaves out a generator's real globals."""
    parts = gc.get_referents(thing)
    return [each for each in parts if type(each) is not dict or "__builtins__" not in each]


def reach(
    roots: Iterable[object], seen: dict[int, object], inside: Callable[[object], Iterable[object]]
) -> None:
    """Add to `seen` all that the roots lead to. `inside` gives what a mutable object holds."""
    pending = list(roots)
    while pending:
        if type(thing := pending.pop()) not in _ATOMS and id(thing) not in seen:
            seen[id(thing)] = thing
            pending += (*fixed_parts(thing), *inside(thing))


def reachable() -> dict[int, object]:
    seen: dict[int, object] = {}
    reach(staging().all_roots(), seen, lambda thing: items_in(contents(thing)))
    return seen


def is_unchanged(before: Contents | None, now: Contents | None) -> bool:
    if not isinstance(before, (dict, tuple)) or not isinstance(now, (dict, tuple)):
        return before is now
    same_keys = list(before) == list(now) if type(before) is dict else len(before) == len(now)
    return same_keys and all(map(operator.is_, items_in(before), items_in(now)))


@entity
class Edge:
    """The state at the end of one path through a region: the objects that differ from its start."""

    changed: dict[int, Contents]
    links: tuple[Link, ...]
    # A path that ends in an error leaves nothing behind but its writes to the caller's arrays.
    has_raised: bool = False
    # The ops with which a join has lengthened the path.
    last_ops: list[Op] = field(default_factory=list)


class Snapshot:
    """The state at the start of a region. Any object that is not in it was made in the region."""

    def __init__(self) -> None:
        self.objects: dict[int, object] = {}
        self.saved: dict[int, Contents] = {}
        self.links = staging().links
        self._first_new_symbol = hash(Symbol())
        staging().notice_captures()
        self.add(staging().all_roots())

    def add(self, roots: Iterable[object]) -> None:
        def save(thing: object) -> Iterable[object]:
            if (held := contents(thing)) is not None:
                self.saved[id(thing)] = held
            return items_in(held)

        reach(roots, self.objects, save)

    @contextmanager
    def open(self) -> Iterator[Snapshot]:
        with staging().setting("snapshots", [*staging().snapshots, self]):
            yield self

    def can_see(self, *sizes: Size) -> bool:
        """Whether the sizes mean something outside the region."""
        examples = current_trace().facts.examples
        return all(hash(s) < self._first_new_symbol or s in examples for s in symbols_in(*sizes))

    def rewind(self) -> Edge:
        """Put everything back, and say what it had become."""
        staging().notice_captures()
        edge = Edge({}, staging().links)
        for key, before in self.saved.items():
            thing = self.objects[key]
            now = contents(thing)
            assert now is not None
            if not is_unchanged(before, now) and not _has_only_loaded(thing, before, now):
                edge.changed[key] = now
                fill(thing, before)
        staging().links = self.links
        return edge

    def advance(self, edge: Edge) -> None:
        """Undo `rewind`."""
        for key, held in edge.changed.items():
            fill(self.objects[key], held)
        staging().links = edge.links


def _has_only_loaded(thing: object, before: Contents, now: Contents) -> bool:
    is_lazy = issubclass(type(thing), (Namespace, Lazy))
    if not (is_lazy and type(before) is dict and type(now) is dict):
        return False
    expected = completed(thing, before)
    return all(now.get(name, Missing.NAME) is expected.get(name) for name in expected | now)


def prepare_store(names: Mapping[str, object], name: str) -> None:
    """Capture what a store in a region replaces, since the region may not run."""
    if staging().snapshots and issubclass(type(names), Namespace) and name not in names:
        try:
            names[name]
        except KeyError:
            return
        finally:
            staging().notice_captures()
