"""The world as a traced function sees it.

Every object that the function reaches, through an argument, a global, a cell or an attribute, is
replaced by a stand-in, under guards that say for which calls that is right. The originals are left
alone. What the function does to the stand-ins is done to the originals by each call.
"""

from __future__ import annotations

import ctypes
import functools
import inspect
import operator
import os
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.types import Array
from ..arrays.values import TracedArray, python_int
from ..errors import refusal
from ..places import Place
from .containers import GrowingList, capture_dict, capture_list, capture_set, capture_tuple
from .foreign import ndarray_view
from .functions import capture_function
from .kinds import (
    Inlined,
    Missing,
    is_constant,
    is_dict,
    is_library,
    is_named_tuple,
    is_plain_class,
    is_value,
    only_sets_warnings,
)
from .namespaces import Globals, in_class, is_own
from .number_lists import NumberList
from .objects import Mirrored, MirroredModule, Opaque, capture_module, capture_object
from .pinning import pin_unseen_reads
from .world import Recipe, World, current_world

__all__ = [
    "GrowingList",
    "Inlined",
    "Mirrored",
    "MirroredModule",
    "NumberList",
    "Opaque",
    "Recipe",
    "World",
    "attribute",
    "attribute_of",
    "from_handle",
    "handle",
    "identical",
    "is_captured",
    "is_library",
    "mirror",
    "original",
    "outcome",
    "pin_unseen_reads",
    "set_attribute",
    "stand_in_for",
]

_INT64 = range(-(2**63), 2**63)


def stand_in_for(world: World, given: Any, place: Place) -> Any:
    kind = type(given)
    if kind is np.ndarray:
        return _capture_array(world, given, place)
    if (view := ndarray_view(given)) is not None:
        world.expect_type(place, given)
        return _capture_array(world, view(given), place.then(view))
    if issubclass(kind, np.ndarray):
        raise refusal(
            f"{kind.__name__} is a subclass of ndarray, whose own behaviour cannot be compiled",
            "Pass `np.asarray(x)`, if that has the same meaning.",
        )
    if _is_run_time_number(world, given, place):
        return world.inputs.scalar(given, place.term)
    if kind is tuple or is_named_tuple(given):
        return capture_tuple(world, given, place)
    if kind is list:
        return capture_list(world, given, place)
    if is_dict(given):
        return capture_dict(world, given, place)
    if kind is set:
        return capture_set(world, given, place)
    if kind is slice:
        return slice(*_parts(world, given, place, "start", "stop", "step"))
    if callable(given) and (function := _capture_callable(world, given, place)) is not None:
        return world.remember(function, given, place, shared=False)
    if kind is types.ModuleType and not is_library(given):
        return capture_module(world, given, place)
    if is_constant(given):
        world.expect(place, given)
        if isinstance(given, type):
            world.classes += [] if is_library(given) else [given]
        elif callable(given) and isinstance(inner := inspect.unwrap(given), types.FunctionType):
            world.wrapped += [] if is_library(inner) else [inner]
        return given
    if is_value(given):
        world.expect_equal(place, given)
        if kind not in (int, str, bytes) and not isinstance(given, np.dtype):
            world.expect_equal(place.then(repr), repr(given))
        return given
    if is_plain_class(kind):
        return capture_object(world, given, place)
    world.expect_type(place, given)
    return world.remember(Opaque(given, place), given, place)


def _capture_array(world: World, given: Array, place: Place) -> TracedArray:
    array = world.inputs.array(given, place)
    world.remember(array, given, place, shared=world.inputs.is_merged(given))
    # The array was there from the start, even if a loop's body is the first to name it.
    array.home, sizes = world.inputs.trace.body, array.sizes

    def changes() -> list[Recipe]:
        shape = tuple(map(python_int, array.sizes))
        return [] if array.sizes == sizes else [Recipe(setattr, (array, "shape", shape))]

    world.watch(array, changes)
    return array


def _is_run_time_number(world: World, given: object, place: Place) -> bool:
    if type(given) is int:
        return given in _INT64 and world.history.is_varying_int(place, given)
    is_numpy_scalar = isinstance(given, np.generic) and not isinstance(given, str | bytes)
    return is_numpy_scalar or type(given) in (float, complex)


def _parts(world: World, given: object, place: Place, *names: str) -> list[Any]:
    world.expect_type(place, given)
    return [world.capture(getattr(given, name), place.attribute(name)) for name in names]


