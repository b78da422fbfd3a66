"""A library call that changes nothing leaves a loop that does not change its arguments."""

import sys

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import spsolve
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo, scf
from stridewise.ir.dialects.bases import Routine


def distances(points, spread):
    result = np.zeros(len(points))
    for i, point in enumerate(points):
        result[i] = point @ np.linalg.pinv(spread) @ point
    return result


def conditioned(points, spread):
    result = np.zeros(len(points))
    for i, point in enumerate(points):
        result[i] = point[0] * np.linalg.cond(spread)
    return result


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_host_call_is_made_once_if_the_loop_runs(dynamic):
    compiled, entered = strict.jit(conditioned, dynamic=dynamic), []
    check(conditioned, np.ones((20, 2)), np.eye(2), compiled=compiled)
    check(conditioned, np.ones((0, 2)), np.full((2, 2), np.nan), compiled=compiled)
    check(conditioned, np.ones((20, 2)), np.full((2, 2), np.nan), compiled=compiled, raises=None)
    sys.setprofile(lambda frame, event, _: entered.append((frame.f_code.co_name, event)))
    try:
        compiled(np.ones((20, 2)), np.eye(2))
    finally:
        sys.setprofile(None)
    assert entered.count(("cond", "call")) == 1


@pytest.mark.parametrize(("order", "dynamic"), [(2, False), (20, True)])
def test_a_native_routine_leaves_with_what_it_needs(order, dynamic):
    compiled, points = strict.jit(distances, dynamic=dynamic), np.ones((20, order))
    check(distances, points, np.eye(order), compiled=compiled)
    (loop,) = compiled.lower(points, np.eye(order))._at("simplified").find(scf.For)
    routines = {type(op) for op in loop.body.walk() if isinstance(op, Routine)}
    assert routines <= {mhlo.DotGeneral}  # The product with a strip of points stays.
    if dynamic:
        check(distances, points[:0], np.full((order, order), np.nan), compiled=compiled)
    check(distances, points, np.full((order, order), np.nan), compiled=compiled, raises=True)


def test_it_stays_where_the_loop_changes_its_argument():
    def f(x):
        total = 0.0
        for i in range(9):
            total += np.median(x)
            x[i] += 5
        return total

    check(f, np.arange(9.0))


@pytest.mark.parametrize("name", ["coo_array", "csc_matrix"])
def test_it_stays_where_the_loop_changes_a_sparse_matrix(name):
    def f(a, x, steps):
        total = 0.0
        for _ in range(steps):
            total += (a @ x if name == "coo_array" else spsolve(a, x))[0]
            a.data[0] += 1
        return total

    compiled, make = strict.jit(f), getattr(scipy.sparse, name)
    assert compiled(make(np.eye(2)), np.ones(2), 9) == f(make(np.eye(2)), np.ones(2), 9)
    assert not compiled._router.splits
