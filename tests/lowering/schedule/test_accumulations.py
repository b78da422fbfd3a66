"""Loops that add terms in order run in tiles, and give NumPy's bits."""

import numpy as np
import pytest
from support import counting

from stridewise.ir.dialects import lmhlo
from stridewise.lowering.schedule import accumulations as tiling

RNG = np.random.default_rng(0)


def symmetric_update(c, a):
    for i in range(len(c)):
        c[i, : i + 1] *= 1.2
        for k in range(a.shape[1]):
            c[i, : i + 1] += a[: i + 1, k] * 1.5 * a[i, k] + a[: i + 1, k] / 3
        c[i, i] = 1


def upper_triangle(c, a):
    for i in range(2, len(c) - 1):
        for k in range(1, a.shape[1]):
            c[i, i + 1 :] -= a[i, k] * a[i + 1 :, k - 1]


def triangle_that_grows_leftwards(c, a):
    n = len(c)
    for i in range(n):
        for k in range(a.shape[1]):
            c[n - 1 - i :, i] = np.minimum(c[n - 1 - i :, i], a[i, k] + a[n - 1 - i :, k])


def outer_products(c, a):
    total = c * 2
    for column in a.T:
        total = total + np.outer(column, column)
    return total


def scalar_nest(c, a):
    for i in range(len(c)):
        for j in range(i, len(c)):
            scale = a[j, 0] / 3
            c[i, j] *= 0.5
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * scale * a[j, k]
            c[i, j] -= scale


def scalar_total(c, a):
    for i in range(len(c)):
        for j in range(c.shape[1]):
            total = a[i, 0]
            for k in range(1, a.shape[1]):
                total -= a[i, k] * a[j, k]
            c[i, j] = total / 3


def total_beside_the_old_value(c, a):
    for i in range(len(c)):
        for j in range(len(c)):
            total = 0.0
            for k in range(14):
                total += a[i, k] * a[k, j]
            c[i, j] = total + c[i, j]


def factor_read_before_the_terms(c, a):
    for i in range(len(c)):
        for j in range(len(c)):
            old = c[i, j]
            for k in range(14):
                c[i, j] += a[i, k] * a[k, j] * old


def columns_depend_on_each_other(c, a):
    for i in range(len(c)):
        for j in range(1, len(c)):
            c[i, j] = c[i, j - 1]
            for k in range(14):
                c[i, j] += a[i, k] * a[k, j]


def reads_earlier_rows(c, a):
    for i in range(len(c)):
        for k in range(len(c)):
            c[i] += a[i, k] * c[k] / 64


def factor_moves_with_the_row(c, a):
    for i in range(len(c)):
        for k in range(20):
            c[i, :20] += a[i, k] * a[k, i : i + 20]


def rows_depend_on_each_other(c, a):
    for i in range(1, len(c)):
        c[i] += c[i - 1]
        for k in range(len(c)):
            c[i] += a[i, k] * a[:, k]


def accumulations(function, depth, **options):
    arguments = RNG.normal(size=(37, 37)), RNG.normal(size=(37, depth))
    return counting.lowered(function, *arguments, **options)._at("schedule").find(lmhlo.Accumulate)


@pytest.mark.parametrize(
    "function", [symmetric_update, upper_triangle, triangle_that_grows_leftwards, outer_products]
)
def test_terms_are_added_in_order_in_tiles(function, monkeypatch):
    monkeypatch.setattr(tiling, "UNPOLLED_ITERATIONS", 300 if function is outer_products else 24)
    assert accumulations(function, 400, dynamic=function is symmetric_update)


@pytest.mark.parametrize("function", [scalar_nest, scalar_total])
def test_nests_on_scalars_are_tiled(function):
    assert accumulations(function, 19, dynamic=function is scalar_total)


@pytest.mark.parametrize(
    "function",
    [
        reads_earlier_rows,
        factor_moves_with_the_row,
        rows_depend_on_each_other,
        total_beside_the_old_value,
        factor_read_before_the_terms,
        columns_depend_on_each_other,
    ],
)
def test_other_loops_are_left_alone(function):
    assert not accumulations(function, 60)
