"""A reduction's region, and what may be done with it: regrouping, and compensating for rounding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.sizes import Sizes
from ...ir.types import BF16
from ..analysis.combiners import can_regroup, identity_of, is_product, is_real_sum, primitive_of
from . import scalars
from .kernel import Kernel
from .scalars import Scalar, from_parts, parts, real_number


class Reducer:
    """Terms are regrouped only if there is a value that any group can start from.

    An *accumulator* is what a long reduction keeps between blocks of terms: its totals, and then
    for each float sum the error that rounding has left in it.
    """

    def __init__(self, op: mhlo.Reduce, kernel: Kernel) -> None:
        self.op, self.kernel = op, kernel
        self.inits = [kernel.element(value, ()) for value in op.init_values]
        self.regroups, totals = can_regroup(op.body), range(len(op.results))
        self.identities = [identity_of(op.body, k) if self.regroups else None for k in totals]
        self.float_sums = [
            k
            for k in totals
            if self.regroups
            and primitive_of(op.body, k) is mhlo.ADD
            and op.results[k].element.kind in "fc"
            and op.results[k].element is not BF16
        ]

    def start(self, lanes: int | None) -> list[Scalar]:
        starts = (
            init
            if identity is None
            else scalars.constant(self.kernel.build, identity, init.element)
            for init, identity in zip(self.inits, self.identities, strict=True)
        )
        return [scalars.spread(each, lanes) for each in starts]

    def combine(self, left: Sequence[Scalar], right: Sequence[Scalar]) -> list[Scalar]:
        lanes = max(part.lanes or 0 for each in (*left, *right) for part in parts(each))
        combined = self.kernel.call(self.op.body, [*left, *right])
        return [scalars.spread(each, lanes or None) for each in combined]

    def take_in(self, totals: Sequence[Scalar], at: Sizes) -> list[Scalar]:
        """The totals with the terms at an index of the inputs."""
        kernel, inputs = self.kernel, self.op.inputs
        if not (self.regroups and is_real_sum(self.op)):
            return self.combine(totals, [kernel.element(value, at) for value in inputs])
        pairs = zip(totals, inputs, strict=True)
        return [add_term(kernel, real_number(total), value, at) for total, value in pairs]

    def finish(self, totals: list[Scalar]) -> list[Scalar]:
        """Take in the init values, unless the totals started from them."""
        if all(identity is None for identity in self.identities):
            return totals
        choices = zip(self.identities, totals, self.combine(self.inits, totals), strict=True)
        return [total if identity is None else joined for identity, total, joined in choices]

    def tree(self, terms: list[list[Scalar]]) -> list[Scalar]:
        if len(terms) == 1:
            return terms[0]
        half = (len(terms) + 1) // 2
        return self.combine(self.tree(terms[:half]), self.tree(terms[half:]))

    def narrowed(self, totals: list[Scalar], lanes: int, fewer: int) -> list[Scalar]:
        while lanes > fewer:
            lanes //= 2
            low, high = (
                [from_parts(part.shuffle(picks) for part in parts(total)) for total in totals]
                for picks in (range(lanes), range(lanes, 2 * lanes))
            )
            totals = self.combine(low, high)
        return totals

    def across_lanes(self, totals: list[Scalar], lanes: int) -> list[Scalar]:
        single = self.narrowed(totals, lanes, 1)
        return [from_parts(part.lane(0) for part in parts(total)) for total in single]

    def empty_accumulator(self, lanes: int | None) -> list[Scalar]:
        start = self.start(lanes)
        return start + [start[k] for k in self.float_sums]

    def accumulate(self, accumulator: list[Scalar], subtotals: list[Scalar]) -> list[Scalar]:
        count = len(subtotals)
        result = self.combine(accumulator[:count], subtotals) + accumulator[count:]
        for error, k in enumerate(self.float_sums, count):
            pairs = map(
                add_compensated, *map(parts, (accumulator[k], accumulator[error], subtotals[k]))
            )
            result[k], result[error] = map(from_parts, zip(*pairs, strict=True))
        return result

    def totals_of(self, accumulator: list[Scalar]) -> list[Scalar]:
        totals = accumulator[: len(self.inits)]
        for error, k in enumerate(self.float_sums, len(totals)):
            totals[k] = from_parts(map(corrected, parts(accumulator[k]), parts(accumulator[error])))
        return totals


def add_term(kernel: Kernel, total: Number, terms: Value, at: Sizes) -> Number:
    """A sum with one more term. A product joins it in one instruction, as it does in BLAS."""
    if (op := terms.producer) and is_product(terms) and kernel.target.has_multiply_add:
        left, right = (real_number(kernel.element(factor, at)) for factor in op.operands)
        return left.fma(right, total)
    return total + real_number(kernel.element(terms, at))


def corrected(total: Number, error: Number) -> Number:
    """An infinite total has made its error NaN."""
    return (abs(total) < np.inf).select(total + error, total)


def add_compensated(total: Number, error: Number, term: Number) -> tuple[Number, Number]:
    """Knuth's two-sum: the rounded total, and the error so far with what this rounding lost."""
    rounded = total + term
    taken = rounded - total
    return rounded, error + ((total - (rounded - taken)) + (term - taken))
