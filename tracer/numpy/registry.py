"""Which NumPy functions, and which methods of traced values, have a lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..values import TracedArray

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


def implements(*functions: Callable[..., Any]) -> Callable[[Implementation], Implementation]:
    """Register the traced form of NumPy functions. It takes the arguments that they do."""

    def register(implementation: Implementation) -> Implementation:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def method(*names: str, of: type = TracedArray) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        for name in names:
            setattr(of, name, implementation)
        return implementation

    return register


def attribute(name: str, of: type = TracedArray) -> Callable[[Implementation], Implementation]:
    def register(getter: Implementation) -> Implementation:
        setattr(of, name, property(getter))
        return getter

    return register
