"""Ops whose derivative is that of the ops that they are legalized to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....ir.core import Op, Value
from ....ir.dialects import mhlo
from ....ir.rewrite import Replacement
from ...legalize import indexed, linalg, windows
from .regions import linearize_op
from .terms import Linear, Maker, linearizes

# The first that applies is taken.
EXPANSIONS: dict[type[Op], Sequence[Callable[..., Replacement]]] = {
    mhlo.Slice: [indexed.slice_to_extract_slice],
    mhlo.DynamicSlice: [indexed.dynamic_slice_to_extract_slice],
    mhlo.DynamicUpdateSlice: [indexed.dynamic_update_slice_to_insert_slice],
    mhlo.OptimizationBarrier: [indexed.drop_barrier],
    mhlo.Convolution: [linalg.convolution_to_product],
    mhlo.Fft: [linalg.fft_to_ufuncs],
    mhlo.ReduceWindow: [
        windows.reducing_a_scalar_is_one_step,
        windows.growing_windows_to_cumulative,
        windows.reduce_window_to_reduce,
    ],
}


@linearizes(*EXPANSIONS)
def through_the_expansion(op: Op, make: Maker, *tangents: Linear) -> list[Linear]:
    ops = make.build.block.ops
    start = len(ops)
    results = next(filter(None, (expand(op, make.build) for expand in EXPANSIONS[type(op)])))
    found = dict(zip(op.operands, tangents, strict=True))
    for each in ops[start:]:
        given = list(map(found.get, each.operands))
        found.update(zip(each.results, linearize_op(each, make, given), strict=True))
    return list(map(found.get, [results] if isinstance(results, Value) else results))
