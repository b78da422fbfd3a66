"""Ops whose loops follow the data, which MHLO could write only as scalar `while` loops."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core import Block, Op, Value, Values, op, require, types_of
from ..sizes import Size, static
from ..types import BOOL, I64, Array, Tensor
from .bases import Routine, check_shape
from .mhlo import Iota


@op("sw.compress")
class Compress(Routine):
    """The elements where a mask is true, in order. It must be true exactly `count` times."""

    mask: Value
    operand: Value
    count: Size

    @property
    def gives_positions(self) -> bool:
        return isinstance(self.operand.producer, Iota) and self.operand.element is I64

    @property
    def streamed(self) -> Values:
        return (self.operand,) if self.gives_positions else ()

    def infer(self) -> Tensor:
        source = self.operand.tensor
        require(source.rank == 1, "the operand must have rank 1")
        require(self.mask.type == source.with_element(BOOL), "needs an i1 for each element")
        check_shape((self.count,))
        return source.with_shape((self.count,))

    def evaluate(self, *operands: Array) -> Array:
        mask, source = operands
        return np.asarray(source[mask])


@op()
class Search(Op):
    """How many entries of a sorted table come before each key. NaN is the largest value.

    With `after_equals`, so do the entries that equal the key.
    """

    table: Value
    keys: Value
    after_equals: bool

    def infer(self) -> Tensor:
        require(self.table.tensor.rank == 1, "the table must have rank 1")
        require(self.table.element is self.keys.element, "the keys must be of the table's type")
        require(self.keys.element.kind != "c", "is not defined on complex numbers")
        return self.keys.tensor.with_element(I64)

    def evaluate(self, *operands: Array) -> Array:
        table, keys = operands
        return np.asarray(np.searchsorted(table, keys, "right" if self.after_equals else "left"))


@op("sw.search_sorted")
class SearchSorted(Search):
    """Each key is looked for on its own."""


@op("sw.search_in_turn")
class SearchInTurn(Search, Routine):
    """For a vector of keys. Where those are in order, each goes on from the one before it."""

    def infer(self) -> Tensor:
        require(self.keys.tensor.rank == 1, "the keys must be a vector")
        return super().infer()


@op("sw.expand_runs")
class ExpandRuns(Routine):
    """Each element of a vector, repeated up to its end. The last one fills the rest of `count`.

    The ends must be in order. The operand may be empty only if the result is.
    """

    operand: Value
    ends: Value
    count: Size

    @property
    def streamed(self) -> Values:
        return (self.operand,)

    def infer(self) -> Tensor:
        require(self.operand.tensor.rank == 1, "the operand must have rank 1")
        require(
            self.ends.tensor.rank == 1 and self.ends.element is I64, "needs a vector of i64 ends"
        )
        check_shape((self.count,))
        return self.operand.tensor.with_shape((self.count,))

    def evaluate(self, *operands: Array) -> Array:
        source, ends = operands
        return source.take(np.searchsorted(ends, range(static(self.count)), "right"), mode="clip")


@op("sw.reduce_segments")
class ReduceSegments(Routine):
    """Reduces each run of the last axis from a start to its stop, in any order and grouping.

    A run always holds its first element, and is cut off at the ends of the axis, which must not
    be empty.
    """

    operand: Value
    starts: Value
    stops: Value
    body: Block

    @property
    def streamed(self) -> Values:
        return self.operands

    def infer(self) -> Tensor:
        source, bounds = self.operand.tensor, self.starts.tensor
        require(source.rank, "the operand must have an axis")
        require(bounds.rank == 1 and bounds.element is I64, "starts must be a rank-1 tensor of i64")
        require(self.stops.type == bounds, "needs a stop for each start")
        scalar = (source.with_shape(()),)
        require(types_of(self.body.arguments) == scalar * 2, "the body must take two scalars")
        require(types_of(self.body.results) == scalar, "the body must return one scalar")
        return source.with_shape(source.shape[:-1] + bounds.shape)

    def evaluate(self, *operands: Any) -> Array:
        source, starts, stops, body = operands
        result = np.empty(source.shape[:-1] + starts.shape, source.dtype)
        for index in np.ndindex(result.shape):
            row = source[index[:-1]]
            start = np.clip(starts[index[-1]], 0, len(row) - 1)
            total = row[start]
            for term in row[start + 1 : max(stops[index[-1]], 0)]:
                (total,) = body(total, term)
            result[index] = total
        return result
