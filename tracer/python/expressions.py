"""The meaning of each kind of expression."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..host_calls import HostText
from ..syntax.definitions import ITERABLE
from ..syntax.scopes import Comprehension
from . import prelude
from .attributes import get_attribute, takes_view
from .calls import call
from .either import Either
from .flags import note_read
from .frames import Closure, Frame, Generator, interprets
from .identity import is_identical
from .lists import presented
from .mixed import as_index
from .mixed_arithmetic import computed
from .objects import special_method
from .operations import (
    binary,
    contains,
    get_item,
    set_item,
    text,
    truth,
    unpacked,
)
from .regions import branch, distribute
from .scalars import negated, python_bool
from .sequences import walked
from .sets import displayed_set
from .state import staging

OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Pow: "pow"},
    **{ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.BitXor: "xor"},
    **{ast.LShift: "lshift", ast.RShift: "rshift", ast.BitOr: "or", ast.BitAnd: "and"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


def test(node: ast.expr, frame: Frame) -> Any:
    """The truth of an expression, as a bool or a `tensor<i1>`."""
    if isinstance(node, ast.BoolOp):
        return truth(_short_circuit(node, node.values, lambda n: python_bool(test(n, frame))))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return negated(test(node.operand, frame))
    with staging().holding():
        return truth(frame.run(node))


@interprets(ast.Constant)
def _run_constant(node: ast.Constant, frame: Frame) -> Any:
    return node.value


@interprets(ast.Name)
def _run_name(node: ast.Name, frame: Frame) -> Any:
    note_read(value := frame.load(node.id), frame, node.id)
    return presented(value)


@interprets(ast.NamedExpr)
def _run_walrus(node: ast.NamedExpr, frame: Frame) -> Any:
    frame.store(node.target.id, value := frame.run(node.value))
    return value


@interprets(ast.Attribute)
def _run_attribute(node: ast.Attribute, frame: Frame) -> Any:
    value = get_attribute(owner := frame.run(node.value), node.attr)
    note_read(value, frame, node.attr, owner)
    return value


@interprets(ast.Subscript)
def _run_subscript(node: ast.Subscript, frame: Frame) -> Any:
    value = get_item(owner := frame.run(node.value), key := frame.run(node.slice))
    note_read(value, frame, key, owner)
    return value


@interprets(ast.Slice)
def _run_slice(node: ast.Slice, frame: Frame) -> Any:
    bounds = (part and frame.run(part) for part in (node.lower, node.upper, node.step))
    return distribute(slice, *map(as_index, bounds))


@interprets(ast.BinOp)
def _run_binary_operation(node: ast.BinOp, frame: Frame) -> Any:
    return binary(OPERATORS[type(node.op)], frame.run(node.left), frame.run(node.right))


@interprets(ast.UnaryOp)
def _run_unary_operation(node: ast.UnaryOp, frame: Frame) -> Any:
    if isinstance(node.op, ast.Not):
        return python_bool(test(node, frame))
    name = OPERATORS[type(node.op)]

    def apply(operand: Any) -> Any:
        method = special_method(operand, f"__{name}__")
        return call(method) if method else getattr(operator, name)(operand)

    return computed(name, apply, frame.run(node.operand))


@interprets(ast.BoolOp)
def _run_boolean_operation(node: ast.BoolOp, frame: Frame) -> Any:
    return _short_circuit(node, node.values, frame.run)


def _short_circuit(node: ast.BoolOp, operands: Sequence[ast.expr], run: Callable[..., Any]) -> Any:
    first = run(operands[0])
    if len(operands) == 1:
        return first
    paths = (lambda: _short_circuit(node, operands[1:], run), lambda: first)
    return branch(truth(first), *(paths if isinstance(node.op, ast.And) else paths[::-1]))


@interprets(ast.IfExp)
def _run_conditional(node: ast.IfExp, frame: Frame) -> Any:
    paths = (lambda: frame.run(node.body), lambda: frame.run(node.orelse))
    return presented(branch(test(node.test, frame), *paths))


@interprets(ast.Compare)
def _run_compare(node: ast.Compare, frame: Frame) -> Any:
    def chain(left: Any, position: int) -> Any:
        right = frame.run(node.comparators[position])
        result = _compare(node.ops[position], left, right)
        if position + 1 == len(node.ops):
            return result
        return branch(truth(result), lambda: chain(right, position + 1), lambda: result)

    return chain(frame.run(node.left), 0)


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if type(op) in OPERATORS:
        return binary(OPERATORS[type(op)], left, right)
    is_identity = isinstance(op, ast.Is | ast.IsNot)
    holds = is_identical(left, right) if is_identity else contains(right, left)
    return python_bool(negated(truth(holds))) if isinstance(op, ast.IsNot | ast.NotIn) else holds


def _elements(nodes: Sequence[ast.expr], frame: Frame) -> list[Any]:
    items: list[Any] = []
    with staging().holding(items):
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            items += unpacked(frame.run(node.value)) if is_starred else [frame.run(node)]  # type: ignore[attr-defined]
    return items


@interprets(ast.Tuple)
def _run_tuple(node: ast.Tuple, frame: Frame) -> Any:
    return tuple(_elements(node.elts, frame))


@interprets(ast.List)
def _run_list(node: ast.List, frame: Frame) -> Any:
    return _elements(node.elts, frame)


@interprets(ast.Set)
def _run_set(node: ast.Set, frame: Frame) -> Any:
    return displayed_set(node, _elements(node.elts, frame))


@interprets(ast.Dict)
def _run_dict(node: ast.Dict, frame: Frame) -> Any:
    entries: dict[Any, Any] = {}
    with staging().holding(entries):
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                set_item(entries, frame.run(key), frame.run(value))
            else:
                call(entries.update, call(dict, frame.run(value)))
    return presented(entries)


@interprets(ast.Call)
def _run_call(node: ast.Call, frame: Frame) -> Any:
    if isinstance(node.func, ast.Attribute):
        owner, name = frame.run(node.func.value), node.func.attr
        if type(owner) is Either and not takes_view(owner, name):
            return distribute(lambda each: _call(node, get_attribute(each, name), frame), owner)
        return _call(node, get_attribute(owner, name), frame)
    return _call(node, frame.run(node.func), frame)


def _call(node: ast.Call, function: Any, frame: Frame) -> Any:
    if function is super and not node.args:
        return call(super, frame.load("__class__"), frame.load(frame.definition.parameters[0]))
    args, kwargs = _elements(node.args, frame), {}
    with staging().holding(args):  # After that, they last for as long as the callee needs them.
        for keyword in node.keywords:
            value = frame.run(keyword.value)
            for name, each in ({keyword.arg: value} if keyword.arg else call(dict, value)).items():
                if name in kwargs:
                    raise TypeError(f"got multiple values for keyword argument {name!r}")
                kwargs[name] = each
    frame.at(node)
    with frame.setting("calling", (node, function)):
        return presented(call(function, *args, **kwargs))


@interprets(ast.Lambda)
def closure(node: ast.Lambda | ast.FunctionDef, frame: Frame) -> Closure:
    given = node.args
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    defaults = tuple(map(frame.run, given.defaults))
    keywords = {name.arg: frame.run(default) for name, default in named if default}
    return Closure(frame.definition.nested(node), frame, defaults, keywords)


@interprets(ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)
def _run_comprehension(node: Comprehension, frame: Frame) -> Any:
    iterable = frame.run(node.generators[0].iter)
    entries = walked(iterable, in_turn=True)  # A dict or set must not change from now on.
    arguments = {ITERABLE: iterable if entries is None else entries}
    items = Generator(Frame(frame.definition.nested(node), arguments, frame, frame.namespace))
    if isinstance(node, ast.ListComp):
        return presented(call(prelude.list_of, items))
    if isinstance(node, ast.DictComp):
        return presented(call(prelude.dict_of, items))
    return presented(call(prelude.set_of, items)) if isinstance(node, ast.SetComp) else items


@interprets(ast.JoinedStr)
def _run_f_string(node: ast.JoinedStr, frame: Frame) -> Any:
    return text("".join, list(map(frame.run, node.values)))


@interprets(ast.FormattedValue)
def _run_formatted_value(node: ast.FormattedValue, frame: Frame) -> str | HostText:
    value = frame.run(node.value)
    if node.conversion in _CONVERSIONS:
        value = text(_CONVERSIONS[node.conversion], value)
    return text(format, value, frame.run(node.format_spec) if node.format_spec else "")  # type: ignore[no-any-return]
