"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import ast
import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...ir.core import Block, Op
from ...ir.dialects import mhlo
from ..capture.kinds import Missing
from ..context import current_trace
from ..errors import TraceError, is_users_error, refusal, throw, unmodelled
from .calls import call
from .constants import HARMLESS_CONTEXTS, is_constant
from .expressions import test
from .frames import Exit, Frame, interprets, run_block, unsupported
from .regions import Unreachable, branch, stage_error
from .scalars import type_of
from .statements import assign


@interprets(ast.Assert)
def _run_assert(node: ast.Assert, frame: Frame) -> None:
    def fail() -> None:
        _throw(AssertionError(frame.run(node.msg)) if node.msg else AssertionError())

    if __debug__:
        branch(test(node.test, frame), lambda: None, fail)


@interprets(ast.Raise)
def _run_raise(node: ast.Raise, frame: Frame) -> None:
    if node.exc is None and not frame.handling:
        raise unsupported(node)  # The caller may be handling one.
    error = frame.run(node.exc) if node.exc else frame.handling[-1]
    error = call(error) if isinstance(error, type) else error
    if node.cause:
        if (cause := frame.run(node.cause)) is not None:
            raise unsupported(node)
        error.__cause__ = cause
    _throw(error)


def _throw(error: Any) -> None:
    if not isinstance(error, Exception):
        raise unmodelled(f"raising {type_of(error).__name__} cannot be compiled")
    if not is_constant((error.args, vars(error))):
        stage_error(error)
        raise Unreachable
    throw(error)


@interprets(ast.Try)
def _run_try(node: ast.Try, frame: Frame) -> None:
    """Only errors that come up while tracing can be caught."""
    caught = [frame.run(each.type) if each.type else BaseException for each in node.handlers]
    if not is_constant(caught):
        raise unsupported(node)
    named = tuple(kinds for kinds, each in zip(caught, node.handlers, strict=True) if each.type)
    try:
        with _without_run_time_errors((BaseException,) if node.finalbody else ()):
            try:
                with _without_run_time_errors(tuple(caught), issubclass(KeyboardInterrupt, named)):
                    run_block(node.body, frame)
            except Exception as error:
                matching = [isinstance(error, kinds) for kinds in caught]
                if not any(matching) or not is_users_error(error):
                    raise
                _handle(node.handlers[matching.index(True)], error, frame)
            else:
                run_block(node.orelse, frame)
    except Exception as error:
        if not is_users_error(error) or not _finally(node, frame):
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
def _without_run_time_errors(caught: tuple[Any, ...], in_loops: bool = False) -> Iterator[None]:
    """`in_loops` says that Ctrl-C, which a compiled loop answers, would be caught."""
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
        if any(
            _may_raise(op, caught) or (in_loops and type(op) is mhlo.While) for op in added.walk()
        ):
            raise refusal(
                "an error that is raised at run time cannot be caught, or cleaned up after",
                "Test for the condition with `if`, or put the `try` or `with` around the call.",
            )


def _may_raise(op: Op, caught: tuple[Any, ...]) -> bool:
    if isinstance(op, mhlo.Check):
        return issubclass(op.error, caught)
    return op.has_effects and not op.regions and not op.writes_in_place


@interprets(ast.With)
def _run_with(node: ast.With, frame: Frame) -> None:
    _with(node, node.items, frame)


def _with(node: ast.With, items: list[ast.withitem], frame: Frame) -> None:
    if not items:
        run_block(node.body, frame)
        return
    manager, target = frame.run(items[0].context_expr), items[0].optional_vars
    is_for_warnings = isinstance(manager, warnings.catch_warnings)
    if not isinstance(manager, HARMLESS_CONTEXTS) or (target and is_for_warnings):
        raise unmodelled(f"`with` cannot be compiled for a {type_of(manager).__name__}")
    if is_for_warnings:
        # Only a call into Python could warn, and it would not be within the real block.
        with _without_run_time_errors((Warning,)):
            _with(node, items[1:], frame)
        return
    with np.errstate(all="ignore"), manager as entered:
        if not set(np.geterr().values()) <= {"ignore", "warn"}:
            raise unmodelled(
                "compiled code cannot report floating-point errors",
                "Test the results with `np.isfinite`.",
            )
        if target:
            assign(target, entered, frame)
        _with(node, items[1:], frame)
