"""Which NumPy functions, and which methods of traced values, have a lowering."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ..arrays.values import TracedArray, as_array
from ..errors import refusal

Function: TypeAlias = Callable[..., object]
Lowering: TypeAlias = Callable[..., TracedArray]
Implementation = TypeVar("Implementation", bound=Function)
# An operand that is converted with `as_array` before a lowering gets it.
AsArray: TypeAlias = TracedArray
# NumPy's own default for an argument that may also be None.
UNSET = np._NoValue
Unset: TypeAlias = np._globals._NoValueType

# What an implementation returns depends on its key, which no type can say.
FUNCTIONS: dict[Function, Callable[..., Any]] = {}
UFUNC_METHODS: dict[str, Function] = {}
_FALLBACKS: list[Function] = []


class Unsupported(Exception):
    """An implementation has no native form for its arguments. Its table gives `NotImplemented`."""


@functools.cache
def _array_parameters(implementation: Function) -> set[int | str]:
    """The positions and the names of the parameters that are annotated `AsArray`."""
    parameters = enumerate(inspect.signature(implementation).parameters.values())
    return {key for k, each in parameters if each.annotation == "AsArray" for key in (k, each.name)}


def _converting(implementation: Implementation) -> Implementation:
    def lowering(*args: object, **kwargs: object) -> object:
        arrays = _array_parameters(implementation)
        given = [as_array(x) if k in arrays else x for k, x in enumerate(args)]
        named = {name: as_array(x) if name in arrays else x for name, x in kwargs.items()}
        return implementation(*given, **named)

    return cast(Implementation, lowering)


def _entry(implementation: Function, ignored: Sequence[str] = ()) -> Function:
    def entry(*args: object, **kwargs: object) -> object:
        if "device" in ignored and (device := kwargs.get("device")) not in (None, "cpu"):
            message = f'Device not understood. Only "cpu" is allowed, but received: {device}'
            raise ValueError(message)
        try:
            return implementation(*args, **{k: x for k, x in kwargs.items() if k not in ignored})
        except Unsupported:
            return NotImplemented

    return entry


def implements(
    *functions: Function, method: str = "", ignoring: str = ""
) -> Callable[[Implementation], Implementation]:
    """Register the traced form of NumPy functions, and of the ndarray method that is the same.

    It takes the arguments that they do, but for `like` and `device` if `ignoring` names them.
    """

    def register(implementation: Implementation) -> Implementation:
        implementation = _converting(implementation)
        FUNCTIONS.update(dict.fromkeys(functions, _entry(implementation, ignoring.split())))
        if method:
            setattr(TracedArray, method, _entry(implementation))
        return implementation

    return register


def ufunc_method(name: str) -> Callable[[Implementation], Implementation]:
    """As `implements`, for a method of every ufunc. The ufunc is the first argument."""

    def register(implementation: Implementation) -> Implementation:
        implementation = _converting(implementation)
        UFUNC_METHODS[name] = _entry(implementation)
        return implementation

    return register


def fallback(handler: Implementation) -> Implementation:
    """Register what takes `(function, args, kwargs)` for the calls that have no lowering."""
    _FALLBACKS.append(handler)
    return handler


def method(*names: str, of: type = TracedArray) -> Callable[[Implementation], Implementation]:
    """Attach a function to a class of traced values, as a method under each name."""

    def register(implementation: Implementation) -> Implementation:
        for name in names:
            setattr(of, name, implementation)
        return implementation

    return register


def attribute(
    name: str, of: type = TracedArray, setter: Callable[..., None] | None = None
) -> Callable[[Implementation], Implementation]:
    def register(getter: Implementation) -> Implementation:
        setattr(of, name, property(getter, setter))
        return getter

    return register


def call(function: Function, /, *args: object, **kwargs: object) -> object:
    """Trace a call of a NumPy function."""
    result = FUNCTIONS[function](*args, **kwargs) if function in FUNCTIONS else NotImplemented
    return fall_back(function, args, kwargs) if result is NotImplemented else result


def fall_back(function: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if not _FALLBACKS:
        raise refusal(f"{function.__name__} cannot be compiled", "Call it outside the function.")
    return _FALLBACKS[-1](function, args, kwargs)
