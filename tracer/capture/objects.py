"""Stand-ins for the user's objects, functions and modules, and for what is opaque."""

from __future__ import annotations

from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..errors import unmodelled
from ..places import Place
from .kinds import in_class, is_value
from .namespaces import Attributes, Cells, Fields, globals_of
from .world import World


class Instance:
    """An object of a plain class, whether or not the traced function has made it.

    `python/objects.py` gives it its behaviour, by interpreting the class's code.
    """

    def __init__(self, python_type: type, names: Fields) -> None:
        self.python_type, self.names = python_type, names


class Wrapper(Instance):
    """A jitted function, or another wrapper whose calls are just those of `wrapped`."""

    wrapped: object
    error_state: np.errstate | None


class Function(Instance):
    """One of the user's functions. Closures of one definition share a version."""

    def __init__(self, world: World, original: FunctionType, place: Place) -> None:
        super().__init__(FunctionType, Attributes(world, original, place))
        self._world, self._original, self._place = world, original, place
        self.code, self.globals = original.__code__, original.__globals__
        cells = original.__closure__ or ()
        at = Place.of(cells) if place.is_fixed else place.attribute("__closure__")
        self.cells = Cells(self.code.co_freevars, cells, at)
        # Each default is captured only if a call leaves its argument out.
        self.defaults = tuple(map(Default, range(len(original.__defaults__ or ()))))
        self.keyword_defaults = {name: Default(name) for name in original.__kwdefaults__ or ()}

    def default(self, key: int | str) -> object:
        world, original = self._world, self._original
        if isinstance(key, str):
            at = self._place.attribute("__kwdefaults__").item(key)
            return world.capture((original.__kwdefaults__ or {})[key], at)
        defaults, at = original.__defaults__ or (), self._place.attribute("__defaults__")
        given = defaults[key]
        if at.is_in_argument or world.history.has_changed(at, "id", id(defaults)):
            world.expect_equal(at.then(len), len(defaults))
            return world.capture(given, at.item(key))
        world.expect(at, defaults)
        if is_value(given):
            return world.note_reading(given, given, Place.of(given))
        return world.capture(given, Place.of(given))


def capture_function(world: World, given: FunctionType, place: Place) -> Instance:
    function = watched(world, Function(world, given, place), given, place)
    world.expect(place.attribute("__code__"), given.__code__)
    if not place.is_fixed:
        world.expect(place.attribute("__globals__"), given.__globals__)
    return function


class Default:
    """Marks a parameter that a call has left to its default."""

    def __init__(self, key: int | str) -> None:
        self.key = key


def capture_object(world: World, given: object, place: Place) -> Instance:
    names = Attributes(world, given, place)
    return watched(world, Instance(type(given), names), given, place)


def watched(world: World, stand_in: Instance, given: object, place: Place) -> Instance:
    names = stand_in.names
    assert isinstance(names, Attributes)
    world.expect_type(place, given)
    world.watch(world.remember(stand_in, given, place), lambda: names.changes(stand_in))
    return stand_in


def capture_module(world: World, given: ModuleType, place: Place) -> Instance:
    """It shares its names with the functions of the module."""
    world.expect(place, given)
    module = Instance(ModuleType, globals_of(world, vars(given)))
    return world.remember(module, given, Place.of(given))


class Opaque:
    """An object that is not modelled. It can be passed along and stored, and little else.

    It may be another object in each call: of the same type, if it `is_typed`. `why` and `advice`
    are for the break that a use of it causes. `python/opaque.py` has the uses that cause none.
    """

    def __init__(self, example: Any, place: Place, why: str, advice: str, is_typed: bool) -> None:
        self.example, self.place, self.is_typed = example, place, is_typed
        self.why, self.advice = why, advice

    @property
    def python_type(self) -> type:
        kind = type(self.example)
        is_honest = in_class(kind, "__class__") is vars(object)["__class__"]
        if not self.is_typed or not is_honest or kind.__module__ == "weakref":
            raise unmodelled(self.why, self.advice)
        return kind
