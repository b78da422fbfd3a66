"""A library call that changes nothing leaves a loop that does not change its arguments."""

import numpy as np
import pytest
from support import strict
from support.compare import check


def distances(points, spread):
    result = np.zeros(len(points))
    for i, point in enumerate(points):
        result[i] = point @ np.linalg.pinv(spread) @ point
    return result


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_is_made_once_if_the_loop_runs(dynamic, monkeypatch):
    compiled, calls, real = strict.jit(distances, dynamic=dynamic), [], np.linalg._linalg.svd
    check(distances, np.ones((20, 2)), np.eye(2), compiled=compiled)
    check(distances, np.ones((0, 2)), np.full((2, 2), np.nan), compiled=compiled)
    check(distances, np.ones((20, 2)), np.full((2, 2), np.nan), compiled=compiled, raises=True)
    monkeypatch.setattr(np.linalg._linalg, "svd", lambda *a, **k: calls.append(1) or real(*a, **k))
    compiled(np.ones((20, 2)), np.eye(2))
    assert calls == [1]


def test_it_stays_where_the_loop_changes_its_argument():
    def f(x):
        total = 0.0
        for i in range(9):
            total += np.median(x)
            x[i] += 5
        return total

    check(f, np.arange(9.0))
