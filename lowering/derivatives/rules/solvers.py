"""Linear systems, inverses, determinants and Cholesky factors, of NumPy, SciPy and MHLO.

A routine that reads one triangle of a matrix has no derivative in the other.
"""

from __future__ import annotations

import dataclasses
import functools
import operator

from ....ir.core import Value
from ....ir.dialects import mhlo, scf, tensor
from ....ir.dialects.solvers import Lapack
from .decompositions import thin_svd
from .matrices import by_column, cholesky_tangent, height, hermitian, triangle
from .terms import Linear, Maker, Term, linearizes, minus, plus, transposes
from .ufuncs import linalg, linearizes_ufuncs, transposes_ufuncs


def _solve(a: Term, b: Term) -> Term:
    return linalg("solve", [a, b], (b.shape[-2:], b.element))[0]


def _inverse(a: Term) -> Term:
    return linalg("inv", [a], (a.shape[-2:], a.element))[0]


@linearizes_ufuncs("linalg", "solve")
def solve(op: mhlo.Ufunc, make: Maker, da: Linear, db: Linear) -> Linear:
    change = minus(db, da and da @ make(op.results[0]))
    return change and _solve(make(op.inputs[0]), change)


@transposes_ufuncs("linalg", "solve")
def solve_transposed(op: mhlo.Ufunc, make: Maker, cotangent: Term) -> list[Linear]:
    return [None, _solve(make(op.inputs[0]).T, cotangent)]


@linearizes_ufuncs("linalg", "inv")
def inverse(op: mhlo.Ufunc, make: Maker, tangent: Term) -> Term:
    result = make(op.results[0])
    return -(result @ tangent @ result)


@linearizes_ufuncs("linalg", "slogdet")
def log_determinant(op: mhlo.Ufunc, make: Maker, tangent: Term) -> list[Linear]:
    change, sign = (tangent * _inverse(make(op.inputs[0])).T).sum(-2, -1), make(op.results[0])
    return [change.imag.to(sign.element) * (1j * sign) if sign.is_complex else None, change.real]


@linearizes_ufuncs("linalg", "det")
def determinant(op: mhlo.Ufunc, make: Maker, tangent: Term) -> Term:
    build, a, result = make.build, make(op.inputs[0]), make(op.results[0])
    is_singular = result.eq(0).reduce(range(result.rank), False, operator.or_)
    by_svd = build.region((), lambda: [_cofactors(a).value])
    by_inverse = build.region(
        (), lambda: [(_inverse(a).T * result.repeated(a.shape, -2, -1)).value]
    )
    choice = scf.If(build(tensor.Extract(is_singular.value)), (by_svd, by_inverse), (a.value.type,))
    return (tangent * make(choice)).sum(-2, -1)


def _cofactors(a: Term) -> Term:
    """They exist for a singular matrix too."""
    u, s, vh = thin_svd((a - a).eq(0).select(a, 0))  # LAPACK may never return from a NaN.
    values = s.repeated(a.shape, -2)
    others = height(values).eq(0).select(1, values).reduce([-1], 1, operator.mul)
    turn = linalg("det", [u @ vh], ((), a.element))[0].repeated(a.shape, -2, -1)
    return ((u * by_column(others, u)) @ vh).conj() * turn + (a - a)


@linearizes_ufuncs("linalg", "cholesky_lo cholesky_up")
def cholesky(op: mhlo.Ufunc, make: Maker, tangent: Term) -> Term:
    is_lower, factor = op.ufunc.endswith("lo"), make(op.results[0])
    lower = factor if is_lower else factor.H
    change = cholesky_tangent(lower, hermitian(tangent, is_lower), _inverse(lower).__matmul__)
    return change if is_lower else change.H


@linearizes(mhlo.Cholesky)
def cholesky_in_mhlo(op: mhlo.Cholesky, make: Maker, tangent: Term) -> Term:
    lower = make(op.result) if op.lower else make(op.result).H

    def divide(b: Term) -> Term:
        return make(mhlo.TriangularSolve(lower.value, b.value, lower=True))

    change = cholesky_tangent(lower, hermitian(tangent, op.lower), divide)
    return change if op.lower else change.H


def _turned(a: Term, how: str) -> Term:
    """`how` starts with N, T, or else is the conjugate transpose."""
    return a if how[0] == "N" else a.T if how[0] == "T" else a.H


