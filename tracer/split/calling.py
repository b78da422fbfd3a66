"""The Python code with which a driver or a continuation calls a region, and takes its result."""

from __future__ import annotations

import ast
import copy
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from types import CodeType
from typing import TypeVar

from ..capture.kinds import Missing
from ..capture.namespaces import contents_of
from ..python import Stretch
from ..python.frames import Jump
from ..syntax.flattening import assign, name
from .steps import jumps_out_of

T = TypeVar("T", list[str], dict[str, object])
Node = TypeVar("Node", bound=ast.AST)

_JUMPS = {ast.Continue: Jump.CONTINUE, ast.Break: Jump.BREAK, ast.Return: Jump.RETURN}


def entered(stretch: Stretch, entry: ast.expr, maybe_unbound: Container[str]) -> ast.expr:
    """The call, whose result goes to `.out`."""
    inputs = [_unless_unbound(x) if x in maybe_unbound else name(x) for x in stretch.inputs]
    cells = [_cells_of(stretch.shared)] if stretch.shared else []
    return ast.NamedExpr(name(".out", ast.Store), ast.Call(entry, [*inputs, *cells], []))


def assigned(stretch: Stretch) -> Iterator[ast.stmt]:
    for position, variable in enumerate(stretch.outputs):
        is_set = ast.Compare(item(".out", position), [ast.IsNot()], [name(".missing")])
        yield ast.If(is_set, [assign(variable, item(".out", position))], [])


def jumped(stretch: Stretch, is_bare: bool) -> list[ast.stmt]:
    """Jump or raise as the region's statements have, and let go of its result."""
    reason, result = item(".out", -1), item(".out", -2)
    tidy = ast.Expr(ast.Call(name(".drop_frame"), [], []))
    again = ast.ExceptHandler(None, None, [tidy, assign(".out", ast.Constant(None)), ast.Raise()])
    raising = ast.Try([ast.Raise(result)], [again], [], [])
    taken = [*jumps(stretch.body, reason, 0, result, [], is_bare), raising]
    return [ast.If(reason, taken, []), assign(".out", ast.Constant(None))]


def jumps(
    code: list[ast.stmt],
    reason: ast.expr,
    base: int,
    result: ast.expr,
    first: list[ast.stmt],
    is_bare: bool,
) -> Iterator[ast.stmt]:
    for kind in filter(jumps_out_of(*code).__contains__, _JUMPS):
        jump = ast.Return(None if is_bare else result) if kind is ast.Return else kind()
        yield ast.If(compare(reason, ast.Eq(), base + _JUMPS[kind]), [*first, jump], [])


def drop_frame() -> None:
    """The error that is being handled has come through a continuation of the same call."""
    error = sys.exception()
    assert error
    assert error.__traceback__
    error.with_traceback(error.__traceback__.tb_next or error.__traceback__)


def is_none(value: ast.expr) -> ast.expr:
    return ast.Compare(value, [ast.Is()], [ast.Constant(None)])


def tidied(node: Node, like: CodeType) -> Node:
    if {"locals", "vars", "dir"}.intersection(like.co_names):
        _Tidier().generic_visit(node := copy.deepcopy(node))
        ast.fix_missing_locations(node)
    return node


def item(owner: str, position: int) -> ast.expr:
    return ast.Subscript(name(owner), ast.Constant(position), ast.Load())


def compare(left: ast.expr, op: ast.cmpop, right: int) -> ast.expr:
    return ast.Compare(left, [op], [ast.Constant(int(right))])


def closure(variables: Sequence[str]) -> ast.expr:
    nothing = ast.arguments([], [], None, [], [], None, [])
    return ast.Lambda(nothing, ast.Tuple([name(each) for each in variables], ast.Load()))


def _cells_of(variables: Sequence[str]) -> ast.expr:
    return ast.Attribute(closure(variables), "__closure__", ast.Load())


def _unless_unbound(variable: str) -> ast.expr:
    return ast.Call(name(".contents"), [ast.Starred(_cells_of([variable]), ast.Load())], [])


class _Tidier(ast.NodeTransformer):
    """Keeps generated names out of `locals()`."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        callee = node.func.args[-1] if type(node.func) is ast.Call and node.func.args else node.func
        is_listing = getattr(callee, "id", "") in ("locals", "vars", "dir") and not node.args
        return (
            ast.copy_location(ast.Call(name(".visible"), [node], []), node) if is_listing else node
        )


def _visible(names: T) -> T:
    if type(names) in (list, dict):
        remove: Callable[[str], object] = names.remove if isinstance(names, list) else names.pop
        for each in [each for each in names if str(each).startswith(".")]:
            remove(each)
    return names


# The variables that this code needs.
HELPERS: dict[str, object] = {
    ".missing": Missing.NAME,
    ".contents": contents_of,
    ".visible": _visible,
    ".drop_frame": drop_frame,
}
