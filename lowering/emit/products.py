"""Matrix products: tiles of totals in registers, or else a call to BLAS."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo
from ...ir.sizes import Size, Sizes, estimate, is_nonnegative
from ..schedule.blocking import LHS, OUT, RHS, Blocking, ProductAxes
from .access import Array, Lanes
from .kernel import Kernel
from .routines import call_ufunc, run_routine
from .rows import output_arrays, when
from .scalars import Scalar, real_number
from .tiles import Block, Tiles, arrays_behind, extents


@run_routine.register
def _(op: mhlo.DotGeneral, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    if op.lhs.producer or op.rhs.producer:
        _Product(kernel, op, op.results, outputs).emit()
        return ()
    buffers, kind = (kernel.buffers[op.lhs], kernel.buffers[op.rhs], *outputs), op.lhs.element.kind
    axes = ProductAxes.of(op, *([buffer.memref.strides] for buffer in buffers))
    margin = axes.margin_for_blas if kind == "f" else -1
    if kind == "c" or is_nonnegative(margin):
        _call_blas(kernel, axes, buffers)
    elif estimate(margin) < 0:
        _Product(kernel, op, op.results, outputs).emit()
    else:
        tiled, is_large = _Product(kernel, op, op.results, outputs), kernel.number(margin) >= 0
        when(is_large, lambda: _call_blas(kernel, axes, buffers))
        when(~is_large, tiled.emit)
    return ()


@run_routine.register
def _(op: lmhlo.Epilogue, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    product = op.product.producer
    assert isinstance(product, mhlo.DotGeneral)
    _Product(kernel, product, op.values, outputs, op.has_scratch).emit()
    return ()


def _call_blas(kernel: Kernel, axes: ProductAxes, buffers: Values) -> None:
    (rows,), (columns,), (depth,) = axes.rows, axes.columns, axes.depth
    cores = {LHS: (rows, depth), RHS: (depth, columns), OUT: (rows, columns)}

    def view(buffer: Value, role: int) -> Value:
        own = axes.batch + cores[role]
        strides = tuple(axis.steps[role][0] for axis in own)
        return kernel.build(lmhlo.memref_cast(buffer, extents(own), strides))

    views = tuple(map(view, buffers, cores))
    call_ufunc(kernel, "matmul", views, extents(axes.batch), extents((rows, depth, columns)))


class _Product(Tiles):
    """The outputs take the `values`, which are the product or are computed from it."""

    def __init__(
        self,
        kernel: Kernel,
        op: mhlo.DotGeneral,
        values: Values,
        outputs: Values,
        has_scratch: bool = False,
    ) -> None:
        self.product = op.result
        self.outputs = output_arrays(kernel, outputs, values)
        self.finished = list(zip(values, self.outputs, strict=True))[has_scratch:]
        left, right, later = (arrays_behind(kernel, each) for each in ([op.lhs], [op.rhs], values))
        layouts = ([x.strides for x in arrays] for arrays in (left, right, self.outputs + later))
        axes = ProductAxes.of(op, *layouts)
        plain, transposed = (
            Blocking.cheapest(each, op.lhs.element.bits, kernel.target)
            for each in (axes, axes.transposed())
        )
        if transposed.cost() < plain.cost():
            super().__init__(
                kernel, transposed.streamed(kernel.target), (op.rhs,), (op.lhs,), op.result
            )
        else:
            super().__init__(kernel, plain.streamed(kernel.target), (op.lhs,), (op.rhs,), op.result)

    def step(self, old: Scalar, left: Sequence[Scalar], right: Sequence[Scalar]) -> Scalar:
        a, b, total = map(real_number, (*left, *right, old))
        is_fused = a.element.kind == "f" and self.kernel.target.has_multiply_add
        return a.fma(b, total) if is_fused else a * b + total

    def deliver(self, block: Block, strip: Array, top: Size) -> None:
        """Until the last block, the first output holds the totals."""
        kernel, unfinished = self.kernel, [(self.product, self.outputs[0])]

        def store(outputs: list[tuple[Value, Array]]) -> None:
            def visit(index: Sizes, position: Size, lanes: Lanes) -> None:
                total = new = real_number(strip.load(position, lanes))
                if block.is_first:
                    total = (~block.is_first).patch(
                        new, lambda: real_number(kernel.load(self.outputs[0], index)) + new
                    )
                kernel.provide(self.product, index, total)
                elements = [kernel.element(value, index) for value, _ in outputs]
                for element, (_, array) in zip(elements, outputs, strict=True):
                    kernel.store(element, array, index)

            self.each_result(block, strip, top, visit)

        if block.is_last and self.finished != unfinished:
            when(block.is_last, lambda: store(self.finished))
            when(~block.is_last, lambda: store(unfinished))
        else:
            store(self.finished)
