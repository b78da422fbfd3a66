"""Ops that index, join and pad, in terms of slices and writes."""

from __future__ import annotations

import dataclasses

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import other_axes
from ...ir.rewrite import Rules
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    ceildiv,
    estimate,
    is_nonnegative,
    maximum,
    minimum,
    product,
)
from ...ir.types import I64, U64
from ..canonical.simplify import splat
from . import runs, sorting, windows

rules = Rules() + runs.rules + windows.rules + sorting.rules

# Beyond this many elements, writing the middle of a padded array twice costs more than it does to
# compile a kernel for each border.
LARGEST_PREFILLED_PAD = 2**18


def _ones(value: Value) -> Sizes:
    return (1,) * len(value.shape)


def _write(build: Builder, source: Value, dest: Value, offsets: Sizes, strides: Sizes) -> Value:
    """A single element is written as a scalar, which takes no kernel."""
    sizes = source.shape
    dropped = tuple(range(len(sizes))) if sizes == _ones(source) else ()
    source = build(mhlo.Reshape(source, ())) if dropped else source
    return build(tensor.InsertSlice(source, dest, offsets, sizes, strides, dropped))


def _clamped_offsets(build: Builder, starts: Values, shape: Sizes, sizes: Sizes) -> Sizes:
    def clamped(start: Value, last: Size) -> Size:
        if last == 0:
            return 0
        if start.element is U64:
            start = build(mhlo.MINIMUM(start, build(mhlo.constant(2**63 - 1, U64))))
        symbol = Symbol("k", -(2**63), 2**63 - 1, estimate(last) // 2)
        offset = tensor.as_size(build, build(mhlo.Convert(start, I64)), symbol)
        return minimum(maximum(offset, 0), last)

    return tuple(clamped(k, n - size) for k, n, size in zip(starts, shape, sizes, strict=True))


@rules.rule(mhlo.Slice)
def slice_to_extract_slice(op: mhlo.Slice, build: Builder) -> Value:
    return build(tensor.ExtractSlice(op.operand, op.start_indices, op.result.shape, op.strides))


@rules.rule(mhlo.DynamicSlice)
def dynamic_slice_to_extract_slice(op: mhlo.DynamicSlice, build: Builder) -> Value:
    offsets = _clamped_offsets(build, op.start_indices, op.operand.shape, op.slice_sizes)
    return build(tensor.ExtractSlice(op.operand, offsets, op.slice_sizes, _ones(op.operand)))


@rules.rule(mhlo.DynamicUpdateSlice)
def dynamic_update_slice_to_insert_slice(op: mhlo.DynamicUpdateSlice, build: Builder) -> Value:
    offsets = _clamped_offsets(build, op.start_indices, op.operand.shape, op.update.shape)
    return _write(build, op.update, op.operand, offsets, _ones(op.operand))


@rules.rule(mhlo.Concatenate)
def exchanged_halves_to_rotate(op: mhlo.Concatenate, build: Builder) -> Value | None:
    """Unlike writes, a rotation fuses into what reads it, such as a periodic stencil."""
    match [piece.producer for piece in op.inputs]:
        case [tensor.ExtractSlice() as end, tensor.ExtractSlice() as start]:
            axis = other_axes(len(start.sizes), start.dropped)[op.dimension]
        case _:
            return None
    steps = [size * (k == axis) for k, size in enumerate(start.sizes)]
    following = tuple(
        a + n * b for a, n, b in zip(start.offsets, steps, start.strides, strict=True)
    )
    expected = start.operand, following, start.strides, start.dropped
    if (end.operand, end.offsets, end.strides, end.dropped) != expected:
        return None
    sizes = (*start.sizes[:axis], op.result.shape[op.dimension], *start.sizes[axis + 1 :])
    whole = build(dataclasses.replace(start, sizes=sizes))
    return build(lmhlo.Rotate(whole, op.dimension, start.sizes[axis]))


@rules.rule(mhlo.Concatenate)
def concatenate_to_writes(op: mhlo.Concatenate, build: Builder) -> Value:
    result = build(tensor.Empty(op.result.shape, op.result.element))
    offsets: list[Size] = [0] * len(result.shape)
    for piece in op.inputs:
        result = _write(build, piece, result, tuple(offsets), _ones(piece))
        offsets[op.dimension] += piece.shape[op.dimension]
    return result


@rules.rule(mhlo.Pad)
def large_pad_to_concatenated_borders(op: mhlo.Pad, build: Builder) -> Value | None:
    lows, highs, shape = op.edge_padding_low, op.edge_padding_high, op.result.shape
    only_adds_edges = not any(op.interior_padding) and all(map(is_nonnegative, lows + highs))
    if not only_adds_edges or estimate(product(shape)) <= LARGEST_PREFILLED_PAD:
        return None
    result, ones = build(tensor.Empty(shape, op.result.element)), _ones(op.operand)
    for axis, (low, high) in enumerate(zip(lows, highs, strict=True)):
        for first, width in ((0, low), (shape[axis] - high, high)):
            sizes = (*op.operand.shape[:axis], width, *shape[axis + 1 :])
            offsets = (*lows[:axis], first, *(0 for _ in shape[axis + 1 :]))
            border = build(mhlo.BroadcastInDim(op.padding_value, sizes, ()))
            result = _write(build, border, result, offsets, ones)
    return _write(build, op.operand, result, lows, ones)


@rules.rule(mhlo.Pad)
def pad_to_write_over_a_splat(op: mhlo.Pad, build: Builder) -> Value:
    steps = tuple(gap + 1 for gap in op.interior_padding)
    skipped, dropped = (
        tuple(ceildiv(maximum(-edge, 0), step) for edge, step in zip(edges, steps, strict=True))
        for edges in (op.edge_padding_low, op.edge_padding_high)
    )
    entries = zip(op.operand.shape, skipped, dropped, strict=True)
    counts = tuple(maximum(size - first - last, 0) for size, first, last in entries)
    kept = build(tensor.ExtractSlice(op.operand, skipped, counts, _ones(op.operand)))
    entries = zip(op.edge_padding_low, skipped, steps, strict=True)
    offsets = tuple(low + first * step for low, first, step in entries)
    return _write(build, kept, splat(build, op.padding_value, op.result), offsets, steps)


@rules.rule(mhlo.OptimizationBarrier)
def drop_barrier(op: mhlo.OptimizationBarrier, build: Builder) -> Values:
    """No pass changes a result, so there is none to hold back."""
    return op.inputs


@rules.rule(mhlo.Gather)
def gather_of_nothing_is_zeros(op: mhlo.Gather, build: Builder) -> Value | None:
    if 0 not in op.operand.shape + op.result.shape:
        return None
    return splat(build, build(mhlo.constant(0, op.result.element)), op.result)


@rules.rule(mhlo.Scatter)
def drop_scatter_of_nothing(op: mhlo.Scatter, build: Builder) -> Values | None:
    return op.inputs if 0 in op.inputs[0].shape + op.updates[0].shape else None


@rules.rule(mhlo.Scatter)
def scatter_into_a_scalar_needs_memory(op: mhlo.Scatter, build: Builder) -> Values | None:
    if op.inputs[0].shape:
        return None
    rows = tuple(build(mhlo.Reshape(each, (1,))) for each in op.inputs)
    scatter = dataclasses.replace(op, inputs=rows, inserted_window_dims=(0,), in_place=False)
    return tuple(build(mhlo.Reshape(each, ())) for each in build.emit(scatter))
