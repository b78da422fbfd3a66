"""Threads share a scatter only where the order of its updates cannot be seen."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import scf


def counted(bins, size):
    counts = np.ones(size, np.int32)
    np.add.at(counts[::-1], bins, bins.astype(np.int32))
    return counts


def weighed(bins, size):
    totals = np.ones(size)
    np.add.at(totals, bins, 0.1 * bins)
    return totals


@pytest.mark.parametrize("function", [counted, weighed])
def test_only_integers_are_counted_in_private_tables(function):
    rng, compiled = np.random.default_rng(0), strict.jit(function, dynamic=True)
    with thresholds.lowering(["TASK_WORK"]):
        stage = compiled.lower(np.zeros(1000, int), 50)._at("loops")
        assert len(stage.find(scf.Parallel)) == 1 + (function is counted)
        for length, size in ((1000, 50), (1003, 1), (77, 3000), (5000, 9000), (5, 7), (0, 4)):
            check(function, rng.integers(-size, size, length), size, compiled=compiled)
        check(function, np.arange(1000), 999, compiled=compiled, raises=True)
