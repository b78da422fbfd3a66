"""Refusals, and the line of the user's code that is running."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from types import FrameType

from ..ir.core import Location

_LIBRARIES = ("stridewise", "numpy", "functools", "contextlib")

# The line that an interpreter of the user's source has come to, where no frame shows it.
running_line: ContextVar[Location | None] = ContextVar("line", default=None)


def user_location() -> Location | None:
    if line := running_line.get():
        return line
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)


class TraceError(Exception):
    """The function cannot be compiled. No argument has been changed."""

    __module__ = "stridewise"


def refusal(cause: str, advice: str, location: Location | None = None) -> TraceError:
    """A TraceError that gives the user's line, the cause, and what to write instead."""
    location = location or user_location()
    return TraceError(f"{f'{location}: ' if location else ''}{cause}. {advice}")
