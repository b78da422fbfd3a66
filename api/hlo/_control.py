"""Loops, branches, tuples and calls."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Sequence
from typing import Any

from ..ir.core import Value, Values, require, types_of
from ..ir.dialects import mhlo
from ..ir.dialects.flow import Branch
from ..ir.types import I32
from ._building import as_given, builder, emit, several, value
from ._regions import Region, region


@builder
def while_(operand: Any, cond: Region, body: Region) -> Value | Values:
    """`while cond(*carries): carries = body(*carries)`. Each carry keeps its shape and dtype."""
    inits = builtins.tuple(map(value, several(operand)))
    types = [each.tensor for each in inits]
    return as_given(
        operand, emit(mhlo.While(inits, region(cond, types), region(body, types, types)))
    )


def _branch(kind: type[Branch], selector: Value, branches: Sequence[Region]) -> Value | Values:
    require(branches, "needs a branch")
    returned = []

    def first() -> Any:
        returned.append(branches[0]())
        return returned[0]

    leading = region(first, ())
    types = [each.tensor for each in leading.results]
    regions = (leading, *(region(each, (), types) for each in branches[1:]))
    results = emit(kind(selector, regions, types_of(leading.results)))
    return as_given(returned[0], results) if results else ()


@builder
def if_(pred: Any, true_branch: Region, false_branch: Region) -> Value | Values:
    """The branches take no arguments, and give arrays of the same shapes and dtypes."""
    return _branch(mhlo.If, value(pred), [true_branch, false_branch])


@builder
def case(index: Any, branches: Sequence[Region]) -> Value | Values:
    """As `if_`, by an int32 index. One that is out of range chooses the last branch."""
    return _branch(mhlo.Case, value(index, I32), branches)


def tuple(*val: Any) -> builtins.tuple[Any, ...]:
    """A tuple is Python's own, and leaves no op behind."""
    return val


def get_tuple_element(operand: builtins.tuple[Any, ...], index: int) -> Any:
    """The index must be in range: it does not count from the end."""
    if not isinstance(operand, builtins.tuple):
        raise TypeError(f"expected a tuple, got {type(operand).__name__}")
    if not 0 <= operator.index(index) < len(operand):
        raise IndexError(f"index {index} is out of range for a tuple of {len(operand)}")
    return operand[index]


def call(callee: Region, *inputs: Any) -> Any:
    """A call is traced into its caller, so that it fuses with what is around it."""
    return callee(*inputs)
