"""A kernel on one box of its results, for transforms that tile across kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias

from ...ir.builder import Builder
from ...ir.core import Block, Op, Value
from ...ir.dialects import lmhlo, memref, mhlo
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Size, Sizes, Symbol, dot, slope, substitute_all
from ...ir.types import Tensor
from ..analysis.dependence import locate
from ..analysis.indexing import Read

# Gives the element of an array that stands for an element of a kernel's operand.
Locator: TypeAlias = Callable[[Value, Sizes], Read]


def is_pointwise(kernel: lmhlo.Fusion) -> bool:
    """Whether a kernel only does arithmetic on evenly spaced elements, and has no schedule yet."""
    is_plain = not (kernel.results or kernel.reach or kernel.nests)
    return is_plain and all(map(_is_pointwise, kernel.body.ops))


def _is_pointwise(op: Op) -> bool:
    if isinstance(op, View):
        shape = op.result.shape
        return bool(shape) and op.source_index((0,) * len(shape)) is not None
    is_scalar = not op.regions and not any(value.shape for value in op.operands + op.results)
    return is_scalar or isinstance(op, Pointwise)


def restricted(
    build: Builder, kernel: lmhlo.Fusion, offsets: Sizes, sizes: Sizes, place: Locator = locate
) -> lmhlo.Fusion:
    """The part of a kernel that `is_pointwise`. Its operands are new views, which are built."""
    counters = tuple(Symbol("i", None, None) for _ in sizes)
    index = tuple(first + i for first, i in zip(offsets, counters, strict=True))
    body, inputs = Builder(Block()), list[Value]()
    operands = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))

    @functools.cache
    def view(element: Read) -> Value:
        return view_at(build, element, counters, sizes)

    @functools.cache
    def argument(operand: Value, type: Tensor) -> Value:
        inputs.append(operand)
        body.block.arguments += (Value(type),)
        return body.block.arguments[-1]

    @functools.cache
    def spread(value: Value) -> Value:
        return value if value.shape else body(mhlo.BroadcastInDim(value, sizes, ()))

    @functools.cache
    def part(value: Value, at: Sizes) -> Value:
        op = value.producer
        if op is None:
            operand = view(place(operands[value], at)) if at else operands[value]
            return argument(operand, Tensor(operand.shape, value.element))
        if isinstance(op, View):
            return part(op.operand, op.source_index(at) or ())
        taken = {each: part(each, at if each.shape else ()) for each in op.operands}
        copy = op.rebuilt(lambda each: spread(taken[each]) if at else taken[each], {}, _same)
        return body.emit(copy)[op.results.index(value)]

    body.block.results = tuple(spread(part(result, index)) for result in kernel.body.results)
    outputs = tuple(view(place(output, index)) for output in kernel.outputs)
    tile = lmhlo.Fusion(tuple(inputs), outputs, body.block).because(kernel.reason)
    tile.location = kernel.location
    return tile


def _same(block: Block) -> Block:
    return block


def view_at(build: Builder, element: Read, counters: tuple[Symbol, ...], sizes: Sizes) -> Value:
    """A view with these sizes, whose element at `counters` is the given one."""
    array, at = element
    position = dot(at, array.memref.strides)
    strides = tuple(slope(position, i) or 0 for i in counters)
    first = substitute_all(at, dict.fromkeys(counters, 0))
    extents: list[Size] = []
    steps: list[Size] = []
    for entry in at:
        moves = [(n, s) for n, i in zip(sizes, counters, strict=True) if (s := slope(entry, i))]
        extent, step = moves[0] if moves else (1, 1)
        if len(moves) > 1 or not (isinstance(step, int) and step > 0):
            # A cast may move on from a subview of one element.
            extents, steps = [1] * len(at), [1] * len(at)
            break
        extents.append(extent)
        steps.append(step)
    box = build(memref.Subview(array, first, tuple(extents), tuple(steps)))
    is_right = (box.shape, box.memref.strides) == (sizes, strides)
    return box if is_right else build(lmhlo.memref_cast(box, sizes, strides))
