"""A reduction's region, and what may be done with it: regrouping, and compensating for rounding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...ir.core import Block
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.types import Array, Element
from . import scalars
from .kernel import Kernel
from .scalars import Scalar, from_parts, parts


def _primitive(body: Block) -> mhlo.Primitive | None:
    """The one function that a reducer applies to its arguments, if that is all it does."""
    match body.ops:
        case [mhlo.Elementwise() as op] if body.results == op.results:
            return op.primitive if set(op.inputs) == set(body.arguments) else None
    return None


def _identity(primitive: mhlo.Primitive | None, element: Element) -> Array | None:
    zero = np.zeros((), element.dtype)
    if primitive in (mhlo.ADD, mhlo.OR, mhlo.XOR):
        return np.asarray(-zero) if element.kind in "fc" else zero
    if primitive is mhlo.AND:
        return np.asarray(~zero)
    return np.ones_like(zero) if primitive is mhlo.MULTIPLY else None


def _only_chooses(body: Block) -> bool:
    """Whether a reducer gives back one of its arguments, as `max` and `argmax` do."""
    return all(
        isinstance(op := result.producer, mhlo.Select)
        and {op.on_true, op.on_false} <= set(body.arguments)
        for result in body.results
    ) or _primitive(body) in (mhlo.MAXIMUM, mhlo.MINIMUM)


class Reducer:
    """Terms are regrouped only if there is a value that any group can start from.

    A *tally* is what a long reduction keeps between blocks of terms: its totals, and for a float
    sum the error that rounding has left in them.
    """

    def __init__(self, op: mhlo.Reduce, kernel: Kernel) -> None:
        self.op, self.kernel = op, kernel
        element, primitive = op.results[0].element, _primitive(op.body)
        self.inits = [kernel.element(value, ()) for value in op.init_values]
        self.identity = _identity(primitive, element)
        self.regroups = self.identity is not None or _only_chooses(op.body)
        self.is_float_sum = primitive is mhlo.ADD and element.kind in "fc"

    def start(self, lanes: int | None) -> list[Scalar]:
        start = self.inits
        if self.identity is not None:
            start = [scalars.constant(self.kernel.build, self.identity, self.op.result.element)]
        return [scalars.spread(each, lanes) for each in start]

    def combine(self, left: Sequence[Scalar], right: Sequence[Scalar]) -> list[Scalar]:
        lanes = max(part.lanes or 0 for each in (*left, *right) for part in parts(each))
        combined = self.kernel.call(self.op.body, [*left, *right])
        return [scalars.spread(each, lanes or None) for each in combined]

    def finish(self, totals: list[Scalar]) -> list[Scalar]:
        """Take in the init values, unless the totals started from them."""
        return totals if self.identity is None else self.combine(self.inits, totals)

    def tree(self, terms: list[list[Scalar]]) -> list[Scalar]:
        if len(terms) == 1:
            return terms[0]
        half = (len(terms) + 1) // 2
        return self.combine(self.tree(terms[:half]), self.tree(terms[half:]))

    def across_lanes(self, totals: list[Scalar], lanes: int) -> list[Scalar]:
        while lanes > 1:
            lanes //= 2
            low, high = (
                [from_parts(part.shuffle(picks) for part in parts(total)) for total in totals]
                for picks in (range(lanes), range(lanes, 2 * lanes))
            )
            totals = self.combine(low, high)
        return [from_parts(part.lane(0) for part in parts(total)) for total in totals]

    def empty_tally(self, lanes: int | None) -> list[Scalar]:
        return self.start(lanes) * (2 if self.is_float_sum else 1)

    def add_to_tally(self, tally: list[Scalar], subtotals: list[Scalar]) -> list[Scalar]:
        if not self.is_float_sum:
            return self.combine(tally, subtotals)
        pairs = map(_add_compensated, *map(parts, (*tally, *subtotals)))
        return list(map(from_parts, zip(*pairs, strict=True)))

    def totals_of(self, tally: list[Scalar]) -> list[Scalar]:
        if not self.is_float_sum:
            return tally
        # An infinite total has made its error NaN.
        corrected = (
            (abs(rounded) < np.inf).select(rounded + lost, rounded)
            for rounded, lost in zip(*map(parts, tally), strict=True)
        )
        return [from_parts(corrected)]


def _add_compensated(total: Number, error: Number, term: Number) -> tuple[Number, Number]:
    """Knuth's two-sum: the rounded total, and the error so far with what this rounding lost."""
    rounded = total + term
    taken = rounded - total
    return rounded, error + ((total - (rounded - taken)) + (term - taken))
