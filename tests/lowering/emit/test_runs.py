"""Runs whose lengths are data: `np.repeat` writes them, and `reduceat` reads them."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo, vector
from stridewise.ir.dialects.searches import ExpandRuns


@pytest.mark.parametrize(
    ("dtype", "rest", "dynamic"),
    [("f8", (), True), ("c8", (), False), ("?", (), True), ("i2", (3,), True)],
)
def test_runs_of_any_length(dtype, rest, dynamic):
    def repeated(x, counts):
        return np.repeat(x, counts, axis=0)

    rng, compiled = np.random.default_rng(0), strict.jit(repeated, dynamic=dynamic)
    with thresholds.lowering(["RUNS_IN_A_BLOCK", "TASK_WORK"]):
        for length, most in [(20, 50), (20, 3), (20, 1), *[(300, 4), (2, 9), (0, 2)] * dynamic]:
            x, counts = (
                rng.integers(0, 9, (length, *rest)).astype(dtype),
                rng.integers(0, most, length),
            )
            check(repeated, x, counts, compiled=compiled)
    stage = compiled.lower(x, counts)._at("lhlo")
    assert len(stage.find(ExpandRuns)) == 1
    assert bool(stage.find(mhlo.Gather)) == bool(rest)


@pytest.mark.parametrize(("ufunc", "dtype"), [(np.add, "c16"), (np.maximum, "f4"), (np.add, "?")])
def test_long_segments_are_reduced_in_vectors(ufunc, dtype):
    def reduced(x, starts):
        return ufunc.reduceat(x, starts)

    x = np.random.default_rng(0).integers(0, 99, 1000).astype(dtype)
    compiled, starts = strict.jit(reduced), np.array([0, 128, 257, 257, 900, 100])
    check(reduced, x, starts, compiled=compiled)
    assert compiled.lower(x, starts)._at("loops").find(vector.Shuffle)
