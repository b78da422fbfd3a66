"""Exits that are not taken cost no memory, and keep no loop from vectors or threads."""

import numpy as np
import pytest
from support import strict
from support.counting import count, lowered

from stridewise.ir.dialects import mhlo, scf


def test_a_function_with_no_effects_arms_no_exit():
    stages = lowered(lambda x, index: x[index].sum(), np.ones(9), np.arange(3))
    assert stages._mhlo.find(mhlo.Check)
    assert not stages._mhlo.find(mhlo.ArmExit)


def test_checks_with_no_effect_between_them_share_an_exit():
    def f(x, index):
        x[0] = 2
        return x[index[0]] + x[index[1]] / x[index[2]]

    stages = lowered(f, np.ones(9), np.arange(3))
    assert (len(stages._mhlo.find(mhlo.Check)), len(stages._mhlo.find(mhlo.ArmExit))) == (3, 1)


def test_a_local_array_is_not_copied_for_the_exits_of_the_loop_that_writes_it():
    def f(out, index):
        counts, found = np.zeros(1000), []
        for k in index:
            counts[k] += 1
            found.append(k)
            out[k] = counts[k // 2]
            counts[k + 1] -= out[k + 1]
        return counts, len(found)

    counts = count(f, np.zeros(1000), np.arange(500))
    assert counts.bytes_moved < 500 * 8000


@pytest.mark.parametrize("caught", [ValueError, KeyboardInterrupt])
def test_a_loop_within_a_try_is_vectorized(caught):
    def f(out, x):
        try:
            for i in range(len(x)):
                out[i] = 2 * x[i]
        except caught:
            out[:] = 0

    assert not lowered(f, np.zeros(99), np.ones(99))._at("lhlo").find(scf.For)


def test_a_loop_with_checks_is_shared_among_threads_after_a_write():
    def f(x, index):
        x[0] = 1
        sums = np.zeros(len(index))
        for i in range(len(index)):
            for j in range(200):
                sums[i] = 0.5 * sums[i] + x[index[i] + j]
        return sums

    assert lowered(f, np.ones(300), np.zeros(20_000, int)[:9000])._at("loops").find(scf.Parallel)


def test_an_append_before_a_check_copies_no_list():
    def f(x, out, index):
        found = []
        for i in range(len(x)):
            out[i] = x[i] * 2
            found.append(x[i] + 1)
            out[i] += found[index[i]]

    text = str(strict.jit(f).explain(np.ones(100), np.ones(100), np.zeros(100, int)))
    assert "original must not change" not in text and "old contents" not in text
