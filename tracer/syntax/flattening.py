"""A statement as a sequence of simple ones, in the order of evaluation (A-normal form)."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator
from typing import TypeVar

from . import scopes
from .scopes import Comprehension, Names

Node = TypeVar("Node", bound=ast.AST)

# The fields that are evaluated, once each and in this order, before a node itself does anything.
_OPERANDS: dict[type[ast.AST], tuple[str, ...]] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.Expr, ast.Return), ("value",)),
    **dict.fromkeys((ast.Attribute, ast.Await, ast.Yield, ast.YieldFrom), ("value",)),
    **dict.fromkeys((ast.Starred, ast.keyword, ast.FormattedValue), ("value",)),
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), ("elts",)),
    **dict.fromkeys((ast.For, ast.AsyncFor), ("iter",)),
    **{ast.If: ("test",), ast.Match: ("subject",), ast.JoinedStr: ("values",)},
    **{ast.BinOp: ("left", "right"), ast.UnaryOp: ("operand",), ast.Dict: ("values",)},
    **{ast.Subscript: ("value", "slice"), ast.Slice: ("lower", "upper", "step")},
    **{ast.Call: ("func", "args", "keywords"), ast.Compare: ("left", "comparators")},
}
# These are no expressions on their own, or do their work as their parent goes through them.
_IN_PLACE = (ast.Slice, ast.Starred, ast.keyword, ast.FormattedValue)
_SCOPES = (*scopes.Callable.__args__, *Comprehension.__args__)


def name(identifier: str, context: type[ast.expr_context] = ast.Load) -> ast.Name:
    return ast.Name(identifier, context())


def assign(identifier: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([name(identifier, ast.Store)], value)


def placed(new: Node, old: ast.AST) -> Node:
    """As `ast.fix_missing_locations`, but it stops at the parts that have a place already."""
    pending: list[ast.AST] = [new]
    place = {name: getattr(old, name, None) for name in ast.stmt._attributes}
    while pending:
        vars(node := pending.pop()).update(place)
        pending += (x for x in ast.iter_child_nodes(node) if not hasattr(x, "lineno"))
    return new


class Flattener:
    """`steady` are the variables that nothing but the function's own statements can assign.

    The names of temporaries are not identifiers, so they clash with no variable.
    """

    def __init__(self, steady: Names, prefix: str = ".t") -> None:
        self.steady, self._prefix, self.temporaries = steady, prefix, list[str]()
        self._done: list[tuple[ast.stmt, ast.AST]] = []

    def flatten(self, statement: ast.stmt) -> list[tuple[ast.stmt, ast.AST]]:
        """Each new statement, with the part of the old one that it stands for."""
        self._done = []
        last = statement if scopes.walrus_targets(*_head(statement)) else self._last(statement)
        return [*self._done, (last if self._done else statement, statement)]

    def _last(self, node: ast.stmt) -> ast.stmt:
        match node:
            case ast.If(test=ast.BoolOp() as test):
                (node := copy.copy(node)).test = _as_conditional(test)
            case ast.AugAssign(target=ast.Name(id=variable)) if variable in self.steady:
                return placed(ast.AugAssign(node.target, node.op, self._lifted(node.value)), node)
            case ast.AugAssign() if any(type(x) is ast.Call for x in ast.walk(node.value)):
                target = self._with_operands(node.target, lift_all=True)
                old = self._kept(_loaded(target), node.target)
                stored = name(old.id, ast.Store)
                self._add(ast.AugAssign(stored, node.op, self._lifted(node.value)), node)
                return placed(ast.Assign([target], old), node)
            case ast.Assign(targets=[ast.Name()]) | ast.Expr() if not _is_control(node.value):
                (node := copy.copy(node)).value = self._with_operands(node.value)
                return node
        return self._with_operands(node)

    def _add(self, statement: ast.stmt, origin: ast.AST) -> None:
        self._done.append((placed(statement, origin), origin))

    def _temporary(self) -> str:
        self.temporaries.append(f"{self._prefix}{len(self.temporaries)}")
        return self.temporaries[-1]

    def _kept(self, value: ast.expr, origin: ast.AST) -> ast.Name:
        self._add(assign(temporary := self._temporary(), value), origin)
        return placed(name(temporary), origin)

    def _is_atom(self, node: ast.AST) -> bool:
        """Whether it makes no difference when this is evaluated."""
        match node:
            case ast.Name(id=variable):
                return variable in self.steady or variable.startswith((".", self._prefix))
            case ast.Lambda(args=given):
                return not given.defaults and not any(given.kw_defaults)
            case ast.Slice() | ast.Tuple() | ast.keyword(arg=str()):
                return all(map(self._is_atom, _operands(node)))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return True
        return isinstance(node, ast.Constant)

    def _with_operands(self, node: Node, lift_all: bool = False) -> Node:
        """A copy whose operands have been evaluated, apart from lookups that come last."""
        operands = _operands(node)
        lifted = [x for x in operands if not self._is_atom(x)]
        while lifted and not lift_all and self._may_stay(lifted[-1], node):
            lifted.pop()
        has_effect_in_place = any(map(_acts_in_place, lifted[:-1]))
        if has_effect_in_place or ast.GeneratorExp in map(type, operands):
            return node
        return _replaced(node, lambda x: self._lifted(x) if x in lifted else x)

    def _may_stay(self, operand: ast.AST, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and operand is node.func:
            while isinstance(operand, ast.Attribute):
                operand = operand.value
        return isinstance(operand, ast.Name)

    def _lifted(self, node: ast.expr) -> ast.expr:
        if self._is_atom(node):
            return node
        if isinstance(node, _IN_PLACE) or (type(node) is ast.Tuple and _has_slice(node)):
            return self._with_operands(node, lift_all=True)
        if not _is_control(node):
            return self._kept(self._with_operands(node), node)
        result = self._temporary()
        if isinstance(node, ast.IfExp):
            yes, no = (placed(assign(result, x), x) for x in (node.body, node.orelse))
            self._add(ast.If(self._lifted(node.test), [yes], [no]), node)
        else:
            assert isinstance(node, ast.ListComp | ast.DictComp)
            self._comprehension(node, result)
        return placed(name(result), node)

    def _comprehension(self, original: ast.ListComp | ast.DictComp, result: str) -> None:
        source, node = self._lifted(original.generators[0].iter), copy.deepcopy(original)
        targets = scopes.bound_in(*(clause.target for clause in original.generators))
        own = {x: self._temporary() for x in targets}
        for each in ast.walk(node):
            if isinstance(each, ast.Name):
                each.id = own.get(each.id, each.id)
        node.generators[0].iter = source
        body: list[ast.stmt]
        if isinstance(node, ast.ListComp):
            self._add(assign(result, ast.List([], ast.Load())), original)
            item, append = self._temporary(), ast.Attribute(name(result), "append", ast.Load())
            body = [assign(item, node.elt), ast.Expr(ast.Call(append, [name(item)], []))]
        else:
            self._add(assign(result, ast.Dict([], [])), original)
            place = ast.Subscript(name(result), name(key := self._temporary()), ast.Store())
            body = [assign(key, node.key), ast.Assign([place], node.value)]
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = [ast.If(test, body, [])]
            body = [ast.For(clause.target, clause.iter, body, [])]
        self._add(body[0], original)


def _as_conditional(test: ast.expr) -> ast.expr:
    """An expression with the same truth, which asks for that of each operand once."""
    if not isinstance(test, ast.BoolOp):
        return test
    result, is_or = _as_conditional(test.values[-1]), isinstance(test.op, ast.Or)
    for operand in reversed(test.values[:-1]):
        decided = ast.Constant(is_or)
        arms = (decided, result) if is_or else (result, decided)
        result = placed(ast.IfExp(_as_conditional(operand), *arms), operand)
    return result


def _head(statement: ast.stmt) -> list[ast.AST]:
    return [*_operands(statement)] if scopes.blocks_of(statement) else [statement]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case (
            ast.Compare(ops=[_, _, *_]) | ast.FormattedValue(format_spec=ast.JoinedStr([_, _, *_]))
        ):
            return []
        case ast.Dict(keys=keys) if not all(isinstance(key, ast.Constant) for key in keys):
            return []
    fields = (getattr(node, field) for field in _OPERANDS.get(type(node), ()))
    return [x for field in fields for x in (field if isinstance(field, list) else [field]) if x]


def _replaced(node: Node, replace: Callable[[ast.expr], ast.expr]) -> Node:
    node = copy.copy(node)
    for field in _OPERANDS.get(type(node), ()) if _operands(node) else ():
        old = getattr(node, field)
        setattr(node, field, list(map(replace, old)) if type(old) is list else old and replace(old))
    return node


def _acts_in_place(node: ast.AST) -> bool:
    """Whether this unpacks or formats something, which later operands must not come before."""
    is_named = isinstance(node, ast.keyword) and node.arg
    is_part = isinstance(node, ast.Starred | ast.keyword | ast.FormattedValue)
    return is_part and not is_named


def _has_slice(node: ast.Tuple) -> bool:
    return ast.Slice in map(type, node.elts)


def _loaded(target: ast.Name | ast.Attribute | ast.Subscript) -> ast.expr:
    (target := copy.copy(target)).ctx = ast.Load()
    return target


def _is_control(node: ast.expr) -> bool:
    """Whether this is written out as a branch or a loop."""
    if not isinstance(node, ast.ListComp | ast.DictComp):
        return isinstance(node, ast.IfExp)
    return not any(x.is_async for x in node.generators) and not any(_inner_scopes(node))


def _inner_scopes(node: ast.AST) -> Iterator[ast.AST]:
    return (each for each in ast.walk(node) if each is not node and isinstance(each, _SCOPES))
