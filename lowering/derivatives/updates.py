"""The rules of slices and of writes to them. Their transposes are part of `Cotangents`."""

from __future__ import annotations

import dataclasses

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.sizes import Size, Sizes, is_nonnegative, magnitude
from ...ir.types import I64, dense_strides
from .registry import Tangent, linearizes, or_zeros, same_op_on_tangents, zeros

Read = tensor.ExtractSlice | tensor.StridedSlice

linearizes(tensor.ExtractSlice, tensor.StridedSlice)(same_op_on_tangents)


@linearizes(tensor.Update)
def _write_tangents(op: tensor.Update, build: Builder, source: Tangent, dest: Tangent) -> Value:
    given = or_zeros(build, source, op.source), or_zeros(build, dest, op.dest)
    return write(build, op.target(), *given)


def read(build: Builder, part: View, array: Value) -> Value:
    """The same view of another array."""
    return build(dataclasses.replace(part, operand=array))


def write(build: Builder, part: View, source: Value, array: Value) -> Value:
    if isinstance(part, tensor.ExtractSlice):
        return build(tensor.InsertSlice(source, array, *part.box))
    assert isinstance(part, tensor.StridedSlice)
    return build(tensor.StridedUpdate(source, array, part.offset, part.strides))


def add_to(build: Builder, part: View, term: Value, array: Value) -> Value:
    if not may_repeat(part):
        return write(build, part, build(mhlo.ADD(read(build, part, array), term)), array)
    assert isinstance(part, tensor.StridedSlice)
    adder = build.region([term.tensor.with_shape(())] * 2, lambda a, b: [build(mhlo.ADD(a, b))])
    places = _positions(build, part.offset, part.shape, part.strides)
    return build(mhlo.Scatter((array,), places, (term,), (), (0,), (0,), len(part.shape), adder))


def read_written(build: Builder, part: View, array: Value) -> Value:
    """The cotangent of what was written. Of several writes to one element, one has counted."""
    found = read(build, part, array)
    if not may_repeat(part):
        return found
    numbers = _positions(build, 0, found.shape, dense_strides(found.shape))
    last = read(build, part, write(build, part, numbers, build(tensor.Empty(array.shape, I64))))
    counts = build(mhlo.Compare(last, numbers, "EQ"))
    return build(mhlo.Select(counts, found, zeros(build, found.tensor)))


def may_repeat(part: View) -> bool:
    """Whether a slice may show an element more than once."""
    if not isinstance(part, tensor.StridedSlice) or part.strides == dense_strides(part.shape):
        return False
    axes = [(size, step) for size, step in zip(part.shape, part.strides, strict=True) if size != 1]
    span: Size = 0
    for size, step in sorted(axes, key=lambda axis: magnitude(axis[1])):
        length = step if is_nonnegative(step) else -step
        if not is_nonnegative(length - span - 1):
            return True
        span += (size - 1) * length
    return False


def _positions(build: Builder, offset: Size, shape: Sizes, strides: Sizes) -> Value:
    def spread(size: Size) -> Value:
        return build(mhlo.BroadcastInDim(tensor.size_value(build, size), shape, ()))

    total = spread(offset)
    for axis, stride in enumerate(strides):
        steps = build(mhlo.MULTIPLY(build(mhlo.Iota(shape, I64, axis)), spread(stride)))
        total = build(mhlo.ADD(total, steps))
    return total
