"""Kernels that have a quick way for the usual data give the same for any other."""

import numpy as np
import pytest
from support import strict
from support.compare import check


@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_keys_in_order_walk_along_the_table(dtype):
    def f(table, keys):
        return np.searchsorted(table, keys), np.searchsorted(table, keys, "right")

    rng, compiled = np.random.default_rng(0), strict.jit(f, dynamic=True)
    for length, count in ((300, 3073), (0, 50), (1, 2), (40, 1), (9000, 70), (33, 0)):
        table, keys = (np.sort(rng.integers(k, 99 - k, n)) for k, n in ((9, length), (0, count)))
        table, keys = table.astype(dtype), keys.astype(dtype)
        rng.shuffle(keys[1500:1600])
        if dtype == "f8":
            table[299:], keys[3071:] = np.nan, np.nan
        check(f, table, keys, compiled=compiled)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_small_integers_are_divided_as_floats(dtype):
    edges = [0, 1, 7, *(2**k + d for k in (30, 31, 32, 62) for d in (-1, 0, 1))]
    numbers = np.array(edges + [-each for each in edges] + [-(2**63)]).astype(dtype)
    x, y = (np.repeat(each.ravel(), 4) for each in np.meshgrid(numbers, numbers))
    with np.errstate(all="ignore"):
        check(lambda x, y: (x // y, x % y, x % y[9]), x, y)


def test_common_exponents_that_are_arguments():
    compiled, tiny = strict.jit(f := lambda x, y: np.power(x, y)), 5e-324
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2.5, 0.3, 7.0, 1e160, 1e-160, tiny, 1e308])
    with np.errstate(all="ignore"):
        for exponent in (2.0, 3.0, 1.0, -1.0, -2.0, 0.5, -0.5, 1.7, np.nan):
            check(f, x, exponent, compiled=compiled, ulps=4)
