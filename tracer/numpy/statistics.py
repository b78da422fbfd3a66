"""Statistics: averages, variances and histograms."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ...ir.dialects.bases import other_axes
from ...ir.layouts import inverse, permute
from ...ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, is_nonnegative, maximum, product
from ..arrays.arguments import as_extent, axes_of, count, integers, require_at_least, require_shape
from ..arrays.broadcasting import as_mask, filled, select, write_out
from ..arrays.declining import Unsupported, assume_shape, assume_size
from ..arrays.promotion import result_dtype
from ..arrays.scatter_gather import bin_totals, extremes, gather
from ..arrays.types import (
    Axes,
    DTypeLike,
    Integer,
    Operand,
    Out,
    Real,
    RealOperand,
    Scalar,
)
from ..arrays.values import TracedArray, as_array, as_size, python_int, python_type_of
from .creation import asarray, linspace
from .manipulation.shapes import broadcast_to
from .mathematical import squared_magnitudes
from .registry import UNSET, AsArray, Lowering, Unset, implements
from .sorting import searchsorted
from .ufuncs import apply, assume_all, check_all, dtype_of, is_masked, is_nan


def _count(a: TracedArray, axis: Axes, keepdims: bool, where: Operand) -> TracedArray:
    """How many terms each sum has."""
    if is_masked(where):
        return broadcast_to(as_array(where), a.shape).sum(axis, np.intp, keepdims=keepdims)
    return as_array(python_int(product(permute(a.sizes, axes_of(a, axis)))))


def _assume_more(count: TracedArray, least: Real, otherwise: str) -> None:
    """NumPy warns of a mean or a variance that has too few terms."""
    if count.ndim or python_type_of(least) is not int:
        assume_all(count > least, otherwise)
    else:
        assume_size(as_size(count), "GE", as_size(least) + 1, otherwise)


def _divided(total: TracedArray, count: TracedArray) -> TracedArray:
    return apply(np.divide, total, count).astype(total.dtype, copy=False)


def _summed_dtype(a: TracedArray, dtype: DTypeLike) -> DTypeLike:
    return np.float64 if dtype is None and a.dtype.kind in "biu" else dtype


def _counted_terms(a: TracedArray, where: Operand) -> Operand:
    """The `where` argument that also leaves out NaNs."""
    if a.dtype.kind not in "fc":
        return where
    return ~is_nan(a) & as_mask(where) if is_masked(where) else ~is_nan(a)


@implements(np.mean, method="mean")
def mean(
    a: AsArray,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> TracedArray:
    is_half = dtype is None and a.dtype == np.float16
    count = _count(a, axis, keepdims, where)
    _assume_more(count, 0, "an empty mean, which warns,")
    summed = np.float32 if is_half else _summed_dtype(a, dtype)
    result = _divided(a.sum(axis, summed, out, keepdims, where=where), count)
    return write_out(result.astype(np.float16) if is_half and out is None else result, out)


def _decline_exact(dtype: DTypeLike, out: Out) -> None:
    """The functions that skip NaNs take only floats for their results."""
    if any(np.dtype(each).kind not in "fc" for each in (dtype, dtype_of(out)) if each is not None):
        raise Unsupported


@implements(np.nanmean)
def _nanmean(
    a: AsArray,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> TracedArray:
    _decline_exact(dtype, out)
    return mean(a, axis, dtype, out, keepdims, where=_counted_terms(a, where))


def _variance(
    skips_nan: bool,
    a: AsArray,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Out = None,
    ddof: Real = 0,
    keepdims: bool = False,
    *,
    where: Operand = True,
    mean: Operand | Unset = UNSET,
    correction: Real | Unset = UNSET,
) -> TracedArray:
    if skips_nan:
        _decline_exact(dtype, out)
        where = _counted_terms(a, where)
    if not isinstance(correction, Unset):
        if ddof != 0:
            raise Unsupported
        ddof = correction
    dtype, count = _summed_dtype(a, dtype), _count(a, axis, keepdims, where)
    _assume_more(count, ddof, "a variance with no degrees of freedom, which warns,")
    if isinstance(mean, Unset):
        total = a.sum(axis, dtype, keepdims=True, where=where)
        mean = _divided(total, _count(a, axis, True, where))
    deviations = a - mean
    # NumPy may compute in place, which matters if a given mean or dtype is wider than the terms.
    if deviations.dtype.kind == "c" != a.dtype.kind:
        raise Unsupported
    if skips_nan and a.dtype.kind in "fc":
        assume_shape(deviations.sizes, a.sizes, "a mean of more elements than the array")
        deviations = deviations.astype(a.dtype, copy=False)
    squares = squared_magnitudes(deviations)
    if out is not None and out.dtype.kind != "f":
        raise Unsupported
    total = squares.sum(axis, dtype, out, keepdims, where=where)
    return write_out(_divided(total, apply(np.maximum, count - ddof, 0)), out)


def _root_of(variance: Lowering) -> Lowering:
    def deviation(*args: object, **options: object) -> TracedArray:
        squared = variance(*args, **options)
        if squared.is_scalar:
            return apply(np.sqrt, squared).astype(squared.dtype, copy=False)
        return apply(np.sqrt, squared, out=squared)

    return deviation


_var = implements(np.var, method="var")(functools.partial(_variance, False))
_nanvar = implements(np.nanvar)(functools.partial(_variance, True))
implements(np.std, method="std")(_root_of(_var))
implements(np.nanstd)(_root_of(_nanvar))


@implements(np.ptp)
def _ptp(a: AsArray, axis: Axes = None, out: Out = None, keepdims: bool = False) -> TracedArray:
    return write_out(a.max(axis, None, keepdims) - a.min(axis, None, keepdims), out)


@implements(np.average)
def average(
    a: AsArray,
    axis: Axes = None,
    weights: Operand | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> TracedArray | tuple[TracedArray, TracedArray]:
    axes = axes_of(a, axis)
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        assume_size(product(mean.sizes), "GE", 1, "an average of no rows")
        total: Integer = python_int(product(permute(a.sizes, axes)))
    else:
        weights, message = as_array(weights), "the shape of weights does not fit that of a"
        if weights.ndim == a.ndim:
            weights = require_shape(weights, a.sizes, message)
        elif axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        else:
            weights = require_shape(weights, permute(a.sizes, axes), message)
            weights = weights.transposed(inverse(axes)).with_unit_axes(other_axes(a.ndim, axes))
        dtype = np.result_type(a.dtype, weights.dtype, *[float] * (a.dtype.kind in "biu"))
        total = weights.sum(axis, dtype, keepdims=keepdims)
        check_all(total != 0, ZeroDivisionError, "Weights sum to zero, can't be normalized")
        mean = apply(np.multiply, a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (mean, filled(mean.sizes, total, mean.dtype).unboxed()) if returned else mean


@implements(np.digitize)
def digitize(x: AsArray, bins: AsArray, right: bool = False) -> TracedArray:
    if "c" in (x.dtype.kind, bins.dtype.kind) or bins.ndim != 1:
        raise Unsupported
    edges = bins.astype(float)
    rises, falls = (edges[1:] >= edges[:-1]).all(), (edges[1:] <= edges[:-1]).all()
    assume_all(rises | falls, "`digitize` with edges that are out of order or NaN")
    falls = ~rises
    below = searchsorted(select(falls, bins[::-1], bins), x, "left" if right else "right")
    return select(falls, bins.shape[0] - below, below)[()]


@implements(np.bincount)
def bincount(x: Operand, /, weights: Operand | None = None, minlength: Integer = 0) -> TracedArray:
    bins, length = integers(x, "same_kind"), count(minlength, "'minlength' must not be negative")
    if bins.ndim != 1:
        raise ValueError("bincount takes a one-dimensional array")
    if weights is not None:
        message = "The weights and list don't have the same length."
        assume_size(bins.sizes[0], "GE", 1, "`bincount` of nothing, which ignores its weights,")
        weights = as_array(weights).astype(float, casting="safe")
        weights = require_shape(weights, bins.sizes, message)
    limits = np.iinfo(bins.element.dtype)
    if limits.min or not is_nonnegative(length - limits.max - 1):
        least, most = extremes(bins)
        check_all(least >= 0, ValueError, "'list' argument must have no negative elements")
        check_all(most < LARGEST_EXTENT, ValueError, "array is too big")
        length = maximum(as_extent(most + 1, LARGEST_EXTENT, TYPICAL_EXTENT), length)
    return bin_totals(bins, length, weights)


def _outer_edges(
    values: TracedArray, given: Sequence[Scalar] | None
) -> tuple[TracedArray, TracedArray]:
    if given is None:
        is_empty = as_array(values.size == 0)
        first = select(is_empty, 0, values.min(initial=np.inf))
        last = select(is_empty, 1, values.max(initial=-np.inf))
    else:
        dtype = result_dtype(*given, 1.0)
        first, last = (as_array(edge).astype(dtype) for edge in given)
        check_all(~(first > last), ValueError, "max must be larger than min in range parameter.")
    is_finite = apply(np.isfinite, first) & apply(np.isfinite, last)
    check_all(is_finite, ValueError, "the range is not finite")
    margin = (first == last).astype(first.dtype) / 2
    return first - margin, last + margin


def _even_bins(
    values: TracedArray, bins: Operand, given_range: Sequence[Scalar] | None
) -> tuple[TracedArray, TracedArray]:
    """The edges, and each value's bin: estimated by arithmetic, then corrected by the edges."""
    number = count(bins, "`bins` must be positive, when an integer")
    require_at_least(number, 1, "`bins` must be positive, when an integer")
    dtype = result_dtype(values, *(() if given_range is None else given_range), 1.0)
    values, top = values.astype(dtype), as_array(python_int(number - 1))
    first, last = _outer_edges(values, given_range)
    edges = as_array(linspace(first, last, python_int(number + 1), dtype=dtype))
    check_all(edges[:-1] < edges[1:], ValueError, "Too many bins for data range.")
    scale = (top + 1) / (last.astype(float) - first)
    guess = ((values.astype(float) - first) * scale).clip(0, top).astype(np.intp)
    guess = guess - (values < gather(edges, [guess]))
    found = guess + ((values >= gather(edges, [guess + 1])) & (guess != top))
    return edges, select((values >= edges[0]) & (values <= edges[-1]), found, -1)


def _given_bins(values: TracedArray, edges: TracedArray) -> TracedArray:
    if edges.ndim != 1:
        raise ValueError("`bins` must be 1d, when an array")
    message = "`bins` must increase monotonically, when an array"
    check_all(~(edges[:-1] > edges[1:]), ValueError, message)
    return searchsorted(edges, values, "right") - 1 - (values == edges[-1])


@implements(np.histogram)
def histogram(
    a: AsArray,
    bins: RealOperand = 10,
    range: Sequence[Real] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[TracedArray, TracedArray]:
    if a.dtype.kind in "bc":
        raise Unsupported
    if weights is not None:
        message = "weights should have the same shape as a."
        weights = require_shape(as_array(weights), a.sizes, message)
    if as_array(bins).ndim:
        edges = as_array(asarray(bins))
        found = _given_bins(a, edges)
    else:
        edges, found = _even_bins(a, bins, range)
    totals = bin_totals(found, maximum(edges.sizes[0] - 1, 0), weights)
    totals = totals if weights is None else totals.astype(weights.dtype)
    if density:
        totals = totals / (edges[1:] - edges[:-1]).astype(float) / totals.sum()
    return totals, edges
