"""Eigenvalues, singular values, QR and least squares, by NumPy's own loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.linalg._linalg import EighResult, QRResult, SVDResult

from ....ir.core import Value, Values
from ....ir.dialects import mhlo
from ....ir.sizes import Sizes, maximum, minimum
from ....ir.types import C64, C128, F32, F64, I32, Element
from ...arrays.arguments import as_extent
from ...arrays.broadcasting import read_as, select
from ...arrays.declining import Unsupported, assume_size
from ...arrays.stand_ins import array_differentiated_as, constant_array
from ...arrays.types import Real
from ...arrays.values import TracedArray, as_array, copy_of, new_array, new_result, python_int
from ...context import current_trace
from ..creation import eye, triu
from ..registry import UNSET, AsArray, Unset, implements
from ..ufuncs import apply, assume_all

_NO_EIGENVALUES, _NO_SVD = "Eigenvalues did not converge", "SVD did not converge"
_NO_QR = "Incorrect argument found while performing QR factorization"


def precisions(*arrays: TracedArray) -> tuple[Element, Element]:
    """The type in which NumPy computes, which is always of doubles, and that of its results."""
    given = {x.element for x in arrays}
    if any(each.kind == "f" and each.bits < F32.bits for each in given):
        raise TypeError("array type float16 is unsupported in linalg")
    wide, narrow = (C128, C64) if any(each.kind == "c" for each in given) else (F64, F32)
    return wide, narrow if given <= {F32, C64} else wide


class _Matrices:
    """A stack of matrices that are not empty, as NumPy's loops take it."""

    def __init__(self, a: TracedArray, *others: TracedArray) -> None:
        # NumPy lays out the results of a stack as the stack is.
        if a.ndim < 2 or a.memory_order[:-2] != tuple(range(a.ndim - 2)):
            raise Unsupported
        self.batch, (self.m, self.n) = a.sizes[:-2], a.sizes[-2:]
        self.k = minimum(self.m, self.n)
        for size in (self.m, self.n):
            assume_size(size, "GE", 1, "an empty matrix")
        self.wide, self.result = precisions(a, *others)
        self.value = self.read(a)

    def read(self, array: TracedArray) -> Value:
        return read_as(array, array.sizes, range(array.ndim), self.wide)

    def run(
        self, name: str, inputs: Values, outputs: Sequence[tuple[Sizes, Element]], failure: str
    ) -> Values:
        trace, ufunc = current_trace(), f"linalg.{name}"
        *values, failed = mhlo.apply_ufunc(trace.build, ufunc, inputs, self.batch, outputs, True)
        trace.check(trace.build(mhlo.NOT(failed)), np.linalg.LinAlgError, failure)
        return tuple(values)

    def rounded(self, value: Value) -> TracedArray:
        element = self.result if value.element.kind == "c" else self.result.real
        return new_array(mhlo.Convert(value, element))


def _finite(a: TracedArray) -> TracedArray:
    """Otherwise LAPACK may print, or never return. Its call may be moved ahead of the check."""
    if a.element.kind not in "fc":
        return a
    assume_all(is_finite := apply(np.isfinite, a), "a matrix that is not finite")
    return select(is_finite, a, 0)


def _hermitian(name: str, a: TracedArray, part: str) -> list[TracedArray]:
    stack = _Matrices(a)
    assume_size(order := stack.m, "EQ", stack.n, "a matrix that is not square")
    square = current_trace().reshaped_as(stack.value, (*stack.batch, order, order))
    outputs = [((order,), F64), ((order, order), stack.wide)][: 2 if name == "eigh" else 1]
    loop = f"{name}_{'lo' if part in 'Ll' else 'up'}"
    return list(map(stack.rounded, stack.run(loop, (square,), outputs, _NO_EIGENVALUES)))


@implements(np.linalg.eigh)
def eigh(a: AsArray, UPLO: Literal["L", "U", "l", "u"] = "L") -> object:
    return tuple.__new__(EighResult, _hermitian("eigh", a, UPLO))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: AsArray, UPLO: Literal["L", "U", "l", "u"] = "L") -> TracedArray:
    return _hermitian("eigvalsh", a, UPLO)[0]


@implements(np.linalg.svdvals)
def svdvals(x: AsArray, /) -> TracedArray:
    stack = _Matrices(_finite(x))
    return stack.rounded(*stack.run("svd", (stack.value,), [((stack.k,), F64)], _NO_SVD))


def _singular_triplets(a: TracedArray, is_full: bool) -> list[TracedArray]:
    stack = _Matrices(_finite(a))
    m, n, k, wide = stack.m, stack.n, stack.k, stack.wide
    outputs = [((m, m if is_full else k), wide), ((k,), F64), ((n if is_full else k, n), wide)]
    values = stack.run("svd_f" if is_full else "svd_s", (stack.value,), outputs, _NO_SVD)
    return list(map(stack.rounded, values))


@implements(np.linalg.svd)
def svd(
    a: AsArray,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: Literal[False] = False,
) -> object:
    if not compute_uv:
        return svdvals(a)
    return tuple.__new__(SVDResult, _singular_triplets(a, full_matrices))


