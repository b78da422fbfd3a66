"""Sums of products."""

from __future__ import annotations

import numpy as np

from ...core import Value, op, require
from ...layouts import permute
from ...types import Array, Tensor
from ..bases import Routine, check_axes, other_axes


@op("mhlo.dot_general")
class DotGeneral(Routine):
    """The result's axes are the batch axes, then the free axes of `lhs`, then those of `rhs`."""

    lhs: Value
    rhs: Value
    lhs_contracting_dimensions: tuple[int, ...]
    rhs_contracting_dimensions: tuple[int, ...]
    lhs_batching_dimensions: tuple[int, ...] = ()
    rhs_batching_dimensions: tuple[int, ...] = ()

    @property
    def lhs_axes(self) -> tuple[tuple[int, ...], ...]:
        """The batch, free and contracted axes."""
        return _axes(self.lhs, self.lhs_batching_dimensions, self.lhs_contracting_dimensions)

    @property
    def rhs_axes(self) -> tuple[tuple[int, ...], ...]:
        return _axes(self.rhs, self.rhs_batching_dimensions, self.rhs_contracting_dimensions)

    def infer(self) -> Tensor:
        lhs, rhs = self.lhs.tensor, self.rhs.tensor
        require(lhs.element is rhs.element, f"cannot multiply {lhs.element} by {rhs.element}")
        batch, rows, depth = (permute(lhs.shape, axes) for axes in self.lhs_axes)
        rhs_batch, columns, rhs_depth = (permute(rhs.shape, axes) for axes in self.rhs_axes)
        require(batch == rhs_batch, f"batch sizes {list(batch)} and {list(rhs_batch)} differ")
        require(depth == rhs_depth, f"contracted sizes {list(depth)} and {list(rhs_depth)} differ")
        return lhs.with_shape(batch + rows + columns)

    def evaluate(self, *operands: Array) -> Array:
        lhs, rhs = operands
        labels = list(range(lhs.ndim, lhs.ndim + rhs.ndim))
        (batch, rows, depth), (rhs_batch, columns, rhs_depth) = self.lhs_axes, self.rhs_axes
        for left, right in zip(batch + depth, rhs_batch + rhs_depth, strict=True):
            labels[right] = left
        if self.lhs.element.kind == "f":
            lhs, rhs = lhs.astype(np.float64), rhs.astype(np.float64)
        output = [*batch, *rows, *permute(labels, columns)]
        return np.asarray(np.einsum(lhs, list(range(lhs.ndim)), rhs, labels, output))


def _axes(
    operand: Value, batch: tuple[int, ...], contracted: tuple[int, ...]
) -> tuple[tuple[int, ...], ...]:
    check_axes(batch + contracted, operand.tensor.rank, "batching and contracting dimensions")
    return batch, other_axes(operand.tensor.rank, batch + contracted), contracted
