"""A derivative that is called from Python. It is compiled whole, as nothing else could do."""

from __future__ import annotations

from typing import NamedTuple

from ..capture.world import current_world
from ..context import current_trace
from ..errors import Break, Kind, is_users_error
from ..python.calls import call
from ..python.effects import Armed, effects
from ..python.frames import HANDLERS, progress
from ..python.points import Points
from ..python.regions import Unreachable, stage_error
from . import Transform
from .journal import Journaling
from .python_calls import Lessons, PythonCalls
from .recovery import Recovery


class Whole(NamedTuple):
    transform: Transform
    lessons: Lessons


class _Endings(Points):
    """The exits of a call that Python cannot finish. They only make the pending stores.

    One that does not `throw` is within a `try`, whose handler Python would have run.
    """

    def __init__(self, points: Points) -> None:
        super().__init__(is_strict=True, frequent=(), watches_flags=False)
        self.exits = points.exits

    @property
    def catches_interrupts(self) -> bool:
        return False

    def flatten(self) -> bool:
        return False

    def throwing(self) -> Armed | None:
        world = current_world()
        if not (self.catches or world.write_backs()):
            return None
        return self.exit(None, (), world.watch_count, throws=not self.catches)


def whole(options: Whole, function: object, /, *args: object, **kwargs: object) -> object:
    trace = current_trace()
    calls = trace.attach(PythonCalls(options.lessons))
    recovery = Recovery(calls)
    progress().handlers = dict.fromkeys(HANDLERS, recovery.run)
    if trace.has_part(Points):
        effects().calls = _Endings(trace.part(Points))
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
        options.lessons.has_stores = bool(current_world().write_backs())
        if calls.is_journaled:
            options.lessons.dependence = recovery.reads.dependence()
        if journaling.is_used:
            journaling.begin(trace.signature, calls.is_journaled)
