"""Searching and counting, and `np.unique`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.searches import SearchSorted
from ...ir.layouts import permute
from ...ir.sizes import Size, Symbol, ceildiv, estimate, minimum
from ...ir.types import I64, U64, Tensor, dense_strides
from ..arrays.arguments import as_extent, iota, require_at_least
from ..arrays.broadcasting import filled, read_as, select, write_out
from ..arrays.declining import Unsupported
from ..arrays.elements import Elements, reduce_values
from ..arrays.layouts import result_order
from ..arrays.scatter_gather import (
    bin_totals,
    compressed,
    count_in_bytes,
    gather,
    merged,
    scatter,
    true_positions,
)
from ..arrays.types import (
    Arrays,
    Axes,
    Ndarray,
    Operand,
    Out,
)
from ..arrays.values import (
    TracedArray,
    as_array,
    as_int,
    copy_of,
    new_array,
    new_result,
    python_int,
)
from ..context import current_trace
from .indexing import nonzero, take
from .manipulation.joining import stack
from .registry import AsArray, fall_back, implements
from .ufuncs import (
    check_all,
    extreme,
    is_nan,
    max_or_min,
    nan_replaced,
    reduced_axes,
    reduction_result,
)

# A long vector is searched in blocks of this many, if it has at least a few.
SEARCH_BLOCK, FEWEST_BLOCKS = 256, 4
SHORTEST_ROW_READ_TWICE = 32
_DIRECTIONS = {"argmax": "GT", "argmin": "LT"}

# Counting beats sorting while the table has at most this many entries for each element, or is tiny.
_ENTRIES_FOR_EACH_ELEMENT = 2
_TINY_TABLE = 256


def _keep_better(
    direction: str, x: Elements, i: Elements, y: Elements, j: Elements
) -> list[Elements]:
    """The better value and its index. NaN wins, and then the earlier, in either order."""
    is_better, is_tied = x.compare(direction, y), x.eq(y)
    if x.kind in "fc":
        is_better = is_better | (x.is_nan() & ~y.is_nan())
        is_tied = is_tied | (x.is_nan() & y.is_nan())
    keeps = is_better | (is_tied & (i < j))
    return [keeps.select(x, y), keeps.select(i, j)]


def _search(name: str, values: Value, positions: Value, axes: Sequence[int]) -> Value:
    identities = [extreme(values.element, name == "argmax"), 2**63 - 1]
    keep = functools.partial(_keep_better, _DIRECTIONS[name])
    return reduce_values([values, positions], identities, axes, keep)[1]


def _bests(name: str, rows: Value) -> Value:
    identity, direction = extreme(rows.element, name == "argmax"), _DIRECTIONS[name]
    last = len(rows.shape) - 1
    return reduce_values([rows], [identity], [last], lambda *xs: [max_or_min(direction, *xs)])[0]


def _search_rows(name: str, rows: Value) -> Value:
    """Find each row's best value, and then where it first is. Two such passes beat one for both."""
    build, last = current_trace().build, len(rows.shape) - 1
    best = Elements(build(mhlo.BroadcastInDim(_bests(name, rows), rows.shape, tuple(range(last)))))
    x, positions = Elements(rows), Elements(build(mhlo.Iota(rows.shape, I64, last)))
    others = x.is_nan().select(positions, 2**63 - 1) if x.kind == "f" else 2**63 - 1
    found = x.eq(best).select(positions, others).value
    return reduce_values([found], [2**63 - 1], [last], lambda i, j: [i.minimum(j)])[0]


def _search_in_blocks(name: str, values: Value) -> Value:
    """Find each block's best value, which is quicker than its index, and search only one."""
    build, (length,) = current_trace().build, values.shape
    size, count = minimum(length, SEARCH_BLOCK), ceildiv(length, SEARCH_BLOCK)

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
    last = Elements(tensor.size_value(build, length - size))
    start = (Elements(_search_rows(name, _bests(name, build(blocks)))) * SEARCH_BLOCK).minimum(last)
    block = build(mhlo.DynamicSlice(values, (start.value,), (size,)))
    return (start + Elements(_search_rows(name, block))).value


def _first_flag(mask: Value, positions: Elements, wanted: bool) -> Value:
    """A search of this form stops once it has found one."""
    choices = (positions, 2**63 - 1) if wanted else (2**63 - 1, positions)
    found = Elements(mask).select(*choices).value
    first = Elements(reduce_values([found], [2**63 - 1], [0], lambda i, j: [i.minimum(j)])[0])
    return first.eq(2**63 - 1).select(0, first).value


