"""Unroll a short loop that adds to a large array."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Values
from ...ir.dialects import scf
from ...ir.dialects.bases import Pointwise
from ...ir.rewrite import Rules
from ...ir.sizes import estimate, product

rules = Rules()

# In ops, and in elements.
LONGEST_UNROLLED_ACCUMULATION = 192
SMALLEST_TOTAL = 2**14


@rules.rule(scf.For)
def unroll_short_accumulation(op: scf.For, build: Builder) -> Values | None:
    """The terms that a few iterations add to a large array can then be summed in one pass."""
    if not (isinstance(op.lower, int) and isinstance(op.upper, int) and op.step == 1):
        return None
    ops, counts = op.body.ops, range(op.lower, op.upper)
    if not 0 < len(counts) * len(ops) <= LONGEST_UNROLLED_ACCUMULATION or op.defined_symbols[1:]:
        return None
    totals = {carry for carry in op.carries if estimate(product(carry.shape)) >= SMALLEST_TOTAL}
    for inner in ops:
        is_plain = isinstance(inner, Pointwise)
        if (
            inner.regions
            or inner.has_effects
            or not (is_plain or totals.isdisjoint(inner.operands))
        ):
            return None
        totals.update(() if totals.isdisjoint(inner.operands) else inner.results)
    if not totals:
        return None
    carries = op.inits
    for count in counts:
        carries = build.inline(op.body, (op.body.arguments[0], *carries), {op.index: count})
    return carries
