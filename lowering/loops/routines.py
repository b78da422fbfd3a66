"""Ops that give their whole result at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch

from ...ir.core import Op, Value, Values
from ...ir.dialects import calls, lmhlo, memref, mhlo
from ...ir.layouts import permute, reshaped_strides
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, product
from .kernel import Kernel
from .nests import run_loops
from .planning import Loop, Nest
from .scalars import Scalar


@singledispatch
def run_routine(op: Op, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    """Fill the buffers of the op's array results, and give its rank-0 results.

    The output for a destination operand already holds that operand.
    """
    raise NotImplementedError(f"{op.name} has no lowering to loops")


@run_routine.register
def _(op: mhlo.DotGeneral, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    *batch, rows, depth = op.lhs.shape
    buffers = (kernel.buffers[op.lhs], kernel.buffers[op.rhs], *outputs)
    call_ufunc(kernel, "matmul", buffers, tuple(batch), (rows, depth, op.rhs.shape[-1]))
    return ()


@run_routine.register
def _(op: mhlo.Ufunc, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    build, operands = kernel.build, [*(kernel.buffers[each] for each in op.inputs), *outputs]
    buffers = tuple(
        build(lmhlo.memref_cast(x, permute(x.shape, order), permute(x.memref.strides, order)))
        for x, order in zip(operands, op.axis_orders(), strict=True)
    )
    if op.reports_invalid:
        build(calls.TakeInvalidFlag())
    call_ufunc(kernel, op.ufunc, buffers, *op.batch_and_core_sizes())
    return [Number(build, build(calls.TakeInvalidFlag()))] if op.reports_invalid else ()


def _merge_batch_axes(kernel: Kernel, buffers: Values, batch: Sizes) -> tuple[Values, Sizes]:
    """Make the last batch axis as long as the strides allow, since each call has its set-up."""
    for kept in range(len(batch) - 1):
        merged = (*batch[:kept], product(batch[kept:]))
        shapes = [merged + buffer.shape[len(batch) :] for buffer in buffers]
        casts = [
            lmhlo.memref_cast(buffer, shape, strides)
            for buffer, shape in zip(buffers, shapes, strict=True)
            if (strides := reshaped_strides(buffer.shape, buffer.memref.strides, shape))
        ]
        if len(casts) == len(buffers):
            return tuple(map(kernel.build, casts)), merged
    return buffers, batch


def call_ufunc(kernel: Kernel, ufunc: str, buffers: Values, batch: Sizes, core: Sizes) -> None:
    """Run a generalized ufunc's inner loop, which takes one batch axis, over any number."""
    buffers, batch = _merge_batch_axes(kernel, buffers, batch)

    def with_one_batch_axis(buffer: Value, outer: Sizes) -> Value:
        type, skipped = buffer.memref, len(outer)
        if not batch:
            return kernel.build(lmhlo.memref_cast(buffer, (1, *type.shape), (0, *type.strides)))
        rest = type.shape[skipped:]
        offsets: tuple[Size, ...] = (*outer, *(0 for _ in rest))
        box = offsets, (1,) * skipped + rest, (1,) * type.rank, tuple(range(skipped))
        return kernel.build(memref.Subview(buffer, *box))

    def body(outer: Sizes, _: list[Scalar]) -> list[Scalar]:
        views = tuple(with_one_batch_axis(buffer, outer) for buffer in buffers)
        kernel.build.emit(lmhlo.UfuncLoop(views, ufunc, core))
        return []

    loops = [Loop(axis, extent) for axis, extent in enumerate(batch[:-1])]
    run_loops(kernel, Nest(len(loops), loops, 0), [], body)
