"""Python's operators on traced values: each is a ufunc, or else Python's own arithmetic."""

from __future__ import annotations

import numbers
from collections import deque
from typing import cast

import numpy as np

from ..arrays.broadcasting import select, write_out
from ..arrays.declining import Unsupported, assume_size
from ..arrays.promotion import as_operand
from ..arrays.types import (
    Number,
    Operand,
    Out,
)
from ..arrays.values import Traced, TracedArray, TracedNumber, as_array, as_size, python_type_of
from ..context import current_trace
from ..errors import unmodelled
from .formulas import COMPARISONS
from .numbers import NUMBER_TYPES, arithmetic, comparison
from .registry import fall_back, method
from .ufuncs import apply, call_ufunc, scalar_power

_BINARY: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "matmul": np.matmul,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
# `array ** exponent` is one of these ufuncs, for an exponent of exactly this type and value.
_FAST_POWERS: dict[tuple[type, float], np.ufunc] = {
    (int, 2): np.square,
    (int, -1): np.reciprocal,
    (float, 0.5): np.sqrt,
}
_REPEATED = (list, tuple, str, bytes, deque)
# The kinds that `** 2` squares, which depend on NumPy's version.
_SQUARED = "biufc" if (np.ones(1, bool) ** 2).dtype == np.int8 else "iufc"


def _is_for_numpy(x: Traced, other: object) -> bool:
    """Whether NumPy would carry out an operator between these, and not leave it to `other`."""
    kind = python_type_of(other)
    if issubclass(kind, np.ndarray | np.generic):
        return True
    return isinstance(x, TracedArray) and issubclass(
        kind, int | float | complex | list | tuple | range
    )


def _plain_number(other: object) -> Number | None:
    """A Python number, without any subclass such as an IntEnum. None for anything else."""
    if isinstance(other, TracedNumber):
        return other
    return next((kind(other) for kind in NUMBER_TYPES if issubclass(type(other), kind)), None)


def _left_to(other: object, x: Traced) -> object:
    """`NotImplemented` if Python then asks one of the tracer's own objects, and else a break."""
    if type(other).__module__.startswith("stridewise.") and not isinstance(other, Traced):
        return NotImplemented
    names = f"{x.python_type.__name__} and {python_type_of(other).__name__}"
    if python_type_of(other).__module__ != "builtins":
        raise unmodelled(f"an operator between {names} cannot be compiled")
    if isinstance(x, TracedArray):
        raise Unsupported(f"an operator between {names}")
    raise TypeError(f"unsupported operand types: {names}")


def _apply(ufunc: np.ufunc, left: Operand, right: Operand, out: Out = None) -> object:
    kinds = python_type_of(left), python_type_of(right)
    if ufunc is np.power and all(issubclass(x, int | float | np.number) for x in kinds):
        return scalar_power(as_operand(left), as_operand(right))
    is_array = ufunc is np.power and kinds[0] is np.ndarray
    if is_array and (result := _fast_power(as_array(left), right, out)) is not None:
        return result
    return call_ufunc(ufunc, left, right, out=out)


def _fast_power(base: TracedArray, exponent: Operand, out: Out) -> TracedArray | None:
    """`base ** exponent` if NumPy may call another ufunc for it, which it does for some numbers."""
    facts, shortcuts = current_trace().facts, []
    for (kind, value), ufunc in _FAST_POWERS.items():
        applies = base.dtype.kind in (_SQUARED if ufunc is np.square else "fc")
        if not applies or python_type_of(exponent) is not kind:
            continue
        if not isinstance(exponent, TracedNumber):
            is_equal: bool | None = exponent == value
        else:
            is_equal = facts.equal(as_size(exponent), int(value)) if kind is int else None
        if is_equal:
            return apply(ufunc, base, out=out)
        if is_equal is None and base.dtype.kind == "b":
            assume_size(as_size(exponent), "NE", 2, "a square of bools, which is int8,")
        elif is_equal is None and (base.dtype.kind == "c" or base.itemsize == 2):
            shortcuts.append((value, ufunc))  # The other loops of `power` take them too.
    if not shortcuts:
        return None
    result = apply(np.power, base, as_operand(exponent))
    for value, ufunc in shortcuts:
        result = select(as_array(exponent) == value, apply(ufunc, base), result)
    return write_out(result.unboxed(), out)


def _define_binary(name: str, ufunc: np.ufunc) -> None:
    def binary(self: Traced, other: object, order: int) -> object:
        if (
            name == "mul"
            and self.python_type is not np.ndarray
            and python_type_of(other) in _REPEATED
        ):
            return NotImplemented  # Python then repeats the sequence.
        if _is_for_numpy(self, other):
            left, right = (self, cast(Operand, other))[::order]
            return _apply(ufunc, left, right)
        if (number := _plain_number(other)) is None or not isinstance(self, TracedNumber):
            return _left_to(other, self)
        result = arithmetic(name, *(self, number)[::order])
        return _left_to(number, self) if result is NotImplemented else result

    def forward(self: Traced, other: object, modulus: object = None) -> object:
        if modulus is not None:
            return fall_back(pow, (self, other, modulus), {})
        return binary(self, other, 1)

    def in_place(self: TracedArray, other: object) -> object:
        if self.is_scalar or not _is_for_numpy(self, other):
            return NotImplemented
        return _apply(ufunc, self, cast(Operand, other), self)

    stem = name.rstrip("_")
    for kind in (TracedArray, TracedNumber):
        method(f"__{stem}__", of=kind)(forward)
        method(f"__r{stem}__", of=kind)(lambda self, other: binary(self, other, -1))
    method(f"__i{stem}__")(in_place)


def _define_comparison(ufunc: np.ufunc, direction: str) -> None:
    def compare(self: Traced, other: object) -> object:
        if _is_for_numpy(self, other):
            return call_ufunc(ufunc, self, other)
        is_unlike = other is None or type(other) is str
        if isinstance(self, TracedArray) and direction in ("EQ", "NE") and is_unlike:
            return call_ufunc(ufunc, self, np.nan)
        if (number := _plain_number(other)) is not None and isinstance(self, TracedNumber):
            result = comparison(direction, self, number)
            return _left_to(number, self) if result is NotImplemented else result
        is_plain = isinstance(self, TracedNumber) and not isinstance(other, numbers.Number)
        return NotImplemented if is_plain and direction in ("EQ", "NE") else _left_to(other, self)

    for kind in (TracedArray, TracedNumber):
        method(f"__{direction.lower()}__", of=kind)(compare)


def _define_unary(name: str, ufunc: np.ufunc) -> None:
    method(f"__{name}__")(lambda self: call_ufunc(ufunc, self))


for _name, _ufunc in _BINARY.items():
    _define_binary(_name, _ufunc)
for _name, _ufunc in _UNARY.items():
    _define_unary(_name, _ufunc)
for _ufunc, _direction in COMPARISONS.items():
    _define_comparison(_ufunc, _direction)
