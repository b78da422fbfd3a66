"""Ops that order elements."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core import Block, Value, Values, op, require, types_of
from ...sizes import Size, static
from ...types import I32, Array, Types
from .. import meanings
from ..bases import Routine, check_axes, check_shape
from .control import PREDICATE
from .slicing import Bounded, Margin


@op("mhlo.sort")
class Sort(Routine):
    """The comparator takes two elements of each input in turn, and says if the left goes first.

    Every sort is stable. A negative dimension counts from the last.
    """

    inputs: Values
    dimension: int
    comparator: Block
    is_stable: bool = False

    @property
    def axis(self) -> int:
        return self.dimension + len(self.inputs[0].shape) * (self.dimension < 0)

    @property
    def streamed(self) -> Values:
        return self.inputs

    def infer(self) -> Types:
        require(self.inputs, "needs an input")
        require(len({each.tensor.shape for each in self.inputs}) == 1, "inputs must have one shape")
        check_axes([self.axis], self.inputs[0].tensor.rank, "dimension")
        pairs = tuple(each.tensor.with_shape(()) for each in self.inputs for _ in range(2))
        takes, gives = types_of(self.comparator.arguments), types_of(self.comparator.results)
        require(takes == pairs, "the comparator must take two scalars of each input")
        require(gives == (PREDICATE,), "the comparator must return one tensor<i1>")
        return types_of(self.inputs)

    def evaluate(self, *operands: Any) -> list[Array]:
        *inputs, precedes = operands
        results = [each.copy() for each in inputs]
        rows = [np.moveaxis(each, self.axis, -1) for each in results]

        def order(left: tuple[Any, ...], right: tuple[Any, ...]) -> int:
            return -int(precedes(*(x for pair in zip(left, right, strict=True) for x in pair))[0])

        for index in np.ndindex(rows[0].shape[:-1]):
            items = zip(*(row[index] for row in rows), strict=True)
            for place, item in enumerate(sorted(items, key=functools.cmp_to_key(order))):
                for row, element in zip(rows, item, strict=True):
                    row[(*index, place)] = element
        return results


@op("chlo.top_k")
class TopK(Routine, Bounded):
    """The `k` largest elements on the last axis, largest first, and their indices.

    Floats are in total order, and of equal elements the earlier comes first.
    """

    operand: Value
    k: Size

    @property
    def streamed(self) -> Values:
        return (self.operand,)

    def infer(self) -> Types:
        source = self.operand.tensor
        require(source.rank, "the operand must have an axis")
        require(source.element.kind != "c", f"is not defined on {source.element}")
        check_shape((self.k,))
        values = source.with_shape((*source.shape[:-1], self.k))
        return values, values.with_element(I32)

    def margins(self) -> Iterator[Margin]:
        yield self.k, "k must not be negative"
        yield self.operand.shape[-1] - self.k, "k must not exceed the size of the last axis"

    def evaluate(self, *operands: Array) -> tuple[Array, Array]:
        (operand,) = operands
        keys = meanings.total_order_key(operand) if self.operand.element.kind == "f" else operand
        indices = np.argsort(~keys, kind="stable")[..., : static(self.k)]
        return np.take_along_axis(operand, indices, -1), indices
