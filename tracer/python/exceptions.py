"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import ast
import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...ir.core import Block, Op, VerifyError
from ...ir.dialects import mhlo
from ..capture.kinds import Missing
from ..context import current_trace
from ..errors import TraceError, refusal
from .calls import is_constant
from .expressions import test
from .frames import Exit, Frame, interprets, run_block, unsupported
from .regions import Unreachable, branch, stage_error
from .statements import assign

_HARMLESS_CONTEXTS = (contextlib.nullcontext, warnings.catch_warnings, np.errstate)


@interprets(ast.Assert)
def _(node: ast.Assert, frame: Frame) -> None:
    def fail() -> None:
        _throw(AssertionError(frame.run(node.msg)) if node.msg else AssertionError())

    if __debug__:
        branch(test(node.test, frame), lambda: None, fail)


@interprets(ast.Raise)
def _(node: ast.Raise, frame: Frame) -> None:
    if node.exc is None and not frame.handling:
        raise RuntimeError("No active exception to reraise")
    error = frame.run(node.exc) if node.exc else frame.handling[-1]
    error = error() if isinstance(error, type) else error
    if node.cause:
        error.__cause__ = frame.run(node.cause)
    _throw(error)


def _throw(error: Any) -> None:
    if isinstance(error, BaseException) and not isinstance(error, Exception):
        raise refusal(f"raising {type(error).__name__} cannot be compiled", "Raise an Exception.")
    if isinstance(error, Exception) and not is_constant((error.args, vars(error))):
        stage_error(error)
        raise Unreachable
    raise error


@interprets(ast.Try)
def _(node: ast.Try, frame: Frame) -> None:
    """Only errors that come up while tracing can be caught."""
    caught = [frame.run(each.type) if each.type else BaseException for each in node.handlers]
    try:
        with _without_run_time_errors((BaseException,) if node.finalbody else ()):
            try:
                with _without_run_time_errors(tuple(caught)):
                    run_block(node.body, frame)
            except (TraceError, VerifyError):
                raise
            except Exception as error:
                matching = [isinstance(error, kinds) for kinds in caught]
                if not any(matching):
                    raise
                _handle(node.handlers[matching.index(True)], error, frame)
            else:
                run_block(node.orelse, frame)
    except Exception as error:
        if isinstance(error, TraceError | VerifyError) or not _finally(node, frame):
            raise
    else:
        _finally(node, frame)


def _handle(handler: ast.ExceptHandler, error: Exception, frame: Frame) -> None:
    if handler.name:
        frame.store(handler.name, error)
    frame.handling.append(error)
    try:
        run_block(handler.body, frame)
    finally:
        frame.handling.pop()
    if handler.name:
        frame.store(handler.name, Missing.NAME)


def _finally(node: ast.Try, frame: Frame) -> bool:
    """Whether the clause has jumped, which cancels whatever was under way."""
    pending, frame.exit = frame.exit, Exit.NONE
    run_block(node.finalbody, frame)
    if type(frame.exit) is not int:
        raise unsupported(node.finalbody[-1])
    has_jumped = bool(frame.exit)
    frame.exit = frame.exit or pending
    return has_jumped


@contextlib.contextmanager
def _without_run_time_errors(caught: tuple[Any, ...]) -> Iterator[None]:
    block = current_trace().build.block
    start = len(block.ops)
    try:
        yield
    except TraceError:
        caught = ()
        raise
    finally:
        added = Block()
        added.ops = block.ops[start:] if caught else []
        if any(_may_raise(op, caught) for op in added.walk()):
            raise refusal(
                "an error that is raised at run time cannot be caught, or cleaned up after",
                "Test for the condition with `if`, or put the `try` or `with` around the call.",
            )


def _may_raise(op: Op, caught: tuple[Any, ...]) -> bool:
    if isinstance(op, mhlo.Check):
        return issubclass(op.error, caught)
    return op.has_effects and not op.regions and not op.writes_in_place


@interprets(ast.With)
def _(node: ast.With, frame: Frame) -> None:
    _with(node, node.items, frame)


def _with(node: ast.With, items: list[ast.withitem], frame: Frame) -> None:
    if not items:
        run_block(node.body, frame)
        return
    manager, target = frame.run(items[0].context_expr), items[0].optional_vars
    if not isinstance(manager, _HARMLESS_CONTEXTS):
        raise refusal(
            f"`with` cannot be compiled for a {manager.__class__.__name__}",
            "Put the `with` around the call.",
        )
    with np.errstate(all="ignore"), manager as entered:
        if not set(np.geterr().values()) <= {"ignore", "warn"}:
            raise refusal(
                "compiled code cannot report floating-point errors",
                "Test the results with `np.isfinite`.",
            )
        if target:
            assign(target, entered, frame)
        _with(node, items[1:], frame)
