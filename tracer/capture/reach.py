"""All that the user's code could read or change, when it runs as plain Python."""

from __future__ import annotations

import dis
import functools
import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Set
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...ir.types import Array
from .functions import contents_of, nested_codes
from .kinds import Missing, is_library, is_plain_class
from .namespaces import Globals, own_attributes
from .world import Captured, World

_ATOMS = {int, float, bool, str, complex, type(None), Missing}


def walk(
    roots: Iterable[Any], seen: dict[int, Any], leads_to: Callable[[Any], Iterable[Any]]
) -> None:
    """Add to `seen`, by their ids, the roots and all that they lead to."""
    pending = list(roots)
    while pending:
        thing = pending.pop()
        if type(thing) not in _ATOMS and id(thing) not in seen:
            seen[id(thing)] = thing
            pending += leads_to(thing)


class Key(NamedTuple):
    """An object by its id, or one name in the globals that have that id."""

    identity: int
    name: str | None = None


class Saved(NamedTuple):
    has_changed: Callable[[], bool]
    restore: Callable[[], object]


class Reach:
    """Saves each changeable thing that the roots lead to, other than through `passed_over`.

    Unless it `goes_outside`, it keeps to the containers and instances that were passed.
    """

    def __init__(
        self, roots: Iterable[Any], passed_over: Iterable[Any], goes_outside: bool
    ) -> None:
        self.saved: dict[Key, Saved] = {}
        self.library_objects: list[Any] = []
        self.has_users_code = False
        self._goes_outside = goes_outside
        walk(roots, {id(each): each for each in passed_over}, self._visit)

    def changed(self) -> list[Key]:
        return [key for key, saved in self.saved.items() if saved.has_changed()]

    def _visit(self, thing: Any) -> Iterable[Any]:
        """Save a thing, and give what it leads to."""
        kind = type(thing)
        if issubclass(kind, tuple | frozenset):
            return (*thing, kind)
        if issubclass(kind, list | deque | set | dict):
            self.saved[Key(id(thing))] = _saved_items(thing, items := _items(thing))
            return (*items, kind)
        if kind in (MethodType, BuiltinMethodType):
            return thing.__self__, getattr(thing, "__func__", None)
        if kind is functools.partial:
            return thing.func, *thing.args, *thing.keywords.values()
        if kind is FunctionType and not is_library(thing):
            self.has_users_code = True
            defaults = (*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values())
            outside = self._around(thing) if self._goes_outside else ()
            return *defaults, *(thing.__closure__ or ()), *outside
        if is_plain_class(kind) and not isinstance(thing, type):
            return *self._save_attributes(thing), kind
        if self._goes_outside:
            return self._visit_outside(thing)
        return (contents_of(thing),) if kind is CellType else ()

    def _visit_outside(self, thing: Any) -> Iterable[Any]:
        kind = type(thing)
        if kind is np.ndarray:
            if thing.flags.writeable and not thing.dtype.hasobject:
                self.saved[key_of(thing)] = _saved_array(_owner(thing))
            return ()
        if kind is CellType:
            return self._save_attributes(thing)
        if isinstance(thing, type):
            return () if is_library(thing) else (*self._save_attributes(thing), *thing.__bases__)
        if kind in (property, classmethod, staticmethod):
            return [getattr(thing, name, None) for name in ("fget", "fset", "__func__")]
        self.library_objects.append(thing)
        # A library's object may wrap a function, as `np.vectorize` and `LinearOperator` do.
        held = {} if kind is ModuleType else getattr(thing, "__dict__", {})
        return [*filter(callable, held.values()), kind]

    def _around(self, function: FunctionType) -> list[Any]:
        """A function's attributes and globals, and what it may name in the user's modules."""
        steps = [x for code in nested_codes(function.__code__) for x in dis.get_instructions(code)]
        own = {x.argval for x in steps if x.opname.endswith("_GLOBAL")}
        attributes = {x.argval for x in steps if x.opname.endswith(("_ATTR", "_METHOD"))}
        found = list(self._save_attributes(function))
        slots = [(function.__globals__, name) for name in own]
        while slots:
            space, name = slots.pop()
            if (key := Key(id(space), name)) not in self.saved:
                self.saved[key] = _saved_global(space, name)
            if type(held := space.get(name)) is not ModuleType:
                found.append(held)
            elif not is_library(held) and not any(held is each for each in found):
                found.append(held)
                slots += [(vars(held), attribute) for attribute in attributes]
        return found

    def _save_attributes(self, owner: Any) -> Iterable[Any]:
        base: Any = type if isinstance(owner, type) else object
        store, delete = (functools.partial(f, owner) for f in (base.__setattr__, base.__delattr__))
        self.saved[Key(id(owner))] = _saved_names(lambda: _attributes(owner), store, delete)
        return _attributes(owner).values()


def keys_of(captured: Captured) -> set[Key]:
    """What a trace has read or assigned by way of a stand-in."""
    if type(captured.stand_in) is Globals:
        return {Key(id(captured.original), name) for name in captured.stand_in}
    return {key_of(captured.original)}


def assigned_among(world: World, keys: Set[Key]) -> str | None:
    """Words for one of these whose stand-in has been changed, while the original has not."""
    for captured, changes in world.watched:
        for recipe in changes() if keys_of(captured) & keys else ():
            if type(captured.stand_in) is not Globals:
                return f"a {type(captured.original).__name__}"
            if Key(id(captured.original), name := recipe.parts[1]) in keys:
                return f"`{name}`"
    return None


def key_of(thing: object) -> Key:
    """Views have the key of their base."""
    return Key(id(_owner(thing) if type(thing) is np.ndarray else thing))


def _owner(array: Array) -> Array:
    return array.base if type(array.base) is np.ndarray else array


def _saved_array(array: Array) -> Saved:
    before = array.copy("K")
    return Saved(lambda: array.tobytes() != before.tobytes(), lambda: np.copyto(array, before))


def _items(container: Any) -> tuple[Any, ...]:
    return (*container, *container.values()) if isinstance(container, dict) else tuple(container)


def _saved_items(container: Any, before: tuple[Any, ...]) -> Saved:
    copy = dict(container) if isinstance(container, dict) else before

    def has_changed() -> bool:
        pairs = itertools.zip_longest(before, _items(container), fillvalue=Missing.NAME)
        return any(itertools.starmap(operator.is_not, pairs))

    def restore() -> None:
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(copy)

    return Saved(has_changed, restore)


def _attributes(owner: Any) -> dict[str, Any]:
    if type(owner) is CellType:
        return {} if (held := contents_of(owner)) is Missing.NAME else {"cell_contents": held}
    return own_attributes(owner)


def _saved_global(space: dict[str, Any], name: str) -> Saved:
    return _saved_names(
        lambda: {name: space[name]} if name in space else {}, space.__setitem__, space.__delitem__
    )


def _saved_names(
    read: Callable[[], dict[str, Any]],
    store: Callable[[str, Any], None],
    delete: Callable[[str], None],
) -> Saved:
    before = read()

    def changed() -> list[str]:
        now, absent = read(), Missing.NAME
        # `copyreg` notes a class's slots in the class.
        names = (before.keys() | now.keys()) - {"__slotnames__"}
        return [name for name in names if before.get(name, absent) is not now.get(name, absent)]

    def restore() -> None:
        for name in changed():
            if name in before:
                store(name, before[name])
            else:
                delete(name)

    return Saved(lambda: bool(changed()), restore)
