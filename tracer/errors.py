"""Breaks, faults, and the line of the user's code that is being traced."""

from __future__ import annotations

import ast
import dis
import enum
import functools
import logging
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import NamedTuple, ParamSpec, TypeVar

from ..ir.core import Location
from ..ir.support.tracebacks import Called, traceback_to

P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger("stridewise")

_LIBRARIES = ("stridewise", "numpy", "functools", "contextlib")
# What NumPy or Python raises for bad operands, and so the functions that model them too.
_OPERAND_ERRORS = (
    ArithmeticError,
    AttributeError,
    IndexError,
    StopIteration,
    TypeError,
    ValueError,
)
_STAND_INS = ("Traced", "Instance", "HostText", "Either", "Counted", "Closure", "Opaque", "'Range")


class Cursor:
    """Where a trace has come to in the user's source."""

    line: Location | None = None


# The one ambient variable. NumPy calls a stand-in's operators, and passes them nothing else.
active: ContextVar[Cursor | None] = ContextVar("trace", default=None)


def user_location() -> Location | None:
    if (cursor := active.get()) and cursor.line:
        return cursor.line
    frame: FrameType | None = sys._getframe(1)
    while frame and _package(frame) in _LIBRARIES:
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class Site(NamedTuple):
    """The innermost statement or expression that one interpreted call had come to."""

    code: CodeType
    node: ast.stmt | ast.expr

    @property
    def location(self) -> Location:
        return Location(self.code.co_filename, self.node.lineno)


class TraceError(Exception):
    """With `fallback=False`: a statement cannot be compiled."""

    __module__ = "stridewise"


class Kind(enum.Enum):
    # It may compile in another context: with a loop unrolled, or a value known at entry.
    UNSTAGED = enum.auto()
    # The trace has grown too long. Its parts may compile.
    OVER_BUDGET = enum.auto()
    # It is outside the closed world, whatever is around it.
    UNMODELLED = enum.auto()
    # As that, but it is a call of NumPy or SciPy, which `fallback=False` allows.
    LIBRARY = enum.auto()
    # These arguments make the user's code raise `error`.
    RAISES = enum.auto()
    # The compiler itself has raised `error`.
    FAULT = enum.auto()
    # Calling it would cost more than running it in Python.
    UNPAID = enum.auto()
    # This process cannot run compiled code at all.
    UNSUPPORTED = enum.auto()


class Break(TraceError):
    """The tracer has come to something that it cannot compile. `stack` is outermost first."""

    def __init__(self, cause: str, advice: str, location: Location | None, kind: Kind) -> None:
        self.cause, self.advice, self.location, self.kind = cause, advice, location, kind
        self.stack: list[Site] = []
        self.error: Exception | None = None
        # How many of the stack's sites have each used up most of a budget.
        self.heavy_frames = 0

    def __str__(self) -> str:
        return f"{f'{self.location}: ' if self.location else ''}{self.cause}. {self.advice}"

    @property
    def is_certain(self) -> bool:
        """Whether no other way of tracing the code around it could help."""
        return self.kind in (Kind.UNMODELLED, Kind.LIBRARY) or self.heavy_frames > 0

    @property
    def may_split(self) -> bool:
        """Whether parts of the function could be compiled, and be worth it."""
        return self.kind not in (Kind.UNPAID, Kind.UNSUPPORTED)

    def without_frames(self, callers: int = 0) -> Break:
        """A copy that can be kept, as it holds none of the user's objects. It may drop callers."""
        kept = Break(self.cause, self.advice, self.location, self.kind)
        kept.stack, kept.heavy_frames = self.stack[callers:], self.heavy_frames - callers
        return kept

    def raise_unless_allowed(self) -> None:
        """What `fallback=False` makes of a break."""
        if self.kind is Kind.FAULT and self.error:
            raise self.error
        if self.kind not in (Kind.LIBRARY, Kind.RAISES, Kind.UNPAID):
            raise self.as_error() from None

    def as_error(self) -> Exception:
        """The error for a user who needs the code compiled. Its traceback has the user's frames."""
        error, caller = self.error or TraceError(str(self)), None
        for site in self.stack:
            caller = Called(site.location, site.code.co_name, caller)
        return error if self.kind is Kind.FAULT else error.with_traceback(traceback_to(caller))


