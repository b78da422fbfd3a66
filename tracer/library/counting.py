"""Searching sorted arrays, and counting what falls where."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.dialects.searches import SearchSorted
from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, is_nonnegative, maximum
from ..arrays.values import new_result, python_int
from ..context import current_trace
from ..numpy.promotion import result_dtype
from ..numpy.reductions import check_all
from ..numpy.registry import implements
from .basics import NDArray, count, counted, operand, require_at_least, require_shape
from .creation import asarray, filled
from .ranges import linspace
from .scatter_gather import extremes, gather, scatter
from .selection import integers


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


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> NDArray:
    values, edges = operand(x), operand(bins)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise TypeError("x may not be complex")
    rises, falls = np.any(edges[1:] > edges[:-1]), np.any(edges[1:] < edges[:-1])
    check_all(~(rises & falls), ValueError, "bins must be monotonically increasing or decreasing")
    below = searchsorted(np.where(falls, edges[::-1], edges), values, "left" if right else "right")
    return np.where(falls, edges.shape[0] - below, below)[()]


def _tally(bins: NDArray, length: Size, weights: NDArray | None) -> NDArray:
    """The count or the total weight in each bin. What is in none of them is left out."""
    terms = operand(1) if weights is None else weights.astype(np.result_type(weights.dtype, float))
    totals = filled((length,), 0, terms.dtype)
    scatter(totals, [bins], terms, np.add)
    return totals


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> NDArray:
    bins, length = integers(x, "safe"), count(minlength, "'minlength' must not be negative")
    if bins.ndim != 1:
        raise ValueError("bincount takes a one-dimensional array")
    if weights is not None:
        message = "The weights and list don't have the same length."
        weights = require_shape(operand(weights).astype(float, casting="safe"), bins.sizes, message)
    limits = np.iinfo(bins.dtype)
    if limits.min or not is_nonnegative(length - limits.max - 1):
        least, most = extremes(bins)
        check_all(least >= 0, ValueError, "'list' argument must have no negative elements")
        check_all(most < LARGEST_EXTENT, ValueError, "array is too big")
        length = maximum(counted(most + 1, LARGEST_EXTENT, TYPICAL_EXTENT), length)
    return _tally(bins, length, weights)


def _outer_edges(values: NDArray, given: Any) -> tuple[NDArray, NDArray]:
    if given is None:
        is_empty = operand(values.size == 0)
        first = np.where(is_empty, 0, values.min(initial=np.inf))
        last = np.where(is_empty, 1, values.max(initial=-np.inf))
    else:
        dtype = result_dtype(*given, 1.0)
        first, last = (operand(edge).astype(dtype) for edge in given)
        check_all(~(first > last), ValueError, "max must be larger than min in range parameter.")
    check_all(np.isfinite(first) & np.isfinite(last), ValueError, "the range is not finite")
    margin = (first == last).astype(first.dtype) / 2
    return first - margin, last + margin


def _even_bins(values: NDArray, bins: Any, given_range: Any) -> tuple[NDArray, NDArray]:
    """The edges, and each value's bin: estimated by arithmetic, then corrected by the edges."""
    number = count(bins, "`bins` must be positive, when an integer")
    require_at_least(number, 1, "`bins` must be positive, when an integer")
    dtype = result_dtype(values, *(() if given_range is None else given_range), 1.0)
    values, top = values.astype(dtype), operand(python_int(number - 1))
    first, last = _outer_edges(values, given_range)
    edges = linspace(first, last, python_int(number + 1), dtype=dtype)
    check_all(edges[:-1] < edges[1:], ValueError, "Too many bins for data range.")
    scale = (top + 1) / (last.astype(float) - first)
    guess = np.clip((values.astype(float) - first) * scale, 0, top).astype(np.intp)
    guess = guess - (values < gather(edges, [guess]))
    found = guess + ((values >= gather(edges, [guess + 1])) & (guess != top))
    return edges, np.where((values >= edges[0]) & (values <= edges[-1]), found, -1)


def _given_bins(values: NDArray, edges: NDArray) -> NDArray:
    if edges.ndim != 1:
        raise ValueError("`bins` must be 1d, when an array")
    message = "`bins` must increase monotonically, when an array"
    check_all(~(edges[:-1] > edges[1:]), ValueError, message)
    return searchsorted(edges, values, "right") - 1 - (values == edges[-1])


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    values = operand(a)
    if isinstance(bins, str) or values.dtype.kind in "bc":
        return NotImplemented
    if weights is not None:
        message = "weights should have the same shape as a."
        weights = require_shape(operand(weights), values.sizes, message)
    if operand(bins).ndim:
        edges = asarray(bins)
        found = _given_bins(values, edges)
    else:
        edges, found = _even_bins(values, bins, range)
    totals = _tally(found, maximum(edges.sizes[0] - 1, 0), weights)
    totals = totals if weights is None else totals.astype(weights.dtype)
    if density:
        totals = totals / (edges[1:] - edges[:-1]).astype(float) / totals.sum()
    return totals, edges
