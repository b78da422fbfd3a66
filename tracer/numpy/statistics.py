"""Statistics: averages, variances and histograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.dialects.bases import other_axes
from ...ir.layouts import inverse, permute
from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, is_nonnegative, maximum, product
from ..arrays.arguments import (
    NDArray,
    count,
    counted,
    integers,
    operand,
    require_at_least,
    require_shape,
    unboxed,
)
from ..arrays.broadcasting import delivered, filled
from ..arrays.promotion import result_dtype
from ..arrays.scatter_gather import extremes, gather, scatter
from ..arrays.values import as_array, python_int
from .creation import asarray, linspace
from .manipulation.shapes import broadcast_to
from .mathematical import max_, min_, sum_
from .registry import implements, method
from .sorting import searchsorted
from .ufuncs import UNSET, check_all


def _count(a: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many terms each sum has."""
    if where is not True and where is not UNSET:
        return sum_(broadcast_to(where, a.shape), axis, np.intp, keepdims=keepdims)
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    return as_array(python_int(product(permute(a.sizes, axes))))


def _divided(total: Any, count: Any) -> Any:
    return np.divide(total, count).astype(total.dtype, copy=False)


def _summed_dtype(a: Any, dtype: Any) -> Any:
    return np.float64 if dtype is None and a.dtype.kind in "biu" else dtype


@implements(np.mean)
@method("mean")
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    is_half = dtype is None and a.dtype == np.float16
    count = _count(a, axis, keepdims, where)
    summed = np.float32 if is_half else _summed_dtype(a, dtype)
    result = _divided(sum_(a, axis, summed, out, keepdims, where=where), count)
    return delivered(result.astype(np.float16) if is_half and out is None else result, out)


@implements(np.var)
@method("var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = UNSET,
) -> Any:
    a = as_array(a)
    if correction is not UNSET:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    dtype = _summed_dtype(a, dtype)
    if mean is None or mean is UNSET:
        total = sum_(a, axis, dtype, keepdims=True, where=where)
        mean = _divided(total, _count(a, axis, True, where))
    gap = a - mean
    squares = gap.real * gap.real + gap.imag * gap.imag if gap.dtype.kind == "c" else gap * gap
    freedom = np.maximum(_count(a, axis, keepdims, where) - ddof, 0)
    return delivered(_divided(sum_(squares, axis, dtype, out, keepdims, where=where), freedom), out)


def _root_of(variance: Callable[..., Any]) -> Callable[..., Any]:
    def deviation(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any
    ) -> Any:
        squared = variance(a, axis, dtype, out, *args, **options)
        if squared.is_scalar:
            return np.sqrt(squared).astype(squared.dtype, copy=False)
        return np.sqrt(squared, out=squared)

    return deviation


implements(np.std)(method("std")(_root_of(var)))


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return np.subtract(max_(a, axis, None, keepdims), min_(a, axis, None, keepdims), out=out)


def _counted_terms(a: Any, where: Any) -> Any:
    """The `where` argument that also leaves out NaNs."""
    if a.dtype.kind not in "fc":
        return where
    return ~np.isnan(a) if where is True or where is UNSET else ~np.isnan(a) & where


@implements(np.nanmean)
def _nanmean(a: Any, *args: Any, where: Any = True, **options: Any) -> Any:
    return mean(a, *args, where=_counted_terms(as_array(a), where), **options)


@implements(np.nanvar)
def _nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
    **options: Any,
) -> Any:
    a = as_array(a)
    where = _counted_terms(a, where)
    result = var(a, axis, dtype, out, ddof, keepdims, where=where, **options)
    if a.dtype.kind not in "fc":
        return result
    has_freedom = _count(a, axis, keepdims, where) > options.get("correction", ddof)
    checked: Any = np.where(has_freedom, result, np.nan)
    return delivered(checked if checked.ndim else checked[()], out)


implements(np.nanstd)(_root_of(_nanvar))


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    array = operand(a)
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
    if weights is None:
        mean = array.mean(axis, keepdims=keepdims)
        total = python_int(product(permute(array.sizes, axes)))
    else:
        weights, message = operand(weights), "the shape of weights does not fit that of a"
        if weights.ndim != array.ndim and axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        if weights.ndim != array.ndim:
            weights = require_shape(weights, permute(array.sizes, axes), message)
            weights = np.expand_dims(
                weights.transposed(inverse(axes)), other_axes(array.ndim, axes)
            )
        else:
            weights = require_shape(weights, array.sizes, message)
        dtype = np.result_type(array.dtype, weights.dtype, *[float] * (array.dtype.kind in "biu"))
        total = weights.sum(axis, dtype, keepdims=keepdims)
        check_all(total != 0, ZeroDivisionError, "Weights sum to zero, can't be normalized")
        mean = np.multiply(array, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (mean, unboxed(filled(mean.sizes, total, mean.dtype))) if returned else mean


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
