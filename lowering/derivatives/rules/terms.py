"""Tensors with Python's operators, in which the rules are written."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from ....ir.builder import Builder
from ....ir.core import Block, Op, Value
from ....ir.dialects import mhlo, tensor
from ....ir.dialects.bases import other_axes
from ....ir.sizes import Size, Sizes
from ....ir.types import I64, Element, Tensor
from .. import registry

Operand: TypeAlias = "Term | complex"
# A tangent or a cotangent. `t and t * x` builds nothing for one that is zero.
Linear: TypeAlias = "Term | None"
Share: TypeAlias = "Linear | Callable[[Term], Term]"
ARule = TypeVar("ARule", bound=Callable[..., "Share | Sequence[Share]"])


def _binary(primitive: mhlo.Primitive) -> Callable[[Term, Operand], Term]:
    return lambda self, other: self.apply(primitive, other)


def _reflected(primitive: mhlo.Primitive) -> Callable[[Term, complex], Term]:
    return lambda self, other: self.like(other).apply(primitive, self)


def _comparison(direction: str) -> Callable[[Term, Operand], Term]:
    return lambda self, other: self.make(
        mhlo.Compare(self.value, self.like(other).value, direction)
    )


class Maker:
    """Makes terms of values, and of the ops that it builds."""

    def __init__(self, build: Builder) -> None:
        self.build = build

    def __call__(self, source: Value | Op) -> Term:
        return Term(self, source if isinstance(source, Value) else self.build(source))

    def all(self, values: Iterable[Value]) -> list[Term]:
        return list(map(self, values))

    def emit(self, op: Op) -> list[Term]:
        return self.all(self.build.emit(op))

    def full(self, shape: Sizes, number: complex, element: Element) -> Term:
        return self(mhlo.constant(number, element)).broadcast(shape, ())

    def size(self, size: Size) -> Term:
        return self(tensor.size_value(self.build, size))

    def places(self, shape: Sizes, axis: int) -> Term:
        """Each element's index along an axis."""
        return self(mhlo.Iota(shape, I64, axis % len(shape)))

    def region(self, elements: Sequence[Element], body: Callable[..., Sequence[Term]]) -> Block:
        """A region on scalars."""
        types = [Tensor((), element) for element in elements]
        return self.build.region(types, lambda *xs: [y.value for y in body(*self.all(xs))])

    def combiner(self, element: Element, combine: Callable[[Term, Term], Term]) -> Block:
        return self.region([element] * 2, lambda old, new: [combine(old, new)])


