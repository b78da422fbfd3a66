"""Recurrences in two dimensions run with several rows in flight, and keep their bits."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import lmhlo, scf

RNG = np.random.default_rng(0)
SMALL_TILES = ["WAVEFRONT_ROWS", "WAVEFRONT_COLUMNS", "SHORTEST_JAMMED_ROW", "JAMMED_ROWS"]


def nine_points(u):
    for i in range(1, len(u) - 1):
        u[i, 1:-1] += u[i - 1, :-2] + u[i - 1, 2:] + u[i, 2:] + u[i + 1, :-2]
        for j in range(1, u.shape[1] - 1):
            u[i, j] = (u[i, j] + u[i, j - 1]) / 6


def warping(u):
    table = np.zeros_like(u)
    for i in range(1, len(u)):
        table[i, 0], row = table[i - 1, 0] + 1, u[i]
        for j in range(1, u.shape[1]):
            table[i, j] = row[j] + min(table[i - 1, j], table[i - 1, j - 1], table[i, j - 1])
    return table


def from_the_last_column(u):
    for i in range(1, len(u)):
        for j in range(1, u.shape[1]):
            u[i, j] = u[i, j - 1] / 2 + u[i - 1, -1]


def behind_the_kernel(u):
    for i in range(1, len(u)):
        u[i, 1:] += u[i, :-1]
        for j in range(1, u.shape[1]):
            u[i, j] -= u[i, j - 1] / 2 + u[i - 1, j]


def scheduled(function, dynamic):
    compiled = strict.jit(function, dynamic=dynamic)
    for shape in [(3, 4), (30, 5)] * dynamic + [(15, 43)]:
        check(function, u := RNG.random(shape), compiled=compiled)
    return compiled.lower(u)._at("schedule")


@pytest.mark.parametrize("function", [nine_points, warping])
def test_rows_are_jammed(function):
    assert scheduled(function, dynamic=False).find(lmhlo.Uninterrupted)


def test_a_bound_that_is_an_argument_is_compared_at_run_time():
    def sweep(u, n):
        for i in range(1, n - 1):
            u[i, 1:-1] += u[i - 1, 1:-1] + u[i, 2:]
            for j in range(1, n - 1):
                u[i, j] = (u[i, j] + u[i, j - 1]) / 4

    compiled, u = strict.jit(sweep, dynamic=True), RNG.random((40, 40))
    for n in (40, 33):
        check(sweep, u, n, compiled=compiled)
    assert compiled.lower(u, 40)._at("schedule").find(lmhlo.Uninterrupted)


@pytest.mark.usefixtures("many_threads")
@pytest.mark.parametrize("function", [nine_points, warping])
def test_threads_share_a_wavefront(function):
    with thresholds.lowering(SMALL_TILES):
        loops = scheduled(function, dynamic=True).find(scf.For)
    assert any(isinstance(op, scf.Parallel) for loop in loops for op in loop.body.ops)


@pytest.mark.parametrize("function", [from_the_last_column, behind_the_kernel])
def test_a_row_that_needs_all_of_another_waits_for_it(function):
    assert not scheduled(function, dynamic=False).find(lmhlo.Uninterrupted)
