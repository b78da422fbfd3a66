"""Move a loop around one elementwise kernel inside it, so that its state stays in registers."""

from __future__ import annotations

from dataclasses import replace

from ...ir.core import Function, Value
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.dialects.bases import Pointwise, View
from ...ir.dialects.loops import Loop
from ...ir.sizes import estimate, maximum, product, symbols_in
from ...ir.target import Target
from ...ir.types import sizes_of
from ..analysis.accesses import layout_of, layouts_of
from ..analysis.buffers import buffer_under, repeats_no_element, touched_by
from ..analysis.overlap import is_elementwise_on
from .kernels import in_surroundings
from .planning import filling, plan_nest
from .tasks import Surroundings, parallelize

FEWEST_STEPPED_ELEMENTS = 64
# Each step waits for the last, so two vectors go side by side, as for this many totals.
_TOTALS = 4
STEPS = Loop(())


def move_steps_inside(function: Function, target: Target) -> None:
    arguments = set(function.body.arguments)
    for loop, around in in_surroundings(function.body, Surroundings(target)):
        if isinstance(loop, scf.For) and (kernel := _elementwise_kernel(loop, arguments)):
            pairs = zip(kernel.outputs, kernel.body.results, strict=True)
            outputs = [(layout_of(view, value.element), value) for view, value in pairs]
            probe = filling(outputs, layouts_of(kernel.inputs, kernel.body.arguments))
            nest = plan_nest(kernel.body.results[0].shape, probe, target, _TOTALS)
            nest = replace(nest, work=nest.work * maximum(loop.upper - loop.lower, 0))
            kernel.nests = ((*parallelize(nest, around).loops, STEPS),)


def stepping_kernel(loop: scf.For) -> lmhlo.Fusion | None:
    """The kernel that a loop has been moved inside."""
    kernels = (op for op in loop.body.ops if isinstance(op, lmhlo.Fusion))
    return next((op for op in kernels if op.nests and STEPS in op.nests[0]), None)


def _elementwise_kernel(loop: scf.For, arguments: set[Value]) -> lmhlo.Fusion | None:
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
        and estimate(product(shape)) >= FEWEST_STEPPED_ELEMENTS
        and inner.isdisjoint(used.union(*(op.used_symbols for op in kernel.body.ops)))
        and all(isinstance(op, Pointwise | View | mhlo.Iota) for op in kernel.body.ops)
        and all(map(repeats_no_element, kernel.outputs))
        and is_elementwise_on(kernel.outputs, [kernel])
    )
    return kernel if is_suited else None
