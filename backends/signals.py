"""Telling what a signal's handler has raised from what the interrupted code has."""

from __future__ import annotations

import functools
import signal
import traceback
from types import CodeType, FunctionType, MethodType, TracebackType


def came_from_handler(frames: TracebackType | None) -> bool:
    """Whether a traceback passes through a handler. Its first frame, which made a call, is none."""
    return frames is not None and frames.tb_next is not None and is_handlers(frames.tb_next)


def is_handlers(frames: TracebackType | None) -> bool:
    """Whether one of the frames is a handler's."""
    handlers = {_code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(frames))


def interruption_behind(error: BaseException) -> BaseException:
    """An inner loop that goes on warning after a handler has raised buries that in SystemErrors."""
    cause = error
    while type(cause) is SystemError and cause.__cause__:
        cause = cause.__cause__
    if cause is error or isinstance(cause, KeyboardInterrupt) or is_handlers(cause.__traceback__):
        return cause
    return error


def _code_of(handler: object) -> CodeType | None:
    match handler:
        case FunctionType():
            return handler.__code__
        case MethodType():
            return _code_of(handler.__func__)
        case functools.partial():
            return _code_of(handler.func)
    call = type(handler).__call__
    return call.__code__ if isinstance(call, FunctionType) else None
