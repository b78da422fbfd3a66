"""Everything that Python code can change, saved before a region is traced and put back after."""

from __future__ import annotations

import builtins
import copyreg
import enum
import functools
import gc
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, MappingView
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import field
from types import BuiltinMethodType, CellType, MethodType
from typing import Any, NamedTuple

import numpy as np

from ...ir.core import Location, Value
from ...ir.records import entity
from ...ir.sizes import Size, Symbol, symbols_in
from ..arrays.values import ArrayLike, Storage, Traced, TracedArray
from ..arrays.views import View
from ..capture import Mirrored, MirroredModule
from ..capture.functions import contents_of
from ..capture.kinds import Missing, is_plain_class
from ..capture.namespaces import Namespace
from ..capture.reach import walk
from ..capture.world import current_world
from ..context import current_trace
from ..errors import refusal

_WRAPPERS = (MethodType, BuiltinMethodType, functools.partial, Iterator, MappingView)


class Dead(enum.Enum):
    """The value of something that nothing will read."""

    VALUE = enum.auto()


class Variables(dict[str, Any]):
    """A call's variables. One that is unbound is `Missing.NAME`, and one that is dead is absent."""


class Holder:
    """An immutable object of the interpreter's, through which other objects can be reached."""

    def parts(self) -> Iterable[Any]:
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
class Staging:
    """What the interpreter keeps for one trace."""

    roots: list[Any] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    links: tuple[Link, ...] = ()
    # Arrays of which a buffered list holds a copy, with the lines that put them there.
    listed: dict[Storage, frozenset[Location | None]] = field(default_factory=dict)
    # Likewise lists and dicts, by their ids, with what they held when they were copied.
    listed_containers: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    # The lines that fill the lists out of which arrays have been taken.
    taken_lines: frozenset[Location | None] = frozenset()
    is_in_loop: bool = False
    # Whether this pass over a loop's body is only to learn what it changes.
    is_probing: bool = False
    # How many copies of the present statement unrolling has made.
    copies: int = 1
    # Whether the items of a generator are wanted one by one, by code that is not interpreted.
    must_unroll: bool = False
    captured_count: int = 0

    @contextmanager
    def holding(self, *objects: Any) -> Iterator[None]:
        """Keep these alive to the end of the block, and what is evaluated in it no longer."""
        count = len(self.roots)
        self.roots += objects
        try:
            yield
        finally:
            del self.roots[count:]

    @contextmanager
    def setting(self, name: str, value: Any) -> Iterator[None]:
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)

    def check_listed(self) -> None:
        for thing, held in self.listed_containers.values():
            if not is_unchanged(held, contents(thing)):
                raise changed_item()

    def all_roots(self) -> list[Any]:
        return [*self.roots, *(each.stand_in for each in current_world().captured)]

    def notice_captures(self) -> None:
        """An object that is first read within a region was there before it."""
        captured: Any = current_world().captured
        if self.snapshots and len(captured) > self.captured_count:
            new = [each.stand_in for each in list(captured)[self.captured_count :]]
            for snapshot in self.snapshots:
                snapshot.add(new)
        self.captured_count = len(captured)


def changed_item() -> Exception:
    return refusal(
        "a list or dict may change after it was put in a list that grows at run time",
        "Fill it before appending it, or append a copy.",
    )


current_staging: ContextVar[Staging] = ContextVar("staging")


def staging() -> Staging:
    return current_staging.get()


def contents(thing: Any) -> Any:
    """A copy of what a mutable object holds: a tensor, a tuple or a dict. Otherwise None."""
    kind: Any = type(thing)
    if kind is Storage:
        return thing.value
    if issubclass(kind, dict):
        # Every module leads to the builtins, which would be most of each snapshot.
        return None if thing is vars(builtins) else dict(thing)
    if kind in (list, set, deque):
        return tuple(thing)
    if kind is CellType:
        return {"cell_contents": contents_of(thing)}
    slots = _slots(kind)
    return {name: getattr(thing, name, Missing.NAME) for name in slots} if slots else None


