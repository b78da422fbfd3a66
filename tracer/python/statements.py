"""Assignments, definitions, jumps and branches."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

from ...ir.core import Value
from ..arrays.values import TracedArray
from ..capture.kinds import Missing
from ..context import current_trace
from ..errors import library_call
from ..places import Place
from ..syntax.scopes import Names
from .attributes import get_attribute, set_attribute
from .calls import call, captured
from .either import Either, without
from .expressions import OPERATORS, closure, test
from .flags import watching_flags
from .frames import RESULT, Frame, Jump, interprets, run_block, unsupported
from .identity import is_identical
from .operations import (
    binary,
    delete_item,
    get_item,
    set_item,
    truth,
    unpacked,
)
from .pools.rows import Row
from .rare_breaks import exit_at_break
from .regions import branch
from .scalars import both, negated, python_bool
from .sequences import counted
from .state import staging


@interprets(ast.Pass, ast.Global, ast.Nonlocal)
def _run_nothing(node: ast.stmt, frame: Frame) -> None:
    pass


def assign(target: ast.expr, value: Any, frame: Frame) -> None:
    if isinstance(target, ast.Name):
        frame.store(target.id, value)
    elif isinstance(target, ast.Subscript):
        set_item(frame.run(target.value), frame.run(target.slice), value)
    elif isinstance(target, ast.Attribute):
        set_attribute(frame.run(target.value), target.attr, value)
    elif isinstance(target, ast.Tuple | ast.List):
        with staging().holding(items := _unpack(target.elts, value)):
            for part, item in zip(target.elts, items, strict=True):
                assign(part.value if isinstance(part, ast.Starred) else part, item, frame)


def _unpack(targets: list[ast.expr], value: Any) -> list[Any]:
    count = len(targets)
    star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if (
        star is None
        and isinstance(value, TracedArray | Row)
        and (rows := counted(value)) is not None
    ):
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
def _run_assign(node: ast.Assign, frame: Frame) -> None:
    value = frame.run(node.value)
    for target in node.targets:
        assign(target, value, frame)


@interprets(ast.AnnAssign)
def _run_ann_assign(node: ast.AnnAssign, frame: Frame) -> None:
    if node.value:
        assign(node.target, frame.run(node.value), frame)


@interprets(ast.AugAssign)
def _run_aug_assign(node: ast.AugAssign, frame: Frame) -> None:
    def updated(old: Any) -> Any:
        with staging().holding(old):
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
def _run_delete(node: ast.Delete, frame: Frame) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name) and target.id in frame.definition.locals:
            frame.load(target.id)
            frame.store(target.id, Missing.NAME)
        elif isinstance(target, ast.Subscript):
            delete_item(frame.run(target.value), frame.run(target.slice))
        elif isinstance(target, ast.Attribute):
            set_attribute(frame.run(target.value), target.attr)
        else:
            raise unsupported(node)


@interprets(ast.FunctionDef)
def _run_function_def(node: ast.FunctionDef, frame: Frame) -> None:
    decorators = list(map(frame.run, node.decorator_list))
    function: Any = closure(node, frame)
    for decorator in reversed(decorators):
        function = call(decorator, function)
    frame.store(node.name, function)


@interprets(ast.Import)
def _run_import(node: ast.Import, frame: Frame) -> None:
    for alias in node.names:
        package, module = alias.name.partition(".")[0], _imported(alias.name)
        frame.store(alias.asname or package, module if alias.asname else _imported(package))


@interprets(ast.ImportFrom)
def _run_import_from(node: ast.ImportFrom, frame: Frame) -> None:
    relative = "." * node.level + (node.module or "")
    name = importlib.util.resolve_name(relative, frame.real_globals.get("__package__"))
    module = _imported(name)
    for alias in node.names:
        found = call(getattr, module, alias.name, Missing.NAME)
        found = _imported(f"{name}.{alias.name}") if found is Missing.NAME else found
        frame.store(alias.asname or alias.name, found)


def _imported(name: str) -> object:
    """Only Python may run a module's code, unless that is NumPy's or SciPy's."""
    if name.partition(".")[0] in ("numpy", "scipy"):
        with contextlib.suppress(ImportError):
            return importlib.import_module(name)
    if (module := sys.modules.get(name)) is None:
        raise library_call(f"import {name}")
    return captured(module, Place.of(sys.modules).item(name))


@interprets(ast.Return)
def _run_return(node: ast.Return, frame: Frame) -> None:
    frame.variables[RESULT] = frame.run(node.value) if node.value else None
    frame.jump = Jump.RETURN
    frame.drop_after_return()


@interprets(ast.Break, ast.Continue)
def _run_jump(node: ast.stmt, frame: Frame) -> None:
    frame.jump = Jump.BREAK if isinstance(node, ast.Break) else Jump.CONTINUE


@interprets(ast.If)
def _run_if(
    node: ast.If,
    frame: Frame,
    body: list[ast.stmt] | None = None,
    orelse: list[ast.stmt] | None = None,
    live: Names | None = None,
) -> None:
    """The arms may be given, with the rest of the block added to one of them."""
    if body is None or orelse is None:
        body, orelse, live = node.body, node.orelse, frame.definition.live.after[node]

    def arm(block: list[ast.stmt], holds: bool) -> None:
        is_rare = isinstance(taken, Value) and bool(block)
        leaving = exit_at_break(frame, block[0]) if is_rare else contextlib.nullcontext()
        with narrowed(node.test, holds, frame), leaving:
            run_block(block, frame, live)

    with watching_flags(node, frame):
        taken = test(node.test, frame)
    branch(taken, lambda: arm(body, True), lambda: arm(orelse, False))


@contextlib.contextmanager
def narrowed(condition: ast.expr, holds: bool, frame: Frame) -> Iterator[None]:
    """Where `x is None` is known to be false, `x` is one of its other options."""
    name, before, narrow = "", None, None
    match condition:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(ruled_out)]):
            before = frame.variables.get(name)
            if type(before) is Either and holds == isinstance(op, ast.IsNot):
                narrow = frame.variables[name] = without(before, ruled_out)
    yield
    if narrow is not None and frame.variables.get(name) is narrow:
        frame.variables[name] = before


@interprets(ast.Match)
def _run_match(node: ast.Match, frame: Frame) -> None:
    subject = frame.run(node.subject)

    def try_cases(cases: list[ast.match_case]) -> None:
        if cases:
            case, *others = cases
            guard = case.guard or ast.copy_location(ast.Constant(True), node)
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
