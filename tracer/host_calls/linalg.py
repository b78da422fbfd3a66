"""Rules for dense and sparse linear algebra."""

import re

import numpy as np

from ...ir.sizes import minimum
from ..arrays.values import as_size
from ..capture import Opaque, attribute_of
from ..scipy.registry import scipy_version
from .names import name_of
from .results import Result, fortran, inexact, ndarray, number
from .rules import REALS, Call, Declined, at_least, require, rule

# SciPy takes narrower integers for float32.
_NUMPY, _SCIPY = f"{REALS}FD", "lqfdFD"
_COMPRESSED = r"scipy\.sparse\.cs[rc]_(array|matrix)"
_SPARSE = " ".join(f"scipy.sparse.{name}_{{0}}" for name in ("csr", "csc", "coo", "dia", "bsr"))


def _scipy_version() -> tuple[int, ...]:
    """Its routines are being rewritten, and the layouts of their results change with that."""
    require((version := scipy_version()) > (1, 16))
    return version


@rule("numpy.linalg", "cond: x p")
def condition_number(call: Call) -> Result:
    a = call.nonempty("x", REALS if call.given("p") else _NUMPY, [2])
    return number(np.dtype(inexact(a).char.lower()).type)


@rule("scipy.linalg", "solve: a b lower * check_finite assume_a transposed")
@rule("scipy.linalg", "cho_solve: lu b * check_finite", "lu_solve: lu b trans * check_finite")
def solve(call: Call) -> Result:
    if type(factors := call.get("lu")) is tuple:
        call["a"], _ = factors
    a = call.nonempty("a", _SCIPY, [2])
    b = call.nonempty("b", _SCIPY, [1, 2])
    # A single equation may be solved in the dtype of `b`.
    require(inexact(a, b) == b.element.dtype or at_least(a.sizes[1], 2))
    is_rewritten = call.function == "solve" and b.sizes[1:] and _scipy_version()
    return (ndarray if is_rewritten else fortran)(inexact(a, b), b.sizes)


@rule("scipy.linalg", "inv lu_factor expm: a * check_finite")
@rule("scipy.linalg", "cholesky cho_factor: a lower * check_finite")
def factor(call: Call) -> object:
    a = call.nonempty("a", "fdFD", [2])
    if call.function == "lu_factor":
        return fortran(inexact(a), a.sizes), ndarray(np.intc, (minimum(*a.sizes),))
    is_old = _scipy_version() < (1, 18) and call.function.startswith("cho")
    matrix = (fortran if is_old else ndarray)(inexact(a), a.sizes)
    lower = call.option("lower", False, True)
    return (matrix, lower if is_old else ndarray(bool, ())) if "_" in call.function else matrix


@rule("scipy.linalg", "det norm: a * check_finite")
def measure(call: Call) -> Result:
    a = call.nonempty("a", "d", [2] if call.function == "det" else [1, 2])
    return number(np.float64 if _scipy_version() and a.sizes[1:] else float)


@rule(f"{_SPARSE.format('array')} {_SPARSE.format('matrix')}", "__matmul__ __rmatmul__ dot: other")
@rule(_SPARSE.format("matrix"), "__mul__ __rmul__: other")
def sparse_product(call: Call) -> Result:
    assert isinstance(call.owner, Opaque)
    x, (m, n) = call.array("other", _NUMPY, [1, 2]), map(as_size, attribute_of(call.owner, "shape"))
    dtype = np.result_type(attribute_of(call.owner, "dtype"), x.element.dtype)
    require(dtype.char in _NUMPY)
    is_reflected = call.function.startswith("__r")
    # A `coo_array` gives a scalar for a vector of one element.
    require("coo_array" not in call.name or at_least(n if is_reflected else m, 2))
    return fortran(dtype, (*x.sizes[:-1], n)) if is_reflected else ndarray(dtype, (m, *x.sizes[1:]))


@rule("scipy.sparse.linalg.SuperLU", "solve: rhs trans")
def sparse_solve(call: Call) -> Result:
    assert isinstance(call.owner, Opaque)
    shape = call.array("rhs", _NUMPY, [1, 2]).sizes
    return fortran(attribute_of(attribute_of(call.owner, "L"), "dtype"), shape)


@rule("scipy.sparse.linalg", "spsolve: A b permc_spec")
def solve_once(call: Call) -> Result:
    """It warns of the other formats, and rewrites a matrix that is not in canonical form."""
    matrix, b = call["A"], call.array("b", _SCIPY, [1])
    if type(matrix) is not Opaque or not re.fullmatch(_COMPRESSED, name_of(matrix)):
        raise Declined
    dtype = attribute_of(matrix, "dtype")
    require(dtype.char in "fdFD" and attribute_of(matrix, "has_canonical_format") is True)
    return ndarray(np.promote_types(dtype, b.element.dtype), b.sizes)
