"""Reductions and products."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import strategies, strict
from support.compare import check
from support.strategies import DTYPES, laid_out, sample


def draw_axes(data, rank):
    several = st.lists(st.integers(0, rank - 1), unique=True).map(tuple)
    return data.draw(st.none() | st.integers(-rank, rank - 1) | several if rank else st.none())


@given(strategies.arrays(zero_strides=True), st.data(), st.booleans(), st.booleans())
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_sums_and_moments(backend, x, data, keepdims, dynamic):
    axis = draw_axes(data, x.ndim)

    def program(x):
        functions = np.sum, np.mean, np.var, np.std, np.any, np.all
        return [f(x, axis, keepdims=keepdims) for f in functions], (x != 3).prod(axis)

    # Sums are regrouped, so their errors scale with the terms and not with the result.
    check(program, x, ulps=8, scale=x.size, backend=backend, dynamic=dynamic)


@given(strategies.arrays(strategies.shapes(min_size=1), special=True), st.data(), st.booleans())
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_extrema_and_their_positions(backend, x, data, keepdims):
    axes = draw_axes(data, x.ndim)
    axis = None if isinstance(axes, tuple) else axes

    def program(x):
        extrema = [f(x, axes, keepdims=keepdims) + 0 for f in (np.min, np.max, np.nanmax)]
        return extrema, [f(x, axis, keepdims=keepdims) for f in (np.argmin, np.argmax)]

    # NumPy warns where `nanmax` finds only NaNs.
    check(program, x, backend=backend, dynamic=keepdims, exits=(x != x).all(axes).any())


def test_result_dtypes():
    def program(*arrays):
        return [(x.sum(), x.prod(0), x.mean(), x.var(), x.max(), x.sum(dtype="c8")) for x in arrays]

    check(program, *(sample(3, dtype) for dtype in DTYPES), ulps=4, backend="reference")


def test_first_of_equal_extrema_wins_in_any_layout():
    def program(x):
        return x.argmax(), x.argmin(), x.argmax(0), x.argmin(1)

    compiled = strict.jit(program)
    ties = sample((70, 90), "i1").astype("f4")
    with_nans = np.where(sample((70, 90)) > 2, np.nan, ties)
    for x in (ties, with_nans, np.full_like(ties, -np.inf)):
        for layout in ("C", "F", "reversed"):
            check(program, laid_out(x, layout), compiled=compiled)


def test_options(backend):
    def program(x, out, start):
        mask = x > 0
        x.sum(1, out=out[0])
        np.mean(x, 1, out=out[1])
        np.std(x, 1, None, out[2], 1)
        masked = x.sum(0, where=mask), x.max(1, where=mask, initial=start), x.mean(where=mask)
        moments = x.var(0, ddof=1), x.var(ddof=99), np.std(x, correction=2), x.var(1, where=mask)
        others = np.ptp(x, 0), x.prod(initial=2), x[:0].min(0, initial=4), mask.all(where=x > 1)
        return (
            masked,
            moments,
            others,
            x.var(1, mean=x.mean(1, keepdims=True)),
            mask.sum(dtype="u1"),
        )

    check(program, sample((4, 5)), np.zeros((3, 4)), -1, ulps=8, scale=1, backend=backend)


def test_ufunc_reduce(backend):
    def program(x, k):
        on_floats = [u.reduce(x, 1) for u in (np.hypot, np.logaddexp, np.fmin, np.logical_xor)]
        on_bits = [u.reduce(k) for u in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.add)]
        return on_floats, on_bits, np.multiply.reduce(k, axis=None, dtype="i1")

    check(program, sample((3, 5)), sample((4, 3), "u1"), ulps=8, backend=backend)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_nan_reductions(dtype, backend):
    functions = np.nansum, np.nanprod, np.nanmin, np.nanmax, np.nanmean, np.nanvar, np.nanstd

    def program(x):
        results = [(f(x, 1), f(x[0])) for f in functions]
        return results, np.nanvar(x, 1, ddof=1), np.nanargmax(x, 0), np.nanargmin(x)

    x = sample((4, 5), dtype)
    if dtype == "f4":
        x[0, 1] = x[1, :3] = x[2, 2:] = np.nan
    check(program, x, ulps=8, scale=1, backend=backend)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x.sum(2),
        lambda x: x.sum((0, -2)),
        lambda x: x.sum(1.0),
        lambda x: x.mean(-3),
        lambda x: x.argmax((0, 1)),
        lambda x: x[:0].max(),
        lambda x: x[:0, :0].min(0),
        lambda x: x[:, :0].argmin(1),
        lambda x: x.max(where=x > 0),
        lambda x: x.sum(0, out=x[:, 0]),
        lambda x: np.nanargmax(x * np.nan),
        lambda x: x @ x,
        lambda x: x @ 2,
        lambda x: x.dot(x[:, 0]),
        lambda x: x[:, None] @ x.T[:, :, None] + np.ones(3),
    ],
)
def test_misuse_raises_as_in_numpy(program):
    check(program, sample((2, 3)), raises=True, backend="reference")


@given(strategies.broadcast_groups(2, 2, 3), strategies.shapes(3, 3), st.data(), st.booleans())
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_products(backend, stacks, sizes, data, dynamic):
    m, k, n = sizes
    dtypes = st.sampled_from(["f8", "f4", "i2", "?", "c16"])
    a = data.draw(strategies.arrays((*stacks[0], m, k), dtypes))
    b = data.draw(strategies.arrays((*stacks[1], k, n), dtypes))
    v = data.draw(strategies.arrays((k,), dtypes))

    def program(a, b, v):
        vectors = a @ v, v @ b, v @ v, np.vecdot(a, v), np.matvec(a, v), np.vecmat(v, b)
        return a @ b, np.dot(a, b), v.dot(2), vectors

    # NumPy orders the stacking axes of a product as its operands do, and we use C order.
    check(program, a, b, v, ulps=8, scale=30, layout=False, backend=backend, dynamic=dynamic)


def test_a_matrix_shared_by_a_stack_makes_one_product():
    def program(x, w):
        x @= w
        return x

    x, w = sample((3, 20, 30)), sample((30, 30))
    check(program, x, w, ulps=8, scale=30)
    assert "broadcast_in_dim" not in strict.jit(program).lower(x, w).text("mhlo")
