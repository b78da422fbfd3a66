"""What a trace knows of its sizes: what it can prove, and what it may assume under a guard."""

from __future__ import annotations

from ..ir.core import Location
from ..ir.signature import Condition
from ..ir.sizes import (
    Size,
    Symbol,
    all_static,
    fits_i64,
    floordiv,
    inner_first,
    is_nonnegative,
    mod,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from .errors import user_location


class SizeFacts:
    """Each question gets None if it depends on a value that is not known when a call begins."""

    def __init__(self) -> None:
        self.examples: dict[Symbol, Size] = {}
        self.conditions: dict[Condition, None] = {}
        self.array_sizes: set[Symbol] = set()
        # Array sizes that a guard has tied to an earlier one, or to a number.
        self.equalities: dict[Symbol, Size] = {}
        self.unguarded: set[Location | None] = set()
        # Ints that change with each call, so that a test of them is better a branch than a guard.
        self.counters: set[Symbol] = set()
        # Whether a call that fails a guard gets another version. Exported code has just one.
        self.may_guess = True

    def example(self, size: Size) -> int | None:
        """The value in the call being traced. Acting on it needs a guard."""
        if isinstance(size, int):
            return size
        if not all(symbol in self.examples for symbol in size.symbols):
            return None
        # Guards are evaluated in 64 bits.
        sides = (side for part in inner_first(size) for side in (part.left, part.right))
        values = all_static(substitute_all([size, *sides], self.examples))
        return values[0] if all(map(fits_i64, values)) else None

    def equal(self, left: Size, right: Size) -> bool | None:
        left, right = substitute(left, self.equalities), substitute(right, self.equalities)
        difference = left - right
        if isinstance(difference, int):
            return difference == 0
        if is_nonnegative(difference - 1) or is_nonnegative(-difference - 1):
            return False
        if (example := self.example(difference)) is None:
            return None
        self._guard(difference, "ne" if example else "eq")
        if not example:
            self._unify(left, right)
        return not example

    def at_least(self, left: Size, right: Size) -> bool | None:
        difference = substitute(left - right, self.equalities)
        if is_nonnegative(difference):
            return True
        if is_nonnegative(-difference - 1):
            return False
        if (example := self.example(difference)) is None:
            return None
        self._guard(difference if example >= 0 else -difference - 1, "ge")
        return example >= 0

    def decide(self, left: Size, direction: str, right: Size) -> bool | None:
        """Any of MHLO's comparisons."""
        if direction in ("GT", "LE"):
            left, right = right, left
        holds = (self.equal if direction in ("EQ", "NE") else self.at_least)(left, right)
        return None if holds is None else holds == (direction in ("EQ", "GE", "LE"))

    def assume_equal(self, left: Size, right: Size) -> bool:
        """Whether the sizes may be taken as equal. A no means nothing, and so needs no guard."""
        return left == right or (not self.example(left - right) and bool(self.equal(left, right)))

    def assume_at_least(self, left: Size, right: Size) -> bool:
        """As `assume_equal`. Where a size depends on a loop, the guard covers every iteration."""
        difference = substitute(left - right, self.equalities)
        if is_nonnegative(difference):
            return True
        least = self._least(difference)
        if least is None or (self.example(least) or 0) < 0:
            return False
        # A condition on a remainder, such as that blocks divide an axis, would soon fail.
        is_steady = least is difference or not _has_division(least)
        return is_steady and bool(self.at_least(least, 0))

    def _least(self, size: Size) -> Size | None:
        """A lower bound that is known when a call begins."""
        while late := [symbol for symbol in symbols_in(size) if symbol not in self.examples]:
            symbol = max(late, key=hash)
            rate = slope(size, symbol)
            if not isinstance(rate, int):
                return None
            if (bound := symbol.lower if rate > 0 else symbol.upper) is None:
                return None
            size = substitute(size, {symbol: bound})
        return size

    def concrete(self, size: Size) -> int | None:
        """The size as a number, which makes this version one for that number alone."""
        if not isinstance(size, int) and user_location() in self.unguarded:
            return None
        if (example := self.example(size)) is not None:
            self.equal(size, example)
        return example

    def guaranteed_sizes(self) -> dict[Symbol, Size]:
        """What may stand for the arrays' sizes behind the guards: equals, and narrower ranges."""
        least: dict[Symbol, int] = {}
        for condition in (each for each in self.conditions if each.relation == "ge"):
            margin = substitute(condition.size, self.equalities)
            for symbol in symbols_in(margin) & self.array_sizes:
                if isinstance(bound := symbol - margin, int):
                    least[symbol] = max(bound, least.get(symbol, 0))
        narrowed: dict[Symbol, Size] = {
            symbol: Symbol(symbol.name, bound, symbol.upper, max(symbol.hint, bound))
            for symbol, bound in least.items()
        }
        return narrowed | {old: substitute(new, narrowed) for old, new in self.equalities.items()}

    def _guard(self, size: Size, relation: str) -> None:
        self.conditions.setdefault(Condition(size, relation, user_location()))

    def _unify(self, *sizes: Size) -> None:
        kept, replaced = sorted(sizes, key=lambda size: -1 if isinstance(size, int) else hash(size))
        is_simple = isinstance(kept, int) or kept in self.array_sizes
        if is_simple and isinstance(replaced, Symbol) and replaced in self.array_sizes:
            tie = {replaced: kept}
            self.equalities = {k: substitute(v, tie) for k, v in self.equalities.items()} | tie


def _has_division(size: Size) -> bool:
    return any(part.function in (floordiv, mod) for part in inner_first(size))
