"""Sweeps down independent columns run tile by tile, with NumPy's bits."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import lmhlo, memref, scf
from stridewise.ir.sizes import estimate, product

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _small_tiles(many_threads):
    with thresholds.lowering(["TASK_WORK", "STRIDED_TILE", "SHORTEST_STRETCH"]):
        yield


def tridiagonal(a, b):
    pivot = a + 4
    for k in range(1, a.shape[-1]):
        factor = 1 / pivot[..., k - 1]
        pivot[..., k] -= factor
        b[..., k] -= factor * b[..., k - 1]
    last = b[..., -1] / pivot[..., -1]
    for k in range(a.shape[-1] - 2, -1, -1):
        last = (b[..., k] - last) / pivot[..., k]
        b[..., k] = last


def filter_with_state(x, y):
    older, newer = np.zeros(len(x)), np.zeros(len(x))
    for j in range(x.shape[1]):
        y[:, j] = x[0, j] * x[:, j] + 0.5 * newer - 0.25 * older
        older, newer = newer, y[:, j].copy()


def both_directions(u, v):
    for j in range(1, u.shape[1]):
        if j % 3:
            v[1:-1, j] += u[:-2, j] + u[2:, j] - v[1:-1, j - 1]
        else:
            v[1:-1, j] = 1
    for i in range(len(u) - 2, -1, -1):
        u[i, ::-1] = u[i + 1, ::-1] * 0.5 + v[i]


def coupled_rows(u, v):
    for j in range(1, u.shape[1]):
        u[1:, j] = u[:-1, j - 1] + v[1:, j]


def scheduled(function, shape, dynamic):
    compiled = strict.jit(function, dynamic=dynamic)
    if dynamic:
        check(function, *RNG.random((2, *shape)), compiled=compiled)
        check(function, *RNG.random((2, *(3 for _ in shape))), compiled=compiled)
    check(function, *(arguments := RNG.random((2, *shape))), compiled=compiled)
    return compiled.lower(*arguments)._at("schedule")


def tiled_loops(function):
    outer = (op for op in function.body.ops if isinstance(op, scf.Parallel))
    return [sum(isinstance(op, scf.For) for op in each.nested()) for each in outer]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("function", "shape", "loops"),
    [
        (tridiagonal, (5, 14, 9), [2]),
        (filter_with_state, (41, 12), [1]),
        (both_directions, (31, 29), [1, 1]),
        (coupled_rows, (31, 29), []),
    ],
)
def test_sweeps_are_tiled_where_columns_are_independent(function, shape, loops, dynamic):
    assert tiled_loops(scheduled(function, shape, dynamic)) == loops


def test_an_array_that_only_the_sweeps_use_shrinks_to_a_tile():
    function = scheduled(tridiagonal, (60, 20), dynamic=False)
    assert max(estimate(product(op.shape)) for op in function.find(memref.Alloc)) == 3 * 20


def test_no_poll_can_leave_some_tiles_done_and_others_not():
    lowered = strict.jit(both_directions).lower(*RNG.random((2, 31, 29)))
    assert not lowered._at("loops").find(lmhlo.Poll)
