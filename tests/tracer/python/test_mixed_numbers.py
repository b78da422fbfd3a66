"""A number has the type of the path taken."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from support import strict
from support.compare import check
from support.counting import count, lowered
from support.sources import defined

F8, F4 = np.array([0.0, 1.3, 2.0, -4.0]), np.array([0.0, 1.7, 3.0, -1.0], np.float32)
I8, U1 = np.array([0, 2, 5, -7]), np.array([0, 3, 200, 1], np.uint8)
MEETINGS = [
    ("0", "f8[1]", "2.5", "i8[1]"),
    ("0.1", "f4[1]", "t", "f4[2]"),
    ("k", "u1[2]", "300", "u1[1]"),
    ("0.0", "f8[0]", "k", "t"),
]
USES = [
    "a, b, type(a), isinstance(b, np.generic), f'{a!r} {b}', a.real",
    "a + b, a * a - b, a * 0.3, -a, abs(b), a ** 2, a < b, a == k, max(a, b), min(a, 1.5, b)",
    "1 / a",
    "b // a, divmod(a, b)",
    "f4 * a, u1 - abs(b), np.maximum(f4, a), np.where(f4 > 0, f4, b), np.full(2, a), np.sqrt(a)",
    "math.floor(a), float(b), round(b, 1), 1 if a else 2, a and b",
    "np.array([[a, b], [b, a]]), np.array((a, b)), np.array([a, b], np.float32), f4 + [a, b] * 2",
    "f8[:b] * 1, stored(f4, a), stored(u1, b)",
    "listed(a, b, f4), np.array(listed(a, b, f4)), sum(listed(a, b, u1)), [a, b][i8[0]]",
]
HELPERS = """
def stored(x, a):
    y = x.copy()
    y[1] = a
    return y

def listed(a, b, x):
    out = [a]
    for v in x[x == x]:
        out.append(v if v > 1 else b)
    return out
"""


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("numbers", MEETINGS, ids=" ".join)
def test_each_use_sees_the_type_of_the_path_taken(numbers, use):
    source = (
        "def f(c, k, t, f8, f4, i8, u1):\n"
        "    a = {} if c[0] else {}\n    b = {} if c[1] else {}\n".format(*numbers)
    )
    program = defined(f"{HELPERS}\n{source}    return {use}", {"np": np, "math": math})["f"]
    compiled = strict.jit(program)
    for path in itertools.product([False, True], repeat=2):
        check(program, np.array(path), 2, 0.7, F8, F4, I8, U1, compiled=compiled, raises=None)


def total_of(x):
    total = 0.0
    for v in x:
        total += v
    return total


def best_of(x):
    best = 0
    for v in x:
        if v > best:
            best = v
    return best


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
@pytest.mark.parametrize("loop", [total_of, best_of])
def test_a_loop_keeps_the_first_type_until_it_assigns(loop, dtype):
    def program(x, least):
        return loop(x[x >= least])

    compiled, x = strict.jit(program), np.arange(20).astype(dtype)
    for data, least in ((x, 0), (x, 50), (x * 0, 0)):
        check(program, data, least, compiled=compiled)


def test_attributes_tuples_and_rows_keep_their_types():
    def program(state, x):
        rows, pair = [], (0, 0.0)
        for row in x:
            rows.append([max(v, 0) for v in row])
            if row[0] > state.peak:
                state.peak, pair = row[0], (row[1], pair[0])
        return rows, pair

    compiled, x = strict.jit(program), np.linspace(-3, 3, 36, dtype=np.float32).reshape(6, 6)
    for peak in (0.1, 9.1):
        check(program, SimpleNamespace(peak=peak), x, compiled=compiled)


def test_a_python_int_grows_where_numpy_s_wraps():
    def program(x, seed):
        state = x[0] if x[0] else seed
        return state * 4

    check(program, np.array([2**62]), 1)
    check(program, np.array([0]), 2**62, exits=True)


def test_types_that_nothing_sees_cost_nothing():
    def rows(kind):
        def program(x, lengths, out):
            for i in range(len(x)):
                total = best = kind(0)
                for j in range(lengths[i] % 9):
                    total += x[i, j]
                    best = max(best, x[i, j])
                out[i] = (total - best) * 2 / len(x)

        arguments = np.ones((64, 9)), np.arange(64), np.zeros(64)
        return lowered(program, *arguments).text("lhlo")

    assert rows(int).count("\n") == rows(np.float64).count("\n")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_loop_that_clips_is_one_kernel(dtype):
    def program(x, out):
        for i in range(len(x)):
            v = x[i] if x[i] > 0 else 0
            out[i] = min(v * 2, 255) * 3 + 1

    x = np.linspace(-200, 200, 500, dtype=dtype)
    assert count(program, x, np.zeros_like(x)).launches == 1
