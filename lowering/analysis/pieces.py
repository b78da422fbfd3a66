"""An array that is assembled by writes, and what is computed from it, as boxes with a source each.

Boxes are intersections of ranges, so they need no order among symbolic sizes. One may turn out to
be empty when the code runs, and may then lie anywhere.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ...ir.builder import Builder
from ...ir.core import Op, Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise, View, other_axes
from ...ir.layouts import permute
from ...ir.sizes import Size, Sizes, Symbol, is_nonnegative, maximum, minimum, slope, substitute
from ...ir.support.dispatch import Dispatched

# With more, compiling a kernel for each piece takes too long.
MOST_PIECES = 27

# Where it starts and stops on each axis.
Box: TypeAlias = tuple[tuple[Size, Size], ...]


class Piece(NamedTuple):
    """`make` builds the array's elements in any box within this one."""

    box: Box
    make: Callable[[Box], Value]


Pieces: TypeAlias = list[Piece]
Known: TypeAlias = Callable[[Value], Pieces]


def whole_box(shape: Sizes) -> Box:
    return tuple((0, size) for size in shape)


def starts_of(box: Box) -> Sizes:
    return tuple(start for start, _ in box)


def shape_of(box: Box) -> Sizes:
    return tuple(maximum(stop - start, 0) for start, stop in box)


def one_piece(value: Value, build: Builder) -> Pieces:
    def make(box: Box) -> Value:
        return build(tensor.ExtractSlice(value, starts_of(box), shape_of(box), (1,) * len(box)))

    return [Piece(whole_box(value.shape), functools.cache(make))]


def _common(one: Box, other: Box) -> Box | None:
    box = []
    for (a, b), (c, d) in zip(one, other, strict=True):
        if any(is_nonnegative(start - stop) for start in (a, c) for stop in (b, d)):
            return None
        box.append((maximum(a, c), minimum(b, d)))
    return tuple(box)


def _within(pieces: Iterable[Piece], box: Box) -> Pieces:
    return [Piece(part, each.make) for each in pieces if (part := _common(each.box, box))]


def _shifted(box: Box, offsets: Iterable[Size]) -> Box:
    return tuple((a + k, b + k) for (a, b), k in zip(box, offsets, strict=True))


def _around(inner: Box, outer: Box) -> Iterator[Box]:
    """The slabs that make up the rest of a box."""
    for axis, ((a, b), (start, stop)) in enumerate(zip(inner, outer, strict=True)):
        for side in ((start, a), (b, stop)):
            yield (*inner[:axis], side, *outer[axis + 1 :])


@Dispatched
def pieces_of(op: Op, known: Known, build: Builder) -> Pieces | None:
    """The pieces of the op's result, from those of its operands. None if there is no telling."""
    return None


@pieces_of.register
def _(op: tensor.InsertSlice, known: Known, build: Builder) -> Pieces | None:
    if set(op.strides) != {1}:
        return None
    written, kept = _shifted(whole_box(op.sizes), op.offsets), other_axes(len(op.sizes), op.dropped)

    def placed(piece: Piece) -> Piece:
        def make(box: Box) -> Value:
            part = piece.make(permute(_shifted(box, (-k for k in op.offsets)), kept))
            return build(mhlo.BroadcastInDim(part, shape_of(box), kept))

        ranges = dict(zip(kept, piece.box, strict=True))
        box = tuple(ranges.get(axis, (0, 1)) for axis in range(len(op.sizes)))
        return Piece(_shifted(box, op.offsets), functools.cache(make))

    slabs = _around(written, whole_box(op.dest.shape))
    rest = [piece for slab in slabs for piece in _within(known(op.dest), slab)]
    return rest + list(map(placed, known(op.source)))


