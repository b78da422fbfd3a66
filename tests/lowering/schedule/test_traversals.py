"""Kernels that go over one matrix share a pass, unless one needs all of another's result."""

import numpy as np
import pytest
from support import counting, strict
from support.threads import use_default_threads

import stridewise as sw
from stridewise.ir.dialects import lmhlo

RNG = np.random.default_rng(0)


def small_integers(*shape):
    """Their sums are exact in any order."""
    return RNG.integers(-3, 4, shape).astype(float)


def normal_equations(a, x, y):
    x[:] = a.T @ (a @ x)


def both_sides(a, x, y):
    return y @ a, a @ x


def updates_in_place(a, x, y):
    y += a @ x
    x += y @ a


def rank_two_update(a, x, y):
    a += np.outer(y, x) + np.outer(y + 1, x - 1)
    x += 2 * y @ a
    y += 3 * a @ x


def reflection(a, x, y):
    along = a @ x
    a -= np.outer(along, x)
    return along, a.sum(axis=0)


def gradient_with_loss(a, x, y):
    scores = a @ x
    loss = np.maximum(scores, 0).sum()
    return loss, np.where(scores > y, 1.0, y) @ a, scores


def shifted_rows(a, x, y):
    y[1:] = a[1:] @ x
    return y[:-1] @ a[1:]


def reversed_rows(a, x, y):
    return (a @ x)[::-1] @ a


def weights_overwritten(a, x, y):
    totals = y @ a
    y[:] = a @ x
    return totals


def factor_overwritten(a, x, y):
    y[:] = a @ x
    x[:] = 1
    return a @ x + y


# For each traversal, the phases of its results.
PHASES = {
    normal_equations: [(0, 1)],
    both_sides: [(0, 0)],
    updates_in_place: [(0, 1)],
    rank_two_update: [(0, 0), (0,)],
    reflection: [(0, 1, 1)],
    gradient_with_loss: [(0, 0, 1)],
    shifted_rows: [(0,)],
    reversed_rows: [(0,)],
    weights_overwritten: [(0, 0)],
    factor_overwritten: [(0,), (0,)],
}


@pytest.mark.parametrize("function", PHASES)
def test_kernels_share_a_traversal_where_rows_allow(function):
    arguments = small_integers(531, 301), small_integers(301), small_integers(531)
    is_symbolic = function in (normal_equations, rank_two_update, reflection)
    stages = counting.lowered(function, *arguments, dynamic=is_symbolic)
    traversals = stages._at("schedule").find(lmhlo.Traversal)
    assert [traversal.phases for traversal in traversals] == PHASES[function]


def test_long_sums_keep_their_digits():
    def totals(a):
        return a.sum(axis=0), a.sum(axis=1)

    a = np.full((9000, 1100), 0.1, np.float32)
    compiled = strict.jit(totals)
    assert compiled.lower(a)._at("schedule").find(lmhlo.Traversal)
    for total, count in zip(compiled(a), a.shape, strict=True):
        np.testing.assert_allclose(total, count * float(a[0, 0]), rtol=4e-7)


def test_the_bits_do_not_depend_on_the_threads():
    compiled, outcomes = strict.jit(lambda a, x: (a @ x) @ a), set()
    a, x = RNG.normal(size=(2001, 500)), RNG.normal(size=500)
    try:
        for threads in (1, 2, 16):
            sw.set_num_threads(threads)
            outcomes.add(compiled(a, x).tobytes())
    finally:
        use_default_threads()
    assert len(outcomes) == 1
