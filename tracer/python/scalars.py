"""Numbers that come from several places: the type that holds them all, and conversion to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.types import BOOL, element_of
from ..arrays.values import Traced, TracedNumber, compilable, new_result
from ..capture import Opaque
from ..capture.kinds import is_stand_in
from ..context import current_trace
from ..errors import refusal
from .compound import Compound

PYTHON_NUMBERS = (bool, int, float, complex)


def type_of(thing: object) -> type:
    """The type that the undecorated function would see."""
    kind = type(thing)
    return getattr(thing, "python_type", kind) if is_stand_in(kind) else kind


def is_number(thing: object) -> bool:
    if issubclass(type(thing), Opaque | Compound):  # A timedelta64 is one of NumPy's integers.
        return False
    kind = type_of(thing)
    return kind in PYTHON_NUMBERS or issubclass(kind, np.number | np.bool_)


def is_boolean(kind: type) -> bool:
    return kind in (bool, np.bool_)


def common_type(kinds: Sequence[type], known: Sequence[Any] = ()) -> type:
    """NumPy's promotion, but wide enough for the Python ints among the `known` values."""
    if all(kind in PYTHON_NUMBERS for kind in kinds):
        return max(kinds, key=PYTHON_NUMBERS.index)
    dtype = np.result_type(*(kind() if kind in PYTHON_NUMBERS else kind for kind in set(kinds)))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if any(type(each) is int and not limits.min <= each <= limits.max for each in known):
            return np.int64
    return dtype.type


def converted(number: Any, kind: type) -> Value:
    trace, element = current_trace(), compilable(np.dtype(kind))
    if not isinstance(number, Traced):
        try:
            with np.errstate(over="ignore"):
                return trace.build(mhlo.Constant(np.array(number, element.dtype)))
        except OverflowError:
            raise refusal(
                f"{number} changes at run time, and does not fit in {element.dtype}",
                "Use a float, or a NumPy integer that is wide enough.",
            ) from None
    value = number.read()
    return value if value.element is element else trace.build(mhlo.Convert(value, element))


def number_of(value: Value, kind: type) -> Any:
    return TracedNumber(kind, value) if kind in PYTHON_NUMBERS else new_result(value)


def constant(number: bool | int) -> Value:
    return current_trace().build(mhlo.constant(number, element_of(type(number))))


def as_value(truth: bool | Value) -> Value:
    return truth if isinstance(truth, Value) else constant(truth)


def equals(integer: Any, number: int) -> bool | Value:
    if not isinstance(integer, Traced):
        return bool(integer == number)
    return current_trace().build(mhlo.Compare(integer.read(), constant(number), "EQ"))


def both(one: bool | Value, other: bool | Value) -> bool | Value:
    if isinstance(one, Value) and isinstance(other, Value):
        return current_trace().build(mhlo.AND(one, other))
    return one and other if isinstance(one, bool) else other and one


def negated(truth: bool | Value) -> bool | Value:
    return current_trace().build(mhlo.NOT(truth)) if isinstance(truth, Value) else not truth


def python_bool(truth: bool | Value) -> Any:
    assert isinstance(truth, bool) or truth.element is BOOL
    return TracedNumber(bool, truth) if isinstance(truth, Value) else truth
