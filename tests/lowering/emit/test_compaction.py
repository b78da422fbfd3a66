"""Threads share `x[mask]`."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check


@pytest.mark.usefixtures("many_threads")
def test_each_task_fills_its_own_part():
    def chosen(x, mask):
        return x[mask], np.flatnonzero(mask)

    compiled, rng = strict.jit(chosen, dynamic=True), np.random.default_rng(0)
    with thresholds.lowering(["TASK_WORK"]):
        for size in (1003, 20000, 64, 17, 0):
            x = rng.random(size)
            for mask in (x < 0.5, x < 0.02, x < 0.98, x < 0, x >= 0, np.arange(size) // 50 % 2 > 0):
                check(chosen, x, mask, compiled=compiled)
