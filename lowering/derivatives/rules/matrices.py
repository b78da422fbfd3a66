"""Parts of stacks of matrices."""

from __future__ import annotations

from collections.abc import Callable

from .terms import Term


def height(like: Term) -> Term:
    """How far above the diagonal each element is."""
    return like.make.places(like.shape, -1) - like.make.places(like.shape, -2)


def triangle(a: Term, is_lower: bool, is_strict: bool = False) -> Term:
    return (height(a) <= -is_strict if is_lower else height(a) >= is_strict).select(a, 0)


def hermitian(a: Term, is_lower: bool) -> Term:
    """The matrix that one triangle stands for, since LAPACK reads no more."""
    strict = triangle(a, is_lower, is_strict=True)
    return height(a).eq(0).select(a.real.to(a.element), strict + strict.H)


def by_column(row: Term, like: Term) -> Term:
    """A matrix with one of these numbers in each column."""
    return row.to(like.element).repeated(like.shape, -2)


def cholesky_tangent(factor: Term, change: Term, divide: Callable[[Term], Term]) -> Term:
    """That of a lower factor, for a Hermitian change. `divide` applies the factor's inverse."""
    inner = divide(divide(change).H)
    return factor @ height(inner).eq(0).select(inner * 0.5, triangle(inner, is_lower=True))
