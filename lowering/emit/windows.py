"""Running totals, and scattering to the element that each window selects."""

from collections.abc import Sequence

import numpy as np

from ...ir.core import Value, Values
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, estimate, maximum, minimum, product
from ..analysis.accesses import Work, access, work_for
from ..analysis.indexing import Read
from ..schedule.nest import Nest
from ..schedule.planning import plan_nest
from . import scalars
from .kernel import Kernel
from .nests import for_each, run_loops
from .routines import run_routine
from .rows import in_order, output_arrays, store_all, when
from .scalars import Scalar, real_number

# Each row of totals is loaded just after it is stored, which stalls if the store had a mask.
SHORTEST_VECTORIZED_ROW = 16


def _zero(kernel: Kernel, like: Value) -> Scalar:
    return scalars.constant(kernel.build, np.zeros((), like.element.dtype), like.element)


@run_routine.register
def _(op: mhlo.Cumulative, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    shape, axis = op.inputs[0].shape, op.dimension
    totals = _RunningTotals(op, kernel, outputs)
    along = totals.in_registers if product(shape[axis + 1 :]) == 1 else totals.row_by_row
    for_each(kernel, in_order(shape[:axis], product(shape[axis:])), along)
    return ()


class _RunningTotals:
    """The first step is a loop of its own, which does not run if the axis is empty."""

    def __init__(self, op: mhlo.Cumulative, kernel: Kernel, outputs: Values) -> None:
        self.op, self.kernel, self.arrays = op, kernel, output_arrays(kernel, outputs, op.results)
        self.length, *trailing = op.inputs[0].shape[op.dimension :]
        self.trailing = tuple(trailing)
        self.inits = [kernel.element(each, ()) for each in op.init_values]

    def _index(self, leading: Sizes, step: Size, trailing: Sizes) -> Sizes:
        return (*leading, self.length - 1 - step if self.op.reverse else step, *trailing)

    def _advance(self, index: Sizes, earlier: list[Scalar]) -> list[Scalar]:
        elements = [self.kernel.element(each, index) for each in self.op.inputs]
        totals = self.kernel.call(self.op.body, earlier + elements) if earlier else elements
        store_all(self.kernel, totals, self.arrays, index)
        return totals

    def in_registers(self, leading: Sizes) -> None:
        kernel, trailing = self.kernel, (0,) * len(self.trailing)

        def advance(step: Size, earlier: list[Scalar]) -> list[Scalar]:
            return self._advance(self._index(leading, step, trailing), earlier)

        if self.inits:
            kernel.loop(0, self.length, self.inits, advance)
            return
        zeros = [_zero(kernel, each) for each in self.op.inputs]
        first = kernel.loop(0, minimum(self.length, 1), zeros, lambda step, _: advance(step, []))
        kernel.loop(1, self.length, first, advance)

    def row_by_row(self, leading: Sizes) -> None:
        kernel = self.kernel
        is_long = estimate(product(self.trailing)) >= SHORTEST_VECTORIZED_ROW

        def row(step: Size, is_first: bool) -> list[Scalar]:
            def probe(trailing: Sizes) -> list[Work]:
                index = self._index(leading, step, trailing)
                wanted = work_for([Read(each, index) for each in self.op.inputs], kernel.arrays)
                return [access(array, index) for array in self.arrays] + wanted

            def advance(trailing: Sizes) -> None:
                above = self._index(leading, step - 1, trailing)
                earlier = self.inits if is_first else [kernel.load(a, above) for a in self.arrays]
                self._advance(self._index(leading, step, trailing), earlier)

            nest = plan_nest(self.trailing, probe, kernel.target if is_long else None)
            for_each(kernel, nest, advance)
            return []

        kernel.loop(0, minimum(self.length, 1), [], lambda step, _: row(step, is_first=True))
        kernel.loop(1, self.length, [], lambda step, _: row(step, is_first=False))


@run_routine.register
def _(op: mhlo.SelectAndScatter, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (result,), shape = output_arrays(kernel, outputs, op.results), op.operand.shape
    init = kernel.element(op.init_value, ())
    nest = plan_nest(shape, lambda index: [access(result, index)], kernel.target)
    for_each(kernel, nest, lambda index: kernel.store(init, result, index))

    def scatter(window: Sizes) -> None:
        term, selected = kernel.element(op.source, window), _select(op, kernel, window)

        def combine() -> None:
            index = tuple(kernel.as_index(i, n, ()) for i, n in zip(selected, shape, strict=True))
            (total,) = kernel.call(op.scatter, [kernel.load(result, index), term])
            kernel.store(total, result, index)

        when(selected[0] >= 0, combine)

    # Windows that differ on a leading axis along which they do not overlap can go to any thread.
    apart = (
        size - step for size, step in zip(op.window_dimensions, op.window_strides, strict=True)
    )
    shared = next((k for k, overlap in enumerate(apart) if maximum(overlap, 0) != 0), len(shape))
    counts, steps = op.source.shape, product(op.source.shape[shared:] + op.window_dimensions)
    for_each(
        kernel,
        in_order(counts[:shared], steps),
        lambda outer: for_each(kernel, in_order(counts[shared:]), lambda at: scatter(outer + at)),
    )
    return ()


def _select(op: mhlo.SelectAndScatter, kernel: Kernel, window: Sizes) -> list[Number]:
    """The index that a window selects, which is negative if it holds only padding."""
    entries = zip(window, op.window_strides, op.padding, strict=True)
    firsts = [number * stride - low for number, stride, (low, _) in entries]
    spans = zip(firsts, op.window_dimensions, op.operand.shape, strict=True)
    bounds = [(maximum(first, 0), minimum(first + size, extent)) for first, size, extent in spans]

    def consider(index: Sizes, carries: list[Scalar]) -> list[Scalar]:
        candidate = kernel.element(op.operand, index)
        (keeps,) = kernel.call(op.select, [carries[0], candidate])
        keeps = real_number(keeps) & (real_number(carries[1]) >= 0)
        offered = [candidate, *map(kernel.number, index)]
        return [scalars.select(keeps, *pair) for pair in zip(carries, offered, strict=True)]

    nest = Nest.over(op.operand.shape)
    nothing = [_zero(kernel, op.operand), *(Number.of_size(kernel.build, -1) for _ in window)]
    _, *selected = run_loops(kernel, nest, nothing, consider, dict(enumerate(bounds)))
    return list(map(real_number, selected))
