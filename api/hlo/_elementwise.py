"""Ops that work element by element."""

from __future__ import annotations

import keyword
import operator
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from ..ir.core import Value, require
from ..ir.dialects import mhlo
from ._building import alike, builder, element, fitted, one, peers, value

_COMPARE_TYPES = {"b": "UNSIGNED", "u": "UNSIGNED", "i": "SIGNED", "f": "FLOAT", "c": "FLOAT"}


def _elementwise(primitive: mhlo.Primitive) -> Callable[..., Any]:
    def function(*operands: Any) -> Value:
        return one(primitive(*alike(peers(*operands))))

    name = primitive.name.partition(".")[2]
    function.__name__ = function.__qualname__ = name + "_" * keyword.iskeyword(name)
    function.__doc__ = f"`{primitive.name}`, of {primitive.arity} operand(s) of one type."
    return builder(function)


FUNCTIONS = {each.__name__: each for each in map(_elementwise, mhlo.PRIMITIVES.values())}


@builder
def compare(
    lhs: Any, rhs: Any, comparison_direction: str, compare_type: str | None = None
) -> Value:
    """The direction is "EQ", "NE", "LT", "LE", "GT" or "GE". Floats may ask for "TOTALORDER"."""
    lhs, rhs = alike(peers(lhs, rhs))
    fitting = (None, "TOTALORDER", _COMPARE_TYPES[lhs.element.kind])
    require(compare_type in fitting, f"{compare_type} does not compare {lhs.element}")
    return one(mhlo.Compare(lhs, rhs, comparison_direction, compare_type == "TOTALORDER"))


@builder
def select(pred: Any, on_true: Any, on_false: Any) -> Value:
    """`pred` has rank 0 or the others' shape."""
    return one(mhlo.Select(*alike([value(pred), *peers(on_true, on_false)])))


@builder
def clamp(min: Any, operand: Any, max: Any) -> Value:
    """Each bound has rank 0 or the operand's shape."""
    return one(mhlo.Clamp(*alike(peers(min, operand, max))))


@builder
def convert(operand: Any, dtype: DTypeLike) -> Value:
    """A float that does not fit an integer type saturates, and NaN becomes 0."""
    return one(mhlo.Convert(value(operand), element(dtype)))


@builder
def bitcast_convert(operand: Any, dtype: DTypeLike) -> Value:
    """Between types of different widths, the narrower side has one more axis, the last."""
    source, target = value(operand), element(dtype)
    if target.bits > source.element.bits:
        source = fitted(source, [(len(source.shape) - 1, target.bits // source.element.bits)])
    return one(mhlo.BitcastConvert(source, target))


@builder
def reduce_precision(operand: Any, exponent_bits: int, mantissa_bits: int) -> Value:
    """Round as a float with fewer bits would."""
    bits = operator.index(exponent_bits), operator.index(mantissa_bits)
    return one(mhlo.ReducePrecision(value(operand), *bits))
