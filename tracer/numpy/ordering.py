"""Sorting, partitioning, medians and quantiles."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.core import Op, Value
from ...ir.dialects import mhlo
from ...ir.dialects.bases import other_axes
from ...ir.dialects.orderings import Partition, Sort
from ...ir.layouts import permute
from ...ir.sizes import Size, estimate, floordiv, mod, product
from ...ir.types import BF16, F64, Tensor
from ..arrays.arguments import axes_of, integers, operand_along
from ..arrays.broadcasting import select
from ..arrays.declining import Unsupported, assume_size
from ..arrays.elements import Elements
from ..arrays.scatter_gather import gather
from ..arrays.types import Axes, Indices, Ndarray, RealOperand
from ..arrays.values import TracedArray, as_array, as_size, copy_of, new_array, python_int
from ..context import current_trace
from .manipulation.joining import concatenate
from .registry import AsArray, checked, implements
from .ufuncs import apply, assume_all, extreme, is_nan

# Rows this short are sorted inline, which an exported kernel can do as well.
LONGEST_INLINE_SORT = 16
# Up to this length, a sort finds a median sooner than a partition does.
LONGEST_SORTED_FOR_MEDIAN = 256
# The same for quantiles, whose several positions NumPy selects without vectors.
LONGEST_SORTED_FOR_QUANTILES = 2**14


def _along(a: TracedArray, axis: int | None) -> tuple[TracedArray, int]:
    if a.element is BF16 or not a.ndim:
        raise Unsupported
    return operand_along(a, axis)


def _by_rows(
    make: Callable[[Value], Op], array: TracedArray, axis: int, order: tuple[int, ...]
) -> TracedArray:
    """Apply an op of the last axis to any. The result has its axes in memory in `order`."""
    turned = (*(k for k in order if k != axis), axis)
    result = new_array(make(array.transposed(turned).read()), turned)
    return result if turned == order else copy_of(result, order)


def _is_stable(kind: str | None, stable: bool | None) -> bool:
    if kind is not None and stable is not None:
        raise Unsupported
    return bool(stable) or kind in ("stable", "mergesort")


def _comes_before(left: Value, right: Value) -> list[Value]:
    x, y = Elements(left), Elements(right)
    return [((x < y) | (y.is_nan() & ~x.is_nan()) if x.kind == "f" else x < y).value]


@implements(np.sort)
def sort(
    a: AsArray,
    axis: int | None = -1,
    kind: Literal["quicksort", "heapsort", "mergesort", "stable"] | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
) -> TracedArray:
    if axis is not None:
        normalize_axis_index(axis, a.ndim)
    array, axis = operand_along(a, axis)
    length, layout = array.sizes[axis], array.memory_order
    is_short = isinstance(length, int) and length <= LONGEST_INLINE_SORT
    if kind is not None or stable is not None or not is_short or array.element.kind == "c":
        return _sorted(*_along(array, axis), _is_stable(kind, stable))
    build, values = current_trace().build, array.transposed(layout).read()
    comparator = build.region([Tensor((), array.element)] * 2, _comes_before)
    return new_array(mhlo.Sort((values,), layout.index(axis), comparator, False), layout)


def _sorted(array: TracedArray, axis: int, is_stable: bool = False) -> TracedArray:
    return _by_rows(lambda rows: Sort(rows, False, is_stable), array, axis, array.memory_order)


@implements(method="sort")
def _sort_in_place(
    a: Ndarray,
    /,
    axis: int = -1,
    kind: Literal["quicksort", "heapsort", "mergesort", "stable"] | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
) -> None:
    _require_writable(a)
    a[...] = _sorted(*_along(a, axis), _is_stable(kind, stable))


def _require_writable(a: TracedArray) -> None:
    if not a.is_writable():
        raise Unsupported("rearranging a read-only array")


@implements(np.argsort)
def argsort(
    a: AsArray,
    axis: int | None = -1,
    kind: Literal["quicksort", "mergesort", "stable"] | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
) -> TracedArray:
    (array, axis), is_stable = _along(a, axis), _is_stable(kind, stable)
    return _by_rows(lambda rows: Sort(rows, True, is_stable), array, axis, tuple(range(array.ndim)))


@checked
def argsort_ticks(
    ticks: AsArray, axis: int | None, kind: Literal["quicksort", "mergesort", "stable"] | None
) -> TracedArray:
    """For dates and durations, whose ties fall otherwise than those of integers."""
    (array, axis), is_stable = _along(ticks, axis), _is_stable(kind, None)
    order = tuple(range(array.ndim))
    return _by_rows(lambda rows: Sort(rows, True, is_stable, as_durations=True), array, axis, order)


def _positions(kth: Indices, length: Size) -> Value:
    given, case = integers(kth), "a `kth` that is out of bounds"
    if given.ndim > 1 or 0 in given.sizes:
        raise Unsupported
    wide = given.astype(np.intp)
    if given.ndim:
        assume_all((wide >= python_int(-length)) & (wide < python_int(length)), case)
    else:
        assume_size(as_size(kth), "GE", -length, case)
        assume_size(length - 1, "GE", as_size(kth), case)
    # The op is pure, so it may be moved ahead of these checks.
    return wide.clip(python_int(-length), python_int(length - 1)).ravel().read()


def _partitioned(
    gives_indices: bool,
    a: AsArray,
    kth: Indices,
    axis: int | None = -1,
    kind: Literal["introselect"] = "introselect",
    order: None = None,
) -> TracedArray:
    array, axis = _along(a, axis)
    positions = _positions(kth, array.sizes[axis])
    layout = tuple(range(array.ndim)) if gives_indices else array.memory_order
    return _by_rows(lambda rows: Partition(rows, gives_indices, positions), array, axis, layout)


implements(np.partition)(functools.partial(_partitioned, False))
implements(np.argpartition)(functools.partial(_partitioned, True))


@implements(method="partition")
def _partition_in_place(
    a: Ndarray,
    kth: Indices,
    /,
    axis: int = -1,
    kind: Literal["introselect"] = "introselect",
    order: None = None,
) -> None:
    _require_writable(a)
    a[...] = _partitioned(False, a, kth, axis)


def _as_rows(a: TracedArray, axes: tuple[int, ...]) -> TracedArray:
    """The array with some axes merged into a last one, whose order does not matter."""
    kept, order = other_axes(a.ndim, axes), a.memory_order
    if not axes or (len(kept) > 1 and list(order) != sorted(order)):
        raise Unsupported
    length = product(permute(a.sizes, axes))
    assume_size(length, "GE", 1, "a statistic of no elements")
    turned = a.transposed((*kept, *(k for k in order if k in axes))).read()
    return new_array(mhlo.Reshape(turned, (*permute(a.sizes, kept), length)))


def _middle(rows: TracedArray) -> tuple[TracedArray, TracedArray, TracedArray]:
    """Each row's lower and upper medians, and its largest element, which may be NaN.

    The lower one means something only if the length is even.
    """
    length, axis = rows.sizes[-1], rows.ndim - 1
    half, least = floordiv(length, 2), extreme(rows.element, True)
    if estimate(length) <= LONGEST_SORTED_FOR_MEDIAN:
        ordered, places = _sorted(rows, axis), (floordiv(length - 1, 2), half, length - 1)
        lower, upper, last = (ordered.sliced(axis, k, 1)[..., 0] for k in places)
        return lower, upper, last
    # NumPy's vectorized selection takes just one position.
    parts = _partitioned(False, rows, python_int(half))
    lower = parts.sliced(axis, 0, half).max(-1, initial=least)
    last = parts.sliced(axis, half, length - half).max(-1, initial=least)
    return lower, parts.sliced(axis, half, 1)[..., 0], last


@implements(np.median)
def median(
    a: AsArray,
    axis: Axes = None,
    out: None = None,
    overwrite_input: Literal[False] = False,
    keepdims: bool = False,
) -> TracedArray:
    if a.element.kind == "c" or a.element is BF16:
        raise Unsupported
    rows = _as_rows(a, axes := axes_of(a, axis))
    lower, upper, last = _middle(rows)
    dtype = a.dtype if a.element.kind == "f" else np.dtype(float)
    summed, count = np.result_type(dtype, np.float32), python_int(2 - mod(rows.sizes[-1], 2))
    # As in any of NumPy's sums, the zero makes the sign of a zero total positive.
    total = select(count == 2, lower.astype(summed), 0) + 0 + upper.astype(summed)
    middle = apply(np.divide, total, count).astype(dtype)
    result = select(is_nan(last), last, middle) if a.element.kind == "f" else middle
    return copy_of(result.with_unit_axes(axes)) if keepdims else result.unboxed()


def _quantile(
    whole: int,
    a: AsArray,
    q: RealOperand,
    axis: Axes = None,
    out: None = None,
    overwrite_input: Literal[False] = False,
    method: Literal["linear"] = "linear",
    keepdims: bool = False,
) -> TracedArray:
    """Other dtypes are kept or widened, in ways that depend on NumPy's version."""
    shares = as_array(q) if whole == 1 else as_array(q) / whole
    if a.element is not F64 or shares.element is not F64 or shares.ndim > 1:
        raise Unsupported
    rows = _as_rows(a, axes := axes_of(a, axis))
    assume_all((shares >= 0) & (shares <= 1), "a quantile out of its range")
    last = python_int(rows.sizes[-1] - 1)
    place = shares * last
    lower = apply(np.floor, place).astype(np.intp).clip(0, last)
    upper = apply(np.minimum, lower + 1, last)
    if estimate(rows.sizes[-1]) <= LONGEST_SORTED_FOR_QUANTILES:
        ordered = _sorted(rows, rows.ndim - 1)
    else:
        kth = concatenate([lower.ravel(), upper.ravel(), as_array([-1])]).read()
        ordered = new_array(Partition(rows.read(), False, kth))
    by_rank = ordered.transposed((rows.ndim - 1, *range(rows.ndim - 1)))
    below, above = (gather(by_rank, [as_array(each)]) for each in (lower, upper))
    # From the nearer end, so that the result is exact at both.
    part = as_array(place - lower).with_unit_axes(range(shares.ndim, below.ndim))
    result = select(
        part < 0.5, below + (above - below) * part, above - (above - below) * (1 - part)
    )
    result = select(is_nan(by_rank[-1]), by_rank[-1], result)
    result = result.with_unit_axes([shares.ndim + k for k in axes]) if keepdims else result
    return copy_of(result, range(result.ndim)).unboxed()


implements(np.quantile)(functools.partial(_quantile, 1))
implements(np.percentile)(functools.partial(_quantile, 100))
