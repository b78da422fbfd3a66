"""Loops that accumulate compute their terms side by side, and add them in Python's order."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo, scf

RNG = np.random.default_rng(0)
pytestmark = pytest.mark.usefixtures("many_threads")


def complexes(*shape):
    return RNG.random(shape) + 1j * RNG.random(shape)


def in_tasks(compiled, kind, *arguments):
    tasks = compiled.lower(*arguments)._at("schedule").find(scf.Parallel)
    return any(isinstance(op, kind) for each in tasks for op in each.nested())


def test_scalar_terms_are_computed_in_vectors():
    def potential(x, so_far):
        total = 0.0
        for i in range(len(x)):
            term = 1 / np.sqrt(x[i] * x[i] + 1)
            so_far[i] = total = 0.5 * total + term
        return total

    compiled, x = strict.jit(potential, dynamic=True), RNG.random(45)
    with thresholds.lowering(["TERM_BYTES"]):
        check(potential, x, np.zeros(45), compiled=compiled)
        assert compiled.lower(x, np.zeros(45))._at("fused").find(mhlo.Fusion)


def test_threads_share_the_solves_of_a_sum():
    def solved(a, b):
        total = np.zeros_like(b)
        for i in range(len(a)):
            total += np.linalg.solve(a[i], b)
        return total

    compiled, a, b = strict.jit(solved), complexes(300, 8, 8), complexes(8, 3)
    check(solved, a, b, compiled=compiled)
    assert in_tasks(compiled, mhlo.Ufunc, a, b)
    a[170] = 0
    check(solved, a, b, compiled=compiled, raises=True)


@pytest.mark.parametrize(("order", "calls_lapack"), [(2, False), (7, True)])
def test_a_stack_of_matrices_is_shared_and_a_singular_one_is_found(order, calls_lapack):
    def inverses(a):
        return np.linalg.inv(a)

    compiled, a = strict.jit(inverses), complexes(20, 15, order, order) + 3 * np.eye(order)
    a[3, 4, 0] *= 1e-9
    check(inverses, a, compiled=compiled, ulps=0 if calls_lapack else 64, scale=0.5)
    assert bool(compiled.lower(a)._at("lhlo").find(scf.If)) != calls_lapack
    a[19, 1] = 0
    check(inverses, a, compiled=compiled, raises=True)
