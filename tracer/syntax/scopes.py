"""Which names a piece of syntax reads and binds."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Names: TypeAlias = frozenset[str]
Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Callable: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Loop: TypeAlias = ast.For | ast.AsyncFor | ast.While

NO_NAMES: Names = frozenset()
# These go through a generator at once.
_CONSUMERS = {"all", "any", "dict", "list", "max", "min", "next", "set", "sorted", "sum", "tuple"}
# The same statements are asked about again and again, and no node changes once it has been.
_remembered = functools.lru_cache(maxsize=8192)


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes that are not within a nested scope."""
    return itertools.chain.from_iterable(map(_own_nodes, roots))


@_remembered
def _own_nodes(root: ast.AST) -> list[ast.AST]:
    nodes, pending = [], [root]
    while pending:
        nodes.append(node := pending.pop())
        if isinstance(node, Comprehension):
            pending.append(node.generators[0].iter)
        elif isinstance(node, Callable | ast.ClassDef):
            inner = node.body if isinstance(node.body, list) else [node.body]
            pending += (child for child in ast.iter_child_nodes(node) if child not in inner)
        else:
            pending += ast.iter_child_nodes(node)
    return nodes


@_remembered
def all_nodes(root: ast.AST) -> list[ast.AST]:
    return list(ast.walk(root))


def blocks_of(node: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks of a compound statement that run in its own scope."""
    return [getattr(part, name) for part, name in block_fields(node)]


def block_fields(node: ast.stmt) -> list[tuple[ast.AST, str]]:
    if isinstance(node, Callable | ast.ClassDef):
        return []
    parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
    fields = ("body", "orelse", "finalbody")
    return [(part, name) for part in parts for name in fields if hasattr(part, name)]


@_remembered
def read_in(node: ast.AST) -> Names:
    """With what nested scopes read, but for the variables of comprehensions."""
    names, pending = set[str](), [node]
    while pending:
        if isinstance(each := pending.pop(), Comprehension):
            inner = NO_NAMES.union(*map(read_in, ast.iter_child_nodes(each)))
            names |= inner - bound_in(*(loop.target for loop in each.generators))
            pending.append(each.generators[0].iter)
            continue
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store):
            names.add(each.id)
        elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
            names.add(each.target.id)
        pending += ast.iter_child_nodes(each)
    return frozenset(names)


def bound_in(*roots: ast.AST) -> Names:
    return NO_NAMES.union(*map(_bound_in, roots))


@_remembered
def _bound_in(root: ast.AST) -> Names:
    return frozenset(name for node in _own_nodes(root) for name in _bound_by(node))


def _bound_by(node: ast.AST) -> Sequence[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            return [name]
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return [name]
        case ast.alias(name=name, asname=alias):
            return [alias or name.partition(".")[0]]
    return list(walrus_targets(node)) if isinstance(node, Comprehension) else []


def walrus_targets(*roots: ast.AST) -> Names:
    nodes = (each for root in roots for each in all_nodes(root))
    return frozenset(each.target.id for each in nodes if isinstance(each, ast.NamedExpr))


def parameters_of(node: Callable) -> list[str]:
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [each.arg for each in every if each]


def kept_by_closures(own: Sequence[ast.AST]) -> Names:
    """The names in nested scopes that may run after the statement that makes them."""
    consumed = {
        node.args[0]
        for node in own
        if isinstance(node, ast.Call) and node.args and getattr(node.func, "id", "") in _CONSUMERS
    }
    names = NO_NAMES
    for node in own:
        if isinstance(node, Callable | ast.ClassDef):
            shared = (x for n in ast.walk(node) if isinstance(n, ast.Nonlocal) for x in n.names)
            names |= (read_in(node) - _private_to(node)) | frozenset(shared)
        elif isinstance(node, ast.GeneratorExp) and node not in consumed:
            names |= read_in(node) | walrus_targets(node)
        elif isinstance(node, Comprehension):
            names |= kept_by_closures(list(own_nodes(*ast.iter_child_nodes(node))))
    return names


def _private_to(node: Callable | ast.ClassDef) -> Names:
    if isinstance(node, ast.ClassDef):
        return NO_NAMES  # Its methods do not see its names.
    body = node.body if isinstance(node.body, list) else [node.body]
    return bound_in(*body).union(parameters_of(node))
