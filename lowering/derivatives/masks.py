"""Cotangents that are zero outside a mask.

`y[m] = np.sqrt(x[m])` is traced as a select between roots of all of `x`, some of which may be NaN.
Zero times their slopes is NaN too. So the select's transpose waits until the elementwise ops before
it have been transposed, and what was not selected has no effect, just as in forward mode.
"""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple, TypeAlias

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo
from .registry import zeros

# Each predicate with the value that it must have. Tuples, to keep the order of the code.
Clause: TypeAlias = tuple[tuple[Value, bool], ...]
# Any one of the clauses must hold.
Mask: TypeAlias = tuple[Clause, ...]

EVERYWHERE: Mask = ((),)
# In predicates. A larger mask is applied, and then forgotten.
LARGEST_MASK = 8


class Masked(NamedTuple):
    """The value where the mask holds, and zero elsewhere, as it is already if `is_applied`."""

    value: Value
    mask: Mask = EVERYWHERE
    is_applied: bool = False

    def where(self, build: Builder, predicate: Value, holds: bool) -> Masked:
        if sum(map(len, self.mask)) >= LARGEST_MASK:
            return Masked(self.applied(build)).where(build, predicate, holds)
        literal = predicate, holds
        return Masked(self.value, tuple(x if literal in x else (*x, literal) for x in self.mask))

    def plus(self, build: Builder, other: Masked) -> Masked:
        if self.mask == other.mask:
            total = build(mhlo.ADD(self.value, other.value))
            return Masked(total, self.mask, self.is_applied and other.is_applied)
        total = build(mhlo.ADD(self.applied(build), other.applied(build)))
        return Masked(total, _either(self.mask, other.mask), is_applied=True)

    def applied(self, build: Builder) -> Value:
        value = self.value
        if self.is_applied or self.mask == EVERYWHERE:
            return value

        def literal(predicate: Value, holds: bool) -> Value:
            found = predicate if holds else build(mhlo.NOT(predicate))
            is_scalar = found.shape != value.shape
            return build(mhlo.BroadcastInDim(found, value.shape, ())) if is_scalar else found

        clauses = (
            functools.reduce(lambda a, b: build(mhlo.AND(a, b)), itertools.starmap(literal, clause))
            for clause in self.mask
        )
        holds = functools.reduce(lambda a, b: build(mhlo.OR(a, b)), clauses)
        return build(mhlo.Select(holds, value, zeros(build, value.tensor)))


def _either(one: Mask, other: Mask) -> Mask:
    clauses = list(dict.fromkeys(one + other))
    for first, second in itertools.combinations(clauses, 2):
        if len({predicate for predicate, _ in set(first) ^ set(second)}) == 1:
            # They differ in one predicate alone, which then does not matter.
            rest = tuple(x for x in clauses if x not in (first, second))
            return _either(rest, (tuple(x for x in first if x in second),))
    return EVERYWHERE if () in clauses or sum(map(len, clauses)) > LARGEST_MASK else tuple(clauses)
