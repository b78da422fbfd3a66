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
from ..restart import is_marked, restart
from ..syntax.definitions import Definition
from ..syntax.recursion import LIMIT, as_loop
from .frames import Frame, enter, progress

# Recursion that ends before this depth is unrolled, so that its arrays' operations can fuse.
_DEEPEST_UNROLLED = 5
_UNROLLED = "recursion is unrolled"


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
    if not is_marked(_UNROLLED):
        if mark := next((x for x in _loops() if x.definition is definition), None):
            return enter(Frame(mark.loop, arguments | {LIMIT: _limit()}, outer, namespace))
        if (callee := _deep_call(definition, outer)) and (loop := as_loop(definition, callee)):
            restart(_AsLoop(definition, loop))
    return enter(Frame(definition, arguments, outer, namespace))


def unroll_instead() -> None:
    """Trace again with recursion unrolled, as the buffers of its stack may be at fault."""
    if _loops() and not is_marked(_UNROLLED):
        restart(_UNROLLED)


def _loops() -> list[_AsLoop]:
    return [mark for mark in current_trace().marks if type(mark) is _AsLoop]


def _deep_call(definition: Definition, outer: Frame | Cells) -> str | None:
    """The name by which this very function has just called itself, if it has gone deep."""
    frame, calls = progress().root, list[Frame]()
    while frame:
        calls = [*calls, frame] if frame.definition is definition and frame.outer is outer else []
        frame = frame.callee
    if len(calls) < _DEEPEST_UNROLLED or not calls[-1].calling:
        return None
    return ast.unparse(calls[-1].calling[0].func)


def _limit() -> object:
    place = Place(sig.Computed(sys.getrecursionlimit, ()), ("recursion limit",))
    return current_world().capture(sys.getrecursionlimit(), place)
