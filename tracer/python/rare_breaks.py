"""A break under a condition, in a loop of brief iterations, is an exit rather than a split."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..context import current_trace
from ..costs import work_of
from ..errors import Break
from ..restart import Restart, is_marked, restart
from .effects import effects
from .frames import Frame
from .loop_exits import LONG_ITERATION, NOT_RARE
from .points import Points
from .regions import Unreachable
from .scalars import constant

# Each costs a trace, and many are seldom all rare.
_MOST_RARE_BREAKS = 4


class RareBreak(NamedTuple):
    """The mark of a branch that Python is to run. `first` is its first statement."""

    first: ast.stmt
    found: Break


@contextmanager
def exit_at_break(frame: Frame, first: ast.stmt) -> Iterator[None]:
    trace, state = current_trace(), effects()
    if not (state.laps and state.calls and not state.calls.is_strict):
        yield
        return
    points = trace.part(Points)
    known = [each for each in trace.marks if type(each) is RareBreak]
    mark = next((each for each in known if each.first is first), None)
    if mark and not is_marked((NOT_RARE, mark.found)):
        _leave(points, frame, first, mark.found)
    try:
        yield
    except Break as found:
        so_far = trace.build.enclosing[-1]
        is_open = (
            not mark and len(known) < _MOST_RARE_BREAKS and found.location not in points.frequent
        )
        if is_open and found.is_certain and work_of(so_far, trace.facts) <= LONG_ITERATION:
            restart(RareBreak(first, found.without_frames()))
        raise


def _leave(points: Points, frame: Frame, first: ast.stmt, found: Break) -> None:
    trace, state = current_trace(), effects()
    with frame.setting("statement", first):
        if not (points.take(frame) and state.can_resume()):
            if points.flatten():
                raise Restart
            return
    state.rare = state.rare or found
    line, trace.line = trace.line, found.location
    trace.assume(constant(False), found.cause.replace("{", "{{").replace("}", "}}"))
    trace.line = line
    raise Unreachable
