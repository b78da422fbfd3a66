"""Sizes as strings, such as "max(0, n0 - 2)", and symbols' ranges, such as "0 <= i1 <= n0 - 1".

Deeply nested parts are named first, so that none is repeated: "_0 = mod(n0, 3); min(_0, 2*_0 - 1)".
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..core import VerifyError, require
from ..size_expansion import SizeExpander, T
from ..sizes import (
    LARGEST_EXTENT,
    SHALLOW,
    Size,
    Symbol,
    floordiv,
    interval,
    maximum,
    minimum,
    mod,
    nesting,
    symbols_in,
)
from ..types import Index, sizes_of

_ABBREVIATION = re.compile(r"_\d+")
_FUNCTIONS = {"floordiv": floordiv, "mod": mod, "min": minimum, "max": maximum}
_OPERATORS: dict[type, Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


class TextExpander(SizeExpander[T]):
    """Orders symbols by their latest definitions, since each of those reads back as a new one."""

    def __init__(self) -> None:
        super().__init__()
        self._definitions = itertools.count()

    def introduce(self, symbol: Symbol) -> int:
        if symbol in self._binding_order:
            self._orders.clear()
        self._binding_order[symbol] = number = next(self._definitions)
        return number


class Expressions(TextExpander[str]):
    def __init__(self) -> None:
        super().__init__()
        self._abbreviated: dict[str, str] = {}

    def text(self, size: Size) -> str:
        return self._self_contained(self(size))

    def _self_contained(self, text: str) -> str:
        """The text, after the definitions of all the abbreviations that it needs."""
        needed, pending = set[str](), _ABBREVIATION.findall(text)
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                pending += _ABBREVIATION.findall(self._abbreviated[name])
        names = sorted(needed, key=lambda name: int(name[1:]))
        whole = "".join(f"{name} = {self._abbreviated[name]}; " for name in names) + text
        short = {name: f"_{k}" for k, name in enumerate(names)}
        return _ABBREVIATION.sub(lambda found: short[found[0]], whole)

    def constant(self, value: int) -> str:
        return str(value)

    def combine(self, function: str, left: Size, right: Size) -> str:
        if function == "add":
            terms = (right, left) if isinstance(left, int) else (left, right)
            return " + ".join(map(self, terms)).replace("+ -", "- ")
        if function == "multiply":
            return f"-{self(right)}" if left == -1 else f"{self(left)}*{self(right)}"
        text = f"{function.removesuffix('imum')}({self(left)}, {self(right)})"
        if max(nesting(left), nesting(right)) < SHALLOW:
            return text
        self._abbreviated[name := f"_{len(self._abbreviated)}"] = text
        return name

    def declare(self, symbol: Symbol) -> str:
        """Name a symbol, and give that name, within its range unless that is an extent's."""
        name = re.sub("[^a-z]", "", symbol.name) + str(self.introduce(symbol))
        lower, upper = (
            self(bound)
            if bound is not None and all(each in self.known for each in symbols_in(bound))
            else str(limit)
            for bound, limit in zip((symbol.lower, symbol.upper), interval(symbol), strict=True)
        )
        self.known[symbol] = name = name if name[0].isalpha() else f"n{name}"
        is_extent = (lower, upper) == ("0", str(LARGEST_EXTENT))
        return name if is_extent else self._self_contained(f"{lower} <= {name} <= {upper}")

    def hidden_in(self, types: Iterable[Any]) -> list[str]:
        """What each `?` in the types stands for."""
        shaped = (type for type in types if not isinstance(type, Index))
        sizes = (size for type in shaped for size in sizes_of(type))
        return [self.text(size) for size in sizes if not isinstance(size, int)]


def _syntax_of(text: object) -> ast.expr:
    try:
        if isinstance(text, str) and re.fullmatch(r"[\w\s()*+,<=-]+", text, re.ASCII):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, MemoryError):
        pass
    raise VerifyError(f"{text!r} is not a size expression")


def _evaluate(node: ast.expr, symbols: Mapping[str, Size]) -> Size:
    match node:
        case ast.Constant(int(value)):
            return int(value)
        case ast.Name(name):
            require(name in symbols, f"the size '{name}' is not defined here")
            return symbols[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, symbols)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_evaluate(left, symbols), _evaluate(right, symbols))
        case ast.Call(ast.Name(name), [left, right], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(left, symbols), _evaluate(right, symbols))
    raise VerifyError(f"'{ast.unparse(node)}' is not a size expression")


def _read(text: object, symbols: Mapping[str, Size]) -> tuple[ast.expr, Mapping[str, Size]]:
    """The syntax of what follows the abbreviations, and the names that it may use."""
    *definitions, last = text.split(";") if isinstance(text, str) else [text]
    if not definitions:
        return _syntax_of(last), symbols
    names = dict(symbols)
    for definition in definitions:
        name, _, meaning = map(str.strip, str(definition).partition("="))
        require(_ABBREVIATION.fullmatch(name), f"{definition!r} does not name a size")
        names[name] = _evaluate(_syntax_of(meaning), names)
    return _syntax_of(last), names


def read_size(text: object, symbols: Mapping[str, Size]) -> Size:
    return _evaluate(*_read(text, symbols))


def read_declaration(text: object, symbols: Mapping[str, Size]) -> tuple[str, Symbol]:
    syntax, names = _read(text, symbols)

    def bound(node: ast.expr) -> Size | None:
        return None if ast.unparse(node).lstrip("-") == str(math.inf) else _evaluate(node, names)

    match syntax:
        case ast.Name(name):
            return name, Symbol(name.rstrip("0123456789"))
        case ast.Compare(lower, [ast.LtE(), ast.LtE()], [ast.Name(name), upper]):
            return name, Symbol(name.rstrip("0123456789"), bound(lower), bound(upper))
    raise VerifyError(f"{text!r} does not declare a symbol")
