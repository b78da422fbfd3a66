"""Triangular, Cholesky and banded systems, by the LAPACK routines that SciPy calls."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.linalg import LinAlgError

from ...ir.core import Value
from ...ir.dialects import tensor
from ...ir.dialects.solvers import Lapack
from ...ir.sizes import Size, Symbol
from ...ir.types import Element, element_of
from ..arrays.arguments import constant_of
from ..arrays.broadcasting import filled, read_as
from ..arrays.declining import Unsupported, assume_size, assume_within
from ..arrays.layouts import is_contiguous
from ..arrays.values import TracedArray, as_array, copy_of, new_array, new_result
from ..context import current_trace
from ..numpy.creation import tril, triu
from ..numpy.parameters import kind_of
from ..numpy.registry import AsArray
from ..numpy.ufuncs import apply, check_all
from .registry import implements, scipy_version

_LARGEST_SIZE = 2**31 - 1
_FORTRAN = (1, 0)


def _precision(*arrays: TracedArray) -> Element:
    """SciPy takes narrower integers for float32, in some functions."""
    if any(x.dtype.char not in "lqfdFD" for x in arrays):
        raise Unsupported
    return element_of(np.result_type(*(x.dtype if x.dtype.kind in "fc" else float for x in arrays)))


def _order_of(a: TracedArray, least: int = 1, is_square: bool = True) -> Size:
    if a.ndim != 2:
        raise Unsupported
    assume_within(a.sizes[1], least, _LARGEST_SIZE, "a system of so few equations")
    if is_square:
        assume_size(a.sizes[0], "EQ", a.sizes[1], "a matrix that is not square")
    return a.sizes[1]


def _columns(a: TracedArray, shape: tuple[Size, Size], element: Element) -> Value:
    """A matrix of this shape as LAPACK takes it, which is its transpose in C order."""
    return current_trace().reshaped_as(read_as(a, a.sizes, _FORTRAN, element), shape[::-1])


def _sides(b: TracedArray, order: Size, element: Element) -> Value:
    if b.ndim not in (1, 2):
        raise Unsupported
    sides = b if b.ndim == 2 else b[:, None]
    assume_size(sides.sizes[0], "EQ", order, "a right-hand side of another length")
    assume_within(sides.sizes[1], 1, _LARGEST_SIZE, "a system with no right-hand side")
    return _columns(sides, (order, sides.sizes[1]), element)


def _check_finite(*arrays: TracedArray) -> None:
    for array in (each for each in arrays if each.element.kind in "fc"):
        check_all(apply(np.isfinite, array), ValueError, "array must not contain infs or NaNs")


def _run(op: Lapack, rank: int, failure: str = "", first: int = 1) -> TracedArray:
    """In the message, `{}` shows the place of the pivot that has failed, counted from `first`."""
    trace = current_trace()
    value, info = trace.build.emit(op)
    if failure:
        status = new_result(info).astype(np.int64)
        place = tensor.as_size(trace.build, status.read(), Symbol("k", -64, _LARGEST_SIZE))
        shown = [place - 1 + first] * failure.count("{}")
        trace.check((status == 0).read(), LinAlgError, failure, *shown)
    result = new_array(value, _FORTRAN)
    return result if rank == 2 else copy_of(result[:, 0])


@implements("scipy.linalg", "solve_triangular")
def solve_triangular(
    a: AsArray,
    b: AsArray,
    trans: Literal[0, 1, 2, "N", "T", "C"] = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: Literal[False] = False,
    check_finite: bool = True,
) -> TracedArray:
    order, element = _order_of(a), _precision(a, b)
    sides, how = _sides(b, order, element), trans if isinstance(trans, str) else "NTC"[trans]
    if (is_by_columns := how == "C" or is_contiguous(a, _FORTRAN)) is None:
        raise Unsupported
    _check_finite(*[a, b] * check_finite)
    if not is_by_columns:  # SciPy then solves the transposed system, which rounds in its own way.
        a, lower, how = a.transposed(_FORTRAN), not lower, "T" if how == "N" else "N"
    options = "UL"[lower] + how + "NU"[unit_diagonal]
    op = Lapack((_columns(a, (order, order), element), sides), "trtrs", options)
    return _run(op, b.ndim, "singular matrix: resolution failed at diagonal {}", first=0)


@implements("scipy.linalg", "cho_solve")
def cho_solve(
    c_and_lower: tuple[object, ...],
    b: AsArray,
    overwrite_b: Literal[False] = False,
    check_finite: bool = True,
) -> TracedArray:
    if type(c_and_lower) is not tuple or len(c_and_lower) != 2:
        raise Unsupported
    c, lower = c_and_lower
    if isinstance(lower, TracedArray) and (known := constant_of(lower)) is not None:
        lower = known.tolist()
    if not isinstance(c, TracedArray) or not kind_of("bool").accepts(lower):
        raise Unsupported
    order, element = _order_of(c), _precision(c, b)
    inputs = _columns(c, (order, order), element), _sides(b, order, element)
    _check_finite(*[b, c] * check_finite)
    return _run(Lapack(inputs, "potrs", "L" if lower else "U"), b.ndim)


@implements("scipy.linalg", "cho_factor")
def cho_factor(
    a: AsArray,
    lower: Literal[False, True] = False,
    overwrite_a: Literal[False] = False,
    check_finite: bool = True,
) -> tuple[TracedArray, bool | TracedArray]:
    if scipy_version() >= (1, 18):
        return cholesky(a, lower, overwrite_a, check_finite), new_array(as_array(lower).read())
    return _factor(a, lower, check_finite), lower


@implements("scipy.linalg", "cholesky")
def cholesky(
    a: AsArray, lower: bool = False, overwrite_a: Literal[False] = False, check_finite: bool = True
) -> TracedArray:
    triangle = tril if lower else triu
    if scipy_version() < (1, 18):
        return copy_of(triangle(_factor(a, lower, check_finite)), _FORTRAN)
    if a.ndim != 2:
        raise Unsupported
    # It now works in C's order, and so factors the transpose.
    factor = _factor(a.transposed(_FORTRAN), not lower, check_finite)
    return copy_of(triangle(factor.transposed(_FORTRAN)), (0, 1))


def _factor(a: TracedArray, lower: bool, check_finite: bool) -> TracedArray:
    order, element = _order_of(a), _precision(a)
    _check_finite(*[a] * check_finite)
    op = Lapack((_columns(a, (order, order), element),), "potrf", "UL"[lower])
    return _run(op, 2, "{}-th leading minor of the array is not positive definite")


@implements("scipy.linalg", "solve_banded")
def solve_banded(
    l_and_u: tuple[int, ...] | list[int],
    ab: AsArray,
    b: AsArray,
    overwrite_ab: Literal[False] = False,
    overwrite_b: Literal[False] = False,
    check_finite: bool = True,
) -> TracedArray:
    if len(bands := tuple(l_and_u)) != 2 or min(bands) < 0:
        raise Unsupported
    # SciPy solves a single equation by a division, in the dtype of `b`.
    order, element = _order_of(ab, least=2, is_square=False), _precision(ab, b)
    assume_size(ab.sizes[0], "EQ", height := sum(bands) + 1, "another number of diagonals")
    sides = _sides(b, order, element)
    _check_finite(*[ab, b] * check_finite)
    rows = current_trace().reshaped_as(read_as(ab, ab.sizes, (0, 1), element), (height, order))
    if bands == (1, 1):
        return _run(Lapack((rows, sides), "gtsv"), b.ndim, "singular matrix")
    # The exchanges of rows fill in as many more diagonals as there are lower ones.
    storage = filled((bands[0] + height, order), 0, element.dtype, _FORTRAN)
    storage[bands[0] :] = new_array(rows)
    op = Lapack((storage.transposed(_FORTRAN).read(), sides), "gbsv", "", bands)
    return _run(op, b.ndim, "singular matrix")
