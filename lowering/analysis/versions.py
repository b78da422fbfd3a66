"""Which tensors in a loop's body are versions of the arrays that it carries."""

from __future__ import annotations

from ...ir.analysis import inputs_of
from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo, scf, tensor
from .dependence import Access


class Versions:
    """`carry_of` gives the carry that a tensor is an updated version of.

    A carry `is_tracked` if it changes only by writes to slices, and is read only through slices.
    """

    def __init__(self, loop: scf.For) -> None:
        self.carry_of = {carry: carry for carry in loop.carries if carry.shape}
        self.slices: dict[Value, list[tensor.ExtractSlice | tensor.InsertSlice]] = {
            carry: [] for carry in self.carry_of
        }
        self._lost: set[Value] = set()
        self._follow(loop.body)
        for carry, result in zip(loop.carries, loop.body.results, strict=True):
            self._join(carry, carry, result)

    def is_tracked(self, carry: Value) -> bool:
        return carry not in self._lost

    def writes(self, carry: Value) -> list[tensor.InsertSlice]:
        return [op for op in self.slices[carry] if isinstance(op, tensor.InsertSlice)]

    def reads(self, carry: Value) -> list[tensor.ExtractSlice]:
        return [op for op in self.slices[carry] if isinstance(op, tensor.ExtractSlice)]

    def _follow(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, scf.For):
                for carry, init in zip(op.carries, op.inits, strict=True):
                    self._join(carry, init)
                self._follow(op.body)
                for row in zip(op.results, op.carries, op.body.results, strict=True):
                    self._join(*row)
            elif isinstance(op, scf.If):
                for branch in op.branches:
                    self._follow(branch)
                for row in zip(op.results, *(each.results for each in op.branches), strict=True):
                    self._join(*row)
            else:
                self._use(op)

    def _join(self, value: Value, *sources: Value) -> None:
        first, *others = carries = [self.carry_of.get(source) for source in sources]
        if any(other is not first for other in others):
            self._lost.update(filter(None, carries))
        elif first:
            self.carry_of[value] = first

    def _use(self, op: Op) -> None:
        used = list(inputs_of(op))
        is_slice = isinstance(op, tensor.ExtractSlice | tensor.InsertSlice)
        if is_slice and (carry := self.carry_of.get(used.pop())):
            assert isinstance(op, tensor.ExtractSlice | tensor.InsertSlice)
            self.slices[carry].append(op)
            if isinstance(op, tensor.InsertSlice):
                self.carry_of[op.result] = carry
        if not isinstance(op, mhlo.ArmExit):
            self._lost.update(self.carry_of[value] for value in used if value in self.carry_of)


def access_of(op: tensor.ExtractSlice | tensor.InsertSlice) -> Access:
    return Access(op.offsets, op.sizes, op.strides, isinstance(op, tensor.InsertSlice))
