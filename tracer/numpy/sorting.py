"""Sorting, searching and counting, and `np.unique`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.searches import SearchSorted
from ...ir.layouts import permute
from ...ir.sizes import Size, Symbol, ceildiv, estimate, minimum
from ...ir.types import BOOL, I64, U64, Tensor, dense_strides
from ..arrays.arguments import NDArray, counted, iota, operand, operand_along
from ..arrays.broadcasting import delivered, elementwise, filled, read_as
from ..arrays.elements import Elements
from ..arrays.layouts import result_order
from ..arrays.promotion import as_operand, cast_operand, result_dtype
from ..arrays.scatter_gather import compressed, gather, scatter, true_positions
from ..arrays.values import (
    TracedArray,
    as_array,
    compilable,
    copy_of,
    new_array,
    new_result,
    python_int,
)
from ..context import current_trace
from .indexing import nonzero, take
from .registry import call, fall_back, implements, method
from .ufuncs import UNSET, arranged, better, check_all, extreme, reduce_values, reduced_axes

# Rows this short are sorted before a call to NumPy would have begun.
LONGEST_NATIVE_SORT = 16

# A long vector is searched in blocks of this many, if it has at least a few.
SEARCH_BLOCK, FEWEST_BLOCKS = 256, 4
_DIRECTIONS = {"argmax": "GT", "argmin": "LT"}

# Counting beats sorting while the table has at most this many entries for each element, or is tiny.
_ENTRIES_FOR_EACH_ELEMENT = 2
_TINY_TABLE = 256


def _comes_before(left: Value, right: Value) -> list[Value]:
    x, y = Elements(left), Elements(right)
    return [((x < y) | (y.is_nan() & ~x.is_nan()) if x.kind == "f" else x < y).value]


@implements(np.sort)
def sort(a: Any, axis: Any = -1, *options: Any, **keywords: Any) -> NDArray:
    if axis is not None:
        normalize_axis_index(axis, operand(a).ndim)
    array, axis = operand_along(a, axis)
    length, order = array.sizes[axis], array.memory_order
    is_short = isinstance(length, int) and length <= LONGEST_NATIVE_SORT
    if options or keywords or not is_short or array.element.kind == "c":
        result: NDArray = copy_of(array, order)
        result.sort(axis, *options, **keywords)
        return result
    build, values = current_trace().build, array.transposed(order).read()
    comparator = build.region([Tensor((), array.element)] * 2, _comes_before)
    return new_array(build(mhlo.Sort((values,), order.index(axis), comparator, False)), order)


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


def nan_replaced(a: Any, replacement: float) -> Any:
    a = as_array(a)
    return np.where(np.isnan(a), replacement, a) if a.dtype.kind in "fc" else a


def _skipping_nans(position: Callable[..., Any], worst: float) -> Callable[..., Any]:
    def search(a: Any, axis: Any = None, out: Any = None, **options: Any) -> Any:
        a = as_array(a)
        if a.dtype.kind in "fc":
            check_all((~np.isnan(a)).any(axis), ValueError, "All-NaN slice encountered")
        return position(nan_replaced(a, worst), axis, out, **options)

    return search


implements(np.nanargmax)(_skipping_nans(argmax, -np.inf))
implements(np.nanargmin)(_skipping_nans(argmin, np.inf))


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return call(np.nonzero, as_array(condition))
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    choices = tuple(map(as_operand, choices))
    dtype = result_dtype(*choices)
    # Here NumPy wraps a Python int that does not fit.
    arrays = [as_array(x) if dtype.kind in "iu" else cast_operand(x, dtype) for x in choices]
    element = compilable(dtype)
    return elementwise(Elements.select, [as_array(condition), *arrays], [BOOL, element, element])


@implements(np.extract)
def extract(condition: Any, arr: Any) -> NDArray:
    return take(arr, true_positions(operand(condition)))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> NDArray:
    return true_positions(operand(a))


@implements(np.argwhere)
def argwhere(a: Any) -> NDArray:
    array = operand(a)
    return np.stack(nonzero(array)).T if array.ndim else argwhere(array[None])[:, :0]


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> NDArray:
    return operand(a).astype(bool).sum(axis=axis, dtype=np.intp, keepdims=keepdims)


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> NDArray:
    table, keys = operand(a), operand(v)
    if table.ndim != 1:
        raise ValueError("the array to search must be one-dimensional")
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    dtype = np.result_type(table.dtype, keys.dtype)
    if sorter is not None or dtype.kind == "c":
        return NotImplemented
    if table.sizes == (0,):
        return filled(keys.sizes, 0, np.intp)[()]
    op = SearchSorted(table.astype(dtype).read(), keys.astype(dtype).read(), side == "right")
    return new_result(current_trace().build(op))


def _by_counting(flat: NDArray, least: NDArray, length: Size) -> list[NDArray]:
    """The values, first indices, inverse and counts. Those that go unused are not computed."""
    entry = flat.astype(np.int64) - least
    counts, firsts = filled((length,), 0, np.intp), filled((length,), 0, np.intp)
    scatter(counts, [entry], operand(1), np.add)
    scatter(firsts, [entry[::-1]], iota(flat.sizes[0])[::-1])
    is_present = counts > 0
    return [
        (true_positions(is_present) + least).astype(flat.dtype),
        compressed(firsts, is_present),
        gather(np.cumsum(is_present) - 1, [entry]),
        compressed(counts, is_present),
    ]


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    **options: Any,
) -> Any:
    if not isinstance(ar, TracedArray) or ar.element.kind not in "iu" or ar.element is U64:
        return NotImplemented
    if axis is not None or options or not ar.sizes:
        return NotImplemented
    trace, flat = current_trace(), operand(ar).ravel()
    (size,), limits = flat.sizes, np.iinfo(flat.dtype)
    flags = (return_index, return_inverse, return_counts)
    wanted = [0, *(k for k, flag in enumerate(flags, 1) if flag)]
    least = flat.min(initial=limits.max).astype(np.int64)
    span = (flat.max(initial=limits.min).astype(np.int64) - least).astype(np.uint64)
    longest = _ENTRIES_FOR_EACH_ELEMENT * size + _TINY_TABLE

    def shapes(distinct: Size) -> list[tuple[Size]]:
        return [(size if k == 2 else distinct,) for k in wanted]

    def yielded(results: Any) -> list[Value]:
        pairs = zip(results, shapes(results[0].sizes[0]), strict=True)
        return [trace.reshaped_as(result.read(), shape) for result, shape in pairs]

    def count() -> list[Value]:
        results = _by_counting(flat, least, counted(span + 1, longest, _TINY_TABLE))
        return yielded([results[k] for k in wanted])

    def sort() -> list[Value]:
        results = fall_back(np.unique, (flat, *flags), {})
        return yielded(results if any(flags) else [results])

    is_dense = span < operand(python_int(longest)).astype(np.uint64)
    branches = trace.build.region((), count), trace.build.region((), sort)
    distinct = Symbol("n", 0, size, min(estimate(size), _TINY_TABLE))
    pairs = zip(shapes(distinct), wanted, strict=True)
    types = tuple(Tensor(shape, I64 if k else flat.element) for shape, k in pairs)
    values = trace.build.emit(mhlo.If(is_dense.read(), branches, types))
    results = [
        operand(new_array(value)).reshape(operand(ar).shape) if k == 2 else new_array(value)
        for k, value in zip(wanted, values, strict=True)
    ]
    return tuple(results) if any(flags) else results[0]
