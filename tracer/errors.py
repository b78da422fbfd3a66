"""Refusals, and the line of the user's code that is running."""

from __future__ import annotations

import enum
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
    """With `fallback=False`: a statement cannot be compiled."""

    __module__ = "stridewise"


class Kind(enum.Enum):
    # It may compile in another context: with a loop unrolled, or a value known at entry.
    UNSTAGED = enum.auto()
    # It is outside the closed world, whatever is around it.
    UNMODELLED = enum.auto()
    # As that, but it is a call of NumPy or SciPy, which `fallback=False` allows.
    LIBRARY = enum.auto()


class Break(TraceError):
    """The tracer has come to something that it cannot compile."""

    def __init__(self, cause: str, advice: str, location: Location | None, kind: Kind) -> None:
        super().__init__(f"{f'{location}: ' if location else ''}{cause}. {advice}")
        self.cause, self.advice, self.location, self.kind = cause, advice, location, kind


def refusal(cause: str, advice: str, location: Location | None = None) -> Break:
    """A break that gives the user's line, the cause, and what to write instead."""
    return Break(cause, advice, location or user_location(), Kind.UNSTAGED)


def unmodelled(cause: str, advice: str) -> Break:
    return Break(cause, advice, user_location(), Kind.UNMODELLED)


def library_call(name: str) -> Break:
    cause = f"`{name}` has no native form for these arguments"
    return Break(cause, "Call it outside the inner loops.", user_location(), Kind.LIBRARY)
