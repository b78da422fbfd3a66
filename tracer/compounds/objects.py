"""`np.frompyfunc`, whose callback is traced into a loop, and the array of numbers that it gives."""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, Self, cast

import numpy as np

from ...ir.sizes import Sizes
from ...ir.types import Array
from ..arrays.arguments import python_ints
from ..arrays.broadcasting import broadcast_arrays
from ..arrays.types import DTypeLike
from ..arrays.values import as_size
from ..capture import Opaque, Recipe, current_world
from ..errors import library_call
from ..outputs import recipe_for
from ..python.callbacks import in_c_order, inline, number_from
from ..python.calls import Arguments, Keywords, call, call_of, captured, interpreted, substitutes
from ..python.constants import is_constant
from ..python.items import plain
from ..python.lists import presented
from ..python.opaque import CALLABLES
from ..python.state import Holder
from .base import ArrayCompound, Model, define_queries

_NAME = "numpy.frompyfunc"


class TracedObjects(ArrayCompound):
    """An array of objects that are all numbers. They are in a list, where each keeps its type."""

    models: ClassVar[dict[object, Model]] = {}
    noun, python_type = "an array of objects", np.ndarray

    def __init__(self, numbers: object, shape: tuple[object, ...]) -> None:
        self.numbers, self.shape = plain(numbers), shape

    @property
    def form(self) -> Hashable:
        return len(self.shape)

    @property
    def sizes(self) -> Sizes:
        return tuple(map(as_size, self.shape))

    def parts(self) -> tuple[object, ...]:
        return self.numbers, *self.shape

    def with_parts(self, parts: Sequence[object]) -> Self:
        return type(self)(parts[0], tuple(parts[1:]))


define_queries(TracedObjects)


@TracedObjects.implements("astype", np.array, np.asarray)
def _converted(objects: object, /, dtype: DTypeLike) -> object:
    is_known = dtype is not None and is_constant(dtype) and np.dtype(dtype).kind in "bifc"
    if type(objects) is not TracedObjects or not is_known:
        raise TracedObjects.unsupported("this conversion")
    return call(np.reshape, call(np.array, presented(objects.numbers), dtype), objects.shape)


@recipe_for.register(TracedObjects)
def _objects_recipe(made: TracedObjects) -> Recipe:
    return Recipe(_object_array, (made.numbers, made.shape))


def _object_array(numbers: list[object], shape: tuple[int, ...]) -> Array:
    objects = np.empty(shape, object)
    objects.reshape(-1)[:] = numbers
    return objects


class _Ufunc(Holder):
    python_type = np.ufunc

    def __init__(self, function: object, arity: int) -> None:
        self.function, self.arity = function, arity


recipe_for.register(_Ufunc, lambda made: Recipe(np.frompyfunc, (made.function, made.arity, 1)))


@substitutes(np.frompyfunc, always=True)
def _frompyfunc(func: object, /, nin: object, nout: object, **options: object) -> object:
    is_plain = (type(nin), type(nout)) == (int, int) and nout == 1 and not options
    if not (is_plain and 0 < cast(int, nin) < 32 and call(callable, func)):
        raise library_call(_NAME)
    return _Ufunc(func, cast(int, nin))


@call_of.register
def _call(ufunc: _Ufunc, args: Arguments, kwargs: Keywords) -> object:
    if kwargs or len(args) != ufunc.arity:
        raise library_call(_NAME)
    arrays = broadcast_arrays(*in_c_order(args, _NAME))
    if not arrays[0].sizes:
        return inline(_call_on_items, ufunc.function, list(arrays))
    numbers: list[object] = []
    inline(_collect, numbers, ufunc.function, list(arrays))
    return TracedObjects(numbers, python_ints(arrays[0].sizes))


@interpreted
def _call_on_items(function: Callable[..., object], arrays: list[Array]) -> object:
    return function(*[each.item() for each in arrays])


@interpreted
def _collect(numbers: list[object], function: Callable[..., object], arrays: list[Array]) -> None:
    for k in range(len(arrays[0])):
        if arrays[0].ndim > 1:
            _collect(numbers, function, [each[k] for each in arrays])
        else:
            numbers.append(number_from(function(*[each[k].item() for each in arrays]), _NAME))


def _callback_of(ufunc: np.ufunc) -> tuple[object, int] | None:
    """NumPy shows the function only to the garbage collector."""
    held = list(filter(callable, gc.get_referents(ufunc)))
    is_made_so = ufunc.nout == 1 and ufunc.types == ["O" * ufunc.nin + "->O"] and len(held) == 1
    return (held[0], ufunc.nin) if is_made_so else None


def _call_captured(ufunc: Opaque, /, *args: object, **kwargs: object) -> object:
    if (found := _callback_of(ufunc.example)) is None:
        raise library_call(_NAME)
    place, (function, arity) = ufunc.place.then(_callback_of), found
    current_world().expect_equal(place.item(1), arity)
    return _call(_Ufunc(captured(function, place.item(0)), arity), args, kwargs)


CALLABLES[np.ufunc] = _call_captured
