"""A derivative that is called from Python. It is compiled whole, as nothing else could do."""

from __future__ import annotations

from typing import NamedTuple

from ..context import current_trace
from ..errors import Break, Kind, is_users_error
from ..python.calls import call
from ..python.frames import HANDLERS, progress
from ..python.regions import Unreachable, stage_error
from . import Transform
from .journal import Journaling
from .python_calls import Lessons, PythonCalls
from .recovery import Recovery


class Whole(NamedTuple):
    transform: Transform
    lessons: Lessons


def whole(options: Whole, function: object, /, *args: object, **kwargs: object) -> object:
    trace = current_trace()
    calls = trace.attach(PythonCalls(options.lessons))
    progress().handlers = dict.fromkeys(HANDLERS, Recovery(calls).run)
    is_journaled = calls.is_journaled or options.transform.is_replayed
    journaling = trace.attach(Journaling(is_journaled))
    try:
        return call(options.transform.stand_in(function), *args, **kwargs)
    except Exception as error:
        if not (journaling.is_used and calls.is_journaled):
            raise
        # Python cannot run the function to show its error, as an earlier run has had effects.
        if isinstance(error, Break) and error.error and error.kind is not Kind.FAULT:
            stage_error(error.error)
        elif is_users_error(error):
            stage_error(error)
        else:
            raise
        raise Unreachable from None
    finally:
        if journaling.is_used:
            journaling.begin(trace.signature, calls.is_journaled)
