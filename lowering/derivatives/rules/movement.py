"""Ops that rearrange elements. Each is linear, and its transpose moves them back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ....ir.core import Op, Value
from ....ir.dialects import mhlo, scf, tensor
from ....ir.dialects.bases import other_axes
from ....ir.layouts import inverse, permute
from ....ir.sizes import Size, Sizes, Symbol, estimate, is_at_most, is_nonnegative
from ....ir.types import Index
from .terms import Linear, Maker, Share, Term, is_linear_op, transposes

# Windows with more elements than this are added up in a loop.
MOST_UNROLLED_WINDOW_ELEMENTS = 9

is_linear_op(mhlo.BroadcastInDim, mhlo.Reshape, mhlo.Transpose, mhlo.Reverse, tensor.Cast)
is_linear_op(mhlo.Concatenate, mhlo.Pad, mhlo.SlidingWindows)


@transposes(mhlo.BroadcastInDim)
def sum_the_copies(op: mhlo.BroadcastInDim, make: Maker, _: object, cotangent: Term) -> Term:
    shape, axes = op.operand.shape, op.broadcast_dimensions
    kept = [k for k, size in enumerate(shape) if size != 1]
    targets = permute(axes, kept)
    total = cotangent.sum(*other_axes(cotangent.rank, targets)).transpose(inverse(inverse(targets)))
    for axis, size in enumerate(permute(shape, kept)):
        total = _summed_if_stretched(total, axis, size)
    return total.reshape(shape)


def _summed_if_stretched(total: Term, axis: int, size: Size) -> Term:
    """For a size that only the run shows to be 1, or else that of the cotangent."""
    if size == total.shape[axis]:
        return total
    build, shape = total.make.build, total.resized(axis, size)
    is_stretched = build(tensor.Extract(total.make.size(size).eq(1).value))
    summed = build.region((), lambda: [total.sum(axis).repeated(shape, axis).value])
    same = build.region((), lambda: [total.part(axis, 0, size).value])
    return total.make(scf.If(is_stretched, (summed, same), (summed.results[0].type,)))


@transposes(mhlo.Reshape)
def reshape_back(op: mhlo.Reshape, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent.reshape(op.operand.shape)


@transposes(tensor.Cast)
def cast_back(op: tensor.Cast, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent.cast(op.operand.shape)


@transposes(mhlo.Transpose)
def transpose_back(op: mhlo.Transpose, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent.transpose(inverse(op.permutation))


@transposes(mhlo.Reverse)
def reverse_back(op: mhlo.Reverse, make: Maker, _: object, cotangent: Term) -> Term:
    return make(mhlo.Reverse(cotangent.value, op.dimensions))


@transposes(mhlo.Concatenate)
def split(op: mhlo.Concatenate, make: Maker, _: object, cotangent: Term) -> Sequence[Term]:
    sizes = [piece.shape[op.dimension] for piece in op.inputs]
    return [cotangent.part(op.dimension, sum(sizes[:k]), size) for k, size in enumerate(sizes)]


@transposes(mhlo.Pad)
def unpad(op: mhlo.Pad, make: Maker, is_linear: Sequence[bool], cotangent: Term) -> list[Linear]:
    lows, highs, gaps = op.edge_padding_low, op.edge_padding_high, op.interior_padding
    whole, zero = cotangent.value, make.full((), 0, cotangent.element).value
    if not all(map(is_nonnegative, lows + highs)):
        before, after = (tuple(-n for n in edges) for edges in (lows, highs))
        lows = (0,) * len(gaps)
        whole = make(mhlo.Pad(whole, zero, before, after, lows)).value
    inner = make(tensor.ExtractSlice(whole, lows, op.operand.shape, tuple(n + 1 for n in gaps)))
    if not is_linear[1]:
        return [inner]
    flags = make.full(op.operand.shape, 0, cotangent.element), make.full((), 1, cotangent.element)
    is_padding = make(mhlo.Pad(flags[0].value, flags[1].value, *op.attributes)).ne(0)
    return [inner, is_padding.select(cotangent, 0).sum(*range(cotangent.rank))]


def add_into(total: Term, part: Term, offsets: Sizes, strides: Sizes) -> Term:
    """The total, with a part added to a box of it."""
    box = offsets, part.shape, strides
    more = total.make(tensor.ExtractSlice(total.value, *box)) + part
    return total.make(tensor.InsertSlice(more.value, total.value, *box))


def repeat(count: Size, start: Term, step: Callable[[Size, Term], Term]) -> Term:
    """A loop that carries one term."""
    make, index = start.make, Symbol("i", 0, count - 1, estimate(count) // 2)

    def body(_: Value, old: Value) -> list[Value]:
        return [step(index, make(old)).value]

    block = make.build.region([Index(index), start.value.type], body)
    return make(scf.For(0, count, 1, (start.value,), block))


@transposes(mhlo.SlidingWindows)
def overlap_and_add(op: mhlo.SlidingWindows, make: Maker, _: object, cotangent: Term) -> Share:
    """On each axis it goes through the windows or through a window's elements, if those are fewer.

    The others do not overlap, and are a strided slice.
    """
    rank, shape = len(op.window_strides), cotangent.shape
    steps = op.window_strides + op.window_dilations
    walked = [min(k + rank, k, key=lambda axis: estimate(shape[axis])) for k in range(rank)]
    sliced = [(axis + rank) % (2 * rank) for axis in walked]
    arranged = cotangent.transpose(walked + sliced)
    is_unrolled = is_at_most(arranged.shape[:rank], MOST_UNROLLED_WINDOW_ELEMENTS)

    def add(index: Sizes, total: Term) -> Term:
        if len(index) == rank:
            box = index + (0,) * rank, (1,) * rank + arranged.shape[rank:], (1,) * 2 * rank
            part = make(tensor.ExtractSlice(arranged.value, *box, tuple(range(rank))))
            offsets = tuple(i * steps[axis] for i, axis in zip(index, walked, strict=True))
            return add_into(total, part, offsets, permute(steps, sliced))
        count = arranged.shape[len(index)]
        if not (isinstance(count, int) and (is_unrolled or count == 1)):
            return repeat(count, total, lambda i, old: add((*index, i), old))
        return functools.reduce(lambda old, i: add((*index, i), old), range(count), total)

    return functools.partial(add, ())


def copy_of(op: Op, *operands: Term) -> Op:
    """The op on other operands."""
    given = iter(operands)
    return op.rebuilt(lambda _: next(given).value, {}, lambda same: same)