class Term:
    """Nothing is promoted. A number or a rank-0 term takes the other operand's shape."""

    __slots__ = ("make", "value")

    def __init__(self, make: Maker, value: Value) -> None:
        self.make, self.value = make, value

    @property
    def shape(self) -> Sizes:
        return self.value.shape

    @property
    def rank(self) -> int:
        return len(self.value.shape)

    @property
    def element(self) -> Element:
        return self.value.element

    @property
    def is_complex(self) -> bool:
        return self.value.element.kind == "c"

    def like(self, other: Operand) -> Term:
        if isinstance(other, Term):
            return other if other.shape else other.broadcast(self.shape, ())
        return self.make.full(self.shape, other, self.element)

    def apply(self, primitive: mhlo.Primitive, *others: Operand) -> Term:
        return self.make(primitive(self.value, *(self.like(other).value for other in others)))

    def select(self, on_true: Operand, on_false: Operand) -> Term:
        """Choose by this condition. At least one of the choices must be a term."""
        model = on_true if isinstance(on_true, Term) else on_false
        assert isinstance(model, Term)
        choices = model.like(on_true).value, model.like(on_false).value
        return self.make(mhlo.Select(self.value, *choices))

    def to(self, element: Element) -> Term:
        return self if element is self.element else self.make(mhlo.Convert(self.value, element))

    @property
    def real(self) -> Term:
        return self.apply(mhlo.REAL) if self.is_complex else self

    @property
    def imag(self) -> Term:
        return self.apply(mhlo.IMAG)

    def conj(self) -> Term:
        return self.apply(mhlo.CONJ) if self.is_complex else self

    def exp(self) -> Term:
        return self.apply(mhlo.EXPONENTIAL)

    def log(self) -> Term:
        return self.apply(mhlo.LOG)

    def sqrt(self) -> Term:
        return self.apply(mhlo.SQRT)

    def or_one(self) -> Term:
        """With ones for its zeros, to divide by."""
        return self.eq(0).select(1, self)

    def broadcast(self, shape: Sizes, axes: Iterable[int]) -> Term:
        """`axes` says where its own go."""
        axes = tuple(axes)
        is_same = shape == self.shape and axes == tuple(range(self.rank))
        return self if is_same else self.make(mhlo.BroadcastInDim(self.value, shape, axes))

    def repeated(self, shape: Sizes, *added: int) -> Term:
        """Broadcast along the axes of the shape that it lacks."""
        return self.broadcast(shape, other_axes(len(shape), [k % len(shape) for k in added]))

    def reshape(self, shape: Sizes) -> Term:
        return self if shape == self.shape else self.make(mhlo.Reshape(self.value, shape))

    def cast(self, shape: Sizes) -> Term:
        return self if shape == self.shape else self.make(tensor.Cast(self.value, shape))

    def transpose(self, order: Iterable[int]) -> Term:
        order = tuple(order)
        is_same = order == tuple(range(self.rank))
        return self if is_same else self.make(mhlo.Transpose(self.value, order))

    def resized(self, axis: int, size: Size) -> Sizes:
        """Its shape, with another size on one axis."""
        return tuple(size if k == axis % self.rank else n for k, n in enumerate(self.shape))

    def part(self, axis: int, first: Size, count: Size) -> Term:
        offsets = tuple(first if k == axis % self.rank else 0 for k in range(self.rank))
        if (first, count) == (0, self.shape[axis]):
            return self
        box = offsets, self.resized(axis, count), (1,) * self.rank
        return self.make(tensor.ExtractSlice(self.value, *box))

    def padded(self, axis: int, low: Size, high: Size, filler: Operand = 0) -> Term:
        """A negative amount removes elements."""
        if (low, high) == (0, 0):
            return self
        filler = filler if isinstance(filler, Term) else self.make.full((), filler, self.element)
        lows, highs, gaps = (
            tuple(amount if k == axis % self.rank else 0 for k in range(self.rank))
            for amount in (low, high, 0)
        )
        return self.make(mhlo.Pad(self.value, filler.value, lows, highs, gaps))

    def shifted(self, axis: int, steps: int, filler: Operand = 0) -> Term:
        """Moved towards the end of an axis."""
        return self.padded(axis, steps, -steps, filler)

    def reduce(self, axes: Iterable[int], start: complex, combine: Callable[..., Term]) -> Term:
        dimensions = tuple(sorted(axis % self.rank for axis in axes))
        if not dimensions:
            return self
        init, body = (
            self.make.full((), start, self.element),
            self.make.combiner(self.element, combine),
        )
        return self.make(mhlo.Reduce((self.value,), (init.value,), dimensions, body))

    def sum(self, *axes: int) -> Term:
        return self.reduce(axes, 0, operator.add)

    @property
    def T(self) -> Term:
        """Each matrix transposed."""
        return self.transpose((*range(self.rank - 2), self.rank - 1, self.rank - 2))

    @property
    def H(self) -> Term:
        return self.T.conj()

    def __matmul__(self, other: Term) -> Term:
        batch = tuple(range(self.rank - 2))
        other = other.cast((*self.shape[:-2], self.shape[-1], other.shape[-1]))
        axes = (self.rank - 1,), (self.rank - 2,), batch, batch
        return self.make(mhlo.DotGeneral(self.value, other.value, *axes))

    def __neg__(self) -> Term:
        return self.apply(mhlo.NEGATE)

    def __invert__(self) -> Term:
        return self.apply(mhlo.NOT)

    def __abs__(self) -> Term:
        return self.apply(mhlo.ABS)

    __add__ = _binary(mhlo.ADD)
    __sub__ = _binary(mhlo.SUBTRACT)
    __mul__ = _binary(mhlo.MULTIPLY)
    __truediv__ = _binary(mhlo.DIVIDE)
    __pow__ = _binary(mhlo.POWER)
    __and__ = _binary(mhlo.AND)
    __or__ = _binary(mhlo.OR)
    maximum = _binary(mhlo.MAXIMUM)
    minimum = _binary(mhlo.MINIMUM)
    __radd__ = _reflected(mhlo.ADD)
    __rsub__ = _reflected(mhlo.SUBTRACT)
    __rmul__ = _reflected(mhlo.MULTIPLY)
    __rtruediv__ = _reflected(mhlo.DIVIDE)
    __lt__ = _comparison("LT")
    __le__ = _comparison("LE")
    __gt__ = _comparison("GT")
    __ge__ = _comparison("GE")
    eq = _comparison("EQ")
    ne = _comparison("NE")


def plus(*terms: Linear) -> Linear:
    given = [term for term in terms if term]
    return functools.reduce(operator.add, given) if given else None


def minus(left: Linear, right: Linear) -> Linear:
    return left - right if left and right else left or (right and -right)


def _unwrapped(make: Maker, shares: Share | Sequence[Share]) -> list[registry.Contribution]:
    def unwrap(share: Share) -> registry.Contribution:
        if share is None or isinstance(share, Term):
            return share.value if share else None
        return lambda total: share(make(total)).value

    return list(map(unwrap, shares if isinstance(shares, Sequence) else [shares]))


def linearizes(*keys: registry.Key) -> Callable[[ARule], ARule]:
    """As in the registry, for `rule(op, make, *tangents)` on terms."""

    def register(rule: ARule) -> ARule:
        @registry.linearizes(*keys)
        def on_values(op: Op, build: Builder, *tangents: Value | None) -> list[Value | None]:
            make = Maker(build)
            found = _unwrapped(make, rule(op, make, *(t and make(t) for t in tangents)))
            found += [None] * (len(op.results) - len(found))
            return [each if isinstance(each, Value) else None for each in found]

        return rule

    return register


def transposes(*keys: registry.Key) -> Callable[[ARule], ARule]:
    """As in the registry, for `rule(op, make, is_linear, *cotangents)` on terms."""

    def register(rule: ARule) -> ARule:
        @registry.transposes(*keys)
        def on_values(
            op: Op, build: Builder, is_linear: Sequence[bool], *cotangents: Value | None
        ) -> list[registry.Contribution]:
            make = Maker(build)
            shares = rule(op, make, is_linear, *(c and make(c) for c in cotangents))
            found = _unwrapped(make, shares)
            return found + [None] * (len(op.operands) - len(found))

        return rule

    return register


def is_linear_op(*keys: registry.Key) -> None:
    """Register ops that are linear in all their inexact operands together."""

    @registry.linearizes(*keys)
    def same_op(op: Op, build: Builder, *tangents: Value | None) -> Sequence[Value]:
        given = iter(
            registry.or_zeros(build, tangent, x) if registry.is_inexact(x) else x
            for x, tangent in zip(op.operands, tangents, strict=True)
        )
        return build.emit(op.rebuilt(lambda _: next(given), {}, lambda same: same))