def fill(thing: Any, held: Any) -> None:
    """The inverse of `contents`."""
    kind: Any = type(thing)
    if kind is Storage:
        thing.value = held
    elif issubclass(kind, dict | list | set | deque):
        thing.clear()
        (thing.extend if kind in (list, deque) else thing.update)(completed(thing, held))
    else:
        for name, value in held.items():
            object.__setattr__(thing, name, value)
            if value is Missing.NAME:
                object.__delattr__(thing, name)


def completed(thing: Any, held: Any) -> Any:
    """Earlier contents, with the names that have been captured since."""
    return thing.loaded | held if issubclass(type(thing), Namespace) else held


@functools.lru_cache(maxsize=256)
def _slots(kind: type) -> list[str]:
    return copyreg._slotnames(kind) if is_plain_class(kind) else []  # type: ignore[attr-defined]


def items_in(held: Any) -> Iterable[Any]:
    return held.values() if type(held) is dict else held if type(held) is tuple else ()


def fixed_parts(thing: Any) -> Iterable[Any]:
    """What an object refers to for as long as it lasts."""
    kind: Any = type(thing)
    if issubclass(kind, Traced):
        is_array = issubclass(kind, TracedArray) and thing.python_type is np.ndarray
        return (thing.storage,) if is_array else ()
    if issubclass(kind, tuple):
        return tuple(thing)
    if issubclass(kind, Holder):
        return thing.parts()  # type: ignore[no-any-return]
    if issubclass(kind, ArrayLike):
        return tuple(vars(thing).values())
    if issubclass(kind, Mirrored | MirroredModule):
        return (object.__getattribute__(thing, "__dict__"),)
    if issubclass(kind, _WRAPPERS):
        is_method = issubclass(kind, MethodType | BuiltinMethodType)
        return (thing.__self__,) if is_method else _referents(thing)
    return (vars(thing),) if _has_attributes(kind) else ()


def _referents(thing: object) -> list[Any]:
    """Leaves out a generator's real globals."""
    parts = gc.get_referents(thing)
    return [each for each in parts if type(each) is not dict or "__builtins__" not in each]


@functools.lru_cache(maxsize=256)
def _has_attributes(kind: type) -> bool:
    return is_plain_class(kind) and kind.__dictoffset__ != 0


def reach(
    roots: Iterable[Any], seen: dict[int, Any], inside: Callable[[Any], Iterable[Any]]
) -> None:
    """Add to `seen` all that the roots lead to. `inside` gives what a mutable object holds."""
    walk(roots, seen, lambda thing: (*fixed_parts(thing), *inside(thing)))


def reachable() -> dict[int, Any]:
    seen: dict[int, Any] = {}
    reach(staging().all_roots(), seen, lambda thing: items_in(contents(thing)))
    return seen


def is_unchanged(before: Any, now: Any) -> bool:
    if isinstance(before, Value):
        return before is now
    same_keys = list(before) == list(now) if type(before) is dict else len(before) == len(now)
    return same_keys and all(map(operator.is_, items_in(before), items_in(now)))


@entity
class Edge:
    """The state at the end of one path through a region: the objects that differ from its start."""

    changed: dict[int, Any]
    links: tuple[Link, ...]
    # A path that ends in an error leaves nothing behind but its writes to the caller's arrays.
    has_raised: bool = False


class Snapshot:
    """The state at the start of a region. Any object that is not in it was made in the region."""

    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self.saved: dict[int, Any] = {}
        self.links = staging().links
        self._first_new_symbol = hash(Symbol())
        staging().notice_captures()
        self.add(staging().all_roots())

    def add(self, roots: Iterable[Any]) -> None:
        def save(thing: Any) -> Iterable[Any]:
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


def _has_only_loaded(thing: Any, before: Any, now: Any) -> bool:
    if not issubclass(type(thing), Namespace):
        return False
    expected = completed(thing, before)
    return all(now.get(name, Missing.NAME) is expected.get(name) for name in expected | now)


def prepare_store(names: Any, name: str) -> None:
    """Capture what a store in a region replaces, since the region may not run."""
    if staging().snapshots and issubclass(type(names), Namespace) and name not in names:
        try:
            names[name]
        except KeyError:
            return
        finally:
            staging().notice_captures()