@linearizes(mhlo.TriangularSolve)
def triangular_solve(op: mhlo.TriangularSolve, make: Maker, da: Linear, db: Linear) -> Linear:
    x, da = (
        make(op.result),
        da and _turned(triangle(da, op.lower, op.unit_diagonal), op.transpose_a),
    )
    change = minus(db, da and (da @ x if op.left_side else x @ da))
    return change and make(dataclasses.replace(op, b=change.value))


@transposes(mhlo.TriangularSolve)
def triangular_solve_transposed(
    op: mhlo.TriangularSolve, make: Maker, _: object, cotangent: Term
) -> list[Linear]:
    a = make(op.a).conj().value if op.transpose_a == "ADJOINT" else op.a
    how = "TRANSPOSE" if op.transpose_a == "NO_TRANSPOSE" else "NO_TRANSPOSE"
    return [None, make(dataclasses.replace(op, a=a, b=cotangent.value, transpose_a=how))]


def _lapack(op: Lapack, matrix: Value, sides: Term) -> Term:
    """LAPACK takes the right-hand sides, and gives the solutions, as rows."""
    return sides.make.emit(dataclasses.replace(op, inputs=(matrix, sides.value)))[0]


def _diagonals(op: Lapack, matrix: Term) -> list[tuple[int, Term]]:
    """Each diagonal of a banded matrix, by columns, with how far below the main one it is."""
    lower, upper = op.bands or (1, 1)
    rows = matrix.T.part(0, lower, lower + upper + 1) if op.bands else matrix
    return [(k - upper, rows.part(0, k, 1)) for k in range(lower + upper + 1)]


@linearizes(Lapack)
def lapack(op: Lapack, make: Maker, da: Linear, db: Linear = None) -> Linear:
    stored, x, is_lower = make(op.inputs[0]), make(op.results[0]), op.options.startswith("L")
    if op.routine == "potrf":
        return da and _factor_tangent(x.T, da.T, is_lower).T

    def as_lower(matrix: Term) -> Term:
        return triangle(matrix.T, True) if is_lower else triangle(matrix.T, False).H

    def product(da: Term) -> Linear:
        """The change of the matrix, times the solutions."""
        if op.routine == "trtrs":
            return x @ _turned(triangle(da.T, is_lower, op.options[2] == "U"), op.options[1]).T
        if op.routine == "potrs":
            factor, change = as_lower(stored), as_lower(da)
            return (x @ factor.conj()) @ change.T + (x @ change.conj()) @ factor.T
        terms = ((k, row.broadcast(x.shape, (0, 1)) * x) for k, row in _diagonals(op, da))
        return plus(*(term.shifted(1, k) for k, term in terms))

    change = minus(db, da and product(da))
    return change and _lapack(op, stored.value, change)


def _factor_tangent(result: Term, tangent: Term, is_lower: bool) -> Term:
    """The routine leaves the other triangle as it was."""
    lower = triangle(result, True) if is_lower else triangle(result, False).H
    divide = functools.partial(_lapack, Lapack((), "trtrs", "LNN"), lower.T.value)
    change = cholesky_tangent(lower, hermitian(tangent, is_lower), lambda b: divide(b.T).T)
    return (change if is_lower else change.H) + triangle(tangent, not is_lower, is_strict=True)


@transposes(Lapack)
def lapack_transposed(op: Lapack, make: Maker, _: object, c: Term, info: None) -> list[Linear]:
    matrix = op.inputs[0]
    if op.routine == "potrs":
        return [None, _lapack(op, matrix, c.conj()).conj()]
    if op.routine == "trtrs":
        part, how, unit = list(op.options)
        turned = dataclasses.replace(op, options=part + ("T" if how == "N" else "N") + unit)
        is_adjoint = how == "C"
        share = _lapack(turned, matrix, c.conj() if is_adjoint else c)
        return [None, share.conj() if is_adjoint else share]
    diagonals = [row.shifted(1, k).value for k, row in reversed(_diagonals(op, make(matrix)))]
    rows, bands = make(mhlo.Concatenate(tuple(diagonals), 0)), op.bands[::-1]
    storage = rows.padded(0, bands[0], 0).T if bands else rows
    return [None, _lapack(dataclasses.replace(op, bands=bands), storage.value, c)]
