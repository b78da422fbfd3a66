"""SciPy's triangular, Cholesky and banded solutions and its sparse products need no Python."""

import types

import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse
from support import strict
from support.compare import check
from support.natives import cases, check_native, data, sweep

from stridewise.ir.text import parse, to_text


@cases(
    lambda a: (la.solve_triangular(a, a[:, :2]), la.solve_triangular(a, a[0], "T", True, True)),
    lambda a: (la.solve_banded((1, 1), a[:3], a.T[:, :2]), la.solve_banded((0, 1), a[:2], a[0])),
    lambda a: (la.cho_solve((a, True), a[:, :2]), la.cho_solve((a, 0), a[0], check_finite=False)),
)
def test_dtypes_shapes_and_layouts(f):
    sweep(f, (3, 3), (4, 2))


def test_solutions_in_a_loop_have_scipys_bits():
    def f(a, x, out):
        for i in range(len(out)):
            x = la.solve_triangular(a, x, lower=True)
            x = la.solve_triangular(a.T[::-1], x, trans=2)
            x = la.solve_banded((1, 1), a[:3], la.cho_solve((a, False), x))
            out[i] = la.solve_banded((2, 1), a[:4], x)

    check_native(f, data((8, 8), "c8"), data((8, 2), "c8"), np.zeros((5, 8, 2), "c8"))


def test_factors_in_a_loop(backend):
    def f(stack, out):
        for i, a in enumerate(stack):
            out[i] = la.cho_solve(la.cho_factor(a), la.cholesky(a, lower=True)[1])
        return la.cho_factor(stack[0], True), la.cholesky(stack[1])

    check(f, data((5, 3, 3)), np.zeros((5, 3)), backend=backend)


def test_scipy_raises_its_own_errors():
    def f(stack, out):
        for i, a in enumerate(stack):
            out[i] = la.solve_triangular(a, a[0]) + la.solve_banded((1, 1), a, a[0])

    compiled = strict.jit(f)
    for place, entry, words in (((1, 1), 0, "diagonal 1"), ((2, 0), np.inf, "infs or NaNs")):
        stack = data((6, 3, 3))
        stack[4][place] = entry
        assert words in str(check(f, stack, np.zeros((6, 3)), compiled=compiled, raises=True))


def sparse(name, shape, dtype="f8"):
    dense = data(shape, dtype) * (np.random.default_rng(1).random(shape) < 0.4)
    return getattr(scipy.sparse, name)(dense)


@pytest.mark.parametrize(
    ("name", "dtype", "more"),
    [("csr_array", "i2", ()), ("csc_matrix", "f4", (11,))],
)
def test_sparse_products_have_scipys_bits(name, dtype, more, backend):
    def f(x, y):
        return a @ x, a.dot(x[::-1]), y @ a, a.T @ y.T, a * x if "matrix" in name else None

    a = sparse(name, (7, 5), dtype)
    check_native(f, data((5, *more), "f4"), data((*more, 7), "i8"), backend=backend)


def test_a_sparse_attribute_may_change_between_calls():
    def f(model, x, steps):
        for _ in range(steps):
            x = x + 0.001 * (model.links @ x)
            model.links.data[0] += 1
        return x

    compiled = strict.jit(f)
    for order in (300, 30):
        model = types.SimpleNamespace(links=sparse("csr_array", (order, order)))
        clone = types.SimpleNamespace(links=model.links.copy())
        x = data((order,))
        np.testing.assert_array_equal(compiled(model, x, 9), f(clone, x, 9))
    assert not compiled._router.splits
    with pytest.raises(ValueError, match="dimension mismatch"):
        compiled(model, data((5,)), 9)


def test_a_corrupt_sparse_matrix_stays_within_its_arrays():
    a = sparse("csc_array", (7, 5))
    a.indices[:2], a.indptr[1:3] = (-5, 2**30), (2**30, -1)
    compiled = (strict.jit(lambda a, x: a @ x, backend=each) for each in ("cpu", "reference"))
    np.testing.assert_array_equal(*(each(a, data((5,))) for each in compiled))


def test_the_lowered_calls_parse_back():
    def f(a):
        return la.solve_banded((1, 1), a, a[0], check_finite=False), a.argsort(), a.argpartition(1)

    text = strict.jit(f).lower(data((3, 3))).text("loops")
    assert all(name in text for name in ("lapack_call", "sort_row", "partition_rows"))
    assert to_text(parse(text)) == text
