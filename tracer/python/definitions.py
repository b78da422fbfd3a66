"""What can be told of a function from its text: its variables, and where each is still needed."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, TypeAlias, TypeVar

Names: TypeAlias = frozenset[str]
Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Scope: TypeAlias = ast.FunctionDef | ast.Lambda | Comprehension
Node = TypeVar("Node", bound=ast.AST)

# The one parameter of a comprehension: what its first `for` goes through.
ITERABLE = ".0"
_CONSUMERS = {"all", "any", "dict", "list", "max", "min", "next", "set", "sorted", "sum", "tuple"}


class Definition:
    """A function, a lambda or a comprehension, the last as the generator that it is short for."""

    def __init__(self, node: Scope, file: str) -> None:
        self.node, self.file = node, file
        self.name: str = getattr(node, "name", "<lambda>")
        self.body = _body(node)
        self.parameters = _parameters(node)
        own = list(own_nodes(*self.body))
        self.globals = {name for n in own if isinstance(n, ast.Global) for name in n.names}
        outer = {name for n in own if isinstance(n, ast.Nonlocal) for name in n.names}
        if isinstance(node, Comprehension):
            outer = _walrus_targets(node)
        self.locals = {*self.parameters, *(name for n in own for name in _bound(n))}
        self.locals -= self.globals | outer
        self.is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own)
        self.always_live = frozenset(self.locals if _hides_flow(own) else _kept_by_closures(own))
        # The variables that may yet be read, from the start and from the end of each statement.
        self.live_before: dict[ast.stmt, Names] = {}
        self.live_after: dict[ast.stmt, Names] = {}
        self.live_at_head: dict[ast.stmt, Names] = {}
        self._uses: dict[ast.AST, tuple[Names, Names]] = {}
        self._nested: dict[Scope, Definition] = {}
        self._live(self.body, self.always_live, (frozenset(), frozenset()))

    def nested(self, node: Scope) -> Definition:
        if node not in self._nested:
            self._nested[node] = Definition(node, self.file)
        return self._nested[node]

    def binder(self, defaults: Any, keywords: Any) -> Callable[..., dict[str, Any]]:
        """A function of the same signature that gives its arguments by name."""
        binder = FunctionType(self._binder.__code__, {}, self.name, defaults)
        binder.__kwdefaults__, binder.__qualname__ = keywords, self.name
        return binder

    @functools.cached_property
    def _binder(self) -> Any:
        assert isinstance(self.node, ast.FunctionDef | ast.Lambda)
        given = self.node.args
        names = [each.arg for each in given.posonlyargs]
        names += ["/"] * bool(names) + [each.arg for each in given.args]
        names += [f"*{given.vararg.arg}"] if given.vararg else ["*"] * bool(given.kwonlyargs)
        names += [each.arg for each in given.kwonlyargs]
        names += [f"**{given.kwarg.arg}"] if given.kwarg else []
        entries = ", ".join(f"{name!r}: {name}" for name in self.parameters)
        return eval(f"lambda {', '.join(names)}: {{{entries}}}")

    def _live(self, block: Sequence[ast.stmt], live: Names, jumps: tuple[Names, Names]) -> Names:
        """What is live before a block, given what is after it, a `break` and a `continue`."""
        for statement in reversed(block):
            self.live_after[statement] = live
            live = self._live_before(statement, live, jumps) | self.always_live
            self.live_before[statement] = live
        return live

    def _live_before(self, node: ast.stmt, after: Names, jumps: tuple[Names, Names]) -> Names:
        match node:
            case ast.Break() | ast.Continue():
                return jumps[isinstance(node, ast.Continue)]
            case ast.Return() | ast.Raise():
                return self._through(node, frozenset())
            case ast.If(test=test, body=body, orelse=orelse):
                either = self._live(body, after, jumps) | self._live(orelse, after, jumps)
                return self._through(test, either)
            case ast.For() | ast.While():
                return self._live_before_loop(node, after, jumps)
            case ast.With(items=items, body=body):
                return functools.reduce(
                    lambda live, item: self._through(item, live),
                    reversed(items),
                    self._live(body, after, jumps),
                )
            case ast.Try() | ast.Match():
                for inner in blocks_of(node):
                    self._live(inner, after, jumps)
        return self._through(node, after)

    def _live_before_loop(
        self, node: ast.For | ast.While, after: Names, jumps: tuple[Names, Names]
    ) -> Names:
        head = done = self._live(node.orelse, after, jumps)
        while True:
            body = self._live(node.body, head, (after, head))
            if isinstance(node, ast.For):
                widened = head | self._through(node.target, body)
            else:
                widened = head | self._through(node.test, body | done)
            if widened == head:
                self.live_at_head[node] = head
                return self._through(node.iter, head) if isinstance(node, ast.For) else head
            head = widened

    def _through(self, node: ast.AST, after: Names) -> Names:
        if node not in self._uses:
            own = list(own_nodes(node))
            uncertain = {n.target.id for n in own if isinstance(n, ast.NamedExpr)}
            written = frozenset(name for n in own for name in _bound(n)) - uncertain
            self._uses[node] = _read(node), written
        read, written = self._uses[node]
        return (after - written) | read


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes that are not within a nested scope."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Comprehension):
            pending.append(node.generators[0].iter)
        elif not isinstance(node, Scope):
            pending += ast.iter_child_nodes(node)


def blocks_of(node: ast.stmt) -> list[list[ast.stmt]]:
    parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
    fields = ("body", "orelse", "finalbody")
    return [getattr(part, name) for part in parts for name in fields if hasattr(part, name)]


def _read(node: ast.AST) -> Names:
    names = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store):
            names.add(each.id)
        elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
            names.add(each.target.id)
    return frozenset(names)


def _bound(node: ast.AST) -> Sequence[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            return [name]
        case ast.FunctionDef(name=name) | ast.ExceptHandler(name=str(name)):
            return [name]
        case ast.MatchAs(name=str(name)):
            return [name]
        case ast.alias(name=name, asname=alias):
            return [alias or name.partition(".")[0]]
    return list(_walrus_targets(node)) if isinstance(node, Comprehension) else []


def _walrus_targets(node: ast.AST) -> set[str]:
    return {each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr)}


def _hides_flow(own: list[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Try | ast.Match) or (isinstance(node, ast.Name) and node.id == "super")
        for node in own
    )


def _kept_by_closures(own: list[ast.AST]) -> set[str]:
    """The names in nested scopes that may run after the statement that makes them."""
    consumed = {
        node.args[0]
        for node in own
        if isinstance(node, ast.Call) and node.args and getattr(node.func, "id", "") in _CONSUMERS
    }
    names: set[str] = set()
    for node in own:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            inner = list(own_nodes(*_body(node)))
            shared = {name for n in inner if isinstance(n, ast.Nonlocal) for name in n.names}
            bound = {*_parameters(node), *(name for n in inner for name in _bound(n))}
            names |= (_read(node) - bound) | shared
        elif isinstance(node, ast.GeneratorExp) and node not in consumed:
            names |= _read(node)
        elif isinstance(node, Comprehension):
            names |= _kept_by_closures(list(own_nodes(*_body(node))))
    return names


def _parameters(node: Scope) -> list[str]:
    if isinstance(node, Comprehension):
        return [ITERABLE]
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [each.arg for each in every if each]


def _body(node: Scope) -> list[ast.stmt]:
    """The statements, of which the last returns."""

    def placed(new: Node) -> Node:
        return ast.copy_location(new, node)

    if isinstance(node, ast.Lambda):
        return [placed(ast.Return(node.body))]
    if isinstance(node, ast.FunctionDef):
        return [*node.body, placed(ast.Return(None))]
    is_pair = isinstance(node, ast.DictComp)
    item = ast.Tuple([node.key, node.value], ast.Load()) if is_pair else node.elt  # type: ignore[union-attr]
    statement: ast.stmt = placed(ast.Expr(ast.Yield(item)))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            statement = placed(ast.If(test, [statement], []))
        source = ast.Name(ITERABLE, ast.Load()) if clause is node.generators[0] else clause.iter
        statement = placed(ast.For(clause.target, source, [statement], [], None))
    return [statement, placed(ast.Return(None))]
