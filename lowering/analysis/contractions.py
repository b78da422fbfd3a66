"""Sums of products of two views, however they are written, as the elements that they multiply."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...ir.core import Op
from ...ir.dialects import mhlo
from ...ir.layouts import inverse, permute
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    minimum,
    product,
    slope,
    substitute_all,
    symbols_in,
)
from ...ir.support.records import record
from ...ir.types import F32, F64
from .combiners import is_real_sum
from .dependence import locate
from .indexing import Read, reduced_index, reduced_shape


@record
class Contraction:
    """For each value of the `kept` counters, a sum over the others of the factors' product.

    Each counter has a start and a stop in `ranges`. An axis of size 1 has no counter.
    """

    factors: tuple[Read, ...]
    kept: tuple[Symbol, ...]
    ranges: Mapping[Symbol, Sizes]

    @staticmethod
    def of(op: Op) -> Contraction | None:
        if not isinstance(op, mhlo.Reduce | mhlo.DotGeneral) or len(op.results) > 1:
            return None
        ranges: dict[Symbol, Sizes] = {}

        def counters(shape: Sizes) -> Sizes:
            made = [0 if extent == 1 else Symbol("i", 0, extent - 1) for extent in shape]
            ranges.update(
                (i, (0, n)) for i, n in zip(made, shape, strict=True) if isinstance(i, Symbol)
            )
            return tuple(made)

        if isinstance(op, mhlo.DotGeneral):
            (batch, rows, depth), kept = op.lhs_axes, counters(op.result.shape)
            summed, first = counters(permute(op.lhs.shape, depth)), len(batch + rows)
            left, right = kept[:first] + summed, kept[: len(batch)] + kept[first:] + summed
            factors = (
                locate(op.lhs, permute(left, inverse(sum(op.lhs_axes, ())))),
                locate(op.rhs, permute(right, inverse(sum(op.rhs_axes, ())))),
            )
        else:
            terms = op.inputs[0].producer
            if not (isinstance(terms, mhlo.Elementwise) and terms.primitive is mhlo.MULTIPLY):
                return None
            if not is_real_sum(op) or mhlo.constant_value(op.init_values[0]) != 0:
                return None
            kept = counters(op.result.shape)
            at = reduced_index(op, kept, counters(reduced_shape(op)))
            factors = (locate(terms.inputs[0], at), locate(terms.inputs[1], at))
        found = Contraction(factors, tuple(i for i in kept if isinstance(i, Symbol)), ranges)
        left_counters, right_counters = (set(found.counters_of(side)) for side in (0, 1))
        is_complete = left_counters | right_counters == set(ranges)
        is_sum = bool(found.summed) and set(found.summed) <= left_counters & right_counters
        return found if op.result.element in (F32, F64) and is_complete and is_sum else None

    @property
    def summed(self) -> tuple[Symbol, ...]:
        return tuple(counter for counter in self.ranges if counter not in self.kept)

    def counters_of(self, side: int) -> tuple[Symbol, ...]:
        """Those that a factor varies with: first the kept ones, in order."""
        used = symbols_in(*self.factors[side].at)
        return tuple(counter for counter in self.kept + self.summed if counter in used)

    def free(self, side: int) -> tuple[Symbol, ...]:
        """The counters of one factor alone: the rows, or the columns."""
        return tuple(i for i in self.counters_of(side) if i not in self.counters_of(1 - side))

    def extent(self, counter: Symbol) -> Size:
        start, stop = self.ranges[counter]
        return stop - start

    def volume(self, counters: tuple[Symbol, ...]) -> int:
        return estimate(product(map(self.extent, counters)))

    def substituted(self, sizes: Mapping[Symbol, Size]) -> Contraction:
        factors = tuple(Read(array, substitute_all(at, sizes)) for array, at in self.factors)
        ranges = {counter: substitute_all(ends, sizes) for counter, ends in self.ranges.items()}
        return Contraction(factors, self.kept, ranges)

    def over(self, ranges: Mapping[Symbol, Sizes]) -> Contraction:
        return replace(self, ranges={**self.ranges, **ranges})

    def within_arrays(self) -> Contraction:
        """With each counter that steps along an axis stopping at the end of that axis."""
        ranges = dict(self.ranges)
        for array, at in self.factors:
            for position, extent in zip(at, array.shape, strict=True):
                match [i for i in ranges if i in symbols_in(position)]:
                    case [i] if slope(position, i) == 1:
                        ranges[i] = ranges[i][0], minimum(ranges[i][1], extent - position + i)
        return self.over(ranges)

    def bounded_factors(self) -> tuple[Read, ...]:
        """The factors, at counters whose bounds the prover knows."""
        bounded = {i: Symbol("i", start, stop - 1) for i, (start, stop) in self.ranges.items()}
        return self.substituted(bounded).factors
