"""A loop around one elementwise kernel, turned inside out so that its state stays in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...ir.core import Value
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Size, Sizes, Symbol, estimate, maximum, product, symbols_in
from ...ir.types import sizes_of
from ..buffers import buffer_under, elements_shown, repeats_no_element, touched_by
from ..overlap import is_elementwise_on, kernel_reads
from .access import Array
from .kernel import Kernel
from .nests import for_each, plan_fill
from .rows import store_all
from .scalars import Scalar, spread

FEWEST_REPEATED_ELEMENTS = 64
# Each step waits for the last, so two vectors go side by side, as for this many totals.
_TOTALS = 4


def repeated_kernel(loop: scf.For, arguments: set[Value]) -> lmhlo.Fusion | None:
    """The loop's only kernel, if each of its elements goes its own way."""
    match [op for op in loop.body.ops if op.has_effects or op.regions]:
        case [lmhlo.Fusion() as kernel] if not (kernel.results or kernel.reach):
            views = [view for view, _ in touched_by(kernel)]
        case _:
            return None
    inner = {loop.index, *(symbol for op in loop.body.ops for symbol in op.defined_symbols)}
    used = symbols_in(*(size for view in views for size in sizes_of(view.type)))
    shape = kernel.outputs[0].shape
    # Interrupted, it would leave some of the caller's elements at the last step and some at none.
    is_suited = (
        loop.step == 1
        and loop.body.results == loop.carries
        and arguments.isdisjoint(map(buffer_under, kernel.outputs))
        and estimate(product(shape)) >= FEWEST_REPEATED_ELEMENTS
        and inner.isdisjoint(used.union(*(op.used_symbols for op in kernel.body.ops)))
        and all(isinstance(op, Pointwise | View | mhlo.Iota) for op in kernel.body.ops)
        and all(map(repeats_no_element, kernel.outputs))
        and is_elementwise_on(kernel.outputs, [kernel])
    )
    return kernel if is_suited else None


def repeat(
    kernel: Kernel,
    op: lmhlo.Fusion,
    outputs: Sequence[Array],
    bounds: tuple[Size, Size],
    start_step: Callable[[Symbol], None],
) -> None:
    results, written = op.body.results, list(map(elements_shown, op.outputs))
    shown = dict(zip(op.body.arguments, map(elements_shown, op.inputs), strict=True))
    nest = plan_fill(
        kernel, list(zip(outputs, results, strict=True)), results[0].shape, totals=_TOTALS
    )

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

    for_each(kernel, replace(nest, work=nest.work * maximum(bounds[1] - bounds[0], 0)), run_steps)
