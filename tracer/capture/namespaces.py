"""Globals, attributes and cells, each captured when it is first read."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from types import CellType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from ..arrays.values import Undecided
from ..context import escaped
from ..places import Place
from .kinds import Missing, in_class
from .world import Recipe, World, current_world


class Fields(dict[str, Any]):
    """An object's attributes. Unlike a dict's entries, they may be added in any order."""

    python_type = dict
    # Whether the function has got hold of it as a dict, through `vars`.
    is_exposed = False


class Namespace(Fields):
    """Holds the names that have been read or assigned so far."""

    store: Callable[..., None]
    delete: Callable[..., None]

    def __init__(self, world: World, original: Any, place: Place) -> None:
        super().__init__()
        self.world, self.original, self.place = world, original, place
        self.loaded: dict[str, object] = {}

    def look_up(self, name: str) -> tuple[object, Place] | None:
        """The original's value, and where a call finds that. An absence is guarded."""
        raise NotImplementedError

    def __missing__(self, name: str) -> object:
        if name not in self.loaded:
            if current_world() is not self.world:
                raise escaped()
            if found := self.look_up(name):
                self.loaded[name] = self[name] = stand_in = self.world.capture(*found)
                return stand_in
        raise KeyError(name)

    def changes(self, owner: object) -> list[Recipe]:
        kind, loaded = type(self), self.loaded
        stored = [name for name in self if loaded.get(name, Missing.NAME) is not self[name]]
        return [
            *(Recipe(kind.delete, (owner, name)) for name in loaded if name not in self),
            *(Recipe(self._storing(name), (owner, name, self[name])) for name in stored),
        ]

    def _storing(self, name: str) -> Callable[..., None]:
        return type(self).store


class Globals(Namespace):
    store, delete = operator.setitem, operator.delitem

    def look_up(self, name: str) -> tuple[object, Place] | None:
        if name in self.original:
            return self.original[name], self.place.item(name)
        self.world.expect(self.place.then(operator.contains, name), False)
        return None


def globals_of(world: World, original: dict[str, Any]) -> Globals:
    place = Place.of(original)
    found = world.recall(original, place)
    if found and isinstance(found.stand_in, Globals):
        return found.stand_in
    if found:
        raise escaped()
    names = world.remember(Globals(world, original, place), original, place)
    world.watch(names, lambda: names.changes(names))
    return names


class Attributes(Namespace):
    """What an object holds itself, in its `__dict__` or in slots."""

    store, delete = object.__setattr__, object.__delattr__

    def look_up(self, name: str) -> tuple[object, Place] | None:
        if holds(self.original, name):
            getter = object.__getattribute__
            return getter(self.original, name), self.place.then(getter, name)
        if is_slot(in_class(type(self.original), name)):
            self.world.expect(self.place.then(holds, name), False)
        elif type(self.original).__dictoffset__:
            names = self.place.then(object.__getattribute__, "__dict__")
            self.world.expect(names.then(operator.contains, name), False)
        return None

    def _storing(self, name: str) -> Callable[..., None]:
        may_be_absent = isinstance(self[name], Undecided) or self[name] is Missing.NAME
        return _store_or_delete if may_be_absent else object.__setattr__

    def lacks(self, name: str) -> bool:
        """Whether the object has never had this name. The answer is not guarded."""
        return name not in self and name not in self.loaded and not holds(self.original, name)

    def load_all(self) -> None:
        """Take every name, in the original's order rather than that in which they were read."""
        slots = [name for name in dir(type(self.original)) if not name.startswith("__")]
        keys = tuple(vars(self.original)) if type(self.original).__dictoffset__ else ()
        if type(self.original).__dictoffset__:
            self.world.expect_equal(self.place.then(vars).then(tuple), keys)
        added = {name: self.pop(name) for name in list(self) if name not in keys}
        for name in (*keys, *(x for x in slots if is_slot(in_class(type(self.original), x)))):
            if name in self or (name not in (*self.loaded, *added) and self.look_up(name)):
                self[name] = self.pop(name, self[name])
        self.update(added)


def _store_or_delete(thing: object, name: str, value: object) -> None:
    if value is not Missing.NAME:
        object.__setattr__(thing, name, value)
    elif holds(thing, name):
        object.__delattr__(thing, name)


def is_slot(member: object) -> bool:
    return type(member) in (MemberDescriptorType, GetSetDescriptorType)


def holds(thing: object, name: str) -> bool:
    if not is_slot(member := in_class(type(thing), name)):
        return bool(type(thing).__dictoffset__) and name in vars(thing)
    try:
        member.__get__(thing)
    except AttributeError:
        return False
    return True


class Cells:
    """The variables that a real function shares with others. Each stand-in is a cell too."""

    def __init__(self, names: Sequence[str], cells: Sequence[CellType], place: Place) -> None:
        self._positions = {name: position for position, name in enumerate(names)}
        self._cells, self._place = cells, place
        self._stand_ins: dict[str, CellType] = {}

    @property
    def captured(self) -> list[CellType]:
        return list(self._stand_ins.values())

    def place_of(self, name: str) -> Place | None:
        if (position := self._positions.get(name)) is None:
            return None
        is_fixed = self._place.is_fixed
        return Place.of(self._cells[position]) if is_fixed else self._place.item(position)

    def get(self, name: str) -> CellType | None:
        if name not in self._stand_ins and (place := self.place_of(name)):
            cell, world = self._cells[self._positions[name]], current_world()
            found = world.recall(cell, place)
            self._stand_ins[name] = found.stand_in if found else _capture_cell(world, cell, place)
        return self._stand_ins.get(name)


def contents_of(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return Missing.NAME


def _capture_cell(world: World, cell: CellType, place: Place) -> CellType:
    stand_in, given = world.remember(CellType(), cell, place), contents_of(cell)
    at = place.then(contents_of) if given is Missing.NAME else place.attribute("cell_contents")
    stand_in.cell_contents = before = world.capture(given, at)

    def changes() -> list[Recipe]:
        now = contents_of(stand_in)
        return [] if now is before else [Recipe(fill_cell, (stand_in, now))]

    world.watch(stand_in, changes)
    return stand_in


def fill_cell(cell: CellType, value: object) -> None:
    cell.cell_contents = value
    if value is Missing.NAME:
        del cell.cell_contents
