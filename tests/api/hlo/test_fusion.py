import numpy as np
import pytest
from support import strict
from support.against_lax import assert_same

from stridewise import hlo

from .test_indexed import put, take
from .test_reductions import running

X = np.arange(600.0 * 40).reshape(600, 40) % 17
INDICES = np.arange(600) * 7 % 300

# For each program: how many kernels it takes, and how many buffers, its result among them.
PROGRAMS = {
    "gather": (lambda x, at: take(x * 2, at + 1) + 1, 1, 1),
    "gather of a gather": (lambda x, at: take(x, take(at, at)).sum(axis=1), 1, 1),
    "slice": (lambda x, at: hlo.slice(x * 2, (1, 2), (600, 40), (2, 3)) + 1, 1, 1),
    "dynamic_slice": (lambda x, at: hlo.dynamic_slice(x * 2, at[1:3], (500, 9)) + 1, 1, 1),
    "dynamic_update_slice": (
        lambda x, at: hlo.dynamic_update_slice(x * 2, x[:90] + 1, at[1:3]),
        2,
        1,
    ),
    "concatenate": (lambda x, at: hlo.concatenate([x * 2, x + 1], 1), 1, 1),
    "pad": (lambda x, at: hlo.pad(x * 2, 0, (1, -1), (2, 2), (0, 1)), 2, 1),
    "reduce_window": (lambda x, at: hlo.reduce_window(x * 2, 0, hlo.add, (2, 2), (2, 2)) + 1, 1, 1),
    "scatter": (lambda x, at: put(x * 2, at + 1, x + 1, hlo.add), 2, 1),
    "running totals": (lambda x, at: running(x * 2, 1, False), 1, 1),
    "sort": (lambda x, at: hlo.sort(x * 2, np.less), 1, 1),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_fuses_with_its_neighbours(name):
    program, kernels, buffers = PROGRAMS[name]
    text = strict.jit(program).lower(X, INDICES).text("lhlo")
    assert (
        text.count("lmhlo.fusion"),
        text.count('memref.alloc"') + text.count("memref.alloc("),
    ) == (kernels, buffers)


def test_a_gather_is_vectorized():
    program = strict.jit(lambda x, at: take(x, at) + 1)
    assert "vector.gather" in program.lower(X.ravel(), INDICES).text("loops")
    assert_same(program(X.ravel(), INDICES), X.ravel()[INDICES] + 1)


def test_updates_in_a_loop_never_copy_the_array():
    def program(x, at):
        def body(i, y):
            row = hlo.dynamic_slice(x, (i, 0), (1, 40))
            y = hlo.dynamic_update_slice(y, row + 1, (i, 0))
            return i + 1, put(y, hlo.dynamic_slice(at, [i], [1]), row, hlo.add)

        return hlo.while_((0, x * 0), lambda i, y: i < 600, body)[1]

    expected = X * 0
    for i, row in enumerate(X):
        expected[i] = row + 1
        expected[INDICES[i]] += row
    assert strict.jit(program).lower(X, INDICES).text("lhlo").count("lmhlo.fusion") == 3
    assert_same(strict.jit(program)(X, INDICES), expected)
