"""Several iterations' reductions of the same arrays share one pass."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo

RNG = np.random.default_rng(0)
X, Y = RNG.random(300), RNG.integers(0, 9, 300).astype(float)


@pytest.fixture(autouse=True)
def small_arrays_count():
    with thresholds.lowering(["LEAST_REREAD_BYTES"]):
        yield


def most_totals(compiled, *arguments):
    return max(len(op.results) for op in compiled.lower(*arguments)._at("lhlo").find(mhlo.Reduce))


def test_checks_and_writes_keep_their_order():
    def largest_in_bins(x, y, edges, out):
        for i in range(len(edges) - 1):
            out[i] = y[(edges[i] <= x) & (x < edges[i + 1])].max()

    compiled, edges = strict.jit(largest_in_bins, dynamic=True), np.linspace(0, 1, 12)
    for count in (12, 9, 3, 0):
        check(largest_in_bins, X, Y, edges[:count], np.zeros(12), compiled=compiled)
    assert most_totals(compiled, X, Y, edges, np.zeros(12)) > 2
    edges[7] = edges[6]
    check(largest_in_bins, X, Y, edges, np.zeros(12), compiled=compiled, raises=True)


def test_a_reduction_that_needs_the_last_one_waits_for_it():
    def settled(x):
        level = 0.5
        for _ in range(20):
            level = np.sum(x < level) / 400
        return level

    check(settled, X, compiled=(compiled := strict.jit(settled)))
    assert most_totals(compiled, X) == 1
