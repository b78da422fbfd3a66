"""The names that a user's function takes from around it."""

from __future__ import annotations

import contextlib
import dis
from types import FunctionType
from typing import Any, TypeGuard

from ..tracer.capture.kinds import Inlined, is_library
from ..tracer.syntax.source import nested_codes


def undecorated(thing: Any) -> Any:
    return thing.__wrapped__ if isinstance(thing, Inlined) else thing


def is_users_function(thing: Any) -> TypeGuard[FunctionType]:
    return isinstance(thing, FunctionType) and not is_library(thing)


def outer_names(function: FunctionType) -> dict[str, Any]:
    """The globals that it reads, and its closure."""
    steps = (x for code in nested_codes(function.__code__) for x in dis.get_instructions(code))
    read = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    found = {name: function.__globals__[name] for name in read if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    return found
