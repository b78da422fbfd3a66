"""The elementwise ops on booleans and integers."""

from __future__ import annotations

import operator
from collections.abc import Callable

from ....ir.dialects import mhlo
from ....ir.numbers import Number, repeat_while
from ....ir.types import F32, F64, I32, U64, integer
from .powers import by_squaring


def _safe_divisor(x: Number, y: Number) -> Number:
    """1 where the quotient is undefined: by zero, and of the lowest integer by -1."""
    if y.element.kind == "u":
        return y.maximum(1)
    overflows = x.eq(1 << x.element.bits - 1) & y.eq(-1)
    return (y.eq(0) | overflows).select(1, y)


def _is_harmless(divisor: Number) -> bool:
    return divisor.known is not None and int(divisor.known) not in (0, -1)


def _quotient(x: Number, y: Number) -> Number:
    """Processors divide vectors of floats but not of integers, and a wider float is exact."""
    if not (x.lanes or y.lanes):
        return x / y
    if x.element.bits < 64:
        wide = F64 if x.element.bits == 32 else F32
        return (x.to(wide) / y.to(wide)).to(x.element)
    if y.known is not None:
        return x / y
    # Most 64-bit integers are small.
    offset = 2**30 if x.element.kind == "i" else 0
    is_large = ((x + offset) | (y + offset)).bitcast(U64) >= 2**31
    return is_large.patch(_quotient(x.to(I32), y.to(I32)).to(x.element), lambda: x / y)


def divide(x: Number, y: Number) -> Number:
    return x / y if _is_harmless(y) else y.eq(0).select(-1, _quotient(x, _safe_divisor(x, y)))


def remainder(x: Number, y: Number) -> Number:
    return x % y if _is_harmless(y) else x - y * _quotient(x, _safe_divisor(x, y))


def power(x: Number, y: Number) -> Number:
    if y.known is not None and y.known >= 0:
        return by_squaring(x, int(y.known), operator.mul) if y.known else x.like(1)
    if y.element.kind == "u":
        return _natural_power(x, y)
    whole = _natural_power(x, (y < 0).select(y & 1, y))
    return ((y < 0) & abs(x).ne(1)).select(0, whole)


def _natural_power(x: Number, y: Number) -> Number:
    def step(total: Number, square: Number, left: Number) -> list[Number]:
        return [(left & 1).ne(0).select(total * square, total), square * square, left >> 1]

    return repeat_while(lambda total, square, left: left.ne(0), step, x.like(1), x, y)[0]


def _logical_shift(opcode: str) -> Callable[[Number, Number], Number]:
    def shift(x: Number, count: Number) -> Number:
        width = x.element.bits
        fits = count.bitcast(integer(width, signed=False)) < width
        return fits.select(x.apply(opcode, count & (width - 1)), 0)

    return shift


def _arithmetic_shift(x: Number, count: Number) -> Number:
    return x.apply("arith.shrsi", count.apply("arith.minui", x.element.bits - 1))


_BITWISE: dict[mhlo.Primitive, Callable[..., Number]] = {
    mhlo.AND: operator.and_,
    mhlo.OR: operator.or_,
    mhlo.XOR: operator.xor,
    mhlo.NOT: operator.invert,
}

ON_BOOLS: dict[mhlo.Primitive, Callable[..., Number]] = {
    **_BITWISE,
    mhlo.ADD: operator.or_,
    mhlo.MAXIMUM: operator.or_,
    mhlo.MULTIPLY: operator.and_,
    mhlo.MINIMUM: operator.and_,
}

ON_INTEGERS: dict[mhlo.Primitive, Callable[..., Number]] = {
    **_BITWISE,
    mhlo.ADD: operator.add,
    mhlo.SUBTRACT: operator.sub,
    mhlo.MULTIPLY: operator.mul,
    mhlo.DIVIDE: divide,
    mhlo.REMAINDER: remainder,
    mhlo.POWER: power,
    mhlo.SQUARE: lambda x: x * x,
    mhlo.MAXIMUM: Number.maximum,
    mhlo.MINIMUM: Number.minimum,
    mhlo.NEGATE: operator.neg,
    mhlo.ABS: operator.abs,
    mhlo.SIGN: lambda x: x.maximum(-1).minimum(1),
    mhlo.SHIFT_LEFT: _logical_shift("arith.shli"),
    mhlo.SHIFT_RIGHT_LOGICAL: _logical_shift("arith.shrui"),
    mhlo.SHIFT_RIGHT_ARITHMETIC: _arithmetic_shift,
    mhlo.POPCNT: lambda x: x.call("ctpop"),
    mhlo.COUNT_LEADING_ZEROS: lambda x: x.call("ctlz"),
}
