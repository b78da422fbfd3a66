"""The function that gives the code of each op that no instruction does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ....ir.numbers import Number

F = TypeVar("F", bound=Callable[..., Number])

FUNCTIONS: dict[str, Callable[..., Number]] = {}


def defines(opcode: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        FUNCTIONS[opcode] = function
        return function

    return register
