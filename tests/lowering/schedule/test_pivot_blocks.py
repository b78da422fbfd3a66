"""Loops over pivots take them in blocks, and every element goes through the same steps."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import lmhlo

RNG = np.random.default_rng(0)


def shortest_paths(d):
    for k in range(len(d)):
        d = np.minimum(d, d[:, k, None] + d[k] - 0.1)
    return d


def elimination(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


def scaled_pivot(a):
    for k in range(len(a)):
        a[:] *= 0.75
        a[k + 1 :] -= np.outer(a[k + 1 :, k], a[k])


@pytest.mark.usefixtures("many_threads")
@pytest.mark.parametrize(
    ("function", "is_blocked"), [(shortest_paths, True), (elimination, True), (scaled_pivot, False)]
)
def test_pivots_are_blocked_if_read_as_each_step_finds_them(function, is_blocked):
    compiled = strict.jit(function, dynamic=True)
    with thresholds.lowering(["PIVOT_BLOCK", "TASK_WORK"]):
        for order in (2, 23):
            check(function, a := RNG.random((order, order)), compiled=compiled)
        assert bool(compiled.lower(a)._at("schedule").find(lmhlo.Uninterrupted)) == is_blocked
