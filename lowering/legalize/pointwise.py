"""Elementwise ops that are best written in terms of others."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.derivatives import Surrogate
from ...ir.rewrite import Rules
from ...ir.types import Element, integer

rules = Rules()


@rules.rule(Surrogate)
def drop_stand_in(op: Surrogate, build: Builder) -> Value:
    return op.value


@rules.rule(mhlo.BitcastConvert)
def bitcast_between_widths(op: mhlo.BitcastConvert, build: Builder) -> Value | None:
    """Cut a number into pieces, or join them, with shifts. The first piece is the lowest."""
    source, target = op.operand.element, op.element
    if source.bits == target.bits:
        return None
    if source.kind == "c":
        parts = build(mhlo.BitcastConvert(_parts_of(build, op.operand), target.real))
        return build(mhlo.COMPLEX(_piece(build, parts, 0), _piece(build, parts, 1)))
    bits = build(mhlo.BitcastConvert(op.operand, integer(source.bits, signed=False)))
    resize = _cut if source.bits > target.bits else _join
    return build(
        mhlo.BitcastConvert(resize(build, bits, integer(target.bits, signed=False)), target)
    )


def _cut(build: Builder, whole: Value, narrow: Element) -> Value:
    copies = _repeated(build, whole, whole.element.bits // narrow.bits)
    shifts = build(mhlo.MULTIPLY(_places(build, copies), _filled(build, copies, narrow.bits)))
    return build(mhlo.Convert(build(mhlo.SHIFT_RIGHT_LOGICAL(copies, shifts)), narrow))


def _join(build: Builder, pieces: Value, wide: Element) -> Value:
    whole = build(mhlo.Convert(_piece(build, pieces, 0), wide))
    for place in range(1, wide.bits // pieces.element.bits):
        piece = build(mhlo.Convert(_piece(build, pieces, place), wide))
        shift = _filled(build, piece, place * pieces.element.bits)
        whole = build(mhlo.OR(whole, build(mhlo.SHIFT_LEFT(piece, shift))))
    return whole


def _parts_of(build: Builder, numbers: Value) -> Value:
    """The real and imaginary parts, along a new last axis."""
    real, imag = (_repeated(build, build(part(numbers)), 2) for part in (mhlo.REAL, mhlo.IMAG))
    is_real = build(mhlo.Compare(_places(build, real), _filled(build, real, 0), "EQ"))
    return build(mhlo.Select(is_real, real, imag))


def _repeated(build: Builder, value: Value, count: int) -> Value:
    return build(mhlo.BroadcastInDim(value, (*value.shape, count), tuple(range(len(value.shape)))))


def _places(build: Builder, like: Value) -> Value:
    """Each element's index along the last axis."""
    return build(mhlo.Iota(like.shape, like.element, len(like.shape) - 1))


def _filled(build: Builder, like: Value, number: int) -> Value:
    return build(mhlo.BroadcastInDim(build(mhlo.constant(number, like.element)), like.shape, ()))


def _piece(build: Builder, pieces: Value, place: int) -> Value:
    last = len(pieces.shape) - 1
    offsets, sizes = (0,) * last + (place,), (*pieces.shape[:last], 1)
    return build(tensor.ExtractSlice(pieces, offsets, sizes, (1,) * (last + 1), (last,)))
