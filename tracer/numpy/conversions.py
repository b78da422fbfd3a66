"""Where Python wants a plain value of a traced one: guard on it, keep it traced, or refuse."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn, SupportsFloat, SupportsInt

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import product, symbols_in
from ...ir.types import BOOL, C128, F64, I64, Array
from ..arrays.arguments import require_equal
from ..arrays.declining import Unsupported
from ..arrays.elements import Elements
from ..arrays.promotion import checked_conversion
from ..arrays.types import (
    DTypeLike,
    Number,
)
from ..arrays.values import Traced, TracedArray, TracedNumber, as_size, python_int
from ..context import current_trace
from ..errors import refusal
from .registry import method


def only_element(array: TracedArray, message: str) -> Value:
    require_equal(product(array.sizes), 1, message)
    return array.without_axes(range(array.ndim)).read()


def truth(x: object) -> bool | Value:
    """`bool(x)` if that is known when a call begins, and otherwise a `tensor<i1>`."""
    if not isinstance(x, TracedArray | TracedNumber):
        return bool(x)
    message = (
        "The truth value of an array that does not have exactly one element is ambiguous. "
        "Use a.any() or a.all()"
    )
    value = only_element(x, message) if isinstance(x, TracedArray) and x.sizes else x.read()
    condition = value if value.element is BOOL else Elements(value).ne(0).value
    known = _decided(condition)
    return condition if known is None else known


def _decided(condition: Value) -> bool | None:
    match condition.producer:
        case mhlo.Constant(value=constant):
            return bool(constant)
        case mhlo.Compare(lhs=lhs, rhs=rhs, direction=direction):
            left, right = tensor.known_size(lhs), tensor.known_size(rhs)
            facts = current_trace().facts
            if left is not None and right is not None:
                is_steady = facts.counters.isdisjoint(symbols_in(left - right))
                return facts.decide(left, direction, right) if is_steady else None
        case mhlo.Elementwise(primitive=mhlo.NOT, inputs=(operand,)):
            known = _decided(operand)
            return None if known is None else not known
    return None


def to_bool(x: object) -> bool | TracedNumber:
    condition = truth(x)
    return condition if isinstance(condition, bool) else TracedNumber(bool, condition)


def _scalar(x: Traced, name: str) -> Elements:
    number = Elements(x.read())
    if number.value.shape:
        raise Unsupported(f"{name}() of an array that has axes")
    if number.kind == "c" and name != "complex":
        raise Unsupported(f"{name}() of a complex number")
    return number


def to_int(x: SupportsInt | Traced) -> int | TracedNumber:
    if not isinstance(x, Traced):
        return int(x)
    number = _scalar(x, "int")
    if number.kind in "bi" or (number.kind == "u" and number.element.bits < 64):
        return python_int(as_size(TracedNumber(bool, number.value) if number.kind == "b" else x))
    return TracedNumber(int, checked_conversion(x, I64))


def to_float(x: SupportsFloat) -> float | TracedNumber:
    if not isinstance(x, Traced):
        return float(x)
    return TracedNumber(float, _scalar(x, "float").to(F64).value)


def to_complex(x: complex | Traced) -> Number:
    if not isinstance(x, Traced):
        return complex(x)
    return TracedNumber(complex, _scalar(x, "complex").to(C128).value)


def to_python(x: Traced) -> Number:
    """What `item` gives for a scalar."""
    conversions = {"b": to_bool, "f": to_float, "c": to_complex}
    return conversions[x.element.kind](x) if x.element.kind in conversions else to_int(x)


def _refuse(use: str, advice: str) -> NoReturn:
    raise refusal(f"{use} needs a value that is known only at run time", advice)


def concrete(x: Traced, use: str) -> complex:
    """The Python number that a traced scalar is in every call that this version serves."""
    number = _scalar(x, "complex")
    known = _decided(number.value) if number.kind == "b" else number.known
    if known is None and number.kind in "iu":
        known = current_trace().facts.concrete(as_size(x))
    if known is None:
        _refuse(use, "Compute with NumPy's functions instead, or do this outside the function.")
    return known


@method("__bool__", of=Traced)
def _bool(x: Traced) -> bool:
    condition = truth(x)
    if not isinstance(condition, bool):
        _refuse(
            "this condition",
            "Use np.where or sw.cond, or define the function where its source can be read.",
        )
    return condition


@method("__index__", of=Traced)
def _index(x: Traced) -> int:
    as_size(x)
    return int(concrete(x, "using this integer here").real)


def _converter(kind: type) -> Callable[[Traced], object]:
    def convert(x: Traced) -> object:
        _scalar(x, kind.__name__)
        return kind(concrete(x, f"{kind.__name__}()"))

    return convert


for _kind in (int, float, complex):
    method(f"__{_kind.__name__}__", of=Traced)(_converter(_kind))


def _plain(x: Traced, use: str) -> object:
    if x.python_type in (np.ndarray, list, tuple):
        x.owner  # noqa: B018  (refuses a value that has outlived its trace)
        _refuse(use, "Keep to NumPy's functions, or do this outside the function.")
    return x.python_type(concrete(x, use))


def _hash(x: Traced) -> int:
    if x.python_type is np.ndarray:
        raise TypeError("unhashable type: 'numpy.ndarray'")
    return hash(_plain(x, "a dict key or set member"))


for _class in (TracedArray, TracedNumber):
    method("__hash__", of=_class)(_hash)
    method("__repr__", of=_class)(lambda x: repr(_plain(x, "making text")))
    method("__str__", of=_class)(lambda x: str(_plain(x, "making text")))
    method("__format__", of=_class)(lambda x, spec: format(_plain(x, "making text"), spec))


@method("__array__", of=Traced)
def _array(x: Traced, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
    return np.array(_plain(x, "converting to an ndarray that is not traced"), dtype)
