"""What one call did, and whether two calls did the same."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ..ir.core import VerifyError
from ..ir.types import Array
from ..tracer.errors import TraceError
from ._memory import arrays_in, clone, parts

_NUMBERS = (np.ndarray, np.generic, int, float, complex)


class Mismatch(AssertionError):
    """A compiled function did not do what NumPy or JAX does.

    From `check`, it has `stage`, the first that differs, and `script`, which repeats the failure.
    """

    __module__ = "stridewise.testing"
    stage: str
    script: str


@dataclass
class Outcome:
    """A call's result or its exception, and its arguments afterwards."""

    arguments: Sequence[Any]
    result: Any = None
    error: Exception | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: Sequence[Any]) -> Outcome:
        """The function is given copies. A refusal to compile is no outcome, and is raised."""
        arguments = clone(arguments)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return cls(arguments, function(*arguments))
        except TraceError:
            raise
        except Exception as error:
            return cls(arguments, error=error)

    def __str__(self) -> str:
        return f"raised {self.error!r}" if self.error else "returned"

    def sharing(self) -> list[list[int]]:
        """For each array in the result, the arrays among the arguments that it is a view of."""
        given = list(enumerate(arrays_in(self.arguments)))
        return [[k for k, x in given if np.shares_memory(x, y)] for y in _returned(self.result)]


def _returned(result: Any) -> list[Array]:
    if isinstance(result, tuple | list | dict):
        return [array for part in (parts(result) or {}).values() for array in _returned(part)]
    return [result] if isinstance(result, np.ndarray) else []


def _require(condition: object, label: str, actual: object, expected: object) -> None:
    if not condition:
        raise Mismatch(f"{label}: got {actual}, expected {expected}")


@dataclass(frozen=True)
class Comparison:
    """Floats may differ by `ulps` units in the last place of the larger of their size and `scale`.

    NaNs, infinities and integers must be equal, and with no tolerance so must the signs of zeros.
    """

    ulps: float = 0
    scale: Any = 0.0
    memory_order: bool = True

    def outcomes(self, actual: Outcome, expected: Outcome) -> None:
        if actual.error or expected.error:
            _require(_is_alike(actual.error, expected.error), "the call", actual, expected)
        else:
            self.objects(actual.result, expected.result, "result")
            ours, theirs = actual.sharing(), expected.sharing()
            _require(ours == theirs, "the arguments that each result is a view of", ours, theirs)
        for k, pair in enumerate(zip(actual.arguments, expected.arguments, strict=True)):
            self.objects(*pair, f"argument {k} afterwards")

    def objects(self, actual: Any, expected: Any, label: str, seen: tuple[int, ...] = ()) -> None:
        _require(type(actual) is type(expected), f"{label}, type", type(actual), type(expected))
        ours, theirs = parts(actual), parts(expected)
        if ours is not None and theirs is not None:
            _require(ours.keys() == theirs.keys(), f"{label}, items", list(ours), list(theirs))
            for key in theirs if id(expected) not in seen else ():
                self.objects(ours[key], theirs[key], label + key, (*seen, id(expected)))
        elif isinstance(expected, _NUMBERS):
            self.values(actual, expected, label)
            if self.memory_order and isinstance(expected, np.ndarray):
                orders = _memory_order(actual), _memory_order(expected)
                _require(orders[0] == orders[1], f"{label}, memory order", *orders)
        elif _has_equality(type(expected)) or isinstance(expected, type):
            _require(actual == expected, label, repr(actual), repr(expected))

    def values(self, actual: Any, expected: Any, label: str) -> None:
        ours, theirs = np.asarray(actual), np.asarray(expected)
        _require(ours.dtype == theirs.dtype, f"{label}, dtype", ours.dtype, theirs.dtype)
        ours, theirs = _native(ours), _native(theirs)
        _require(ours.shape == theirs.shape, f"{label}, shape", ours.shape, theirs.shape)
        if theirs.dtype.names is not None:
            for name in theirs.dtype.names:
                self.values(ours[name], theirs[name], f"{label}[{name!r}]")
            return
        agree = self._agree(ours, theirs)
        if not agree.all():
            first = tuple(np.argwhere(~agree)[0].tolist())
            where = f" at {list(first)} ({(~agree).sum()} of {agree.size} differ)" if first else ""
            _require(False, label + where, ours[first], theirs[first])

    @np.errstate(all="ignore")
    def _agree(self, actual: Array, expected: Array) -> Array:
        agree = np.asarray(actual == expected)
        if expected.dtype.kind in "mM":
            return np.asarray(agree | np.isnat(actual) & np.isnat(expected))
        if not is_inexact(expected.dtype):
            return agree
        info, wide = ml_dtypes.finfo(expected.dtype), np.promote_types(expected.dtype, np.float64)
        actual, expected = actual.astype(wide), expected.astype(wide)
        unit = np.maximum(abs(expected), self.scale) * float(info.eps)
        allowed = self.ulps * np.maximum(unit, float(info.smallest_subnormal))
        agree = agree | (abs(actual - expected) <= allowed) & np.isfinite(expected)
        if wide.kind == "f" and not self.ulps:
            agree &= np.signbit(actual) == np.signbit(expected)
        return np.asarray(agree | np.isnan(actual) & np.isnan(expected))


def _has_equality(kind: Any) -> bool:
    return kind.__eq__ is not object.__eq__


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype == ml_dtypes.bfloat16


def _native(value: Any) -> Array:
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _memory_order(array: Array) -> list[int]:
    moving = [axis for axis in range(array.ndim) if array.size and array.shape[axis] > 1]
    return sorted(moving, key=lambda axis: -abs(array.strides[axis]))


def _is_alike(actual: Exception | None, expected: Exception | None) -> bool:
    """NumPy's private classes count as their public bases. A fault in the IR matches nothing."""

    def is_public(kind: type) -> bool:
        homes = (builtins, np.exceptions, np.linalg)
        is_numpys = kind.__module__.partition(".")[0] == "numpy"
        return not is_numpys or any(hasattr(home, kind.__name__) for home in homes)

    public = next(filter(is_public, type(expected).__mro__))
    return isinstance(actual, public) and not isinstance(actual, VerifyError)
