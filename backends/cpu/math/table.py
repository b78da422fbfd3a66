"""The function that gives the code of each op that no instruction does."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TypeVar

from ....ir.numbers import Number

F = TypeVar("F", bound=Callable[..., Number])

_FAMILIES = ("exponentials", "logarithms", "trigonometry", "powers", "error_functions")
_functions: dict[str, Callable[..., Number]] = {}


def function_for(opcode: str) -> Callable[..., Number] | None:
    """Imports the families in turn, as far as the one that has it."""
    for family in _FAMILIES:
        if opcode not in _functions:
            importlib.import_module(f"{__package__}.{family}")
    return _functions.get(opcode)


def defines(opcode: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        _functions[opcode] = function
        return function

    return register
