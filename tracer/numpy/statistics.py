"""Means, variances, and the reductions that skip NaNs, composed from plain NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.layouts import permute
from ...ir.sizes import product
from ..arrays.values import as_array, python_int
from .axes import broadcast_to
from .positions import argmax, argmin
from .reductions import UNSET, check_all, delivered, max_, min_, prod, sum_
from .registry import implements, method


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


def _nan_replaced(a: Any, replacement: float) -> Any:
    a = as_array(a)
    return np.where(np.isnan(a), replacement, a) if a.dtype.kind in "fc" else a


implements(np.nansum)(lambda a, *args, **options: sum_(_nan_replaced(a, 0), *args, **options))
implements(np.nanprod)(lambda a, *args, **options: prod(_nan_replaced(a, 1), *args, **options))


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


def _skipping_nans(position: Callable[..., Any], worst: float) -> Callable[..., Any]:
    def search(a: Any, axis: Any = None, out: Any = None, **options: Any) -> Any:
        a = as_array(a)
        if a.dtype.kind in "fc":
            check_all((~np.isnan(a)).any(axis), ValueError, "All-NaN slice encountered")
        return position(_nan_replaced(a, worst), axis, out, **options)

    return search


implements(np.nanargmax)(_skipping_nans(argmax, -np.inf))
implements(np.nanargmin)(_skipping_nans(argmin, np.inf))
