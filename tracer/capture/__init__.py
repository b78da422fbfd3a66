"""The world as a traced function sees it.

Every object that the function reaches, through an argument, a global, a cell or an attribute, is
replaced by a stand-in, under guards that say for which calls that is right. The originals are left
alone. What the function does to the stand-ins is done to the originals by each call.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...ir.core import Value
from ...ir.types import Array
from ..arrays.values import TracedArray, compilable, python_int
from ..errors import Break, unmodelled
from ..places import Place
from .containers import GrowingList, capture_dict, capture_list, capture_set, capture_tuple
from .foreign import Mark
from .kinds import (
    BUFFERS,
    Inlined,
    Missing,
    Transformed,
    in_class,
    is_constant,
    is_dict,
    is_library,
    is_librarys_method,
    is_named_tuple,
    is_plain_class,
    is_value,
    quiet_state_of,
)
from .namespaces import Attributes
from .number_lists import NumberList
from .objects import (
    Function,
    Instance,
    Opaque,
    Wrapper,
    capture_function,
    capture_module,
    capture_object,
    watched,
)
from .world import Recipe, World, current_world

__all__ = [
    "COMPOUNDS",
    "Function",
    "GrowingList",
    "Instance",
    "NumberList",
    "Opaque",
    "Recipe",
    "World",
    "Wrapper",
    "attribute_of",
    "current_world",
    "handle",
    "identical",
    "is_captured",
    "is_library",
    "stand_in_for",
]

_ARRAYS = (np.ndarray, np.memmap)
_WARNS_ON_WRITE = 1 << 31
# Each takes what `stand_in_for` does, and gives None unless it models that kind of array or scalar.
COMPOUNDS: list[Callable[..., object]] = []
_INT64 = range(-(2**63), 2**63)
_TAKE_APART = "Take the arrays and numbers that are needed out of it before the inner loops."


def stand_in_for(world: World, given: object, place: Place) -> object:
    is_input = type(given) in _ARRAYS or _is_run_time_number(world, given, place)
    if place.path in world.history.opaque and not is_input:
        why, is_typed = world.history.opaque[place.path]
        return _opaque(world, given, place, why, _TAKE_APART, is_typed)
    try:
        return _modelled(world, given, place)
    except Break as error:
        return _opaque(world, given, place, error.cause, error.advice, is_typed=True)


def _opaque(
    world: World, given: object, place: Place, why: str, advice: str, is_typed: bool
) -> Opaque:
    if is_typed:
        world.expect_type(place, given)
    if type(given) in _ARRAYS:  # One of numbers must not be taken for this one.
        world.expect(place.attribute("dtype").then(type), type(cast(Array, given).dtype))
    is_mutable = is_typed and type(given) not in (str, bytes, int, tuple)
    return world.remember(Opaque(given, place, why, advice, is_typed), given, place, is_mutable)


def _modelled(world: World, given: Any, place: Place) -> object:
    kind = type(given)
    if issubclass(kind, np.ndarray) and np.ndarray.flags.__get__(given).num & _WARNS_ON_WRITE:
        raise unmodelled("a stretched result of `broadcast_arrays` warns if written", "Copy it.")
    for capture in COMPOUNDS if issubclass(kind, np.ndarray | np.generic) else ():
        if (compound := capture(world, given, place)) is not None:
            return compound
    if kind in _ARRAYS:
        return _capture_array(world, given, place)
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
        return function
    if is_constant(given):
        world.expect(place, given)
        return given
    if is_value(given):
        world.expect_equal(place, given)
        if kind not in (int, str, bytes) and not isinstance(given, np.dtype):
            world.expect_equal(place.then(repr), repr(given))
        return given
    if kind is types.ModuleType:
        return capture_module(world, given, place)
    if is_plain_class(kind):
        return capture_object(world, given, place)
    if issubclass(kind, np.ndarray):
        raise unmodelled(
            f"{kind.__name__} is a subclass of ndarray, whose own behaviour cannot be compiled",
            "Take `np.asarray(x)` first, if that has the same meaning.",
        )
    is_array = kind in BUFFERS or in_class(kind, "__array__") is not Missing.NAME
    advice = "Convert it with `np.asarray` first." if is_array else _TAKE_APART
    raise unmodelled(f"this use of a {kind.__name__} object cannot be compiled", advice)


def _capture_array(world: World, given: Array, place: Place) -> TracedArray:
    compilable(given.dtype)
    array = _marked_input(world, given, place)
    world.remember(array, given, place, shared=world.inputs.is_merged(given))
    # The array was there from the start, even if a loop's body is the first to name it.
    array.home, sizes = world.inputs.trace.body, array.sizes

    def changes() -> list[Recipe]:
        shape = tuple(map(python_int, array.sizes))
        return [] if array.sizes == sizes else [Recipe(setattr, (array, "shape", shape))]

    world.watch(array, changes)
    return array


def _marked_input(world: World, given: Array, place: Place) -> TracedArray:
    mark = Mark.NONE if given.dtype.isnative else Mark.SWAPPED
    if type(given) is np.ndarray:
        world.marks.add(array := world.inputs.array(given, place), mark, place.term)
        return array
    world.expect_type(place, given)
    world.expect_type(place.attribute("_mmap"), file := getattr(given, "_mmap", None))
    array = world.inputs.array(np.asarray(given), place.then(np.asarray))
    # Slices of one without a file are plain. Arrays that overlap have one storage for all.
    is_alone = not any(place.then(np.asarray).path in group for group in world.inputs.groups)
    is_certain = file is not None and is_alone
    world.marks.add(array, mark | Mark.MEMMAP, place.term if is_certain else None)
    return array


def _is_run_time_number(world: World, given: object, place: Place) -> bool:
    kind = type(given)
    if type(given) is int:
        is_varying = world.history.is_varying_int(place, given)
        return given in _INT64 and (is_varying or place.path[:-1] in world.history.opaque)
    return kind in (float, complex) or (issubclass(kind, np.generic) and is_library(kind))


def _parts(world: World, given: object, place: Place, *names: str) -> list[Any]:
    world.expect_type(place, given)
    return [world.capture(getattr(given, name), place.attribute(name)) for name in names]


def _capture_callable(world: World, given: Any, place: Place) -> object:
    """None for a callable that holds nothing that the tracer models."""
    kind = type(given)
    if (state := quiet_state_of(given)) or issubclass(kind, Inlined):
        world.expect(place, given)
        wrapper = Wrapper(kind, Attributes(world, given, fixed := Place.of(given)))
        wrapper.error_state = state
        wrapper.wrapped = world.capture(given.__wrapped__, Place.of(given.__wrapped__))
        return watched(world, wrapper, given, fixed)
    if kind is types.FunctionType and not is_library(given):
        return capture_function(world, given, place)
    made: object = None
    if issubclass(kind, Transformed):
        world.expect_type(place, given)
        world.expect_equal(place.attribute("transform"), given.transform)
        made = given.transform.stand_in(world.capture(given.function, place.attribute("function")))
    elif kind is functools.partial:
        function, args, keywords = _parts(world, given, place, "func", "args", "keywords")
        if type(args) is tuple and type(keywords) is dict:
            made = functools.partial(function, *args, **keywords)
    elif is_librarys_method(given):
        name, owner = _parts(world, given, place, "__name__", "__self__")
        made = world.call(getattr, owner, name)
    elif kind is types.MethodType or (issubclass(kind, functools.partial) and is_library(kind)):
        made = types.MethodType(*_parts(world, given, place, "__func__", "__self__"))
    return made and world.remember(made, given, place, shared=False)


def identical(one: object, other: object) -> bool:
    """`one is other`, which for a captured object may differ from call to call."""
    world = current_world()
    left, right = world.behind(one), world.behind(other)
    if left and right and left is not right:
        is_same = left.original is right.original
        world.expect_identity(left.place, right.place, is_same)
        return is_same
    for opaque, known in ((one, other), (other, one)):
        if type(opaque) is Opaque and opaque is not known:
            if not is_constant(known):
                raise unmodelled(opaque.why, opaque.advice)
            world.expect_identity(opaque.place, Place.of(known), opaque.example is known)
            return opaque.example is known
    return one is other


def is_captured(thing: object) -> bool:
    """Whether this stands for an object that outlives the call."""
    return current_world().behind(thing) is not None


def attribute_of(opaque: Opaque, name: str) -> Any:
    return current_world().capture(getattr(opaque.example, name), opaque.place.attribute(name))


def handle(stand_in: object) -> Value:
    """A `tensor<i64>` with the address of the original, which lasts as long as a call."""
    world = current_world()
    captured = world.behind(stand_in)
    assert captured, "only a stand-in has a handle"
    return world.inputs.address(captured.place.term)