def _position_of_best(
    name: str, a: AsArray, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> TracedArray:
    trace = current_trace()
    # A computed array would have to be stored to be flattened.
    if axis is None and a.ndim > 1 and not keepdims and a.storage.value.producer is None:
        a = a if (flat := merged(a, 0, a.ndim)) is None else flat
    shape, rank = a.sizes, a.ndim
    axes = reduced_axes(a, None if axis is None else as_int(axis))
    for size in permute(shape, axes):
        require_at_least(size, 1, f"attempt to get {name} of an empty sequence")
    if not rank:
        return write_out(new_result(mhlo.constant(0, I64)), out)
    order = result_order([a], rank)
    values = read_as(a, shape, order, a.element)

    def offsets(axis: int, stride: Size) -> Elements:
        counts = Elements(trace.build(mhlo.Iota(values.shape, I64, order.index(axis))))
        step = new_array(tensor.size_value(trace.build, stride))
        return counts if stride == 1 else counts * Elements(read_as(step, shape, order, I64))

    positions = functools.reduce(
        operator.add, map(offsets, axes, dense_strides(permute(shape, axes)))
    )
    is_long = rank == 1 and estimate(shape[0]) >= FEWEST_BLOCKS * SEARCH_BLOCK
    is_along_rows = [*axes] == [order[-1]] and estimate(shape[order[-1]]) >= SHORTEST_ROW_READ_TWICE
    if rank == 1 and a.element.kind == "b" and a.storage.value.producer is None:
        best = _first_flag(values, positions, name == "argmax")
    elif is_long and a.element.kind != "c":
        best = _search_in_blocks(name, values)
    elif is_along_rows and a.element.kind != "c":
        best = _search_rows(name, values)
    else:
        best = _search(name, values, positions.value, [order.index(axis) for axis in axes])
    result = reduction_result(best, order, axes, keepdims)
    in_rows = tuple(range(result.ndim))
    return write_out(result if result.memory_order == in_rows else copy_of(result, in_rows), out)


def _skipping_nans(
    name: str, a: AsArray, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> TracedArray:
    worst = -np.inf if name == "argmax" else np.inf
    if a.dtype.kind in "fc":
        check_all((~is_nan(a)).any(axis), ValueError, "All-NaN slice encountered")
    return _position_of_best(name, nan_replaced(a, worst), axis, out, keepdims=keepdims)


for _name in _DIRECTIONS:
    implements(getattr(np, _name), method=_name)(functools.partial(_position_of_best, _name))
    implements(getattr(np, f"nan{_name}"))(functools.partial(_skipping_nans, _name))


@implements(np.where)
def where(condition: Operand, /, *choices: Operand) -> TracedArray | Arrays:
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return select(condition, *choices) if choices else nonzero(as_array(condition))


@implements(np.extract)
def extract(condition: AsArray, arr: Operand) -> TracedArray:
    return take(arr, true_positions(condition))


@implements(np.flatnonzero)
def flatnonzero(a: AsArray) -> TracedArray:
    return true_positions(a)


@implements(np.argwhere)
def argwhere(a: AsArray) -> TracedArray:
    return stack(nonzero(a)).transposed((1, 0)) if a.ndim else argwhere(a[None])[:, :0]


@implements(np.count_nonzero)
def count_nonzero(a: AsArray, axis: Axes = None, *, keepdims: bool = False) -> TracedArray:
    if axis is None and not keepdims and (total := count_in_bytes(a)) is not None:
        return total
    return a.astype(bool).sum(axis=axis, dtype=np.intp, keepdims=keepdims)


@implements(np.searchsorted)
def searchsorted(
    a: AsArray, v: AsArray, side: Literal["left", "right"] = "left", sorter: None = None
) -> TracedArray:
    if a.ndim != 1:
        raise ValueError("the array to search must be one-dimensional")
    dtype = np.result_type(a.dtype, v.dtype)
    if dtype.kind == "c":
        raise Unsupported
    if a.sizes == (0,):
        return filled(v.sizes, 0, np.intp)[()]
    op = SearchSorted(a.astype(dtype).read(), v.astype(dtype).read(), side == "right")
    return new_result(op)


def _by_counting(flat: TracedArray, least: TracedArray, length: Size) -> list[TracedArray]:
    """The values, first indices, inverse and counts. Those that go unused are not computed."""
    entry = flat.astype(np.int64) - least
    counts, firsts = bin_totals(entry, length), filled((length,), 0, np.intp)
    scatter(firsts, [entry[::-1]], iota(flat.sizes[0])[::-1])
    is_present = counts > 0
    return [
        (true_positions(is_present) + least).astype(flat.dtype),
        compressed(firsts, is_present),
        gather(is_present.cumsum() - 1, [entry]),
        compressed(counts, is_present),
    ]


@implements(np.unique)
def unique(
    ar: Ndarray,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: None = None,
) -> TracedArray | Arrays:
    if ar.element.kind not in "iu" or ar.element is U64 or not ar.sizes:
        raise Unsupported
    trace, flat = current_trace(), as_array(ar).ravel()
    (size,), limits = flat.sizes, np.iinfo(flat.element.dtype)
    flags = (return_index, return_inverse, return_counts)
    wanted = [0, *(k for k, flag in enumerate(flags, 1) if flag)]
    least = flat.min(initial=limits.max).astype(np.int64)
    span = (flat.max(initial=limits.min).astype(np.int64) - least).astype(np.uint64)
    longest = _ENTRIES_FOR_EACH_ELEMENT * size + _TINY_TABLE

    def shapes(distinct: Size) -> list[tuple[Size]]:
        return [(size if k == 2 else distinct,) for k in wanted]

    def yielded(results: Sequence[TracedArray]) -> list[Value]:
        pairs = zip(results, shapes(results[0].sizes[0]), strict=True)
        return [trace.reshaped_as(result.read(), shape) for result, shape in pairs]

    def count() -> list[Value]:
        results = _by_counting(flat, least, as_extent(span + 1, longest, _TINY_TABLE))
        return yielded([results[k] for k in wanted])

    def sort() -> list[Value]:
        results = fall_back(np.unique, (flat, *flags), {})
        return yielded(list(map(as_array, results if isinstance(results, tuple) else [results])))

    is_dense = span < as_array(python_int(longest)).astype(np.uint64)
    branches = trace.build.region((), count), trace.build.region((), sort)
    distinct = Symbol("n", 0, size, min(estimate(size), _TINY_TABLE))
    pairs = zip(shapes(distinct), wanted, strict=True)
    types = tuple(Tensor(shape, I64 if k else flat.element) for shape, k in pairs)
    values = trace.build.emit(mhlo.If(is_dense.read(), branches, types))
    results = [
        new_array(value).reshape(ar.shape) if k == 2 else new_array(value)
        for k, value in zip(wanted, values, strict=True)
    ]
    return tuple(results) if any(flags) else results[0]
