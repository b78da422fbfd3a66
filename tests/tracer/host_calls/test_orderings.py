"""Sorts, partitions and medians are NumPy's own, down to ties, and need no Python."""

import numpy as np
import pytest
from support import strict
from support.compare import assert_same, check
from support.natives import cases, check_native, sweep


def tied(shape, dtype="f8"):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(dtype)


@cases(
    lambda x: (x.sort(), x[..., ::2].sort(0, kind="stable"), x.T.partition(0)),
    lambda x: (np.sort(x, 0, stable=True), np.sort(x, None, "heapsort")),
    lambda x: (np.argsort(x), x.argsort(axis=None), np.argsort(x, 0, "mergesort")),
    lambda x: (np.partition(x, -1), np.partition(x, [0], None), x.argpartition(0, axis=0)),
    lambda x: (np.median(x), np.median(x, 0), np.median(x, axis=(0, -1)[: x.ndim], keepdims=True)),
    lambda x: (np.percentile(x, 30), np.quantile(x, [0, 0.6, 1], -1, keepdims=True)),
)
def test_dtypes_shapes_and_layouts(f):
    sweep(f, (3, 4), (2, 3, 4))


@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_ties_fall_as_in_numpy(dtype):
    def f(x, k):
        by_index = np.argsort(x), np.argsort(x, 0, stable=True), np.argpartition(x, k)
        return by_index, np.sort(x, 0), np.partition(x[:, ::-1], [k, -1])

    check_native(f, tied((20, 300), dtype), 7)


@pytest.mark.parametrize("dtype", ["M8[D]", "m8[s]"])
def test_ties_of_dates_fall_as_in_numpy(dtype, backend):
    ticks = tied((2, 99), "i8")
    ticks[:, ::7] = np.iinfo(np.int64).min
    compiled = strict.jit(lambda t: np.argsort(t), backend=backend)
    assert_same(compiled(ticks.view(dtype)), np.argsort(ticks.view(dtype)))
    assert not compiled._router.splits


def test_nans_go_last_and_spoil_a_median():
    def f(x):
        return np.argsort(x), np.median(x, 1), np.median(x[:, 1:], 1), np.median(x[:, :30], 1)

    x = np.random.default_rng(0).normal(size=(4, 600))
    x[1, 5], x[2], x[3] = np.nan, -0.0, 1e308
    with np.errstate(over="ignore"):
        check_native(f, x, dynamic=True)


def test_quantiles_of_long_rows():
    x = np.random.default_rng(0).normal(size=(2, 20_000))
    x[1, 9] = np.nan
    check_native(lambda x, q: (np.percentile(x, q, axis=1), np.quantile(x[0], 0.3)), x, [5, 99.9])


def test_in_a_loop_with_lengths_from_the_data():
    def f(x, out):
        for i in range(len(x)):
            row = x[i][x[i] > -5]
            out[i] = np.median(row) + row[np.argsort(row)[-1]] + np.partition(row, 1)[1]
            x[i].sort()

    check_native(f, tied((40, 25)), np.zeros(40))


def test_rows_are_shared_among_threads():
    def f(x):
        out = np.empty(len(x))
        for i in range(len(x)):
            out[i] = np.median(x[i]) + np.argsort(x[i])[3]
        return out, np.argsort(x), np.sort(x)

    check_native(f, tied((3000, 41)))


def test_numpy_raises_for_a_position_out_of_bounds(backend):
    def f(x, kth, out):
        for i in range(len(kth)):
            out[i] = np.partition(x, kth[i])[0] + np.argpartition(x, kth[: i + 1])[0]

    check(f, tied(9), np.array([3, -9, 9, 1, 2]), np.zeros(5), raises=True, backend=backend)


def test_an_empty_median_is_left_to_numpy():
    compiled = strict.jit(lambda x: np.median(x[x > 100]))
    with pytest.warns(RuntimeWarning):
        assert np.isnan(compiled(tied(9)))
