"""Ops that combine elements with a region."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import Block, Op, Values, op, require, types_of
from ...layouts import permute
from ...types import Array, Tensor, Types
from ..bases import check_axes, other_axes


def check_reducer(inputs: Values, init_values: Values, body: Block) -> Types:
    """Check that a region combines two sets of accumulators, and give their types."""
    require(0 < len(inputs) == len(init_values), "needs as many init values as inputs")
    require(len({each.tensor.shape for each in inputs}) == 1, "inputs must have one shape")
    scalars = tuple(each.tensor.with_shape(()) for each in inputs)
    require(types_of(init_values) == scalars, "init values must be rank 0, of the inputs' types")
    require(types_of(body.arguments) == scalars * 2, "the body must take two sets of scalars")
    require(types_of(body.results) == scalars, "the body must return one set of scalars")
    return scalars


@op("mhlo.reduce")
class Reduce(Op):
    inputs: Values
    init_values: Values
    dimensions: tuple[int, ...]
    body: Block

    @property
    def kept_axes(self) -> tuple[int, ...]:
        return other_axes(len(self.inputs[0].shape), self.dimensions)

    def infer(self) -> Types:
        scalars = check_reducer(self.inputs, self.init_values, self.body)
        check_axes(self.dimensions, self.inputs[0].tensor.rank, "dimensions")
        shape = permute(self.inputs[0].shape, self.kept_axes)
        return tuple(Tensor(shape, scalar.element) for scalar in scalars)

    def evaluate(self, *operands: Any) -> list[Array]:
        *arrays, body = operands
        inputs, inits = arrays[: len(self.inputs)], arrays[len(self.inputs) :]
        shape = permute(inputs[0].shape, self.kept_axes)
        rows = [each.transpose(*self.kept_axes, *sorted(self.dimensions)) for each in inputs]
        results = [np.empty(shape, init.dtype) for init in inits]

        def pairwise(items: list[Any]) -> Any:
            half = len(items) // 2
            return body(*pairwise(items[:half]), *pairwise(items[half:])) if half else items[0]

        for index in np.ndindex(shape):
            elements = zip(*(row[index].flat for row in rows), strict=True)
            for result, value in zip(results, pairwise([inits, *elements]), strict=True):
                result[index] = value
        return results
