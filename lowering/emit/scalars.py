"""An element in registers: one number, or two for a complex value. Either may be a vector."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.numbers import Number
from ...ir.types import Array, Element, complex_of
from ..analysis.accesses import part_count


class Complex(NamedTuple):
    real: Number
    imag: Number

    @property
    def element(self) -> Element:
        return complex_of(self.real.element)


Scalar: TypeAlias = Number | Complex


def parts(scalar: Scalar) -> tuple[Number, ...]:
    return scalar if isinstance(scalar, Complex) else (scalar,)


def from_parts(numbers: Iterable[Number]) -> Scalar:
    real, *imag = numbers
    return Complex(real, *imag) if imag else real


def real_number(scalar: Scalar) -> Number:
    assert isinstance(scalar, Number)
    return scalar


def complex_number(scalar: Scalar) -> Complex:
    assert isinstance(scalar, Complex)
    return scalar


def spread(scalar: Scalar, lanes: int | None) -> Scalar:
    return from_parts(part.spread(lanes) for part in parts(scalar))


def select(condition: Number, on_true: Scalar, on_false: Scalar) -> Scalar:
    return from_parts(map(condition.select, parts(on_true), parts(on_false)))


def constant(build: Builder, value: Array, element: Element) -> Scalar:
    pieces = (value.real, value.imag) if element.kind == "c" else (value,)
    return from_parts(Number.constant(build, piece, element.real) for piece in pieces)


def flatten(scalars: Iterable[Scalar]) -> Values:
    return tuple(part.value for scalar in scalars for part in parts(scalar))


def take(build: Builder, element: Element, values: Iterator[Value]) -> Scalar:
    """The next scalar from flattened values."""
    return from_parts(
        [Number(build, next(values), element.real) for _ in range(part_count(element))]
    )


def unflatten(build: Builder, like: Iterable[Scalar], values: Iterable[Value]) -> list[Scalar]:
    remaining = iter(values)
    return [take(build, scalar.element, remaining) for scalar in like]
