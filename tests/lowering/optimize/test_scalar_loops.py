"""Dynamic programs on scalars become kernels, and keep Python's results and errors."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo, scf

RNG = np.random.default_rng(0)


def kernels_in_loops(compiled, *arguments):
    loops = compiled.lower(*arguments)._at("fused").find(scf.For)
    return {op for loop in loops for op in loop.nested() if isinstance(op, mhlo.Fusion)}


def has_reduction(kernels):
    return any(isinstance(op, mhlo.Reduce) for kernel in kernels for op in kernel.body.ops)


def knapsack_table(weights, best):
    for i in range(1, len(weights) + 1):
        for room in range(best.shape[1]):
            if room == 0:
                best[i, room] = 0
            elif weights[i - 1] <= room:
                best[i, room] = max(best[i - 1, room], best[i - 1, room - weights[i - 1]] + i)


def knapsack_row(weights, best):
    for i in range(len(weights)):
        for room in range(best.shape[1] - 1, weights[i] - 1, -1):
            best[0, room] = max(best[0, room], best[0, room - weights[i]] + i)


@pytest.mark.parametrize("function", [knapsack_table, knapsack_row])
def test_a_range_is_split_where_its_checks_pass(function):
    compiled, best = strict.jit(function), RNG.integers(0, 9, (13, 60))
    with thresholds.lowering(["STRIP_LENGTH"]):
        check(function, weights := np.tile([3, 0, 59, 60, 2**40, 7], 2), best, compiled=compiled)
    assert kernels_in_loops(compiled, weights, best)
    weights[5] = -1
    check(function, weights, best, compiled=compiled, raises=True)


def test_a_range_is_split_around_the_element_that_every_iteration_reads():
    def shortest_paths(d):
        for k in range(len(d)):
            for i in range(len(d)):
                for j in range(len(d)):
                    if d[i, k] + d[k, j] < d[i, j]:
                        d[i, j] = d[i, k] + d[k, j]

    # With negative cycles, the order of the updates shows.
    compiled, d = strict.jit(shortest_paths), RNG.random((26, 26)) - 0.02
    check(shortest_paths, d, compiled=compiled)
    assert len(kernels_in_loops(compiled, d)) == 2


def by_rows(table, letters):
    for i in range(len(table) - 1, -1, -1):
        for j in range(i + 1, len(table)):
            table[i, j] += letters[j]
            for k in range(i, j):
                table[i, j] = max(table[i, j], table[i, k] - table[k + 1, j] + letters[j])


def by_diagonals(table, letters):
    for length in range(1, len(table)):
        for i in range(len(table) - length):
            best = table[i, i]
            for k in range(i, i + length):
                cost = table[i, k] - table[k + 1, i + length] + letters[k]
                if cost < best:
                    best = cost
            table[i, i + length] = best


@pytest.mark.parametrize(("function", "reduces"), [(by_rows, False), (by_diagonals, True)])
def test_a_triangle_folds_in_vectors(function, reduces):
    compiled, table = strict.jit(function), RNG.integers(0, 9, (36, 36), np.int32)
    with thresholds.lowering(["FEWEST_SPLIT_ITERATIONS", "SHORTEST_TRIANGLE_ROW"]):
        check(function, table, letters := RNG.integers(0, 4, 36, np.int32), compiled=compiled)
        kernels = kernels_in_loops(compiled, table, letters)
    assert kernels
    assert has_reduction(kernels) == reduces


def test_a_maximum_of_floats_skips_nans_and_keeps_the_first_zero():
    def largest(rows, first):
        found = np.empty(len(rows))
        for i in range(len(rows)):
            best = first[i]
            for j in range(rows.shape[1]):
                best = max(best, rows[i, j])
            found[i] = best
        return found, np.signbit(found)

    rows, first = -RNG.random((5, 40)), np.array([-1, -1, np.nan, -np.inf, -0.0])
    rows[:, 7], rows[0, [3, 30]], rows[[1, 4], 3], rows[1, 30] = np.nan, (-0.0, 0.0), 0.0, -0.0
    check(largest, rows, first, compiled=(compiled := strict.jit(largest)))
    assert has_reduction(kernels_in_loops(compiled, rows, first))


def test_a_total_that_something_else_depends_on_is_no_fold():
    def position(x):
        best, where = x[0], 0
        for j in range(len(x)):
            if x[j] > best:
                best, where = x[j], j
        return best, where

    check(position, x := RNG.integers(0, 9, 99), compiled=(compiled := strict.jit(position)))
    assert not compiled.lower(x)._at("fused").find(mhlo.Reduce)
