"""Decompositions run NumPy's own loops, so signs and orders are NumPy's, and need no Python."""

import numpy as np
from numpy import linalg
from support.compare import check
from support.natives import cases, check_native, sweep


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@cases(
    lambda a: (linalg.eigh(a), linalg.eigvalsh(a, "U")),
    lambda a: (linalg.svd(a), linalg.svd(a, full_matrices=False), linalg.svd(a, compute_uv=False)),
    lambda a: (linalg.qr(a), linalg.qr(a, "complete"), linalg.qr(a, mode="r")),
    lambda a: (linalg.lstsq(a, a[..., :2]), linalg.lstsq(a, np.ones(len(a), "f4"), 0.5)),
    lambda a: (linalg.matrix_rank(a), linalg.matrix_rank(a, rtol=0.9), linalg.norm(a, -2, (0, 1))),
)
def test_dtypes_shapes_and_layouts(f):
    sweep(f, (3, 3), (4, 2), (2, 3, 3))


def test_what_sums_products_may_round_otherwise():
    def f(a):
        return linalg.pinv(a), linalg.pinv(a, 0.1), linalg.matrix_norm(a, ord="nuc", keepdims=True)

    sweep(f, (3, 3), (4, 2), (2, 3, 3), ulps=8, scale=1.0)


def test_in_a_loop_with_symbolic_sizes():
    def f(stack, out):
        for i, a in enumerate(stack):
            q, r = linalg.qr(a)
            x, residuals, rank, _ = linalg.lstsq(a, a[::-1, 0])
            out[i, 0], out[i, 1] = linalg.eigh(a[: len(r)]).eigenvectors[1], linalg.svd(a.T).U[0]
            out[i, 2], out[i, 3], out[i, 4] = q[1], r[0], x
            out[i, 5, :2] = residuals.sum(), rank

    stack = noise(6, 7, 4)
    stack[2, :, 1] = 0
    check_native(f, stack, np.zeros((6, 6, 4)), dynamic=True)


def test_numpy_raises_for_a_matrix_with_a_nan(backend):
    def f(stack, out):
        for i, a in enumerate(stack):
            out[i] = linalg.svd(a)[1]

    stack = noise(6, 2, 2)
    stack[4, 0, 0] = np.nan
    error = check(f, stack, np.zeros((6, 2)), raises=True, backend=backend)
    assert isinstance(error, linalg.LinAlgError)
