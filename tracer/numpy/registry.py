"""Which NumPy functions, and which methods of traced values, have a lowering."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ..arrays.declining import Unsupported
from ..arrays.values import TracedArray, python_type_of
from ..errors import refusal
from .parameters import bound, call_checked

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


def checked(implementation: Implementation) -> Implementation:
    """A native form that raises `Unsupported` unless its arguments are as it annotates them."""

    def lowering(*args: object, **kwargs: object) -> object:
        return call_checked(implementation, args, kwargs)

    return cast(Implementation, lowering)


def _entry(
    form: Function, function: Function | None = None, ignored: Sequence[str] = ()
) -> Function:
    """A table's entry, which gives `NotImplemented` for a call that is left to NumPy."""
    # The signatures of NumPy's C functions are missing or inexact.
    model = getattr(function, "__wrapped__", function)

    def entry(*args: object, **kwargs: object) -> object:
        try:
            if type(model) is FunctionType:
                bound(model, args, kwargs)
            kept = {k: x for k, x in kwargs.items() if k not in ignored or not _is_idle(k, x)}
            return form(*args, **kept)
        except Unsupported:
            return NotImplemented

    return entry


def _is_idle(name: str, given: object) -> bool:
    if name == "device" and type(given) is str:
        return given == "cpu"
    return given is None or (name == "like" and python_type_of(given) is np.ndarray)


def implements(
    *functions: Function, method: str = "", ignoring: str = ""
) -> Callable[[Implementation], Implementation]:
    """Register the traced form of NumPy functions, and of the ndarray method that is the same.

    It takes the arguments that they do, but for `like` and `device` if `ignoring` names them.
    Its annotations say which kinds of them it gets right: see `parameters.py`.
    """

    def register(implementation: Implementation) -> Implementation:
        form = checked(implementation)
        FUNCTIONS.update({each: _entry(form, each, ignoring.split()) for each in functions})
        if method:
            setattr(TracedArray, method, form)
        return form

    return register


def ufunc_method(name: str) -> Callable[[Implementation], Implementation]:
    """As `implements`, for a method of every ufunc. The ufunc is the first argument."""

    def register(implementation: Implementation) -> Implementation:
        form = checked(implementation)
        UFUNC_METHODS[name] = _entry(form)
        return form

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
