"""The transpose of a stencil, as a stencil.

A stencil reads shifted slices of an array, so its transpose adds multiples of one value to shifted
slices of the cotangent: a pass over the array for each neighbour. Given a border of zeros, that
value can instead be read at the opposite shifts, and be added in one pass. Shifts along one axis
need no border, since their ends are few enough to be added by themselves.
"""

from __future__ import annotations

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.bases import View, other_axes
from ...ir.layouts import permute
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    is_nonnegative,
    maximum,
    minimum,
    product,
    terms_of,
)
from ..canonical.simplify import splat_scalar
from .regions import block_of, symbols_defined, take_results
from .registry import zeros

# In elements.
SMALLEST_GATHERED_STENCIL = 256
# Each shift makes two more pieces.
MOST_SHIFTS_IN_PIECES = 3
# The border takes a pass of its own, so it pays from this many shifts, and only while the bordered
# value is at most so many times larger.
FEWEST_GATHERED_SHIFTS = 3
MOST_PADDING = 2
_DEEPEST_MULTIPLE = 6
_BORDERED = "a stencil's transpose reads it with a border of zeros"


class Term(NamedTuple):
    """A value that is to be added to a slice, or else is to take its place."""

    part: View
    value: Value
    is_replacing: bool = False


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


def gathered(build: Builder, terms: list[Term], cleared: View | None = None) -> list[Term]:
    """The same sum, with one pass for all the neighbours of each stencil.

    Where it takes over the clearing of a part, some of the terms that it gives are `replacing`.
    """
    groups: dict[Hashable, list[Term]] = defaultdict(list)
    for position, term in enumerate(terms):
        key: Hashable = position
        if isinstance(part := term.part, tensor.ExtractSlice) and set(part.strides) == {1}:
            # Its shift is the constant in each offset of an axis that it has.
            place = tuple(
                offset if axis in part.dropped else offset - _constant(offset)
                for axis, offset in enumerate(part.offsets)
            )
            key = _root(term.value), place, part.sizes, part.dropped
        groups[key].append(term)
    found: list[Term] = []
    for group in groups.values():
        is_large = estimate(product(group[0].value.shape)) >= SMALLEST_GATHERED_STENCIL
        if len(group) == 1 or not is_large:
            found += group
        elif pieces := _in_pieces(build, group, cleared):
            found += pieces
            cleared = None if any(piece.is_replacing for piece in pieces) else cleared
        else:
            own = [term for term in group if cleared and is_same(term.part, cleared)]
            found += own + _bordered(build, [term for term in group if term not in own])
    return found


def is_same(one: Op, other: Op) -> bool:
    """Whether two views show the same part of whatever they are of."""
    return type(one) is type(other) and one.attributes == other.attributes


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


def _sum(build: Builder, values: Iterable[Value]) -> Value:
    return functools.reduce(lambda a, b: build(mhlo.ADD(a, b)), values)


def _in_pieces(build: Builder, group: list[Term], cleared: View | None) -> list[Term]:
    """For shifts along one axis: the middle, which all of them reach, and then the ends."""
    parts = [term.part for term in group if isinstance(term.part, tensor.ExtractSlice)]
    first, root = parts[0], _root(group[0].value)
    axes = [k for k in range(len(first.sizes)) if len({part.offsets[k] for part in parts}) > 1]
    if len(axes) != 1:
        return []
    (axis,), size = axes, first.sizes[axes[0]]
    shifts = [_constant(part.offsets[axis]) for part in parts]
    low, high = min(shifts), max(shifts)
    if len(set(shifts)) > MOST_SHIFTS_IN_PIECES or estimate(size) <= MOST_PADDING * (high - low):
        return []
    own_axis, ones = other_axes(len(first.sizes), first.dropped).index(axis), (1,) * len(root.shape)

    def piece(k: int, start: Size, length: Size) -> Term:
        box = _with((0,) * len(ones), own_axis, start), _with(root.shape, own_axis, length), ones
        value = _multiple(build, group[k].value, root, build(tensor.ExtractSlice(root, *box)))
        offsets = _with(first.offsets, axis, parts[k].offsets[axis] + start)
        part = dataclasses.replace(first, offsets=offsets, sizes=_with(first.sizes, axis, length))
        return Term(part, value, cleared is not None and is_same(parts[k], cleared))

    middles, ends = list[Term](), list[Term]()
    for k, shift in enumerate(shifts):
        head = minimum(high - shift, size)
        tail = minimum(shift - low, size - head)
        middles.append(piece(k, high - shift, maximum(size - (high - low), 0)))
        ends += [piece(k, *end) for end in ((0, head), (size - tail, tail)) if end[1] != 0]
    total = _sum(build, (each.value for each in middles))
    return [Term(middles[0].part, total, any(each.is_replacing for each in middles)), *ends]


def _with(sizes: Sizes, axis: int, size: Size) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def _bordered(build: Builder, group: list[Term]) -> list[Term]:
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
    room = root.tensor.with_shape(n + 2 * k for n, k in zip(root.shape, border, strict=True))
    if estimate(product(room.shape)) > MOST_PADDING * estimate(product(root.shape)):
        return group
    box = border, root.shape, (1,) * len(kept)
    padded = build(tensor.InsertSlice(root, zeros(build, room), *box).because(_BORDERED))
    values = []
    for term, shift in zip(group, shifts, strict=True):
        start = tuple(highs[axis] - shift[axis] for axis in kept)
        neighbour = build(tensor.ExtractSlice(padded, start, shape, (1,) * len(kept)))
        values.append(_multiple(build, term.value, root, neighbour))
    whole = tensor.ExtractSlice(first.operand, offsets, sizes, first.strides, first.dropped)
    return [Term(whole, _sum(build, values))]


def with_lasting_borders(build: Builder, loop: scf.For) -> scf.For:
    """The loop, with one more carry for each bordered value, whose zeros are then written once."""
    local = {*loop.defined_symbols, *symbols_defined(loop.body.ops)}
    body = Builder(Block())
    # For each type and box: the buffer as the body takes it, and as it is now.
    buffers: dict[Hashable, tuple[Value, Value]] = {}
    for op in loop.body.ops:
        if not (
            isinstance(op, tensor.InsertSlice) and op.reason is _BORDERED and _is_fixed(op, local)
        ):
            body.block.ops.append(op)
            continue
        first = Value(op.result.type)
        taken, latest = buffers.get(key := (op.result.type, op.box), (first, first))
        body.location = op.location
        body.emit(write := tensor.InsertSlice(op.source, latest, *op.box))
        take_results(write, op.results)
        buffers[key] = taken, op.result
    inits = (*loop.inits, *(zeros(build, taken.tensor) for taken, _ in buffers.values()))
    arguments = (*loop.body.arguments, *(taken for taken, _ in buffers.values()))
    results = (*loop.body.results, *(latest for _, latest in buffers.values()))
    block = block_of(arguments, body.block.ops, results)
    return scf.For(loop.lower, loop.upper, loop.step, inits, block)


def _is_fixed(op: tensor.InsertSlice, local: set[Symbol]) -> bool:
    """Whether its buffer can be made before the loop, even if that does not run."""
    return local.isdisjoint(op.used_symbols) and all(map(is_nonnegative, op.sizes))
