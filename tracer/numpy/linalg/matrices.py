"""Inverses, determinants and solutions, mostly by NumPy's own loops; and norms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.linalg import LinAlgError

from ....ir.core import Value, Values
from ....ir.dialects import mhlo
from ....ir.dialects.bases import other_axes
from ....ir.types import F64
from ...arrays.arguments import axes_of, require_equal
from ...arrays.broadcasting import broadcast_shape, filled, read_as
from ...arrays.declining import Unsupported
from ...arrays.types import (
    Arrays,
    Axes,
    Integer,
)
from ...arrays.values import Traced, TracedArray, as_int, copy_of, new_result
from ...context import current_trace
from ..creation import eye
from ..mathematical import squared_magnitudes
from ..registry import AsArray, implements
from ..ufuncs import apply
from .decompositions import precisions, svdvals
from .small import eliminated, is_small

_SlogdetResult = type(np.linalg.slogdet(np.empty((0, 0))))


def _require_square(array: TracedArray) -> None:
    if (rank := array.ndim) < 2:
        raise LinAlgError(f"{rank}-dimensional array given. Array must be at least two-dimensional")
    rows, columns = array.sizes[-2:]
    message = "Last 2 dimensions of the array must be square"
    current_trace().require(rows, "EQ", columns, LinAlgError, message)


def _run(name: str, a: TracedArray, b: TracedArray | None = None, failure: str = "") -> Arrays:
    """Call one of NumPy's loops, in doubles, on square matrices and any right-hand sides."""
    _require_square(a)
    trace, arrays = current_trace(), [a] if b is None else [a, b]
    batch, inputs = broadcast_shape([x.sizes[:-2] for x in arrays]), []
    wide, result = precisions(*arrays)
    for array in arrays:
        value = read_as(array, batch + array.sizes[-2:], range(len(batch) + 2), wide)
        inputs.append(trace.reshaped_as(value, (*batch, a.sizes[-1], array.sizes[-1])))
    core = () if name in ("det", "slogdet") else inputs[-1].shape[-2:]
    outputs = [(core, wide), (core, F64)] if name == "slogdet" else [(core, wide)]

    def by_lapack(given: Sequence[Value]) -> Values:
        stack = given[0].shape[:-2]
        return mhlo.apply_ufunc(trace.build, f"linalg.{name}", given, stack, outputs, bool(failure))

    values = eliminated(name, inputs, by_lapack) if is_small(name, inputs) else by_lapack(inputs)
    if failure:
        trace.check(trace.build(mhlo.NOT(values[-1])), LinAlgError, failure)
    return tuple(
        new_result(mhlo.Convert(value, result if value.element.kind == "c" else result.real))
        for value in values[: len(outputs)]
    )


@implements(np.linalg.inv)
def inv(a: AsArray) -> TracedArray:
    return _run("inv", a, failure="Singular matrix")[0]


@implements(np.linalg.cholesky)
def cholesky(a: AsArray, /, *, upper: bool = False) -> TracedArray:
    name = "cholesky_up" if upper else "cholesky_lo"
    return _run(name, a, failure="Matrix is not positive definite")[0]


@implements(np.linalg.det)
def det(a: AsArray) -> TracedArray:
    return _run("det", a)[0]


@implements(np.linalg.slogdet)
def slogdet(a: AsArray) -> object:
    return _SlogdetResult(*_run("slogdet", a))


@implements(np.linalg.solve)
def solve(a: AsArray, b: AsArray) -> TracedArray:
    _require_square(a)
    if b.ndim == 1:
        return new_result(solve(a, b[:, None])[..., 0].read())
    if not b.ndim:
        raise ValueError("solve: Input operand 1 does not have enough dimensions")
    order, rows = a.sizes[-1], b.sizes[-2]
    message = "solve: Input operand 1 has a mismatch in its core dimension 0 (size {} is not {})"
    require_equal(rows, order, message, rows, order)
    return _run("solve", a, b, "Singular matrix")[0]


@implements(np.linalg.matrix_power)
def matrix_power(a: AsArray, n: Integer) -> TracedArray:
    """A power by repeated squaring, with the products in NumPy's order."""
    _require_square(a)
    if isinstance(n, Traced):
        raise Unsupported
    n = as_int(n)
    if n == 0:
        return filled(a.sizes, eye(a.shape[-1], dtype=a.dtype), a.dtype, a.memory_order)
    a, n = (inv(a), -n) if n < 0 else (a, n)
    if n == 3:
        return a @ a @ a
    while not n & 1:
        a, n = a @ a, n >> 1
    result = a
    for bit in range(1, n.bit_length()):
        a = a @ a
        result = result @ a if n >> bit & 1 else result
    return result


@implements(np.linalg.norm)
def norm(
    x: AsArray, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> TracedArray:
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if axis is None and ord is None:
        return _euclidean(x, None, keepdims)
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = axes_of(x, tuple(map(as_int, given)))
    if len(axes) == 1:
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or ord in ("fro", "f"):
        return _euclidean(x, axes, keepdims)
    if ord in (2, -2, "nuc"):
        values = svdvals(x.transposed((*other_axes(x.ndim, axes), *axes)))
        found = values.sum(-1) if isinstance(ord, str) else _extreme(values, ord, (-1,), False)
        return copy_of(found.with_unit_axes(axes)) if keepdims else found
    if isinstance(ord, str) or ord not in (1, -1, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    sums = abs(x).sum(axes[0 if abs(ord) == 1 else 1], keepdims=True)
    return _extreme(sums, ord, axes, keepdims)


def _euclidean(x: TracedArray, axes: tuple[int, ...] | None, keepdims: bool) -> TracedArray:
    return apply(np.sqrt, squared_magnitudes(x).sum(axes, keepdims=keepdims))


def _extreme(sizes: TracedArray, ord: float, axes: tuple[int, ...], keepdims: bool) -> TracedArray:
    if ord > 0:
        return sizes.max(axes, keepdims=keepdims, initial=0)
    return sizes.min(axes, keepdims=keepdims)


def _vector_norm(
    x: TracedArray, ord: float | str | None, axes: tuple[int, ...], keepdims: bool
) -> TracedArray:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord is None or ord == 2:
        return _euclidean(x, axes, keepdims)
    if ord in (np.inf, -np.inf):
        return _extreme(abs(x), ord, axes, keepdims)
    if ord in (0, 1):
        terms = abs(x) if ord else (x != 0).astype(x.real.dtype)
        return terms.sum(axes, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axes, keepdims=keepdims) ** (1 / float(ord))


@implements(np.linalg.vector_norm)
def vector_norm(
    x: AsArray, /, *, axis: Axes = None, keepdims: bool = False, ord: float | str | None = 2
) -> TracedArray:
    x = x if x.dtype.kind in "fc" else x.astype(float)
    return _vector_norm(x, ord, axes_of(x, axis), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(
    x: AsArray, /, *, keepdims: bool = False, ord: float | str | None = "fro"
) -> TracedArray:
    return norm(x, ord, (-2, -1), keepdims)
