"""Optimizations that come before differentiation, since they would not apply to a transpose."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Op, Values
from ...ir.dialects import arith, mhlo, scf
from ...ir.rewrite import Replacement
from ..batching.routines import batch_all_at_once
from ..legalize.products import small_product_to_reduction
from ..optimize import accumulations, product_loops, selections
from .registry import is_inexact

rules = accumulations.rules + selections.rules


@rules.rule(mhlo.DotGeneral)
def dot_to_sum(op: mhlo.DotGeneral, build: Builder) -> Replacement:
    """A loop of them can then be vectorized."""
    return None if op.result.shape else small_product_to_reduction(op, build)


@rules.rule(scf.For)
def vectorize_before_transposing(op: scf.For, build: Builder) -> Values | None:
    """What all iterations read, their transposes all add to, and are then not independent."""
    if any(map(_guards_a_slope, op.nested())):
        return None
    return batch_all_at_once(op, build)


def _guards_a_slope(op: Op) -> bool:
    """Whether a user's branch may keep out a NaN, which a sum over the iterations would let in."""
    is_users = isinstance(op, scf.If) and not isinstance(op.selector.producer, arith.CmpI)
    return is_users and any(
        isinstance(each, mhlo.Elementwise)
        and is_inexact(each.result)
        and each.primitive not in (mhlo.ADD, mhlo.SUBTRACT, mhlo.NEGATE)
        for each in op.nested()
    )


# After the vectorizer, as in legalization.
rules += product_loops.rules
