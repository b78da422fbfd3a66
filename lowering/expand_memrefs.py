"""Expand `memref.reshape`, which LLVM lowering does not know, into explicit strides."""

from __future__ import annotations

from ..ir.builder import Builder
from ..ir.core import Function, Value
from ..ir.dialects import arith, memref
from ..ir.rewrite import Rules
from ..ir.sizes import Size, Symbol
from ..ir.types import I64, INDEX, dense_strides

_rules = Rules()


def expand_memrefs(function: Function) -> Function:
    return _rules(function) if function.find(memref.Reshape) else function


@_rules.rule(memref.Reshape)
def reshape_to_reinterpret_cast(op: memref.Reshape, build: Builder) -> Value | None:
    if not isinstance(op.shape_buffer.shape[0], int):
        return None
    sizes = tuple(
        size if isinstance(size, int) else _load_size(build, op.shape_buffer, axis)
        for axis, size in enumerate(op.shape)
    )
    return build(
        memref.ReinterpretCast(op.source, 0, sizes, dense_strides(sizes), op.result.memref)
    )


def _load_size(build: Builder, shape_buffer: Value, axis: int) -> Size:
    size = Symbol()
    if shape_buffer.element is INDEX:
        build(memref.LoadSize(shape_buffer, (axis,), size))
        return size
    entry = build(memref.Load(shape_buffer, (axis,)))
    if entry.element is not I64:
        entry = build(arith.Cast("arith.extsi", entry, I64))
    build(arith.ToIndex(entry, size))
    return size
