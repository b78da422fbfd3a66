"""The user's frames, for the traceback of an error that none of them was running to raise."""

from __future__ import annotations

import sys
from types import CodeType, TracebackType

from ..core import Location

_OWN_FRAME = compile("frame()", "", "eval")
_MARK = "This code stands in for the user's."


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


def standing_in(code: CodeType, location: Location) -> CodeType:
    """The code, for a frame that is to pass for that of the location's function."""
    name = getattr(location, "function", "<compiled>")
    return code.replace(co_name=name, co_consts=(*code.co_consts, _MARK))


def is_stand_in(code: CodeType) -> bool:
    return code.co_consts[-1:] == (_MARK,)


def from_first_stand_in(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and not is_stand_in(traceback.tb_frame.f_code):
        traceback = traceback.tb_next
    return traceback


def traceback_to(
    location: Location | None, rest: TracebackType | None = None
) -> TracebackType | None:
    while location:
        code = _OWN_FRAME.replace(co_filename=location.file, co_firstlineno=location.line)
        frame = eval(standing_in(code, location), {"frame": sys._getframe})
        rest = TracebackType(rest, frame, -1, location.line)
        location = getattr(location, "caller", None)
    return rest


def add_callers(location: Location) -> None:
    """Put the calls that lead to a line before the traceback of the error being handled."""
    if (error := sys.exception()) is not None:
        error.with_traceback(traceback_to(getattr(location, "caller", None), error.__traceback__))
