"""Python itself, traced: an interpreter of syntax trees that stages loops and branches."""

from __future__ import annotations

from collections.abc import Callable

from ..context import current_trace
from . import builtins, callbacks, dicts, exceptions, loops, maths, records, sets  # noqa: F401  (they register)
from .aliases import after_write, copy_unless
from .calls import call, captured
from .control import cond, fori_loop, scan, while_loop
from .effects import Effects
from .flags import Flags
from .frames import Progress
from .points import Points
from .pools.tracing import pooled_recipe
from .regions import Unreachable
from .returned import as_returned
from .set_orders import SetOrders
from .state import Staging
from .stretches import Stretch
from .unseen import empty_other_options

__all__ = [
    "Points",
    "Progress",
    "Stretch",
    "call",
    "captured",
    "cond",
    "fori_loop",
    "interpret",
    "scan",
    "while_loop",
]


def interpret(run: Callable[[], object], progress: Progress, points: Points | None) -> object:
    """Set up the interpreter in the trace in progress. Gives what the caller is to get of `run`.

    Without `points`, there is no Python to go on in.
    """
    trace = current_trace()
    trace.after_write, trace.copy_unless = after_write, copy_unless
    trace.pooled_recipe = pooled_recipe
    trace.attach(progress)
    trace.attach(SetOrders())
    staging, trace.build.intercept = trace.attach(Staging()), trace.attach(Effects(points)).emit
    if points:
        progress.at_statement = trace.attach(points).at_statement
    trace.attach(Flags(points is not None and points.watches_flags))
    try:
        result = run()
        staging.check_listed()
        empty_other_options(result)
        return as_returned(result)
    except Unreachable:
        return None
    finally:
        trace.after_write = trace.build.intercept = progress.root = progress.function = None
