"""NumPy 2's promotion, in which a Python number takes the type of the array that it meets."""

from __future__ import annotations

from typing import TypeGuard

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.types import F64, I64, Element
from ..context import current_trace
from .declining import Unsupported, decline_lossy
from .elements import Elements
from .types import Casting, DType, Number, Operand, Scalar
from .values import (
    Traced,
    TracedArray,
    TracedNumber,
    as_array,
    as_size,
    compilable,
    new_array,
    python_type_of,
)


def is_weak(operand: object) -> TypeGuard[Number]:
    """Whether this is a Python int, float or complex, which adapts to the other operand."""
    return python_type_of(operand) in (int, float, complex)


def as_operand(operand: Operand) -> Scalar:
    """A Python number as it is, and anything else as a traced array."""
    return operand if is_weak(operand) or isinstance(operand, TracedArray) else as_array(operand)


def result_dtype(*operands: Operand) -> DType:
    """`np.result_type`, on operands that may be traced."""
    return np.result_type(*map(example_of, map(as_operand, operands)))


def example_of(operand: Scalar | DType) -> complex | DType:
    """Something that NumPy promotes as it would a traced value."""
    if isinstance(operand, TracedNumber):
        zero: complex = operand.python_type()
        return zero
    return operand.element.dtype if isinstance(operand, Traced) else operand


def cast_operand(operand: Operand, dtype: DType) -> TracedArray:
    """An operand to read as `dtype`. A Python number is converted now, and must fit."""
    if not is_weak(operand):
        return operand if isinstance(operand, TracedArray) else as_array(operand)
    if not isinstance(operand, Traced):
        return as_array(np.array(operand, dtype))
    return new_array(checked_conversion(operand, compilable(dtype)))


def converted(given: Operand, dtype: DType) -> TracedArray:
    """An argument as an ndarray of a dtype, which a Python number must fit."""
    return as_array(cast_operand(given, dtype)).astype(dtype, copy=False)


def checked_conversion(scalar: Traced, element: Element) -> Value:
    """What storing a Python number in an array does."""
    number, trace = Elements(scalar.read()), current_trace()
    decline_lossy(number.element, element)
    if element.kind in "fc":
        return number.to(F64 if number.kind == "i" else number.element).to(element).value
    if element.kind == "b" or number.kind == "b" or number.element is element:
        return number.to(element).value
    limits, name = np.iinfo(element.dtype), element.dtype.name
    if number.kind == "f":
        wide = number.to(F64)
        trace.check((~wide.is_nan()).value, ValueError, "cannot convert float NaN to integer")
        above = wide >= limits.min if element is I64 else wide > limits.min - 1
        fits = above & (wide < float(limits.max + 1))
        trace.check(fits.value, OverflowError, f"float out of bounds for {name}")
        return number.to(element).value
    if number.kind == "u" and number.element.bits == 64:
        trace.check((number <= limits.max).value, OverflowError, f"integer too large for {name}")
        return number.to(element).value
    size, message = as_size(scalar), f"Python integer {{}} out of bounds for {name}"
    trace.require(size, "GE", limits.min, OverflowError, message, size)
    trace.require(min(limits.max, 2**63 - 1), "GE", size, OverflowError, message, size)
    return trace.build(mhlo.Convert(number.value, element))


def check_cast(source: DType, target: DType, casting: Casting) -> None:
    if not np.can_cast(source, target, casting):
        raise Unsupported(f"a cast from {source} to {target} by the rule {casting!r}")
