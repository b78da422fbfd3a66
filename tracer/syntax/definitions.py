"""A function's syntax tree, with its variables and their liveness."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import TypeAlias, TypeVar

from ...ir.core import Location
from . import scopes
from .flattening import Flattener
from .liveness import Continuations, Liveness
from .scopes import (
    NO_NAMES,
    Comprehension,
    Names,
    all_nodes,
    bound_in,
    kept_by_closures,
    own_nodes,
    read_in,
)

Scope: TypeAlias = scopes.Callable | Comprehension
Node = TypeVar("Node", bound=ast.AST)

# The one parameter of a comprehension: what its first `for` goes through.
ITERABLE = ".0"
# Through these, a statement may read any variable of its frame: the last, if given no arguments.
_SEE_FRAME = {"breakpoint", "currentframe", "embed", "eval", "exec", "_getframe", "set_trace"}
_SEE_FRAME_ALONE = {"dir", "locals", "stack", "vars"}


class Definition:
    """A function, a lambda or a comprehension, the last as the generator that it is short for.

    `code` is that of the outermost function, in which this may be nested.
    """

    def __init__(self, node: Scope, code: CodeType) -> None:
        self.node, self.code = node, code
        self.name: str = getattr(node, "name", "<lambda>")
        self.body, self.location = _body(node), Location(code.co_filename, node.lineno)
        is_comprehension = isinstance(node, Comprehension)
        self.parameters = (
            [ITERABLE] if isinstance(node, Comprehension) else scopes.parameters_of(node)
        )
        own = list(own_nodes(*self.body))
        self.globals = {name for n in own if isinstance(n, ast.Global) for name in n.names}
        outer = {name for n in own if isinstance(n, ast.Nonlocal) for name in n.names}
        outer |= scopes.walrus_targets(node) if is_comprehension else set()
        self.locals = bound_in(*self.body).union(self.parameters) - self.globals - outer
        self.is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own)
        self.always_live = kept_by_closures(own)
        # The variables that a driver shares with other functions, and so keeps out of `locals`.
        self.cells = NO_NAMES
        self.parts: dict[ast.stmt, list[ast.stmt]] = {}
        self._nested: dict[Scope, Definition] = {}

    @functools.cached_property
    def live(self) -> Liveness:
        live = Liveness(self.reads)
        live.analyze(self.body, self.always_live, Continuations(always=self.always_live))
        return live

    def reads(self, node: ast.AST) -> Names:
        if (words := _named_in_calls(node)) is None:
            return read_in(node).union(x for x in self.locals if not x.startswith("."))
        names = read_in(node) | self.locals & words
        return names.union(self.parameters[:1], ["__class__"]) if "super" in names else names

    def parts_of(self, statement: ast.stmt) -> list[ast.stmt]:
        """A statement as several simple ones, or none if it is simple already."""
        if statement not in self.parts:
            flattener = Flattener(self.locals - self.always_live, f".p{len(self.parts)}.")
            parts = [part for part, _ in flattener.flatten(statement)]
            self.parts[statement] = parts = parts if parts[1:] else []
            self.live.analyze(parts, self.live.after[statement], self.live.around[statement])
        return self.parts[statement]

    def nested(self, node: Scope) -> Definition:
        if node not in self._nested:
            self._nested[node] = Definition(node, self.code)
        return self._nested[node]

    def binder(
        self, defaults: tuple[object, ...], keywords: Mapping[str, object]
    ) -> Callable[..., dict[str, object]]:
        """A function of the same signature that gives its arguments by name."""
        binder = FunctionType(self._binder_code, {}, self.name, defaults)
        binder.__kwdefaults__, binder.__qualname__ = dict(keywords), self.name
        return binder

    @functools.cached_property
    def _binder_code(self) -> CodeType:
        assert isinstance(self.node, scopes.Callable)
        entries = ", ".join(f"{name!r}: {name}" for name in self.parameters)
        function: FunctionType = eval(f"lambda {ast.unparse(bare(self.node.args))}: {{{entries}}}")
        return function.__code__


def bare(given: ast.arguments) -> ast.arguments:
    """The parameters without their defaults and annotations."""

    def plain(parameter: ast.arg) -> ast.arg:
        return ast.copy_location(ast.arg(parameter.arg), parameter)

    return ast.arguments(
        posonlyargs=list(map(plain, given.posonlyargs)),
        args=list(map(plain, given.args)),
        vararg=given.vararg and plain(given.vararg),
        kwonlyargs=list(map(plain, given.kwonlyargs)),
        kw_defaults=[None] * len(given.kwonlyargs),
        kwarg=given.kwarg and plain(given.kwarg),
        defaults=[],
    )


def _body(node: Scope) -> list[ast.stmt]:
    """The statements, of which the last returns."""

    def placed(new: Node) -> Node:
        return ast.copy_location(new, node)

    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return [*node.body, ast.copy_location(ast.Return(None), node.body[-1])]
    is_pair = isinstance(node, ast.DictComp)
    item = placed(ast.Tuple([node.key, node.value], ast.Load())) if is_pair else node.elt  # type: ignore[union-attr]
    statement: ast.stmt = placed(ast.Expr(placed(ast.Yield(item))))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            statement = placed(ast.If(test, [statement], []))
        is_first = clause is node.generators[0]
        source = placed(ast.Name(ITERABLE, ast.Load())) if is_first else clause.iter
        statement = placed(ast.For(clause.target, source, [statement], [], None))
    return [statement, placed(ast.Return(None))]


@functools.lru_cache(maxsize=8192)
def _named_in_calls(node: ast.AST) -> Names | None:
    """The words of formulas, as in `frame.query("x > @limit")`. None if a call sees the frame."""
    words = set[str]()
    for call in (each for each in all_nodes(node) if isinstance(each, ast.Call)):
        callee = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        if callee in _SEE_FRAME or (callee in _SEE_FRAME_ALONE and not call.args):
            return None
        texts = (x.value for x in call.args if isinstance(x, ast.Constant) and callee != "print")
        words.update(re.findall(r"\w+", " ".join(x for x in texts if isinstance(x, str))))
    return frozenset(words)
