"""Guards, by value, on what the user's code may have read without a stand-in.

Code without source reads class attributes directly. Python itself calls the operators of objects
that the function has made, and a library's decorator calls what it wraps, with their real globals.
"""

from __future__ import annotations

import dis
import pickle
from types import FunctionType
from typing import Any

from ...ir.core import Location
from ..errors import refusal
from ..places import Path, Place
from .functions import contents_of, nested_codes
from .kinds import Missing, is_constant, is_library, is_value
from .namespaces import in_class
from .reach import Reach, assigned_among, key_of
from .world import World


def pin_unseen_reads(world: World) -> None:
    pins = _Pins(world)
    for function in world.wrapped:
        _refuse_missed_changes(world, function)
        pins.function(function)
    # A method that is pinned may name further attributes and classes.
    count = -1
    while count < len(pins.pinned):
        count = len(pins.pinned)
        for cls in list(pins.classes):
            pins.members(cls)


def _refuse_missed_changes(world: World, wrapped: FunctionType) -> None:
    """Unless it has a twin, it has seen nothing of what the trace did to the stand-ins."""
    if wrapped in world.functions:
        return
    keys, code = Reach([wrapped], (), goes_outside=True).saved.keys(), wrapped.__code__
    written = {key_of(each.memory) for each in world.inputs.arrays if each.is_written}
    if changed := "an array" if keys & written else assigned_among(world, keys):
        raise refusal(
            f"`{wrapped.__name__}` is called by its decorator, and misses a change to {changed}",
            "Pass it the value as an argument.",
            Location(code.co_filename, code.co_firstlineno),
        )


class _Pins:
    def __init__(self, world: World) -> None:
        self.world = world
        self.classes = dict.fromkeys(world.classes)
        self.pinned: set[Path] = set()
        self._functions = set(world.functions)
        self._names = {name for each in world.functions for name in _names_in(each)}

    def members(self, cls: type) -> None:
        for name in dir(cls):
            found = in_class(cls, name)
            is_function = isinstance(found, FunctionType)
            may_be_used = is_function if name.startswith("__") else name in self._names
            if may_be_used and not (is_function and found in self._functions):
                is_bound = isinstance(found, classmethod)
                place = Place.of(cls).then(in_class if is_bound else getattr, name)
                self._pin(found if is_bound else getattr(cls, name, None), place)

    def function(self, function: FunctionType) -> None:
        if function in self._functions or is_library(function):
            return
        self._functions.add(function)
        self._names.update(_names_in(function))
        space = function.__globals__
        for code in nested_codes(function.__code__):
            for instruction in dis.get_instructions(code):
                if instruction.opname == "LOAD_GLOBAL" and (name := instruction.argval) in space:
                    self._pin(space[name], Place.of(space).item(name), is_unseen=True)
        for cell in function.__closure__ or ():
            if (given := contents_of(cell)) is not Missing.NAME:
                self._pin(given, Place.of(cell).attribute("cell_contents"), is_unseen=True)

    def _pin(self, given: Any, place: Place, is_unseen: bool = False) -> None:
        """`is_unseen` says that a stand-in for the same place would not have been used."""
        world = self.world
        if place.path in self.pinned or (world.has_read(place) and not is_unseen):
            return
        self.pinned.add(place.path)
        code = given.fget if isinstance(given, property) else getattr(given, "__func__", given)
        if isinstance(code, FunctionType):
            self.function(code)
        if isinstance(given, type) and not is_library(given):
            self.classes[given] = None
        if is_constant(given) or is_value(given) or hasattr(type(given), "__get__"):
            world.expect(place, given)
            return
        try:
            world.expect_equal(place.then(pickle.dumps), pickle.dumps(given))
        except Exception:
            raise refusal(
                f"a class or its methods use a {type(given).__name__} whose changes cannot be seen",
                "Pass it as an argument.",
            ) from None


def _names_in(function: FunctionType) -> list[str]:
    return [name for code in nested_codes(function.__code__) for name in code.co_names]
