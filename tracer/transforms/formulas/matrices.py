"""Linear algebra and Fourier transforms of SciPy's that compiled code leaves to the host."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....ir.types import Array
from ...python.calls import interpreted
from ..custom import stopped
from .registry import formula

_LINALG = "scipy.linalg"
# With these many terms, the series is exact to rounding for a matrix whose norm is at most 1.
_TERMS = 18


@formula(_LINALG, "solve")
def _solve(
    a: Array,
    b: Array,
    lower: bool = False,
    *,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array | None:
    if assume_a in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        half = np.tril(a, -1) if lower else np.triu(a, 1)
        a = half + (half.T if assume_a.startswith("sym") else half.conj().T) + np.diag(np.diag(a))
    elif assume_a not in (None, "gen", "general"):
        return None
    return np.linalg.solve(a.T if transposed else a, b)


@formula(_LINALG, "inv")
def _inverse(a: Array, *, check_finite: bool = True) -> Array:
    return np.linalg.inv(a)


@formula(_LINALG, "det")
def _determinant(a: Array, *, check_finite: bool = True) -> object:
    return np.linalg.det(a)


@formula(_LINALG, "norm")
def _norm(a: Array, *, check_finite: bool = True) -> object:
    return np.linalg.norm(a)


@formula("numpy.linalg", "cond")
def _condition_number(x: Array, p: float | None = None) -> object:
    if p is None or p == 2:
        values = np.linalg.svd(x, compute_uv=False)
        return values[0] / values[-1]
    return np.linalg.norm(x, p) * np.linalg.norm(np.linalg.inv(x), p)


@interpreted
def _rows_after(pivots: Array, count: int) -> Array:
    rows = np.arange(count)
    for k in range(len(pivots)):
        rows[k], rows[pivots[k]] = rows[pivots[k]], rows[k]
    return rows


@formula(_LINALG, "lu_factor", takes_result=True)
def _lu_factor(result: tuple[Array, Array], a: Array, *, check_finite: bool = True) -> object:
    lu = a[_rows_after(result[1], len(a))]
    for k in range(len(result[1])):
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return (lu,)


@formula(_LINALG, "lu_solve")
def _lu_solve(
    lu: tuple[Array, Array], b: Array, trans: int = 0, *, check_finite: bool = True
) -> Array:
    a, count = np.empty_like(lu[0]), len(lu[0])
    a[_rows_after(lu[1], count)] = (np.tril(lu[0], -1) + np.eye(count)) @ np.triu(lu[0])
    return np.linalg.solve(a if trans == 0 else a.T if trans == 1 else a.conj().T, b)


@formula(_LINALG, "expm")
def _exponential(a: Array) -> Array:
    norm = stopped(np.abs(a).sum(axis=0).max())
    halvings = int(np.ceil(np.log2(norm))) if 1 < norm < np.inf else 0
    small, one = a * np.exp2(-halvings), np.eye(len(a))
    total: Array = one + small / _TERMS
    for term in range(_TERMS - 1, 0, -1):
        total = one + small @ total / term
    for _ in range(halvings):
        total = total @ total
    return total


for _name in ("fft", "ifft", "rfft", "irfft"):

    @formula("scipy.fft", _name)
    def _along_one(
        x: Array,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        transform: Callable[..., Array] = getattr(np.fft, _name),  # noqa: B008
    ) -> Array:
        return transform(x, n, axis, norm)

    for _suffix in "2n":

        @formula("scipy.fft", _name + _suffix)
        def _along_several(
            x: Array,
            *,
            norm: str | None = None,
            workers: object = None,
            transform: Callable[..., Array] = getattr(np.fft, _name + _suffix),  # noqa: B008
        ) -> Array:
            return transform(x, norm=norm)


@interpreted
def _weights(count: int, norm: str | None) -> Array:
    """The factors by which the cosine transform of type 2 differs from the unscaled one."""
    weights = np.full(count, 1 / (2 * count) if norm in ("ortho", "forward") else 1.0)
    if norm == "ortho":
        weights[0] /= 2
        weights = np.sqrt(weights)
    return weights


@formula("scipy.fft", "dct")
def _cosines(
    x: Array, type: int = 2, n: None = None, axis: int = -1, norm: str | None = None
) -> Array | None:
    if type != 2 or n is not None:
        return None
    rows, count = np.moveaxis(x, axis, -1), x.shape[axis]
    turns = 2 * _weights(count, norm) * np.exp(-0.5j * np.pi * np.arange(count) / count)
    turned: Array = np.fft.fft(rows, 2 * count)[..., :count] * turns
    return np.moveaxis(turned.real, -1, axis)


@formula("scipy.fft", "idct")
def _from_cosines(
    x: Array, type: int = 2, n: None = None, axis: int = -1, norm: str | None = None
) -> Array | None:
    if type != 2 or n is not None:
        return None
    rows, count = np.moveaxis(x, axis, -1), x.shape[axis]
    turns = 2 / _weights(count, norm) * np.exp(0.5j * np.pi * np.arange(count) / count)
    turns[0] /= 2
    return np.moveaxis(np.fft.ifft(rows * turns, 2 * count)[..., :count].real, -1, axis)


for _name, _along in (("dctn", _cosines), ("idctn", _from_cosines)):

    @formula("scipy.fft", _name)
    def _along_all(
        x: Array,
        type: int = 2,
        *,
        norm: str | None = None,
        workers: object = None,
        along: Callable[..., Array] = _along,  # type: ignore[assignment]
    ) -> Array | None:
        if type != 2:
            return None
        for axis in range(x.ndim):
            x = along(x, 2, None, axis, norm)
        return x
