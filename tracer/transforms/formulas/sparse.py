"""Products and solutions with SciPy's sparse matrices, whose transposes are host calls too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ....ir.types import Array
from ...python.calls import interpreted
from ..custom import custom_of, stopped
from .registry import formula

_FORMATS = " ".join(f"scipy.sparse.{name}_{{0}}" for name in ("csr", "csc", "coo", "dia", "bsr"))
_ARRAYS, _MATRICES = _FORMATS.format("array"), _FORMATS.format("matrix")


class _Matrix(Protocol):
    T: _Matrix

    def __matmul__(self, other: Array) -> Array: ...
    def __rmatmul__(self, other: Array) -> Array: ...
    def solve(self, rhs: Array, trans: str) -> Array: ...


@interpreted
def _linear(result: Array, operand: Array, transpose: Callable[[Array], Array]) -> object:
    """The result of a linear map, for reverse mode."""
    apply = custom_of(lambda _: result)
    apply.defvjp(lambda _: (stopped(result), None), lambda _, cotangent: (transpose(cotangent),))
    return apply(operand)


@formula(f"{_ARRAYS} {_MATRICES}", "__matmul__ dot", takes_result=True, takes_owner=True)
@formula(_MATRICES, "__mul__", takes_result=True, takes_owner=True)
def _times(result: Array, matrix: _Matrix, other: Array) -> object:
    return _linear(result, other, lambda cotangent: (cotangent.T @ matrix).T)


@formula(f"{_ARRAYS} {_MATRICES}", "__rmatmul__", takes_result=True, takes_owner=True)
@formula(_MATRICES, "__rmul__", takes_result=True, takes_owner=True)
def _after(result: Array, matrix: _Matrix, other: Array) -> object:
    return _linear(result, other, lambda cotangent: (matrix @ cotangent.T).T)


@formula("scipy.sparse.linalg.SuperLU", "solve", takes_result=True, takes_owner=True)
def _by_factors(result: Array, factors: _Matrix, rhs: Array, trans: str = "N") -> object:
    other = {"N": "T", "T": "N"}[trans]
    return _linear(result, rhs, lambda cotangent: factors.solve(cotangent, other))


@formula("scipy.sparse.linalg", "spsolve", takes_result=True)
def _solution(result: Array, A: _Matrix, b: Array, permc_spec: str | None = None) -> object:
    from scipy.sparse.linalg import spsolve

    return _linear(result, b, lambda cotangent: spsolve(A.T, cotangent))
