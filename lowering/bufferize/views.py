"""Tensor views as memref views."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import lmhlo, memref, mhlo, tensor
from ...ir.dialects.bases import View, other_axes
from ...ir.layouts import permute, reshaped_strides
from ...ir.sizes import Sizes, Symbol, dot, slope
from ...ir.types import INDEX


def view_of(build: Builder, op: View, source: Value) -> Value | None:
    """The view of `source` that the op describes, or None if its strides allow none."""
    if isinstance(op, tensor.ExtractSlice):
        return _slice(build, op, source)
    shape, type = op.infer().shape, source.memref
    if isinstance(op, mhlo.Reshape):
        if type.layout is None:
            return _reshape(build, source, shape)
        strides = reshaped_strides(type.shape, type.strides, shape)
        return None if strides is None else build(lmhlo.memref_cast(source, shape, strides))
    index = tuple(Symbol("i", None, None) for _ in shape)
    first, anywhere = op.source_index((0,) * len(shape)), op.source_index(index)
    assert first is not None and anywhere is not None
    if any(entry != 0 for entry in first):
        ones = (1,) * type.rank
        source = build(memref.Subview(source, first, ones, ones))
    position = dot(anywhere, type.strides)
    return build(lmhlo.memref_cast(source, shape, tuple(slope(position, i) or 0 for i in index)))


def _slice(build: Builder, op: tensor.ExtractSlice, source: Value) -> Value:
    if op.covers(source.shape):
        return source
    kept = other_axes(len(op.sizes), op.dropped)
    if all(op.sizes[axis] != 1 or axis > max(op.dropped, default=-1) for axis in kept):
        return build(memref.Subview(source, *op.box))
    # MLIR takes a subview to drop its first unit axes, so a cast drops any others.
    box = build(memref.Subview(source, op.offsets, op.sizes, op.strides))
    return build(lmhlo.memref_cast(box, op.slice_shape, permute(box.memref.strides, kept)))


def _reshape(build: Builder, source: Value, shape: Sizes) -> Value:
    shape_buffer = build(memref.Alloca((len(shape),), INDEX))
    for axis, size in enumerate(shape):
        build.emit(memref.StoreSize(size, shape_buffer, (axis,)))
    return build(memref.Reshape(source, shape_buffer, shape))
