"""The user's frames, for the traceback of an error that none of them was running to raise."""

from __future__ import annotations

import sys
from types import CodeType, TracebackType

from ..core import Location

_OWN_FRAME = compile("frame()", "", "eval")


class Called(Location):
    """A line as one call has come to it: in which function, and from which line."""

    function: str
    caller: Location | None
    # The function's globals, by which Python filters a warning and remembers having shown it.
    namespace: dict[str, object]

    def __new__(cls, line: tuple[str, int], function: str, caller: Location | None) -> Called:
        self = super().__new__(cls, *line)
        self.function, self.caller = function, caller
        return self

    def __reduce__(self) -> tuple[type[Location], tuple[str, int]]:
        return Location, (self.file, self.line)


def is_stand_in(code: CodeType) -> bool:
    """Whether a frame is one that `traceback_to` has made."""
    return (code.co_code, code.co_names) == (_OWN_FRAME.co_code, _OWN_FRAME.co_names)


def traceback_to(location: Location | None) -> TracebackType | None:
    traceback = None
    while location:
        name = getattr(location, "function", "<compiled>")
        code = _OWN_FRAME.replace(co_filename=location.file, co_firstlineno=location.line)
        frame = eval(code.replace(co_name=name), {"frame": sys._getframe})
        traceback = TracebackType(traceback, frame, -1, location.line)
        location = getattr(location, "caller", None)
    return traceback
