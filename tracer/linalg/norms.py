"""Norms of vectors and matrices. Those that need singular values are left to the host."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..arrays.values import Traced, as_array
from ..numpy.registry import implements


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if isinstance(ord, Traced):
        return NotImplemented
    if axis is None and ord is None:
        return _euclidean(x, None, keepdims)
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = normalize_axis_tuple(tuple(map(operator.index, given)), x.ndim)
    if len(axes) == 1:
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if ord in (None, "fro", "f"):
        return _euclidean(x, axes, keepdims)
    if ord in (2, -2, "nuc"):
        return NotImplemented
    if ord not in (1, -1, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    sums = abs(x).sum(axes[0 if abs(ord) == 1 else 1], keepdims=True)
    return _extreme(sums, ord, axes, keepdims)


def _euclidean(x: Any, axes: tuple[int, ...] | None, keepdims: bool) -> Any:
    squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
    return np.sqrt(squares.sum(axes, keepdims=keepdims))


def _extreme(sizes: Any, ord: float, axes: tuple[int, ...], keepdims: bool) -> Any:
    if ord > 0:
        return sizes.max(axes, keepdims=keepdims, initial=0)
    return sizes.min(axes, keepdims=keepdims)


def _vector_norm(x: Any, ord: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord in (None, 2):
        return _euclidean(x, axes, keepdims)
    if ord in (np.inf, -np.inf):
        return _extreme(abs(x), ord, axes, keepdims)
    if ord in (0, 1):
        terms = abs(x) if ord else (x != 0).astype(x.real.dtype)
        return terms.sum(axes, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axes, keepdims=keepdims) ** (1 / float(ord))


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = as_array(x)
    if isinstance(ord, Traced):
        return NotImplemented
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    return _vector_norm(x if x.dtype.kind in "fc" else x.astype(float), ord, axes, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