@pieces_of.register
def _(op: View, known: Known, build: Builder) -> Pieces | None:
    """For a view that moves along each of its operand's axes by single steps, or not at all."""
    shape = op.result.shape
    index = tuple(Symbol("i", None, None) for _ in shape)
    if not shape or (source := op.source_index(index)) is None:
        return None
    origin = [substitute(at, dict.fromkeys(index, 0)) for at in source]
    # For each axis of the operand that the view moves along: its own axis, and the direction.
    moves: dict[int, tuple[int, Size | None]] = {}
    for axis, at in enumerate(source):
        steps = [(k, slope(at, i)) for k, i in enumerate(index) if shape[k] != 1]
        found = [(k, step) for k, step in steps if step != 0]
        if found[1:] or any(step not in (1, -1) for _, step in found):
            return None
        moves.update((axis, each) for each in found)
    fixed = other_axes(len(source), list(moves))
    targets = tuple(k for k, _ in moves.values())
    backwards = tuple(k for k, step in moves.values() if step == -1)
    if len(set(targets)) < len(targets):
        return None

    def viewed(piece: Piece) -> Piece:
        def make(box: Box) -> Value:
            wanted = [(at, at + 1) for at in origin]
            for axis, (k, step) in moves.items():
                (a, b), at = box[k], origin[axis]
                wanted[axis] = (at + a, at + b) if step == 1 else (at + 1 - b, at + 1 - a)
            part, sizes = piece.make(tuple(wanted)), shape_of(tuple(wanted))
            part = build(
                tensor.ExtractSlice(part, (0,) * len(sizes), sizes, (1,) * len(sizes), fixed)
            )
            part = build(mhlo.BroadcastInDim(part, shape_of(box), targets))
            return build(mhlo.Reverse(part, backwards))

        box = list(whole_box(shape))
        for axis, (k, step) in moves.items():
            (a, b), at = piece.box[axis], origin[axis]
            box[k] = (a - at, b - at) if step == 1 else (at + 1 - b, at + 1 - a)
        return Piece(tuple(box), functools.cache(make))

    met = []
    for piece in known(op.operand):
        margins = [(origin[k] - piece.box[k][0], piece.box[k][1] - 1 - origin[k]) for k in fixed]
        if not any(is_nonnegative(-1 - margin) for pair in margins for margin in pair):
            if not all(is_nonnegative(margin) for pair in margins for margin in pair):
                return None
            met.append(viewed(piece))
    return _within(met, whole_box(shape))


@pieces_of.register
def _(op: Pointwise, known: Known, build: Builder) -> Pieces | None:
    cells: list[tuple[Box, dict[Value, Piece]]] = [(whole_box(op.result.shape), {})]
    for operand in dict.fromkeys(each for each in op.operands if each.shape):
        cells = [
            (piece.box, chosen | {operand: piece})
            for box, chosen in cells
            for piece in _within(known(operand), box)
        ]
        if len(cells) > MOST_PIECES:
            return None

    def computed(chosen: dict[Value, Piece], box: Box) -> Value:
        parts = {operand: piece.make(box) for operand, piece in chosen.items()}
        return build(op.rebuilt(lambda each: parts.get(each, each), {}, lambda block: block))

    return [Piece(box, functools.cache(functools.partial(computed, x))) for box, x in cells]


@pieces_of.register
def _(op: mhlo.Reduce, known: Known, build: Builder) -> Pieces | None:
    """For a reduction that crosses no border between pieces."""
    whole, kept = whole_box(op.inputs[0].shape), op.kept_axes
    pieces = known(op.inputs[0])
    if op.inputs[1:] or any(each.box[k] != whole[k] for each in pieces for k in op.dimensions):
        return None

    def reduced(piece: Piece, box: Box) -> Value:
        ranges = dict(zip(kept, box, strict=True))
        return reduce_part(
            op, piece.make(tuple(ranges.get(*each) for each in enumerate(whole))), build
        )

    return [
        Piece(permute(x.box, kept), functools.cache(functools.partial(reduced, x))) for x in pieces
    ]


def reduce_part(op: mhlo.Reduce, part: Value, build: Builder) -> Value:
    types = [argument.type for argument in op.body.arguments]
    body = build.region(types, lambda *arguments: build.inline(op.body, arguments))
    return build(dataclasses.replace(op, inputs=(part,), body=body))
