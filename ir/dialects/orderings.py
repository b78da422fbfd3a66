"""Sorting and partitioning by NumPy's own functions, so that ties fall as they do there."""

from __future__ import annotations

import numpy as np

from ..core import Value, Values, op, require
from ..types import BF16, I64, Array, Tensor
from .bases import Routine


@op()
class Ordering(Routine):
    """Rearranges each row of the last axis, or gives the indices that would."""

    operand: Value
    gives_indices: bool

    @property
    def streamed(self) -> Values:
        return (self.operand,)

    def infer(self) -> Tensor:
        source = self.operand.tensor
        require(source.rank, "the operand must have an axis")
        require(source.element is not BF16, "needs one of NumPy's own dtypes")
        return source.with_element(I64) if self.gives_indices else source


@op("sw.sort")
class Sort(Ordering):
    """With `as_durations`, the elements are i64, and are sorted as `timedelta64` is."""

    is_stable: bool
    as_durations: bool = False

    @property
    def dtype(self) -> str:
        return "timedelta64" if self.as_durations else self.operand.element.dtype.name

    def infer(self) -> Tensor:
        require(not self.as_durations or self.operand.element is I64, "durations must be i64")
        return super().infer()

    def evaluate(self, *operands: Array) -> Array:
        rows = operands[0].view("timedelta64[s]") if self.as_durations else operands[0]
        if self.gives_indices:
            return np.argsort(rows, stable=self.is_stable)
        return np.sort(rows, stable=self.is_stable).view(operands[0].dtype)


@op("sw.partition")
class Partition(Ordering):
    """The elements at the positions in `kth`, which must exist, are where a sort would put them."""

    kth: Value

    @property
    def streamed(self) -> Values:
        return () if self.gives_indices else (self.operand,)

    def infer(self) -> Tensor:
        require(self.kth.tensor.rank == 1 and self.kth.element is I64, "kth must be an i64 vector")
        return super().infer()

    def evaluate(self, *operands: Array) -> Array:
        rows, kth = operands
        return np.argpartition(rows, kth) if self.gives_indices else np.partition(rows, kth)
