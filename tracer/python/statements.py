"""The meaning of each kind of statement, apart from loops."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...ir.core import Block, Op, Value, VerifyError
from ...ir.dialects import mhlo
from ..capture.kinds import Missing
from ..capture.world import current_world
from ..context import current_trace
from ..errors import TraceError, refusal
from ..places import Place
from ..values import TracedArray
from .calls import call, is_constant
from .definitions import Names
from .either import Either
from .expressions import OPERATORS, closure, test
from .frames import RESULT, Exit, Frame, interprets, run_block, unsupported
from .operations import (
    binary,
    get_attribute,
    get_item,
    is_identical,
    set_attribute,
    set_item,
    spelled_out,
    truth,
    unpacked,
)
from .regions import Unreachable, branch, stage_error
from .scalars import both, negated, python_bool
from .sequences import counted

_HARMLESS_CONTEXTS = (contextlib.nullcontext, warnings.catch_warnings, np.errstate)


@interprets(ast.Pass, ast.Global, ast.Nonlocal)
def _(node: ast.stmt, frame: Frame) -> None:
    pass


def assign(target: ast.expr, value: Any, frame: Frame) -> None:
    if isinstance(target, ast.Name):
        frame.store(target.id, value)
    elif isinstance(target, ast.Subscript):
        set_item(frame.run(target.value), frame.run(target.slice), value)
    elif isinstance(target, ast.Attribute):
        set_attribute(frame.run(target.value), target.attr, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for part, item in zip(target.elts, _unpack(target.elts, value), strict=True):
            assign(part.value if isinstance(part, ast.Starred) else part, item, frame)


def _unpack(targets: list[ast.expr], value: Any) -> list[Any]:
    count = len(targets)
    star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is None and isinstance(value, TracedArray) and (rows := counted(value)) is not None:
        message = f"expected {count} values to unpack, got {{}}"
        current_trace().require(rows.count, "EQ", count, ValueError, message, rows.count)
        return list(map(rows.item, range(count)))
    items = unpacked(value)
    if len(items) < count - (star is not None):
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    if star is None:
        if len(items) > count:
            raise ValueError(f"too many values to unpack (expected {count})")
        return items
    end = len(items) - (count - 1 - star)
    return [*items[:star], items[star:end], *items[end:]]


@interprets(ast.Assign)
def _(node: ast.Assign, frame: Frame) -> None:
    value = frame.run(node.value)
    for target in node.targets:
        assign(target, value, frame)


@interprets(ast.AnnAssign)
def _(node: ast.AnnAssign, frame: Frame) -> None:
    if node.value:
        assign(node.target, frame.run(node.value), frame)


@interprets(ast.AugAssign)
def _(node: ast.AugAssign, frame: Frame) -> None:
    def updated(old: Any) -> Any:
        return binary(OPERATORS[type(node.op)], old, frame.run(node.value), in_place=True)

    target = node.target
    if isinstance(target, ast.Name):
        frame.store(target.id, updated(frame.run(target)))
    elif isinstance(target, ast.Attribute):
        owner = frame.run(target.value)
        set_attribute(owner, target.attr, updated(get_attribute(owner, target.attr)))
    else:
        owner, key = frame.run(target.value), frame.run(target.slice)
        old = get_item(owner, key)
        new = updated(old)
        is_view = isinstance(owner, TracedArray) and isinstance(old, TracedArray)
        if not (is_view and new is old and old.storage is owner.storage):
            set_item(owner, key, new)


@interprets(ast.Delete)
def _(node: ast.Delete, frame: Frame) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name) and target.id in frame.definition.locals:
            frame.load(target.id)
            frame.store(target.id, Missing.NAME)
        elif isinstance(target, ast.Subscript):
            del frame.run(target.value)[spelled_out(frame.run(target.slice))]
        elif isinstance(target, ast.Attribute):
            delattr(frame.run(target.value), target.attr)
        else:
            raise unsupported(node)


@interprets(ast.FunctionDef)
def _(node: ast.FunctionDef, frame: Frame) -> None:
    decorators = list(map(frame.run, node.decorator_list))
    function: Any = closure(node, frame)
    for decorator in reversed(decorators):
        function = call(decorator, function)
    frame.store(node.name, function)


@interprets(ast.Import)
def _(node: ast.Import, frame: Frame) -> None:
    for alias in node.names:
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        importlib.import_module(alias.name)
        frame.store(alias.asname or name, _captured(importlib.import_module(name)))


@interprets(ast.ImportFrom)
def _(node: ast.ImportFrom, frame: Frame) -> None:
    names = [alias.name for alias in node.names]
    module = _captured(__import__(node.module or "", dict(frame.namespace), {}, names, node.level))
    for alias in node.names:
        frame.store(alias.asname or alias.name, get_attribute(module, alias.name))


def _captured(module: Any) -> Any:
    return current_world().capture(module, Place.of(module))


@interprets(ast.Return)
def _(node: ast.Return, frame: Frame) -> None:
    frame.variables[RESULT] = frame.run(node.value) if node.value else None
    frame.exit = Exit.RETURN
    frame.keep_only(frame.definition.always_live)


@interprets(ast.Break, ast.Continue)
def _(node: ast.stmt, frame: Frame) -> None:
    frame.exit = Exit.BREAK if isinstance(node, ast.Break) else Exit.CONTINUE


@interprets(ast.If)
def _(
    node: ast.If,
    frame: Frame,
    body: list[ast.stmt] | None = None,
    orelse: list[ast.stmt] | None = None,
    live: Names | None = None,
) -> None:
    """The arms may be given, with the rest of the block added to one of them."""
    if body is None or orelse is None:
        body, orelse, live = node.body, node.orelse, frame.definition.live_after[node]

    def arm(block: list[ast.stmt], holds: bool) -> None:
        with _narrowed(node.test, holds, frame):
            run_block(block, frame, live)

    branch(test(node.test, frame), lambda: arm(body, True), lambda: arm(orelse, False))


@contextlib.contextmanager
def _narrowed(condition: ast.expr, holds: bool, frame: Frame) -> Iterator[None]:
    """Where `x is None` is known to be false, `x` is one of its other options."""
    name, before, narrow = "", None, None
    match condition:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            before = frame.variables.get(name)
            if type(before) is Either and holds == isinstance(op, ast.IsNot):
                for key in [key for key, option in before.options.items() if option is None]:
                    narrow = frame.variables[name] = before.without(key)
    yield
    if narrow is not None and frame.variables.get(name) is narrow:
        frame.variables[name] = before


@interprets(ast.Match)
def _(node: ast.Match, frame: Frame) -> None:
    subject = frame.run(node.subject)

    def try_cases(cases: list[ast.match_case]) -> None:
        if cases:
            case, *others = cases
            guard = case.guard or ast.Constant(True)
            fits = _matches(case.pattern, subject, frame)
            fits = branch(fits, lambda: python_bool(test(guard, frame)), lambda: False)
            branch(truth(fits), lambda: run_block(case.body, frame), lambda: try_cases(others))

    try_cases(node.cases)


def _matches(pattern: ast.pattern, subject: Any, frame: Frame) -> bool | Value:
    match pattern:
        case ast.MatchValue(value):
            return truth(binary("eq", subject, frame.run(value)))
        case ast.MatchSingleton(constant):
            return truth(is_identical(subject, constant))
        case ast.MatchAs(None, name):
            if name:
                frame.store(name, subject)
            return True
        case ast.MatchOr(patterns):
            misses = (negated(_matches(each, subject, frame)) for each in patterns)
            return negated(functools.reduce(both, misses))
    raise unsupported(pattern)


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
