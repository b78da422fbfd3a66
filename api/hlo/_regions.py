"""Python callables as regions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..ir.core import Block, Value, require
from ..ir.dialects import arith, mhlo, tensor
from ..ir.dialects.bases import Pointwise
from ..ir.rewrite import remove_dead_code
from ..ir.types import Tensor
from ..tracer.arrays.values import TracedArray, new_array
from ..tracer.context import current_trace
from ._building import fitted, several, value

Region = Callable[..., Any]
_SCALAR_OPS = (Pointwise, mhlo.Constant, tensor.FromElements, arith.FromIndex)


def region(function: Region, takes: Iterable[Tensor], gives: Iterable[Tensor] = ()) -> Block:
    """Trace a callable. Its results are fitted to `gives`, as far as they can be."""
    trace, expected = current_trace(), dict(enumerate(gives))

    def result(position: int, returned: Any) -> Value:
        if position not in expected:
            return value(returned)
        type = expected[position]
        return fitted(value(returned, type.element), enumerate(type.shape))

    def body(*arguments: Value) -> list[Value]:
        returned = function(*map(new_array, arguments))
        return [result(*each) for each in enumerate(() if returned is None else several(returned))]

    outside, observer = [*trace.build.enclosing, trace.build.block], trace.after_write

    def after_write(array: TracedArray, contents: Value) -> None:
        is_local = array.storage.home not in outside
        require(is_local, "a region cannot write to an array from outside it: return a new one")
        if observer:
            observer(array, contents)

    trace.after_write = after_write
    try:
        return trace.build.region(takes, body)
    finally:
        trace.after_write = observer


def scalar_region(function: Region, takes: Iterable[Value], gives: Iterable[Tensor] = ()) -> Block:
    """A reducer or a comparator, which takes one element of each of `takes`."""
    block = region(function, [each.tensor.with_shape(()) for each in takes], gives)
    remove_dead_code(block)
    for op in block.ops:
        require(
            isinstance(op, _SCALAR_OPS) and not any(each.shape for each in op.results),
            f"a region on elements can hold only elementwise ops on rank-0 values, not {op.name}",
        )
    return block


def reducer(function: Region, inputs: tuple[Value, ...]) -> Block:
    return scalar_region(function, inputs * 2, [each.tensor.with_shape(()) for each in inputs])