@implements(np.linalg.qr)
def qr(a: AsArray, mode: Literal["reduced", "complete", "r"] = "reduced") -> object:
    stack = _Matrices(a)
    m, n, k, wide = stack.m, stack.n, stack.k, stack.wide
    is_tall = mode == "complete" and current_trace().facts.at_least(m, n + 1)
    if is_tall is None:
        raise Unsupported
    scales, factors = stack.run("qr_r_raw", (stack.value,), [((k,), wide), ((m, n), wide)], _NO_QR)
    columns = m if is_tall else k
    r = triu(stack.rounded(factors).sliced(a.ndim - 2, 0, columns))
    if mode == "r":
        return r
    scales = current_trace().reshaped_as(scales, (*stack.batch, n if is_tall else k))
    loop = "qr_complete" if is_tall else "qr_reduced"
    (q,) = stack.run(loop, (factors, scales), [((m, columns), wide)], _NO_QR)
    basis = stack.rounded(q)
    if not is_tall:
        basis = array_differentiated_as(basis, lambda: _over_triangle(stack, r))
    return tuple.__new__(QRResult, (basis, r))


def _over_triangle(stack: _Matrices, r: TracedArray) -> TracedArray:
    """Q as the first columns of the matrix over those of R, which has a derivative."""
    first, square = (each.sliced(r.ndim - 1, 0, stack.k) for each in (new_array(stack.value), r))
    return first @ _inverse(square)


def _inverse(a: TracedArray) -> TracedArray:
    """With NaNs for a singular matrix, and no error."""
    build, wide = current_trace().build, precisions(a)[0]
    inputs, outputs = [read_as(a, a.sizes, range(a.ndim), wide)], [(a.sizes[-2:], wide)]
    return new_array(mhlo.apply_ufunc(build, "linalg.inv", inputs, a.sizes[:-2], outputs)[0])


def _default_tolerance(a: TracedArray, dtype: np.dtype[np.generic]) -> TracedArray:
    if dtype.kind not in "fc":
        raise Unsupported
    return as_array(np.finfo(dtype.char).eps) * python_int(maximum(*a.sizes[-2:]))


@implements(np.linalg.pinv)
def pinv(
    a: AsArray,
    rcond: Real | None = None,
    hermitian: Literal[False] = False,
    *,
    rtol: Real | Unset | None = UNSET,
) -> TracedArray:
    if rcond is not None and rtol is not UNSET:
        raise Unsupported
    left, values, right = _singular_triplets(a.conj() if a.element.kind == "c" else a, False)
    given = rcond if rcond is not None else 1e-15 if rtol is UNSET else rtol
    share = _default_tolerance(a, a.dtype) if given is None else as_array(given)
    is_large = values > share * values.max(-1, keepdims=True, initial=0)
    inverses = select(is_large, 1 / select(is_large, values, 1), 0)
    swapped = (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2)
    exact = right.transposed(swapped) @ (inverses[..., None] * left.transposed(swapped))

    def stand_in() -> TracedArray:
        """By the spans of the columns and of the rows: equal values' vectors have no derivative."""
        u, vh, scales = map(constant_array, (left.conj(), right.conj(), inverses[..., None]))
        adjoint = a.conj().transposed(swapped)
        columns, rows = scales * vh @ adjoint, adjoint @ (u * scales.transposed(swapped))
        dropped = eye(values.shape[-1]) * ~is_large[..., None]
        return rows @ _inverse(columns @ a @ rows + dropped) @ columns

    return array_differentiated_as(exact, stand_in)


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: AsArray,
    tol: Real | None = None,
    hermitian: Literal[False] = False,
    *,
    rtol: Real | None = None,
) -> TracedArray:
    if tol is not None and rtol is not None:
        raise Unsupported
    values = svdvals(A)
    if tol is None:
        share = _default_tolerance(A, values.dtype) if rtol is None else as_array(rtol)
        tol = values.max(-1, keepdims=True, initial=0) * share
    return (values > as_array(tol)).sum(-1, np.intp)


@implements(np.linalg.lstsq)
def lstsq(a: AsArray, b: AsArray, rcond: Real | None = None) -> object:
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise Unsupported
    trace, stack = current_trace(), _Matrices(_finite(a), b)
    sides = b if b.ndim == 2 else b[:, None]
    m, n, (rows, count) = stack.m, stack.n, sides.sizes
    trace.require(rows, "EQ", m, np.linalg.LinAlgError, "Incompatible dimensions")
    assume_size(count, "GE", 1, "a system with no right-hand side")
    cutoff = _default_tolerance(a, F64.dtype) if rcond is None else as_array(rcond)
    right = trace.reshaped_as(stack.read(sides), (m, count))
    inputs = stack.value, right, read_as(cutoff, (), (), F64)
    outputs = [((n, count), stack.wide), ((count,), F64), ((), I32), ((stack.k,), F64)]
    failure = f"{_NO_SVD} in Linear Least Squares"
    x, squares, found, values = stack.run("lstsq", inputs, outputs, failure)
    solution, rank = stack.rounded(x), new_result(found)
    rank.python_type = np.intc  # On Windows that is not `np.int32`.
    has_residuals = (rank.astype(np.int64) == python_int(n)) & (as_array(python_int(m - n)) > 0)
    length = as_extent(has_residuals * python_int(count), count, 1)
    residuals = copy_of(stack.rounded(squares).sliced(0, 0, length))
    solution = solution if b.ndim == 2 else copy_of(solution[:, 0])
    return solution, residuals, rank, stack.rounded(values)
