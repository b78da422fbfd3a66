"""A kernel whose innermost loop is the user's loop around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...ir.dialects import lmhlo
from ...ir.sizes import Size, Sizes, Symbol, maximum
from ..analysis.buffers import elements_shown
from ..analysis.dependence import kernel_reads
from ..schedule.nest import Nest
from ..schedule.planning import filling
from .access import Array
from .kernel import Kernel
from .nests import run_nest
from .rows import store_all
from .scalars import Scalar, spread


def fill_after_steps(
    kernel: Kernel,
    op: lmhlo.Fusion,
    outputs: Sequence[Array],
    bounds: tuple[Size, Size],
    start_step: Callable[[Symbol], None],
) -> None:
    results, written = op.body.results, list(map(elements_shown, op.outputs))
    shown = dict(zip(op.body.arguments, map(elements_shown, op.inputs), strict=True))
    probe = filling(list(zip(outputs, results, strict=True)), kernel.arrays)
    nest = Nest.scheduled(results[0].shape, op.nests[0][:-1], probe)

    def run_steps(index: Sizes) -> None:
        reads = [x for x in kernel_reads(op.body, op.body.arguments, index) if x.value.shape]
        steady = {read: kernel.element(*read) for read in reads if shown[read.value] not in written}

        def step(counter: Symbol, state: list[Scalar]) -> list[Scalar]:
            start_step(counter)
            for read in reads:
                kernel.provide(*read, steady.get(read) or state[written.index(shown[read.value])])
            with kernel.pinned():
                following = [spread(kernel.element(value, index), nest.lanes) for value in results]
            kernel.build.emit(lmhlo.Poll(len(op.body.ops) * (nest.lanes or 1)))
            return following

        first = [spread(kernel.load(array, index), nest.lanes) for array in outputs]
        store_all(kernel, kernel.loop(*bounds, first, step), outputs, index)

    run_nest(kernel, replace(nest, work=nest.work * maximum(bounds[1] - bounds[0], 0)), run_steps)
