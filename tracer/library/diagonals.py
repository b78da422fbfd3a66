"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.layouts import permute
from ...ir.sizes import Size, ceildiv, dot, maximum, minimum, product, total
from ..arrays.values import as_size, python_int
from ..arrays.views import Strided
from ..numpy.broadcasting import assign
from ..numpy.registry import implements
from .basics import NDArray, count, iota, operand, require_shape
from .creation import filled, zeros
from .selection import cycled, nonzero, put
from .striding import restrided


def _diagonal(array: NDArray, offset: Size, axes: tuple[int, ...], is_read_only: bool) -> NDArray:
    """The elements whose indices along the axes are equal, once the second is `offset` less."""
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    skipped = [maximum(-offset, 0), maximum(offset, 0), *[0] * (len(axes) - 2)]

    def restride(layout: Strided) -> Strided:
        sizes, strides = permute(layout.shape, axes), permute(layout.strides, axes)
        length = maximum(minimum(sizes[0] - skipped[0], sizes[1] - skipped[1]), 0)
        return Strided(
            layout.offset + minimum(length, 1) * dot(skipped, strides),
            (*permute(layout.shape, kept), length),
            (*permute(layout.strides, kept), total(strides)),
        )

    return restrided(array, restride, is_read_only)


@implements(np.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> NDArray:
    array = operand(a)
    if array.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes = tuple(normalize_axis_index(axis, array.ndim) for axis in (axis1, axis2))
    if axes[0] == axes[1]:
        raise ValueError("axis1 and axis2 cannot be the same")
    return _diagonal(array, as_size(offset), axes, is_read_only=True)


@implements(np.linalg.diagonal)
def _matrix_diagonal(x: Any, /, *, offset: Any = 0) -> NDArray:
    return diagonal(x, offset, -2, -1)


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> NDArray:
    array, offset = operand(v), as_size(k)
    if array.ndim == 2:
        return diagonal(array, k)
    if array.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    size = array.sizes[0] + count(python_int(maximum(offset, -offset)))
    result = filled((size, size), 0, array.dtype)
    assign(_diagonal(result, offset, (0, 1), is_read_only=False), array)
    return result


@implements(np.diagflat)
def diagflat(v: Any, k: Any = 0) -> NDArray:
    return diag(operand(v).ravel(), k)


@implements(np.fill_diagonal)
def fill_diagonal(a: NDArray, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2:
        message = "All dimensions of input must be of equal length"
        require_shape(a, a.sizes[:1] * a.ndim, message)
    elif wrap:
        put(a, iota(ceildiv(product(a.sizes), a.sizes[1] + 1)) * (a.shape[1] + 1), val)
        return
    target = _diagonal(a, 0, tuple(range(a.ndim)), is_read_only=False)
    if (values := cycled(val, iota(target.sizes[0]), a.dtype)) is not None:
        assign(target, values)


def _above_diagonal(rows: Any, columns: Any) -> NDArray:
    """How far each element of a matrix is above its diagonal."""
    return iota(count(rows if columns is None else columns), 1, 2) - iota(count(rows), 0, 2)


@implements(np.eye)
def eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: str = "C", **options: Any
) -> NDArray:
    result = zeros((N, N if M is None else M), dtype, order, **options)
    assign(result, _above_diagonal(N, M) == python_int(as_size(k)))
    return result


@implements(np.identity)
def identity(n: Any, dtype: Any = None, *, like: Any = None) -> NDArray:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, *, like: Any = None) -> NDArray:
    return (_above_diagonal(N, M) <= k).astype(dtype)


def _lower_part(array: NDArray, k: Any) -> NDArray:
    rows, columns = array.shape[-2:] if array.ndim > 1 else array.shape * 2
    return tri(rows, columns, k, bool)


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> NDArray:
    array = operand(m)
    return np.where(_lower_part(array, k), array, array.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> NDArray:
    array = operand(m)
    return np.where(_lower_part(array, k - 1), array.dtype.type(0), array)


@implements(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[NDArray, ...]:
    return nonzero(tri(n, m, k, bool))


@implements(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[NDArray, ...]:
    return nonzero(~tri(n, m, k - 1, bool))


@implements(np.diag_indices)
def diag_indices(n: Any, ndim: int = 2) -> tuple[NDArray, ...]:
    return (iota(maximum(as_size(n), 0)),) * ndim
