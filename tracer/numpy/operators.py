"""Python's operators on traced values: each is a ufunc, or else Python's own arithmetic."""

from __future__ import annotations

import numpy as np

from ..arrays.types import Number
from ..arrays.values import Traced, TracedArray, TracedNumber, as_array, python_type_of
from .formulas import COMPARISONS
from .numbers import NUMBER_TYPES, arithmetic, comparison
from .registry import fall_back, method
from .ufuncs import call_ufunc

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
_FAST_POWERS: dict[object, np.ufunc] = {
    (int, 2): np.square,
    (int, -1): np.reciprocal,
    (float, 0.5): np.sqrt,
}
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


def _apply(ufunc: np.ufunc, left: object, right: object, **options: object) -> object:
    if ufunc is np.power and python_type_of(left) is np.ndarray and type(right) in (int, float):
        fast = _FAST_POWERS.get((type(right), right))
        if fast and as_array(left).dtype.kind in (_SQUARED if fast is np.square else "fc"):
            return call_ufunc(fast, left, **options)
    return call_ufunc(ufunc, left, right, **options)


def _define_binary(name: str, ufunc: np.ufunc) -> None:
    def binary(self: Traced, other: object, order: int) -> object:
        if name == "mul" and self.python_type is not np.ndarray and type(other) in (list, tuple):
            return NotImplemented  # Python then repeats the sequence.
        if _is_for_numpy(self, other):
            return _apply(ufunc, *(self, other)[::order])
        if (number := _plain_number(other)) is None or not isinstance(self, TracedNumber):
            return NotImplemented
        return arithmetic(name, *(self, number)[::order])

    def forward(self: Traced, other: object, modulus: object = None) -> object:
        if modulus is not None:
            return fall_back(pow, (self, other, modulus), {})
        return binary(self, other, 1)

    def in_place(self: TracedArray, other: object) -> object:
        if self.is_scalar or not _is_for_numpy(self, other):
            return NotImplemented
        return _apply(ufunc, self, other, out=(self,))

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
        if (number := _plain_number(other)) is None or not isinstance(self, TracedNumber):
            return NotImplemented
        return comparison(direction, self, number)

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
