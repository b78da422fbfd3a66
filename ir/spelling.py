"""Spelling a size out as integer operations, for the printer and for code generators."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from .sizes import Application, Expr, Size, Symbol, floordiv, mod, terms_of

T = TypeVar("T")


class Speller(ABC, Generic[T]):
    """Computes each size once in a scope, in an order that depends only on the program."""

    def __init__(self) -> None:
        self.known: ChainMap[Size, T] = ChainMap()
        self._binding_order: dict[Symbol, int] = {}

    @abstractmethod
    def constant(self, value: int) -> T: ...

    @abstractmethod
    def combine(self, function: str, left: Size, right: Size) -> T:
        """Emit `add`, `multiply`, `floordiv`, `mod`, `minimum` or `maximum` of two sizes."""

    def bind(self, symbol: Symbol, value: T) -> None:
        self._binding_order.setdefault(symbol, len(self._binding_order))
        self.known[symbol] = value

    def bound_symbols(self) -> list[Symbol]:
        """The symbols in scope, in the order of their definitions."""
        return [symbol for symbol in self._binding_order if symbol in self.known]

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer, self.known = self.known, self.known.new_child()
        try:
            yield
        finally:
            self.known = outer

    def __call__(self, size: Size) -> T:
        if size not in self.known:
            self.known[size] = self._spell(size)
        return self.known[size]

    def _spell(self, size: Size) -> T:
        if isinstance(size, int):
            return self.constant(size)
        if isinstance(size, Symbol):
            raise LookupError(f"the size {size} is used where nothing has defined it")
        if isinstance(size, Application):
            return self.combine(size.function.__name__, *self._arguments(size))
        # Split off what was bound last, so that the rest can be hoisted out of inner loops.
        monomial, coefficient = max(size.terms.items(), key=self._term_order)
        if len(size.terms) > 1:
            last = self._product(monomial, coefficient)
            return self.combine("add", size - last, last)
        *others, newest = sorted(monomial, key=self._order)
        return self.combine("multiply", self._product(tuple(others), coefficient), newest)

    @staticmethod
    def _product(factors: tuple[Size, ...], coefficient: Size) -> Size:
        return functools.reduce(lambda left, right: left * right, factors, coefficient)

    def _arguments(self, size: Application) -> list[Size]:
        arguments = [size.left, size.right]
        return arguments if size.function in (floordiv, mod) else sorted(arguments, key=self._order)

    def _term_order(self, term: tuple[tuple[Expr, ...], int]) -> tuple[Any, ...]:
        return sorted(map(self._order, term[0]), reverse=True), term[1]

    def _order(self, size: Size) -> tuple[Any, ...]:
        if isinstance(size, int):
            return (-1, "", [size])
        newest = max(self._binding_order[symbol] for symbol in size.symbols)
        if isinstance(size, Symbol):
            return (newest, "", [])
        if isinstance(size, Application):
            return (newest, size.function.__name__, list(map(self._order, self._arguments(size))))
        return (newest, "sum", sorted(map(self._term_order, terms_of(size).items())))
