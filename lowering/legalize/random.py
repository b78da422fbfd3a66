"""Random numbers, in terms of elementwise ops."""

from __future__ import annotations

import functools
import math
from typing import Any

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import calls, mhlo, tensor
from ...ir.dialects.mhlo.random import three_fry
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Sizes, Symbol, ceildiv, estimate, product
from ...ir.support.records import record
from ...ir.types import F32, F64, U32, U64, Element, element_of, integer

rules = Rules()


def _operator(primitive: mhlo.Primitive) -> Any:
    return lambda self, other: self.apply(primitive, other)


@record
class _Numbers:
    """A tensor with the operators that the ciphers use. Rank-0 operands and numbers broadcast."""

    build: Builder
    value: Value

    def _with(self, other: _Numbers | float) -> list[Value]:
        given = other.value if isinstance(other, _Numbers) else None
        values = [self.value, given or self.build(mhlo.constant(other, self.value.element))]
        shape = values[0].shape or values[1].shape
        return [
            x if x.shape == shape else self.build(mhlo.BroadcastInDim(x, shape, ())) for x in values
        ]

    def apply(self, primitive: mhlo.Primitive, *other: _Numbers | float) -> _Numbers:
        operands = self._with(*other) if other else [self.value]
        return _Numbers(self.build, self.build(primitive(*operands)))

    def astype(self, dtype: Any) -> _Numbers:
        return _Numbers(self.build, self.build(mhlo.Convert(self.value, element_of(dtype))))

    def where(self, on_true: _Numbers, on_false: _Numbers) -> _Numbers:
        return _Numbers(self.build, self.build(mhlo.Select(self.value, *on_true._with(on_false))))

    def __lt__(self, other: _Numbers | float) -> _Numbers:
        lhs, rhs = self._with(other)
        return _Numbers(self.build, self.build(mhlo.Compare(lhs, rhs, "LT")))

    __add__, __sub__, __mul__ = map(_operator, (mhlo.ADD, mhlo.SUBTRACT, mhlo.MULTIPLY))
    __and__, __or__, __xor__ = map(_operator, (mhlo.AND, mhlo.OR, mhlo.XOR))
    __lshift__, __rshift__ = map(_operator, (mhlo.SHIFT_LEFT, mhlo.SHIFT_RIGHT_LOGICAL))
    __mod__ = _operator(mhlo.REMAINDER)


def _positions(build: Builder, shape: Sizes) -> _Numbers:
    """Each element's place in row-major order."""
    flat = build(mhlo.Iota((product(shape),), U64, 0))
    return _Numbers(build, build(mhlo.Reshape(flat, shape)))


def _choose(build: Builder, test: Size, one: Sizes, other: Sizes) -> Sizes:
    if isinstance(test, int):
        return one if test > 0 else other
    holds = build(mhlo.Compare(tensor.size_value(build, test), tensor.size_value(build, 0), "GT"))

    def chosen(a: Size, b: Size) -> Size:
        value = build(mhlo.Select(holds, tensor.size_value(build, a), tensor.size_value(build, b)))
        return tensor.as_size(build, value, Symbol(hint=estimate(a)))

    return tuple(map(chosen, one, other))


@rules.rule(mhlo.RngBitGenerator)
def generate_bits(op: mhlo.RngBitGenerator, build: Builder) -> Values:
    old = op.initial_state
    outer, length, width, inner = op.arrangement(functools.partial(_choose, build))
    counters = ceildiv(length, width)
    state = [
        _Numbers(build, build(tensor.ExtractSlice(old, (k,), (1,), (1,), (0,))))
        for k in range(old.shape[0])  # type: ignore[arg-type]
    ]
    count = build(mhlo.Convert(tensor.size_value(build, outer * counters * inner), U64))
    new = old
    for k, word in enumerate(op.advanced(state, _Numbers(build, count))):
        new = build(tensor.InsertSlice(word.value, new, (k,), (1,), (1,), (0,)))

    shape = (outer, counters, width, inner)
    words = [
        _Numbers(build, build(mhlo.BroadcastInDim(word.value, shape, (0, 1, 3))))
        for word in op.words(state, _positions(build, (outer, counters, inner)))
    ]
    piece = _Numbers(build, build(mhlo.Iota(shape, U64, 2)))
    bits = (piece < width // 2).where(*words) if len(words) > 1 else words[0]
    if op.element.bits < 64:
        bits = (bits >> ((piece & 1) << 5)).astype(U32.dtype)
    unsigned = bits.astype(integer(op.element.bits, signed=False).dtype).value
    rows = build(mhlo.Reshape(unsigned, (outer, counters * width, inner)))
    used = build(tensor.ExtractSlice(rows, (0, 0, 0), (outer, length, inner), (1, 1, 1)))
    return new, build(mhlo.BitcastConvert(build(mhlo.Reshape(used, op.shape)), op.element))


@rules.rule(mhlo.Rng)
def draw(op: mhlo.Rng, build: Builder) -> Value:
    key = _Numbers(build, build(tensor.FromElements(build(calls.FreshKey())))).astype(U64.dtype)
    bits = three_fry(key, _positions(build, op.shape))
    dtype, a, b = op.a.element.dtype, _Numbers(build, op.a), _Numbers(build, op.b)
    wide = U64 if op.a.element.kind != "f" else F64 if op.a.element is F64 else F32
    low, high = a.astype(wide.dtype), b.astype(wide.dtype)
    if wide is U64:
        drawn = (bits % (high - low).apply(mhlo.MAXIMUM, 1) + low).astype(dtype)
    elif op.rng_distribution == "UNIFORM":
        drawn = (_fraction(bits, wide) * (high - low) + low).astype(dtype)
        drawn = (drawn < b).where(drawn, a)
    else:
        # Box and Muller's transform. The logarithm's argument is in (0, 1].
        angle = _fraction(three_fry(key ^ 1 << 63, bits), wide) * math.tau
        radius = ((_fraction(bits, wide) * -1 + 1).apply(mhlo.LOG) * -2).apply(mhlo.SQRT)
        drawn = (angle.apply(mhlo.COSINE) * radius * high + low).astype(dtype)
    result: Value = drawn.value
    return result


def _fraction(bits: _Numbers, element: Element) -> Any:
    """Uniform in [0, 1), from as many bits as the type holds exactly."""
    digits = element.float_limits.nmant + 1
    return (bits >> 64 - digits).astype(element.dtype) * 2.0**-digits
