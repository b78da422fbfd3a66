"""Elementwise arithmetic on MHLO values of one shape, written with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...ir.core import Op, Value
from ...ir.dialects import mhlo
from ...ir.types import F32, Element, Tensor, integer
from ..context import current_trace

_Term: TypeAlias = "Elements | complex"


def _binary(primitive: mhlo.Primitive) -> Callable[[Elements, _Term], Elements]:
    return lambda self, other: self.apply(primitive, other)


def _comparison(direction: str) -> Callable[[Elements, _Term], Elements]:
    return lambda self, other: self.compare(direction, other)


def _built(op: Op) -> Elements:
    return Elements(current_trace().build(op))


class Elements:
    """A tensor whose operators are MHLO's: on integers, `/` and `%` round towards zero.

    Nothing is promoted or broadcast, but a number takes the other operand's type and shape.
    """

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    @property
    def element(self) -> Element:
        return self.value.element

    @property
    def kind(self) -> str:
        return self.value.element.kind

    @property
    def known(self) -> complex | None:
        """The Python number that every element is known to equal, or else None."""
        constant = mhlo.constant_value(self.value)
        return None if constant is None else constant.item()

    def like(self, other: _Term) -> Elements:
        if isinstance(other, Elements):
            return other
        scalar = _built(mhlo.constant(other, self.element))
        shape = self.value.shape
        return _built(mhlo.BroadcastInDim(scalar.value, shape, ())) if shape else scalar

    def apply(self, primitive: mhlo.Primitive, *others: _Term) -> Elements:
        return _built(primitive(self.value, *(self.like(other).value for other in others)))

    def compare(self, direction: str, other: _Term) -> Elements:
        return _built(mhlo.Compare(self.value, self.like(other).value, direction))

    def select(self, on_true: _Term, on_false: _Term) -> Elements:
        """Choose by this condition. At least one of the choices must be `Elements`."""
        model = on_true if isinstance(on_true, Elements) else on_false
        assert isinstance(model, Elements)
        choices = model.like(on_true).value, model.like(on_false).value
        return _built(mhlo.Select(self.value, *choices))

    def to(self, element: Element) -> Elements:
        return self if element is self.element else _built(mhlo.Convert(self.value, element))

    def widened(self) -> Elements:
        """16-bit floats as 32-bit ones, in which NumPy computes before it rounds once."""
        return self.to(F32) if self.kind == "f" and self.element.bits < 32 else self

    def bitcast(self, element: Element) -> Elements:
        return _built(mhlo.BitcastConvert(self.value, element))

    @property
    def bits(self) -> Elements:
        """The same bits as a signed integer."""
        return self.bitcast(integer(self.element.bits))

    @property
    def real(self) -> Elements:
        return self.apply(mhlo.REAL)

    @property
    def imag(self) -> Elements:
        return self.apply(mhlo.IMAG)

    def is_nan(self) -> Elements:
        return self.ne(self)

    def __neg__(self) -> Elements:
        return self.apply(mhlo.NEGATE)

    def __invert__(self) -> Elements:
        return self.apply(mhlo.NOT)

    def __abs__(self) -> Elements:
        return self if self.kind in "bu" else self.apply(mhlo.ABS)

    def __rshift__(self, count: _Term) -> Elements:
        is_signed = self.kind == "i"
        return self.apply(
            mhlo.SHIFT_RIGHT_ARITHMETIC if is_signed else mhlo.SHIFT_RIGHT_LOGICAL, count
        )

    __add__ = _binary(mhlo.ADD)
    __sub__ = _binary(mhlo.SUBTRACT)
    __mul__ = _binary(mhlo.MULTIPLY)
    __truediv__ = _binary(mhlo.DIVIDE)
    __mod__ = _binary(mhlo.REMAINDER)
    __and__ = _binary(mhlo.AND)
    __or__ = _binary(mhlo.OR)
    __xor__ = _binary(mhlo.XOR)
    __lshift__ = _binary(mhlo.SHIFT_LEFT)
    maximum = _binary(mhlo.MAXIMUM)
    minimum = _binary(mhlo.MINIMUM)
    __lt__ = _comparison("LT")
    __le__ = _comparison("LE")
    __gt__ = _comparison("GT")
    __ge__ = _comparison("GE")
    eq = _comparison("EQ")
    ne = _comparison("NE")


def reduce_values(
    terms: Sequence[Value],
    identities: Sequence[object],
    dimensions: Sequence[int],
    combine: Callable[..., Sequence[Elements]],
) -> Sequence[Value]:
    """An `mhlo.reduce`. `combine` takes one set of totals and then another."""
    build, elements = current_trace().build, [each.element for each in terms]
    inits = tuple(map(build, map(mhlo.constant, identities, elements)))
    body = build.region(
        [Tensor((), element) for element in elements] * 2,
        lambda *values: [each.value for each in combine(*map(Elements, values))],
    )
    return build.emit(mhlo.Reduce(tuple(terms), inits, tuple(sorted(dimensions)), body))