def _capture_callable(world: World, given: Any, place: Place) -> Any:
    """None for a callable that holds nothing that could change."""
    if isinstance(given, Inlined) or only_sets_warnings(given):
        world.expect(place, given)
        return world.capture(given.__wrapped__, Place.of(given.__wrapped__))
    if isinstance(given, types.FunctionType):
        return None if is_library(given) else capture_function(world, given, place)
    if isinstance(given, functools.partial) and is_library(type(given)):
        function, args, keywords = _parts(world, given, place, "func", "args", "keywords")
        return functools.partial(function, *args, **keywords)
    if isinstance(given, types.MethodType | types.BuiltinMethodType):
        owner = given.__self__
        if isinstance(given, types.MethodType) and (
            is_plain_class(type(owner)) or not is_library(given.__func__)
        ):
            return types.MethodType(*_parts(world, given, place, "__func__", "__self__"))
        if owner is not None and not isinstance(owner, types.ModuleType):
            name, owner = _parts(world, given, place, "__name__", "__self__")
            return getattr(owner, name)
    return None


def mirror(function: Any) -> Any:
    """The twin of a function that was reached without being captured, such as through `super()`."""
    world = current_world()
    if isinstance(function, types.MethodType):
        return types.MethodType(mirror(function.__func__), function.__self__)
    if isinstance(function, Inlined):
        return mirror(function.__wrapped__)
    if not isinstance(function, types.FunctionType) or isinstance(function.__globals__, Globals):
        return function
    return world.capture(function, Place.of(function))


def outcome(ask: Callable[[], Any]) -> Any:
    """The stand-in for what a callable gives. It is asked again at the start of every call."""
    return current_world().capture(ask(), Place.of(ask).then(operator.call))


def attribute(owner: Any, name: str) -> Any:
    """`getattr`, but what comes from one of the user's classes is captured."""
    if owner is os and name in ("environ", "getenv"):
        variables = Place.of(vars(os.environ)["_data"]).then(dict)
        current_world().expect_equal(variables, dict(vars(os.environ)["_data"]))
    is_class = issubclass(type(owner), type)
    cls = owner if is_class else type(owner)
    if is_plain_class(cls) and _is_from_outside(cls) and (is_class or not is_own(owner, name)):
        found = in_class(cls, name)
        is_data = found is not Missing.NAME and not hasattr(type(found), "__get__")
        if is_data and not name.startswith("__"):
            return current_world().capture(found, Place.of(cls).attribute(name))
        if isinstance(found, property) and found.fget and not is_class:
            return current_world().call(mirror(found.fget), owner)
    return getattr(owner, name)


def _is_from_outside(cls: type) -> bool:
    world = current_world()
    reached = (*world.classes, *(type(each.original) for each in world.captured))
    return any(cls in each.__mro__ for each in reached)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    is_class = issubclass(type(owner), type) and _is_from_outside(owner)
    if is_class or type(owner) is types.ModuleType:
        raise refusal(
            f"assigning to `{owner.__name__}.{name}` cannot be compiled",
            "Keep what changes in an attribute of an instance, or in a global of your own.",
        )
    setattr(owner, name, value)


def identical(one: object, other: object) -> bool:
    """`one is other`, which for two captured objects may differ from call to call."""
    world = current_world()
    left, right = world.behind(one), world.behind(other)
    if left and right and left is not right:
        is_same = left.original is right.original
        world.expect_identity(left.place, right.place, is_same)
        return is_same
    return one is other


def is_captured(thing: object) -> bool:
    """Whether this stands for an object that outlives the call."""
    return current_world().behind(thing) is not None


def original(thing: object) -> Any:
    """The object behind a stand-in, in the call that is being traced."""
    captured = current_world().behind(thing)
    return captured.original if captured else thing


def attribute_of(opaque: Opaque, name: str) -> Any:
    return current_world().capture(getattr(opaque.example, name), opaque.place.attribute(name))


def handle(stand_in: object) -> Value:
    """A `tensor<i64>` from which `from_handle` gets the original, while a call lasts."""
    world = current_world()
    captured = world.behind(stand_in)
    assert captured, "only a stand-in has a handle"
    return world.inputs.address(captured.place.term)


def from_handle(address: int) -> Any:
    return ctypes.cast(int(address), ctypes.py_object).value
