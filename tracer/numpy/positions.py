"""`argmax` and `argmin`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import ceildiv, estimate, minimum
from ...ir.types import I64, dense_strides
from ..arrays.values import TracedArray, as_array, copy_of, new_array, new_result
from ..context import current_trace
from .broadcasting import read_as
from .elements import Elements
from .orders import result_order
from .reductions import UNSET, arranged, better, delivered, extreme, reduce_values, reduced_axes
from .registry import implements, method

# A long vector is searched in blocks of this many, if it has at least a few.
SEARCH_BLOCK, FEWEST_BLOCKS = 256, 4
_DIRECTIONS = {"argmax": "GT", "argmin": "LT"}


def _keep_better(
    direction: str, x: Elements, i: Elements, y: Elements, j: Elements
) -> list[Elements]:
    """NaN is best, and the earlier index breaks a tie, so the arguments' order does not matter."""
    is_better, is_tied = x.compare(direction, y), x.eq(y)
    if x.kind in "fc":
        is_better = is_better | (x.is_nan() & ~y.is_nan())
        is_tied = is_tied | (x.is_nan() & y.is_nan())
    keeps = is_better | (is_tied & (i < j))
    return [keeps.select(x, y), keeps.select(i, j)]


def _search(name: str, values: Value, positions: Value, axes: Sequence[int]) -> Value:
    neutrals = [extreme(values.element, name == "argmax"), 2**63 - 1]
    keep = functools.partial(_keep_better, _DIRECTIONS[name])
    return reduce_values([values, positions], neutrals, axes, keep)[1]


def _search_in_blocks(name: str, values: Value) -> Value:
    """Finding a block's best is quicker than finding where it is, so only one is searched."""
    build, (length,) = current_trace().build, values.shape
    size, count = minimum(length, SEARCH_BLOCK), ceildiv(length, SEARCH_BLOCK)

    def search(row: Value) -> Elements:
        return Elements(_search(name, row, build(mhlo.Iota(row.shape, I64, 0)), [0]))

    # A last block that would run past the end is moved back.
    starts = Elements(build(mhlo.Iota((count,), I64, 0))) * SEARCH_BLOCK
    blocks = mhlo.Gather(
        values,
        starts.value,
        offset_dims=(1,),
        collapsed_slice_dims=(),
        start_index_map=(0,),
        index_vector_dim=1,
        slice_sizes=(size,),
    )
    neutral, direction = extreme(values.element, name == "argmax"), _DIRECTIONS[name]
    (bests,) = reduce_values([build(blocks)], [neutral], [1], lambda *xs: [better(direction, *xs)])
    last = Elements(tensor.size_value(build, length - size))
    start = (search(bests) * SEARCH_BLOCK).apply(mhlo.MINIMUM, last)
    return (start + search(build(mhlo.DynamicSlice(values, (start.value,), (size,))))).value


def _position_of_best(name: str, a: Any, axis: Any, out: Any, keepdims: Any) -> TracedArray:
    array, trace = as_array(a), current_trace()
    shape, rank = array.sizes, len(array.sizes)
    axes = reduced_axes(array, None if axis is None else operator.index(axis))
    for size in permute(shape, axes):
        trace.require(size, "GE", 1, ValueError, f"attempt to get {name} of an empty sequence")
    if not rank:
        return delivered(new_result(trace.build(mhlo.constant(0, I64))), out)
    order = result_order([array], rank)
    values = read_as(array, shape, order, array.element)

    def offsets(axis: int, stride: Any) -> Elements:
        counts = Elements(trace.build(mhlo.Iota(values.shape, I64, order.index(axis))))
        step = new_array(tensor.size_value(trace.build, stride))
        return counts if stride == 1 else counts * Elements(read_as(step, shape, order, I64))

    positions = functools.reduce(
        operator.add, map(offsets, axes, dense_strides(permute(shape, axes)))
    )
    is_long = rank == 1 and estimate(shape[0]) >= FEWEST_BLOCKS * SEARCH_BLOCK
    if is_long and array.element.kind != "c":
        best = _search_in_blocks(name, values)
    else:
        best = _search(name, values, positions.value, [order.index(axis) for axis in axes])
    result = arranged(best, order, axes, keepdims is not UNSET and keepdims)
    in_rows = tuple(range(len(result.sizes)))
    return delivered(result if result.memory_order == in_rows else copy_of(result, in_rows), out)


@implements(np.argmax)
@method("argmax")
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> TracedArray:
    return _position_of_best("argmax", a, axis, out, keepdims)


@implements(np.argmin)
@method("argmin")
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> TracedArray:
    return _position_of_best("argmin", a, axis, out, keepdims)
