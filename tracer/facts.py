"""What a trace knows of its sizes: what it can prove, and what it may assume under a guard."""

from __future__ import annotations

from ..ir.signature import Condition
from ..ir.sizes import Size, Symbol, is_nonnegative, static, substitute, symbols_in
from .errors import user_location


class SizeFacts:
    """Each question gets None if it depends on a value that is not known when a call begins."""

    def __init__(self) -> None:
        self.examples: dict[Symbol, Size] = {}
        self.conditions: dict[Condition, None] = {}
        self.array_sizes: set[Symbol] = set()
        # Array sizes that a guard has tied to an earlier one, or to a number.
        self.equalities: dict[Symbol, Size] = {}

    def example(self, size: Size) -> int | None:
        """The value in the call being traced. Acting on it needs a guard."""
        is_known = all(symbol in self.examples for symbol in symbols_in(size))
        return static(substitute(size, self.examples)) if is_known else None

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

    def concrete(self, size: Size) -> int | None:
        """The size as a number, which makes this version one for that number alone."""
        example = self.example(size)
        if example is not None:
            self.equal(size, example)
        return example

    def _guard(self, size: Size, relation: str) -> None:
        self.conditions.setdefault(Condition(size, relation, user_location()))

    def _unify(self, *sizes: Size) -> None:
        kept, replaced = sorted(sizes, key=lambda size: -1 if isinstance(size, int) else hash(size))
        is_simple = isinstance(kept, int) or kept in self.array_sizes
        if is_simple and isinstance(replaced, Symbol) and replaced in self.array_sizes:
            tie = {replaced: kept}
            self.equalities = {k: substitute(v, tie) for k, v in self.equalities.items()} | tie
