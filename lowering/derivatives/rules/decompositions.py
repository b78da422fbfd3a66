"""Eigenvalues, singular values, QR and least squares.

The vectors of repeated values have no derivative, and get infinities. The values' own derivatives
do not go through those.
"""

from __future__ import annotations

from ....ir.dialects import mhlo
from ....ir.sizes import minimum
from .matrices import by_column, height, hermitian, triangle
from .terms import Linear, Maker, Term, minus
from .ufuncs import linalg, linearizes_ufuncs


def _over_gaps(a: Term, values: Term) -> Term:
    """Each element over the difference of its column's and its row's value. The diagonal is 0."""
    columns = values.repeated(a.shape, -2)
    is_diagonal = height(a).eq(0)
    return a * is_diagonal.select(0, 1 / is_diagonal.select(1, columns - columns.T)).to(a.element)


def _diagonal_between(left: Term, image: Term) -> Term:
    """The real diagonal of `left.H @ image`."""
    return (left.conj() * image).real.sum(-2)


@linearizes_ufuncs("linalg", "eigh_lo eigh_up eigvalsh_lo eigvalsh_up")
def eigh(op: mhlo.Ufunc, make: Maker, tangent: Term) -> list[Term]:
    a, part, has_vectors = make(op.inputs[0]), op.ufunc[-2:], len(op.types) == 2
    outputs = (a.shape[-1:], a.element.real), (a.shape[-2:], a.element)
    values, vectors = (
        make.all(op.results[:2]) if has_vectors else linalg(f"eigh_{part}", [a], *outputs)
    )
    image = hermitian(tangent, part == "lo") @ vectors
    changes = [_diagonal_between(vectors, image)]
    return [*changes, vectors @ _over_gaps(vectors.H @ image, values)] if has_vectors else changes


def thin_svd(a: Term) -> list[Term]:
    m, n = a.shape[-2:]
    k = minimum(m, n)
    return linalg("svd_s", [a], ((m, k), a.element), ((k,), a.element.real), ((k, n), a.element))


@linearizes_ufuncs("linalg", "svd")
def singular_values(op: mhlo.Ufunc, make: Maker, tangent: Term) -> Term:
    u, _, vh = thin_svd(make(op.inputs[0]))
    return _diagonal_between(u, tangent @ vh.H)


@linearizes_ufuncs("linalg", "svd_s svd_f")
def svd(op: mhlo.Ufunc, make: Maker, tangent: Term) -> list[Term]:
    all_u, s, all_vh = make.all(op.results[:3])
    count, all_v = s.shape[-1], all_vh.H
    u, v = all_u.part(-1, 0, count), all_v.part(-1, 0, count)
    image = tangent @ v
    inner, inverses = u.H @ image, s.eq(0).select(0, 1 / s.or_one())
    by_right, by_left = inner * by_column(s, inner), inner * by_column(s, inner).T
    turn = _over_gaps(by_right + by_right.H, s * s)
    if inner.is_complex:
        turn += height(inner).eq(0).select((inner - inner.H) * by_column(0.5 * inverses, inner), 0)
    du, dv = u @ turn, v @ _over_gaps(by_left + by_left.H, s * s)
    if u.shape[-2] != count:
        du += (image - u @ inner) * by_column(inverses, u)
    if v.shape[-2] != count:
        dv += (tangent.H @ u - v @ inner.H) * by_column(inverses, v)
    return [_completed(all_u, du), _diagonal_between(u, image), _completed(all_v, dv).H]


def _completed(basis: Term, change: Term) -> Term:
    """The change of all columns, from that of the first. The rest turn only as far as they must."""
    count, whole = change.shape[-1], basis.shape[-1]
    if count == whole:
        return change
    rest = -(basis.part(-1, 0, count) @ (change.H @ basis.part(-1, count, whole - count)))
    return basis.make(mhlo.Concatenate((change.value, rest.value), basis.rank - 1))


@linearizes_ufuncs("linalg", "qr_r_raw")
def qr(op: mhlo.Ufunc, make: Maker, tangent: Term) -> list[Linear]:
    """That of R alone. Only the loops that make Q read the rest, and they have no rule."""
    a, count = make(op.inputs[0]), op.results[0].shape[-1]
    r = triangle(make(op.results[1]).part(-2, 0, count), is_lower=False)
    (inverse,) = linalg("inv", [r.part(-1, 0, count)], ((count, count), a.element))
    projected = (a.part(-1, 0, count) @ inverse).H @ tangent
    inner = projected.part(-1, 0, count) @ inverse
    below = triangle(inner, is_lower=True, is_strict=True)
    turn = below - below.H
    if inner.is_complex:
        turn += height(inner).eq(0).select((inner - inner.H) * 0.5, 0)
    return [None, (projected - turn @ r).padded(-2, 0, a.shape[-2] - count)]


@linearizes_ufuncs("linalg", "lstsq")
def least_squares(op: mhlo.Ufunc, make: Maker, da: Linear, db: Linear, _: Linear) -> list[Linear]:
    """Golub and Pereyra's derivative of the pseudo-inverse, which holds while the rank stays."""
    a, b, x, rank = make.all((*op.inputs[:2], op.results[0], op.results[2]))
    u, s, vh = thin_svd(a)
    is_kept = make.places(s.shape, -1) < rank.to(make.size(0).element).repeated(s.shape, -1)
    pseudo = (vh.H * by_column(is_kept.select(1 / is_kept.select(s, 1), 0), vh.H)) @ u.H
    residual, change = b - a @ x, minus(db, da and da @ x)
    assert change
    dx = pseudo @ (change + pseudo.H @ (da.H @ residual) if da else change)
    if da:
        free = da.H @ (pseudo.H @ x)
        dx += free - pseudo @ (a @ free)
    return [
        dx,
        2 * _diagonal_between(residual, change),
        None,
        da and _diagonal_between(u, da @ vh.H),
    ]
