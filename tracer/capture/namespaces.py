"""Globals and attributes, each captured when it is first read."""

from __future__ import annotations

import copyreg
import operator
import types
from collections.abc import Callable
from typing import Any

from ..context import escaped
from ..places import Place
from .kinds import Missing
from .world import Recipe, World, current_world

# The interpreter and its tools look for these without asking `__missing__`.
_MODULE_NAMES = ("__builtins__", "__file__", "__loader__", "__name__", "__package__", "__spec__")


class Namespace(dict[str, Any]):
    """Holds the names that have been read or assigned so far."""

    store: Callable[..., None]
    delete: Callable[..., None]

    def __init__(self, world: World, original: Any, place: Place) -> None:
        super().__init__()
        self.world, self.original, self.place = world, original, place
        self.loaded: dict[str, Any] = {}

    def look_up(self, name: str) -> tuple[Any, Place]:
        """The original's value, or `Missing.NAME`, and where a call finds that."""
        raise NotImplementedError

    def __missing__(self, name: str) -> Any:
        if name not in self.loaded:
            if current_world() is not self.world:
                raise escaped()
            given, place = self.look_up(name)
            stand_in = self.world.capture(given, place)
            if given is not Missing.NAME:
                self.loaded[name] = self[name] = stand_in
                return stand_in
        raise KeyError(name)

    def changes(self, owner: object) -> list[Recipe]:
        kind, loaded = type(self), self.loaded
        stored = [name for name in self if loaded.get(name, Missing.NAME) is not self[name]]
        return [
            *(Recipe(kind.delete, (owner, name)) for name in loaded if name not in self),
            *(Recipe(kind.store, (owner, name, self[name])) for name in stored),
        ]


class Globals(Namespace):
    store, delete = operator.setitem, operator.delitem

    def look_up(self, name: str) -> tuple[Any, Place]:
        if name in self.original:
            return self.original[name], self.place.item(name)
        is_there = self.place.then(operator.contains, name)
        self.world.capture(False, is_there)
        return Missing.NAME, Place.of(Missing.NAME)


def globals_of(world: World, original: dict[str, Any]) -> Globals:
    place = Place.of(original)
    found = world.recall(original, place)
    if found and isinstance(found.stand_in, Globals):
        return found.stand_in
    names = Globals(world, original, place)
    names.loaded = {name: original[name] for name in _MODULE_NAMES if name in original}
    names.update(names.loaded)
    world.remember(names, original, place)
    world.watch(names, lambda: names.changes(names))
    return names


class Attributes(Namespace):
    """What an object holds, or inherits from its class without any code being run."""

    store, delete = object.__setattr__, object.__delattr__

    def look_up(self, name: str) -> tuple[Any, Place]:
        given = _stored(self.original, name)
        getter = _stored if given is Missing.NAME else object.__getattribute__
        return given, self.place.then(getter, name)

    def __missing__(self, name: str) -> Any:
        stand_in = super().__missing__(name)
        if not is_own(self.original, name):
            # What the class holds must not show in `vars`.
            del self[name], self.loaded[name]
        return stand_in


def _stored(thing: object, name: str) -> Any:
    try:
        return object.__getattribute__(thing, name)
    except AttributeError:
        return Missing.NAME


def is_own(thing: object, name: str) -> bool:
    is_slot = isinstance(in_class(type(thing), name), types.MemberDescriptorType)
    return is_slot or name in getattr(thing, "__dict__", ())


def own_attributes(thing: object) -> dict[str, Any]:
    """A copy of an object's `__dict__`, with the slots that are filled."""
    slots = copyreg._slotnames(type(thing))  # type: ignore[attr-defined]
    filled = {name: getattr(thing, name) for name in slots if hasattr(thing, name)}
    return {**getattr(thing, "__dict__", {}), **filled}


def in_class(cls: type, name: str) -> Any:
    """A class attribute as it is stored, before any `__get__`."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), Missing.NAME)
