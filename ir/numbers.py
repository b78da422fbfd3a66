"""Arithmetic on scalars and vectors, written with Python's operators and built as `arith` ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .builder import Builder
from .core import Value, types_of
from .dialects import arith, scf, vector
from .sizes import Size
from .types import BOOL, F32, I64, Element, Vector, integer

Operand: TypeAlias = "Number | float"
LONGEST_CHAIN = 8


def _binary(
    on_floats: str, on_signed: str, on_unsigned: str = ""
) -> Callable[[Number, Operand], Number]:
    def method(self: Number, other: Operand) -> Number:
        opcodes = {"f": on_floats, "i": on_signed}
        return self.apply(opcodes.get(self.element.kind, on_unsigned or on_signed), other)

    return method


def _reflected(method: Callable[[Number, Operand], Number]) -> Callable[[Number, float], Number]:
    return lambda self, other: method(self.like(other), self)


class Number:
    """A real scalar or vector. `element` remembers the signedness that `arith` types lack.

    A Python number or a scalar adapts to the other operand. Operators map to single instructions:
    integer division by zero and oversized shifts are the caller's to avoid.
    """

    __slots__ = ("build", "element", "value")

    def __init__(self, build: Builder, value: Value, element: Element | None = None) -> None:
        self.build, self.value, self.element = build, value, element or value.element

    @staticmethod
    def constant(
        build: Builder, value: object, element: Element, lanes: int | None = None
    ) -> Number:
        """An integer that is too large for the type wraps, so bit patterns can be written whole."""
        signless = element.signless
        if isinstance(value, int) and element.kind in "iu":
            value = np.uint64(value % 2**64)
        with np.errstate(over="ignore"):
            scalar: Any = np.asarray(value).astype(signless.dtype)[()]
        type = signless if lanes is None else Vector(lanes, signless)
        return Number(build, build(arith.Constant(scalar, type)), element)

    @staticmethod
    def of_size(build: Builder, size: Size) -> Number:
        if isinstance(size, int):
            return Number.constant(build, size, I64)
        return Number(build, build(arith.FromIndex(size)))

    @property
    def lanes(self) -> int | None:
        return self.value.type.lanes if isinstance(self.value.type, Vector) else None

    @property
    def known(self) -> Any:
        """The value of a constant, as a NumPy scalar, or else None."""
        producer = self.value.producer
        if isinstance(producer, arith.Constant):
            return producer.value.astype(self.element.dtype)
        return None

    @property
    def limits(self) -> Any:
        """The `finfo` of a float's type."""
        return self.element.float_limits

    @property
    def mantissa_bits(self) -> int:
        """Those that a float stores: its leading bit is not one of them."""
        return int(self.limits.nmant)

    def like(self, other: Operand) -> Number:
        if isinstance(other, Number):
            return other
        return Number.constant(self.build, other, self.element, self.lanes)

    def spread(self, lanes: int | None) -> Number:
        """The number as a vector of that many lanes, if it is a scalar."""
        if lanes is None or self.lanes is not None:
            return self
        if self.known is not None:
            return Number.constant(self.build, self.known, self.element, lanes)
        return Number(self.build, self.build(vector.Broadcast(self.value, lanes)), self.element)

    def _aligned(self, *others: Operand) -> tuple[Value, ...]:
        return tuple([number.value for number in aligned(self, *map(self.like, others))])

    def apply(self, opcode: str, *others: Operand) -> Number:
        """Any op in `arith.SIGNATURES`, with this number as its first operand."""
        value = self.build(arith.Apply(opcode, self._aligned(*others)))
        return Number(self.build, value, self.element)

    def call(self, function: str, *others: Operand) -> Number:
        """A function of the `math` dialect."""
        return self.apply(f"math.{function}", *others)

    def compare(self, relation: str, other: Operand) -> Number:
        """One of eq, ne, lt, le, gt and ge. Only `ne` holds of a NaN."""
        lhs, rhs = self._aligned(other)
        return Number(self.build, self.build(comparison(lhs, rhs, relation, self.element)))

    def select(self, on_true: Operand, on_false: Operand) -> Number:
        """Choose by this condition. At least one of the choices must be a Number."""
        model = on_true if isinstance(on_true, Number) else on_false
        assert isinstance(model, Number)
        chosen = model.like(on_true).spread(self.lanes)._aligned(model.like(on_false))
        return Number(self.build, self.build(arith.Select(self.value, *chosen)), model.element)

    def _cast(self, opcode: str, element: Element) -> Number:
        value = self.build(arith.Cast(f"arith.{opcode}", self.value, element.signless))
        return Number(self.build, value, element)

    def bitcast(self, element: Element) -> Number:
        if element.signless is self.element.signless:
            return Number(self.build, self.value, element)
        return self._cast("bitcast", element)

    @property
    def bits(self) -> Number:
        """The same bits as a signed integer."""
        return self.bitcast(integer(self.element.bits))

    def to(self, element: Element) -> Number:
        """Convert as C does. A float must fit the integer type that it is converted to."""
        source = self.element
        if source.signless is element.signless:
            return self.bitcast(element)
        if element is BOOL:
            return self.ne(0)
        is_exact = source.kind == element.kind == "f" and source.bits < element.bits
        if is_exact and self.known is not None:
            return Number.constant(self.build, self.known, element, self.lanes)
        if source.kind != "f":
            sign = "s" if source.kind == "i" else "u"
            if element.kind == "f":
                return self._cast(f"{sign}itofp", element)
            return self._cast(f"ext{sign}i" if element.bits > source.bits else "trunci", element)
        if element.kind != "f":
            return self._cast("fptosi" if element.kind == "i" else "fptoui", element)
        if source.bits == element.bits:
            return self.to(F32).to(element)
        return self._cast("extf" if element.bits > source.bits else "truncf", element)

    def shuffle(self, lanes: Sequence[int], other: Number | None = None) -> Number:
        shuffle = vector.Shuffle(self.value, (other or self).value, tuple(lanes))
        return Number(self.build, self.build(shuffle), self.element)

    def lane(self, lane: int) -> Number:
        return Number(self.build, self.build(vector.Extract(self.value, lane)), self.element)

    def any(self) -> Number:
        """A scalar: whether this condition holds in any lane."""
        if self.lanes is None:
            return self
        return Number(self.build, self.build(vector.Reduction(self.value, "or")))

    def patch(self, usual: Number, rare: Callable[[], Number]) -> Number:
        """`select(rare(), usual)`, computing `rare()` only if this condition holds somewhere."""
        build, usual = self.build, usual.spread(self.lanes)
        taken = self.any().value
        branches = (
            build.region((), lambda: [self.select(rare(), usual).value]),
            build.region((), lambda: [usual.value]),
        )
        return Number(build, build(scf.If(taken, branches, types_of([usual.value]))), usual.element)

    __add__ = _binary("arith.addf", "arith.addi")
    __sub__ = _binary("arith.subf", "arith.subi")
    __mul__ = _binary("arith.mulf", "arith.muli")
    __truediv__ = _binary("arith.divf", "arith.divsi", "arith.divui")
    __mod__ = _binary("arith.remf", "arith.remsi", "arith.remui")
    __and__ = _binary("", "arith.andi")
    __or__ = _binary("", "arith.ori")
    __xor__ = _binary("", "arith.xori")
    __lshift__ = _binary("", "arith.shli")
    __rshift__ = _binary("", "arith.shrsi", "arith.shrui")
    maximum = _binary("arith.maximumf", "arith.maxsi", "arith.maxui")
    minimum = _binary("arith.minimumf", "arith.minsi", "arith.minui")
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)

    def __neg__(self) -> Number:
        return self.apply("arith.negf") if self.element.kind == "f" else 0 - self

    def __abs__(self) -> Number:
        return self.apply("math.absf" if self.element.kind == "f" else "math.absi")

    def __invert__(self) -> Number:
        return self ^ -1

    def __lt__(self, other: Operand) -> Number:
        return self.compare("lt", other)

    def __le__(self, other: Operand) -> Number:
        return self.compare("le", other)

    def __gt__(self, other: Operand) -> Number:
        return self.compare("gt", other)

    def __ge__(self, other: Operand) -> Number:
        return self.compare("ge", other)

    def eq(self, other: Operand) -> Number:
        return self.compare("eq", other)

    def ne(self, other: Operand) -> Number:
        return self.compare("ne", other)

    def is_nan(self) -> Number:
        return self.ne(self)

    def is_inf(self) -> Number:
        return abs(self).eq(math.inf)

    def is_finite(self) -> Number:
        return abs(self) < math.inf

    def is_whole(self) -> Number:
        """True of the infinities too."""
        return self.call("trunc").eq(self)

    def signbit(self) -> Number:
        return self.bits < 0

    def copysign(self, sign: Operand) -> Number:
        return self.call("copysign", sign)

    def flipsign(self, sign: Number) -> Number:
        """Negated where the other number's sign bit is set."""
        return (self.bits ^ (sign.bits & (1 << sign.element.bits - 1))).bitcast(self.element)

    def sqrt(self) -> Number:
        return self.call("sqrt")

    def fma(self, factor: Operand, addend: Operand) -> Number:
        """`self * factor + addend`, rounded once."""
        return self.call("fma", factor, addend)

    def at_most(self, limit: Operand) -> Number:
        """Cheaper than `minimum` on floats. A NaN stays, and the limit must not be one."""
        limit = self.like(limit)
        return (limit < self).select(limit, self)

    def at_least(self, limit: Operand) -> Number:
        limit = self.like(limit)
        return (limit > self).select(limit, self)

    def polynomial(self, coefficients: Sequence[Operand]) -> Number:
        """The constant term is the first. A long one is two chains, which run side by side."""
        lowest, *rest = coefficients
        if len(rest) < LONGEST_CHAIN:
            return self.polynomial(rest).fma(self, lowest) if rest else self.like(lowest)
        square = self * self
        even, odd = (
            functools.reduce(lambda total, term: total.fma(square, term), terms, self.like(top))
            for top, *terms in (rest[0::2][::-1], rest[1::2][::-1])
        )
        return odd.fma(self, even).fma(self, lowest)

    def fitted(self, table: Mapping[int, Sequence[float]]) -> Number:
        """A polynomial from `coefficients`."""
        return self.polynomial(table[self.element.bits])


