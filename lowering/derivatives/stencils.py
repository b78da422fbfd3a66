"""The transpose of a stencil, as a stencil.

A stencil reads shifted slices of an array, so its transpose adds multiples of one value to shifted
slices of the cotangent: a pass over the array for each neighbour. Given a border of zeros, that
value can instead be read at the opposite shifts, and be added in one pass.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Block, Value
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.bases import View, other_axes
from ...ir.layouts import permute
from ...ir.sizes import (
    Size,
    Symbol,
    estimate,
    is_nonnegative,
    minimum,
    product,
    symbols_in,
    terms_of,
)
from ..canonical.simplify import splat_scalar
from .regions import block_of, symbols_defined, take_results
from .registry import zeros

# The border takes a pass of its own, so it pays from this many shifts and elements,
FEWEST_GATHERED_SHIFTS = 3
SMALLEST_GATHERED_STENCIL = 256
# and only while the bordered value is at most so many times larger.
MOST_PADDING = 2
_DEEPEST_MULTIPLE = 6


class Term(NamedTuple):
    """A value that is to be added to a slice."""

    part: View
    value: Value


def rotation(build: Builder, one: Term, other: Term) -> Value | None:
    """The two parts of a `np.roll` as one value, which fuses where two writes would not."""
    views = one.part, other.part, one.value.producer, other.value.producer
    slices = [view for view in views if isinstance(view, tensor.ExtractSlice)]
    if len(slices) < 4 or slices[2].operand is not slices[3].operand:
        return None
    shape, zero = one.part.operand.shape, (0,) * len(one.value.shape)
    for (head, tail), pieces in ((slices[:2], (one, other)), (slices[1::-1], (other, one))):
        for axis in range(len(zero)):
            length = head.sizes[axis]
            offsets = (*zero[:axis], length, *zero[axis + 1 :])
            sizes = (*shape[:axis], length, *shape[axis + 1 :])
            rest = tuple(size - offset for size, offset in zip(shape, offsets, strict=False))
            ones = (1,) * len(shape)
            if (head.box, tail.box) == ((zero, sizes, ones, ()), (offsets, rest, ones, ())):
                return build(mhlo.Concatenate(tuple(piece.value for piece in pieces), axis))
    return None


def gathered(build: Builder, terms: list[Term]) -> list[Term]:
    """The same sum, with one term for all the neighbours of each stencil."""
    groups: dict[Hashable, list[Term]] = defaultdict(list)
    for position, (part, value) in enumerate(terms):
        key: Hashable = position
        if isinstance(part, tensor.ExtractSlice) and set(part.strides) == {1}:
            # Its shift is the constant in each offset of an axis that it has.
            place = tuple(
                offset if axis in part.dropped else offset - _constant(offset)
                for axis, offset in enumerate(part.offsets)
            )
            key = _root(value), place, part.sizes, part.dropped
        groups[key].append(Term(part, value))
    return [term for group in groups.values() for term in _gather(build, group)]


def _constant(size: Size) -> int:
    return terms_of(size).get((), 0)


def _scaled_operands(value: Value) -> list[Value]:
    """The operands of which a value is a sum of multiples, each element by the same factor."""
    match value.producer:
        case mhlo.Elementwise(mhlo.ADD | mhlo.SUBTRACT | mhlo.NEGATE, inputs):
            return list(inputs)
        case mhlo.Elementwise(mhlo.MULTIPLY | mhlo.DIVIDE, (left, right)) if splat_scalar(right):
            return [left]
        case mhlo.Elementwise(mhlo.MULTIPLY, (left, right)) if splat_scalar(left):
            return [right]
    return []


def _root(value: Value, depth: int = _DEEPEST_MULTIPLE) -> Value:
    """The earliest value of which this one is a multiple."""
    roots = {_root(operand, depth - 1) for operand in _scaled_operands(value)} if depth else set()
    return roots.pop() if len(roots) == 1 else value


def _multiple(build: Builder, value: Value, root: Value, other: Value) -> Value:
    """What a value would be with another root."""
    if value is root:
        return other
    assert value.producer is not None
    scaled = _scaled_operands(value)

    def operand(each: Value) -> Value:
        if each in scaled:
            return _multiple(build, each, root, other)
        return build(mhlo.BroadcastInDim(splat_scalar(each) or each, other.shape, ()))

    return build(value.producer.rebuilt(operand, {}, lambda same: same))


def _gather(build: Builder, group: list[Term]) -> list[Term]:
    parts = [term.part for term in group if isinstance(term.part, tensor.ExtractSlice)]
    if len({part.offsets for part in parts}) < FEWEST_GATHERED_SHIFTS:
        return group
    first, root = parts[0], _root(group[0].value)
    shifts = [list(map(_constant, part.offsets)) for part in parts]
    lows, highs = ([pick(axis) for axis in zip(*shifts, strict=True)] for pick in (min, max))
    offsets = tuple(x - _constant(x) + low for x, low in zip(first.offsets, lows, strict=True))
    spreads = tuple(high - low for low, high in zip(lows, highs, strict=True))
    # Empty slices need not be within the array.
    sizes = tuple(
        size + spread * (1 if is_nonnegative(extent - offset - size - spread) else minimum(size, 1))
        for offset, size, spread, extent in zip(
            offsets, first.sizes, spreads, first.operand.shape, strict=True
        )
    )
    kept = other_axes(len(sizes), first.dropped)
    shape, border = permute(sizes, kept), permute(spreads, kept)
    count = estimate(product(root.shape))
    padded_count = estimate(product(n + 2 * k for n, k in zip(root.shape, border, strict=True)))
    if count < SMALLEST_GATHERED_STENCIL or padded_count > MOST_PADDING * count:
        return group
    zero = build(mhlo.constant(0, root.element))
    padded = build(mhlo.Pad(root, zero, border, border, (0,) * len(kept)))
    total = None
    for term, shift in zip(group, shifts, strict=True):
        start = tuple(highs[axis] - shift[axis] for axis in kept)
        neighbour = build(tensor.ExtractSlice(padded, start, shape, (1,) * len(kept)))
        value = _multiple(build, term.value, root, neighbour)
        total = build(mhlo.ADD(total, value)) if total else value
    assert total is not None
    whole = tensor.ExtractSlice(first.operand, offsets, sizes, first.strides, first.dropped)
    return [Term(whole, total)]


def with_lasting_borders(build: Builder, loop: scf.For) -> scf.For:
    """The loop, with one more carry for each bordered value, whose zeros are then written once."""
    local = {*loop.defined_symbols, *symbols_defined(loop.body.ops)}
    body = Builder(Block())
    # For each type and box: the buffer as the body takes it, and as it is now.
    buffers: dict[Hashable, tuple[Value, Value]] = {}
    for op in loop.body.ops:
        if not (isinstance(op, mhlo.Pad) and _is_fixed_border(op, local)):
            body.block.ops.append(op)
            continue
        box = op.edge_padding_low, op.operand.shape, (1,) * len(op.operand.shape)
        first = Value(op.result.type)
        taken, latest = buffers.get(key := (op.result.type, box), (first, first))
        body.location = op.location
        body.emit(write := tensor.InsertSlice(op.operand, latest, *box))
        take_results(write, op.results)
        buffers[key] = taken, op.result
    inits = (*loop.inits, *(zeros(build, taken.tensor) for taken, _ in buffers.values()))
    arguments = (*loop.body.arguments, *(taken for taken, _ in buffers.values()))
    results = (*loop.body.results, *(latest for _, latest in buffers.values()))
    block = block_of(arguments, body.block.ops, results)
    return scf.For(loop.lower, loop.upper, loop.step, inits, block)


def _is_fixed_border(op: mhlo.Pad, local: set[Symbol]) -> bool:
    sizes = *op.edge_padding_low, *op.edge_padding_high, *op.operand.shape
    is_zero = mhlo.constant_value(op.padding_value) == 0 and not any(op.interior_padding)
    return (
        bool(is_zero) and local.isdisjoint(symbols_in(*sizes)) and all(map(is_nonnegative, sizes))
    )
