"""Which NumPy functions, and which methods of traced values, have a lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from ..arrays.values import TracedArray
from ..errors import refusal

Function: TypeAlias = Callable[..., Any]
Implementation = TypeVar("Implementation", bound=Function)

FUNCTIONS: dict[Function, Function] = {}
UFUNC_METHODS: dict[str, Function] = {}
_FALLBACKS: list[Function] = []


def implements(*functions: Function) -> Callable[[Implementation], Implementation]:
    """Register the traced form of NumPy functions. It takes the arguments that they do.

    It may give `NotImplemented` for arguments that it has no lowering for.
    """

    def register(implementation: Implementation) -> Implementation:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def ufunc_method(name: str) -> Callable[[Implementation], Implementation]:
    """As `implements`, for a method of every ufunc. The ufunc is the first argument."""

    def register(implementation: Implementation) -> Implementation:
        UFUNC_METHODS[name] = implementation
        return implementation

    return register


def fallback(handler: Implementation) -> Implementation:
    """Register what takes `(function, args, kwargs)` for the calls that have no lowering."""
    _FALLBACKS.append(handler)
    return handler


def method(*names: str, of: type = TracedArray) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        for name in names:
            setattr(of, name, implementation)
        return implementation

    return register


def attribute(
    name: str, of: type = TracedArray, setter: Function | None = None
) -> Callable[[Implementation], Implementation]:
    def register(getter: Implementation) -> Implementation:
        setattr(of, name, property(getter, setter))
        return getter

    return register


def call(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Trace a call of a NumPy function."""
    result = FUNCTIONS[function](*args, **kwargs) if function in FUNCTIONS else NotImplemented
    return fall_back(function, args, kwargs) if result is NotImplemented else result


def fall_back(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not _FALLBACKS:
        raise refusal(f"{function.__name__} cannot be compiled", "Call it outside the function.")
    return _FALLBACKS[-1](function, args, kwargs)
