"""Python itself, traced: an interpreter of syntax trees that stages loops and branches."""

from __future__ import annotations

from typing import Any

from ..context import current_trace
from . import builtins, calls, exceptions, loops, maths  # noqa: F401  (they register what they can trace)
from .aliases import after_write, copy_unless
from .control import cond, fori_loop, scan, while_loop
from .regions import Unreachable
from .returned import as_returned
from .state import Staging, current_staging

__all__ = ["call", "cond", "fori_loop", "scan", "while_loop"]


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call anything as a part of the trace in progress."""
    trace = current_trace()
    if trace.after_write is after_write:
        return calls.call(function, *args, **kwargs)
    trace.after_write, trace.copy_unless = after_write, copy_unless
    token = current_staging.set(Staging())
    try:
        result = calls.call(function, *args, **kwargs)
        current_staging.get().check_listed()
        return as_returned(result)
    except Unreachable:
        return None
    finally:
        trace.after_write = None
        current_staging.reset(token)