def refusal(cause: str, advice: str, location: Location | None = None) -> Break:
    """A break that gives the user's line, the cause, and what to write instead."""
    return Break(cause, advice, location or user_location(), Kind.UNSTAGED)


def over_budget(cause: str, advice: str) -> Break:
    return Break(cause, advice, user_location(), Kind.OVER_BUDGET)


def unmodelled(cause: str, advice: str = "Move it out of the inner loops.") -> Break:
    return Break(cause, advice, user_location(), Kind.UNMODELLED)


def library_call(name: str) -> Break:
    cause = f"`{name}` has no native form for these arguments"
    return Break(cause, "Call it outside the inner loops.", user_location(), Kind.LIBRARY)


def no_derivative(cause: str, location: Location | None) -> Break:
    advice = (
        "A derivative cannot pass through this: give it a rule with `sw.custom_vjp`, or treat it"
        " as a constant with `sw.stop_gradient`."
    )
    return Break(cause.rstrip("."), advice, location, Kind.UNMODELLED)


def break_for(error: Exception, location: Location | None, is_tracing: bool = True) -> Break:
    """The break that an exception in the compiler amounts to."""
    if isinstance(error, Break):
        return error
    shown = f"{type(error).__name__}: {error.args[0] if error.args else ''}".rstrip(". :")
    if is_tracing and is_users_error(error):
        found = Break(f"it raises {shown}", "Check the arguments.", location, Kind.RAISES)
    else:
        advice = "This is a fault in Stridewise: please report it."
        found = Break(f"the compiler failed with {shown}", advice, location, Kind.FAULT)
    found.error = error
    return found


def is_users_error(error: BaseException) -> bool:
    """Whether Python would raise this too. If not, it is a break, or a fault of the compiler's."""
    if isinstance(error, TraceError) or not isinstance(error, Exception):
        return False
    if not error.__traceback__:
        return True
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if frame.f_code is throw.__code__:
        return True
    if isinstance(error, RecursionError):
        return False
    package, module = _package(frame), str(frame.f_globals.get("__name__"))
    if package not in (*_LIBRARIES, "scipy", *sys.stdlib_module_names):
        return False
    if module.startswith(("stridewise.ir", "stridewise.lowering", "stridewise.backends")):
        return False
    if any(name in text for text in error.args if type(text) is str for name in _STAND_INS):
        return False
    if _is_raising(frame) and not isinstance(error, AssertionError | NotImplementedError):
        return True
    is_missing_key = isinstance(error, KeyError) and module.startswith("stridewise.tracer.python")
    return is_missing_key or isinstance(error, _OPERAND_ERRORS)


def is_imitated(error: Exception) -> bool:
    """Whether a model has raised this in NumPy's or Python's place, and so in its own words."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_exact = frame.f_code is throw.__code__ or isinstance(error, KeyError | StopIteration)
    return _package(frame) == "stridewise" and _is_raising(frame) and not is_exact


def _is_raising(frame: FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("RAISE_VARARGS", "RERAISE")


def hide_own_frames(error: BaseException) -> None:
    """For a bare `raise` to pass on. A fault of the compiler's keeps them, for its report."""
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    kept = [each for each in entries if _package(each.tb_frame) != "stridewise"]
    if entries[-1] in kept or isinstance(error, TraceError | KeyboardInterrupt):
        for each, following in zip(kept, [*kept[1:], None], strict=False):
            each.tb_next = following
        error.with_traceback(kept[0] if kept else None)  # A frozen error refuses assignments.


def unseen(function: Callable[P, T]) -> Callable[P, T]:
    """Keeps the compiler's frames out of the tracebacks that leave a function."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            hide_own_frames(error)
            raise

    return call


def throw(error: BaseException) -> None:
    """Raise an error on behalf of the user's `raise` or `assert`."""
    raise error
