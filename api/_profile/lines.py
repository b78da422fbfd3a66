"""The time of each line of the user's Python, with that of the libraries that it calls."""

from __future__ import annotations

import enum
import linecache
import sys
from collections import Counter
from collections.abc import Callable
from time import perf_counter_ns
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from ..ir.core import Location
from ..tracer.capture.kinds import is_installed, is_library, package_of

if TYPE_CHECKING:
    from _typeshed import TraceFunction

P = ParamSpec("P")
R = TypeVar("R")


class _Owner(enum.Enum):
    USER, LIBRARY, STRIDEWISE = range(3)


class LineTimer:
    """A trace function. The clock stands still within it, and within Stridewise's own frames."""

    def __init__(self, function: FunctionType | None) -> None:
        self.times, self.elapsed = Counter[Location](), 0
        self._home = package_of(function) if function else None
        self._file = function.__code__.co_filename if function else None
        self._owners: dict[tuple[str, int], _Owner] = {}
        # The line that each open frame has come to. Our own frames have none.
        self._stack: list[Location | None] = [None]
        self._since = 0

    def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """A debugger's or a coverage tool's trace function is put back afterwards."""
        previous, start = sys.gettrace(), perf_counter_ns()
        sys.settrace(self._on_call)
        try:
            return function(*args, **kwargs)
        finally:
            sys.settrace(previous)
            self._stack[:] = [None]
            self.elapsed += perf_counter_ns() - start

    def _owner(self, frame: FrameType) -> _Owner:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package == "stridewise":
            return _Owner.STRIDEWISE
        is_others = is_installed(code) or (
            module in sys.modules and is_library(sys.modules[module])
        )
        has_source = linecache.getline(code.co_filename, code.co_firstlineno)
        is_users = (package == self._home or not is_others) and has_source
        return _Owner.USER if is_users or code.co_filename == self._file else _Owner.LIBRARY

    def _on_call(self, frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        now, file, line = perf_counter_ns(), frame.f_code.co_filename, self._stack[-1]
        if not (owner := self._owners.get(key := (file, id(frame.f_globals)))):
            owner = self._owners[key] = self._owner(frame)
        if line:
            self.times[line] += now - self._since
        is_followed = owner is _Owner.USER or (owner is _Owner.STRIDEWISE and line is not None)
        if is_followed:
            frame.f_trace_lines = is_users = owner is _Owner.USER
            # A generator is resumed in the middle of a line.
            is_resumed = is_users and frame.f_lineno > frame.f_code.co_firstlineno
            self._stack.append(Location(file, frame.f_lineno) if is_resumed else None)
        self._since = perf_counter_ns()
        return self._on_event if is_followed else None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> TraceFunction:
        now, stack = perf_counter_ns(), self._stack
        if line := stack[-1]:
            self.times[line] += now - self._since
        if event == "line":
            stack[-1] = Location(frame.f_code.co_filename, frame.f_lineno)
        elif event == "return" and len(stack) > 1:
            stack.pop()
        self._since = perf_counter_ns()
        return self._on_event
