"""Expanding a size into integer operations, for the printer and for code generators."""

from __future__ import annotations

import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, TypeAlias, TypeVar

from .sizes import (
    SHALLOW,
    Application,
    Atom,
    Expr,
    Size,
    Symbol,
    applications_in,
    atoms_in,
    floordiv,
    inner_first,
    mod,
    nesting,
    symbols_in,
    terms_of,
)

T = TypeVar("T")
# What sizes are sorted by: the latest symbol to be bound, the kind of size, and its parts.
Order: TypeAlias = tuple[int, str, list[object]]


class SizeExpander(ABC, Generic[T]):
    """Computes each size once in a scope, in an order that depends only on the program."""

    def __init__(self) -> None:
        self.known: dict[Size, T] = {}
        self._binding_order: dict[Symbol, int] = {}
        self._orders: dict[Application, Order] = {}

    @abstractmethod
    def constant(self, value: int) -> T: ...

    @abstractmethod
    def combine(self, function: str, left: Size, right: Size) -> T:
        """Emit `add`, `multiply`, `floordiv`, `mod`, `minimum` or `maximum` of two sizes."""

    def bind(self, symbol: Symbol, value: T) -> None:
        self._binding_order.setdefault(symbol, len(self._binding_order))
        self.known[symbol] = value

    def parts_in_scope(self, sizes: Iterable[Size]) -> list[Atom]:
        """What another function needs from here to compute the sizes: symbols and deep parts."""
        parts, seen, pending = [], set[Atom](), list(sizes)
        while pending:
            for atom in atoms_in(pending.pop()) - seen:
                seen.add(atom)
                if isinstance(atom, Application) and not self._is_passed_whole(atom):
                    pending += atom.left, atom.right
                elif isinstance(atom, Application) or atom in self.known:
                    parts.append(atom)
        return sorted(parts, key=self._order)

    def _is_passed_whole(self, size: Application) -> bool:
        return size.nesting > SHALLOW and self.can_expand(size, self.known)

    @staticmethod
    def can_expand(size: Size, known: Mapping[Size, T]) -> bool:
        if nesting(size) <= SHALLOW:
            return all(symbol in known for symbol in symbols_in(size))
        parts = inner_first(size, known.__contains__)
        sums = [size, *(side for part in parts for side in (part.left, part.right))]
        atoms = (atom for each in sums for atom in atoms_in(each))
        return all(atom in known for atom in atoms if isinstance(atom, Symbol))

    def inherit(self, outer: SizeExpander[T], parts: Mapping[Atom, T]) -> None:
        """Start with what `outer.parts_in_scope` has listed."""
        self._binding_order, self._orders = outer._binding_order, outer._orders
        self.known.update(parts.items())

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer, self.known = self.known, self.known.copy()
        try:
            yield
        finally:
            self.known = outer

    def __call__(self, size: Size) -> T:
        if size not in self.known:
            if nesting(size) > SHALLOW:
                for part in inner_first(size, self.known.__contains__, self._ordered_parts):
                    self.known[part] = self._expand(part)
            if size not in self.known:
                self.known[size] = self._expand(size)
        return self.known[size]

    def _ordered_parts(self, *sizes: Size) -> list[Application]:
        return sorted(applications_in(*sizes), key=self._order)

    def _expand(self, size: Size) -> T:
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

    def _term_order(self, term: tuple[tuple[Expr, ...], int]) -> tuple[list[Order], int]:
        return sorted(map(self._order, term[0]), reverse=True), term[1]

    def _order(self, size: Size) -> Order:
        if isinstance(size, int):
            return -1, "", [size]
        if isinstance(size, Symbol):
            return self._binding_order[size], "", []
        if isinstance(size, Application):
            if size not in self._orders:
                for part in inner_first(size, self._orders.__contains__):
                    self._orders[part] = self._application_order(part)
            return self._orders[size]
        terms = sorted(map(self._term_order, terms_of(size).items()))
        return terms[-1][0][0][0], "sum", list(terms)

    def _application_order(self, size: Application) -> Order:
        left, right = map(self._order, self._arguments(size))
        newest, name = max(left[0], right[0]), size.function.__name__
        if size.nesting <= SHALLOW:
            return newest, name, [left, right]
        digest = hashlib.sha256(repr((name, left, right)).encode()).digest()
        return newest, "nested", [size.nesting, digest]
