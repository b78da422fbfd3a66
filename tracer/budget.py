"""How long a trace may grow. Past that it breaks, and the function is split."""

from __future__ import annotations

from typing import NamedTuple

from .context import Trace
from .errors import over_budget

_ADVICE = "Let its loops go through ranges or arrays, and write recursion as a loop."
# A loop's later steps may be shorter than its first ones, as in a triangle.
_MARGIN = 2.5


class _Limits(NamedTuple):
    ops: int
    statements: int
    # Recursion that has not ended within this share of those seldom ends within all of them.
    recursion: float


_STRICT, _SPLITTING = _Limits(50_000, 1_000_000, 1.0), _Limits(12_000, 100_000, 0.2)


class Budget:
    def __init__(self, trace: Trace, is_strict: bool) -> None:
        self._build, self._limits = trace.build, _STRICT if is_strict else _SPLITTING
        self._build.budget, self.statements = self._limits.ops, 0

    def spent(self) -> float:
        """The share that is used up."""
        return max(self._build.count / self._limits.ops, self.statements / self._limits.statements)

    def count_statement(self) -> None:
        self.statements += 1
        if self.statements > (most := self._limits.statements):
            cause = f"unrolling its loops and calls gives it over {most:,} statements"
            raise over_budget(cause, _ADVICE)

    def ends_recursion(self, spent_before: float) -> bool:
        return self.spent() - spent_before > self._limits.recursion

    def check_unrolling(self, share: float) -> None:
        """Give up at once on a loop whose remaining steps are expected to take this share."""
        if share > _MARGIN:
            cause = f"unrolling this loop would give over {self._limits.ops:,} ops"
            (found := over_budget(cause, _ADVICE)).heavy_frames = 1
            raise found
