"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import ast
import warnings
from types import FunctionType
from typing import Any

import numpy as np

from ...ir.core import Block
from ...ir.dialects import mhlo
from ..capture.kinds import Missing
from ..context import current_trace
from ..error_state import error_watch
from ..errors import is_imitated, is_users_error, refusal, throw, unmodelled
from .calls import call
from .compound import Compound
from .constants import HARMLESS_CONTEXTS, is_constant
from .expressions import test
from .frames import Frame, Jump, interprets, run_block, unsupported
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
        BaseException.__setattr__(error, "__cause__", cause)
    _throw(error)


def _throw(error: Any) -> None:
    if not isinstance(error, Exception):
        raise unmodelled(f"raising {type_of(error).__name__} cannot be compiled")
    # A frozen error cannot pass through the tracer, since `contextlib` assigns to its traceback.
    may_be_frozen = isinstance(type(error).__setattr__, FunctionType)
    if may_be_frozen or not is_constant((error.args, vars(error))):
        stage_error(error)
        raise Unreachable
    throw(error)


@interprets(ast.Try)
def _run_try(node: ast.Try, frame: Frame) -> None:
    """An error that comes up while tracing is handled here, and any other after an exit."""
    if frame.is_installed and frame.consumer:  # A progress bar, whose break comes after the body.
        raise unsupported(node)
    caught = [frame.run(each.type) if each.type else BaseException for each in node.handlers]
    if not is_constant(caught):
        raise unsupported(node)
    is_stopped = bool(node.finalbody) or issubclass(KeyboardInterrupt, tuple(caught))
    stopping = frame.setting("catches_interrupts", frame.catches_interrupts or is_stopped)
    try:
        with frame.setting("catching", frame.catching + bool(node.finalbody)), stopping:
            try:
                with frame.setting("catching", frame.catching + 1):
                    run_block(node.body, frame)
            except Exception as error:
                matching = [isinstance(error, kinds) for kinds in caught]
                if not any(matching) or not is_users_error(error):
                    raise
                with frame.setting("barriers", frame.barriers + 1):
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
        is_read = any(handler.name in frame.definition.reads(each) for each in handler.body)
        if is_read and is_imitated(error):
            raise unmodelled("only Python knows the text of this error", "Test with `if` instead.")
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
    pending, frame.jump = frame.jump, Jump.NONE
    with frame.setting("barriers", frame.barriers + 1):
        run_block(node.finalbody, frame)
    if type(frame.jump) is not int:
        raise unsupported(node.finalbody[-1])
    has_jumped = bool(frame.jump)
    frame.jump = frame.jump or pending
    return has_jumped


@interprets(ast.With)
def _run_with(node: ast.With, frame: Frame) -> None:
    # After an exit, Python makes the managers anew.
    reads = (frame.definition.reads(item.context_expr) for item in node.items)
    is_bound = not all(map(frame.definition.locals.isdisjoint, reads))
    with frame.setting("barriers", frame.barriers + is_bound):
        _with(node, node.items, frame)


def _with(node: ast.With, items: list[ast.withitem], frame: Frame) -> None:
    if not items:
        run_block(node.body, frame)
        return
    manager, target = frame.run(items[0].context_expr), items[0].optional_vars
    if isinstance(manager, Compound):
        entered = call(manager.special("__enter__"))
        with frame.setting("barriers", frame.barriers + 1):
            if target:
                assign(target, entered, frame)
            _with(node, items[1:], frame)
        call(manager.special("__exit__"))
        return
    is_for_warnings = isinstance(manager, warnings.catch_warnings)
    if not isinstance(manager, HARMLESS_CONTEXTS) or (target and is_for_warnings):
        raise unmodelled(f"`with` cannot be compiled for a {type_of(manager).__name__}")
    if is_for_warnings:
        block = current_trace().build.block
        first = len(block.ops)
        with frame.setting("barriers", frame.barriers + 1):
            _with(node, items[1:], frame)
        (added := Block()).ops = block.ops[first:]
        if mhlo.CustomCall in map(type, added.walk()):
            raise refusal("a host call would warn outside of this `with`", "Move one of them.")
        return
    with error_watch().within(manager) if type(manager) is np.errstate else manager as entered:
        if target:
            assign(target, entered, frame)
        _with(node, items[1:], frame)