def aligned(*numbers: Number) -> list[Number]:
    """The numbers, all as vectors if any is one."""
    lanes = next((number.lanes for number in numbers if number.lanes), None)
    return [number.spread(lanes) for number in numbers]


def repeat_while(
    condition: Callable[..., Number], step: Callable[..., Sequence[Number]], *state: Number
) -> list[Number]:
    """Replace the state by `step(*state)` for as long as `condition(*state)` holds in any lane."""
    build, inits = state[0].build, tuple([number.value for number in aligned(*state)])

    def numbers(values: Sequence[Value]) -> list[Number]:
        return [Number(build, x, like.element) for x, like in zip(values, state, strict=True)]

    cond = build.region(types_of(inits), lambda *x: [condition(*numbers(x)).any().value, *x])
    body = build.region(types_of(inits), lambda *x: [y.value for y in step(*numbers(x))])
    return numbers(build.emit(scf.While(inits, cond, body)))


def comparison(lhs: Value, rhs: Value, relation: str, element: Element) -> arith.CmpI | arith.CmpF:
    """The `arith` compare for signless operands that stand for values of `element`."""
    if element.kind == "f":
        return arith.CmpF(lhs, rhs, "une" if relation == "ne" else f"o{relation}")
    if relation in ("eq", "ne"):
        return arith.CmpI(lhs, rhs, relation)
    return arith.CmpI(lhs, rhs, f"{'s' if element.kind == 'i' else 'u'}{relation}")
