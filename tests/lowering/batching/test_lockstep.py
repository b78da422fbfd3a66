"""Independent iterations run in lockstep on vectors, with the bits that they have one by one."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import scf
from stridewise.ir.target import Target
from stridewise.ir.text import parse, to_text

RNG = np.random.default_rng(0)
ALWAYS = ["FEWEST_LOCKSTEP_ITERATIONS", "LEAST_LOCKSTEP_GAIN", "LEAST_LOCKSTEP_SAVING", "TASK_WORK"]


def is_in_lockstep(compiled, *args):
    stages = compiled.lower(*args)
    lanes = {loop.lanes for loop in stages._at("schedule").find(scf.For)} - {1}
    return bool(lanes) and lanes <= {loop.step for loop in stages._at("loops").find(scf.For)}


def lorenz(y, r):
    return np.array([10 * (y[1] - y[0]), y[0] * (r - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]])


def adaptive_steps(starts):
    ends = np.empty_like(starts)
    for i in range(len(starts)):
        y, t, h = starts[i], 0.0, 0.01
        while t < 0.1:
            k1 = lorenz(y, 28)
            k2 = lorenz(y + h * k1, 28)
            error = np.abs(k2 - k1).max() * h
            if error < 0.1:
                t, y = t + h, y + h / 2 * (k1 + k2)
            h *= min(2.0, 0.9 * np.sqrt(0.1 / error))
        ends[i] = y
    return ends


def trajectories(starts):
    paths = np.empty((len(starts), 20, 3))
    for i in range(len(starts)):
        path = np.empty((20, 3))
        path[0] = starts[i]
        for t in range(19):
            path[t + 1] = path[t] + 0.01 * lorenz(path[t], starts[t % len(starts), 0])
        paths[i] = path
    return paths


def escape_counts(points):
    counts = np.zeros(len(points), np.int16)
    for i in range(len(points)):
        z = c = np.complex64(complex(points[i, 0], points[i, 1]))
        for count in range(30):
            if z.real * z.real + z.imag * z.imag > 9:
                counts[i] = count
                break
            z = z + z + c
    return counts


def ragged_loops(x):
    totals = np.zeros(len(x))
    for i in range(len(x)):
        total, divisor = 0.0, int(abs(x[i, 0]) * 3)
        for j in range(i // 2, i + 1):
            total = total * 0.5 + x[j, 1] * x[i, 2]
        for j in range(0, divisor, 2):
            total -= x[i, (i // divisor + j) % 3]
        totals[i] = total
    return totals


def updates_in_place(x):
    for i in range(len(x)):
        while abs(x[i, 0]) > 0.1:
            x[i, 0] *= 0.5
            x[i, 1] += x[i, 2]


@pytest.mark.parametrize("f", [adaptive_steps, trajectories, escape_counts, ragged_loops])
def test_items_go_their_own_ways(f):
    with thresholds.lowering(ALWAYS):
        compiled = strict.jit(f, dynamic=f in (escape_counts, ragged_loops))
        check(f, x := RNG.normal(size=(21, 3)), compiled=compiled)
        assert is_in_lockstep(compiled, x)


def test_the_callers_array_is_updated():
    with thresholds.lowering(ALWAYS):
        compiled, x = strict.jit(updates_in_place), RNG.normal(size=(21, 6))[::-1, ::2]
        check(updates_in_place, x, compiled=compiled)
        assert is_in_lockstep(compiled, x)


def test_the_first_item_to_fail_raises():
    def follow(links, starts):
        ends = np.empty_like(starts)
        for i in range(len(starts)):
            place = starts[i]
            while place != 0:
                place = links[place]
            ends[i] = place
        return ends

    links, starts = np.array([0, 0, 1, 77, 3, 4]), np.array([2, 1, 5, 99, 0, 2, 1, 1, 2])
    with thresholds.lowering(ALWAYS):
        compiled = strict.jit(follow)
        check(follow, links, starts % 3, compiled=compiled)
        assert "77" in str(check(follow, links, starts, compiled=compiled, raises=True))
        assert is_in_lockstep(compiled, links, starts)


def test_the_cost_model_takes_arithmetic_and_leaves_gathers(monkeypatch):
    monkeypatch.setattr(Target, "vector_bits", 256)  # Two lanes would not repay it.

    def sparse_rows(pointers, indices, x):
        totals = np.zeros(len(pointers) - 1)
        for i in range(len(totals)):
            total = 0.0
            for k in range(pointers[i], pointers[i + 1]):
                total += x[indices[k]]
            totals[i] = total
        return totals

    compiled, starts = strict.jit(adaptive_steps), np.ones((1000, 3))
    assert is_in_lockstep(compiled, starts)
    assert to_text(parse(text := compiled.lower(starts).text("schedule"))) == text
    sparse = np.arange(1001), np.zeros(1000, int), np.ones(9)
    assert not is_in_lockstep(strict.jit(sparse_rows), *sparse)
