"""Totals that take their terms in the user's order, in the tiles of a matrix product."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects import lmhlo
from ...ir.sizes import Size, Sizes, maximum, minimum
from ..schedule.blocking import Blocking, ProductAxes
from .access import Array, Lanes
from .kernel import Kernel
from .routines import run_routine
from .rows import output_arrays
from .scalars import Scalar, spread
from .tiles import Block, Span, Tiles, arrays_behind


@run_routine.register
def _(op: lmhlo.Accumulate, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    _Accumulation(kernel, op, *output_arrays(kernel, outputs, op.results)).emit()
    return ()


class _Accumulation(Tiles):
    def __init__(self, kernel: Kernel, op: lmhlo.Accumulate, totals: Array) -> None:
        self.op, self.totals = op, totals
        self.is_triangle = (op.starts[1], op.stops[1]) != (0, 0)
        arrays = arrays_behind(kernel, op.left), arrays_behind(kernel, op.right), [totals]
        axes = ProductAxes.of(op, *([array.strides for array in each] for each in arrays))
        bits = max(value.element.stored.bits for value in op.operands)
        plan = Blocking.cheapest(axes, bits, kernel.target, len(op.right), 2 * len(op.left))
        super().__init__(kernel, plan, op.left, op.right, op.total)

    def _columns(self, block: Block, *rows: Size) -> Span:
        """Those of a block that change in the first row or in the last."""
        if not self.is_triangle:
            return block.columns
        (start, start_step), (stop, stop_step) = self.op.starts, self.op.stops
        start += start_step * rows[0 if start_step == 1 else -1]
        stop += stop_step * rows[-1 if stop_step == 1 else 0]
        first = self.kernel.named(minimum(maximum(start, block.columns.start), block.columns.stop))
        return Span(first, self.kernel.named(maximum(minimum(stop, block.columns.stop), first)))

    def columns_of(self, block: Block, top: Size) -> Span:
        return self._columns(block, top, top + self.plan.height - 1)

    def fetch(self, block: Block, strip: Array, top: Size) -> bool:
        def visit(index: Sizes, position: Size, lanes: Lanes) -> None:
            strip.store(self.kernel.load(self.totals, index), position, lanes)

        self.each_result(block, strip, top, visit, lambda row: self._columns(block, row))
        return True

    def step(self, old: Scalar, left: Sequence[Scalar], right: Sequence[Scalar]) -> Scalar:
        factors = [spread(each, self.plan.lanes) for each in left]
        return spread(self.kernel.call(self.op.body, [old, *factors, *right])[0], self.plan.lanes)

    def deliver(self, block: Block, strip: Array, top: Size) -> None:
        def visit(index: Sizes, position: Size, lanes: Lanes) -> None:
            self.kernel.store(strip.load(position, lanes), self.totals, index)

        self.each_result(block, strip, top, visit, lambda row: self._columns(block, row))
