"""Threads share outer loops that hold checks, products and transforms."""

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import scf

RNG = np.random.default_rng(0)
pytestmark = pytest.mark.usefixtures("many_threads")


def shares_a_loop(compiled, *arguments):
    tasks = compiled.lower(*arguments)._at("schedule").find(scf.Parallel)
    return any(isinstance(op, scf.For) for each in tasks for op in each.body.ops)


def test_checks_come_first_and_a_failure_leaves_what_python_would():
    def peaks(x, rows, links, out):
        for i in range(len(rows)):
            if rows[i] != 7:
                out[i] = np.sqrt(x[links[rows[i]]]).max()

    compiled, x, out = strict.jit(peaks), RNG.random((9, 2000)), np.zeros(400)
    rows, links = RNG.integers(-7, 8, 400), np.arange(7)
    check(peaks, x, rows, links, out, compiled=compiled)
    assert shares_a_loop(compiled, x, rows, links, out)
    rows[300] = 2**40
    check(peaks, x, rows, links, out, compiled=compiled, raises=True)


def test_a_check_on_what_the_loop_writes_keeps_its_order():
    def follow(x, rows):
        for i in range(len(rows)):
            rows[i] = x[rows[i]].argmax() % 3
            rows[i] += x[rows[i] + 6, 0] > 2

    compiled, x, rows = strict.jit(follow), RNG.random((9, 2000)), RNG.integers(0, 9, 400)
    check(follow, x, rows, compiled=compiled)
    assert not shares_a_loop(compiled, x, rows)


def test_a_few_iterations_of_small_routines_are_shared():
    def spectra(a):
        out = np.empty(a.shape, complex)
        for i in range(len(a)):
            for j in range(a.shape[1]):
                out[i, j] = np.fft.fft(a[i, j] @ a[i, j].T) * a[i, j].max()
        return out

    compiled, a = strict.jit(spectra), RNG.integers(0, 5, (7, 7, 24, 24)).astype(float)
    check(spectra, a, compiled=compiled)
    assert shares_a_loop(compiled, a)
