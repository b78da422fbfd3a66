"""When a function that calls itself is traced as a loop, rather than unrolled."""

from __future__ import annotations

import ast
import sys
from typing import NamedTuple

from ...ir import signature as sig
from ..capture.namespaces import Cells
from ..capture.world import current_world
from ..context import current_trace
from ..places import Place
from ..restart import guess
from ..syntax.definitions import Definition
from ..syntax.recursion import LIMIT, as_loop
from .frames import Frame, enter, progress

# Recursion that ends before this depth is unrolled, so that its arrays' operations can fuse.
_DEEPEST_UNROLLED = 5


class _AsLoop(NamedTuple):
    """The mark of a function, with its other form."""

    definition: Definition
    loop: Definition


def enter_function(
    definition: Definition,
    arguments: dict[str, object],
    outer: Frame | Cells,
    namespace: dict[str, object],
) -> object:
    """Trace a call of one of the user's functions."""
    marks = (x for x in current_trace().marks if type(x) is _AsLoop and x.definition is definition)
    if mark := next(marks, None):
        return enter(Frame(mark.loop, arguments | {LIMIT: _limit()}, outer, namespace))
    calls, caller = _calls_under_way(definition, outer), progress().running
    if caller and caller.definition.node is definition.node:  # It may be a region of the function.
        progress().check_recursion(calls[0] if calls else caller)
    if len(calls) == _DEEPEST_UNROLLED and calls[-1].calling:
        callee = ast.unparse(calls[-1].calling[0].func)
        if loop := as_loop(definition, callee):
            guess(_AsLoop(definition, loop))
    return enter(Frame(definition, arguments, outer, namespace))


def _calls_under_way(definition: Definition, outer: Frame | Cells) -> list[Frame]:
    """Those in which this very function has directly called itself, outermost first."""
    frame, calls = progress().root, list[Frame]()
    while frame:
        calls = [*calls, frame] if frame.definition is definition and frame.outer is outer else []
        frame = frame.callee
    return calls


def _limit() -> object:
    place = Place(sig.Computed(sys.getrecursionlimit, ()), ("recursion limit",))
    return current_world().capture(sys.getrecursionlimit(), place)
