"""Reductions over windows, as running totals or as plain reductions of a view."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import maximum

rules = Rules()


@rules.rule(mhlo.Reduce, mhlo.ReduceWindow)
def reducing_a_scalar_is_one_step(
    op: mhlo.Reduce | mhlo.ReduceWindow, build: Builder
) -> Values | None:
    return None if op.inputs[0].shape else build.inline(op.body, op.init_values + op.inputs)


@rules.rule(mhlo.SelectAndScatter)
def a_scalar_selects_itself(op: mhlo.SelectAndScatter, build: Builder) -> Values | None:
    return None if op.operand.shape else build.inline(op.scatter, (op.init_value, op.source))


@rules.rule(mhlo.ReduceWindow)
def growing_windows_to_cumulative(op: mhlo.ReduceWindow, build: Builder) -> Values | None:
    """JAX writes `cumsum` and its kin as windows as long as the axis, which take quadratic time."""
    steps = op.window_strides + op.base_dilations + op.window_dilations
    entries = enumerate(zip(op.window_dimensions, op.padding, strict=True))
    spanned = [axis for axis, entry in entries if entry != (1, (0, 0))]
    if len(spanned) != 1 or any(step != 1 for step in steps):
        return None
    (axis,) = spanned
    length, padding = op.inputs[0].shape[axis], op.padding[axis]
    if op.window_dimensions[axis] != length or padding not in ((length - 1, 0), (0, length - 1)):
        return None
    totals = build.emit(mhlo.Cumulative(op.inputs, axis, op.body, padding[0] == 0, op.init_values))
    return tuple(build(tensor.Cast(each, op.results[0].shape)) for each in totals)


@rules.rule(mhlo.ReduceWindow)
def reduce_window_to_reduce(op: mhlo.ReduceWindow, build: Builder) -> Values:
    shape = op.inputs[0].shape
    lows = tuple(low for low, _ in op.padding)
    # Padding that removes more than there is leaves an empty axis.
    highs = tuple(
        maximum(high, -low - mhlo.dilated_size(size, dilation))
        for size, dilation, (low, high) in zip(shape, op.base_dilations, op.padding, strict=True)
    )
    gaps = tuple(dilation - 1 for dilation in op.base_dilations)

    def windows(array: Value, init: Value) -> Value:
        padded = build(mhlo.Pad(array, init, lows, highs, gaps))
        view = build(mhlo.SlidingWindows(padded, *op.window))
        return build(tensor.Cast(view, op.results[0].shape + op.window_dimensions))

    inputs, within = map(windows, op.inputs, op.init_values), range(len(shape), 2 * len(shape))
    return build.emit(mhlo.Reduce(tuple(inputs), op.init_values, tuple(within), op.body))
