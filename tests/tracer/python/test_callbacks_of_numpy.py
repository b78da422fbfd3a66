"""NumPy's functions of functions trace their callbacks, and a repeated item's loop stays one."""

import math

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo

CUBE = np.random.default_rng(0).integers(-9, 9, (5, 6, 7)) / 4


def whole(function, *arguments, **options):
    compiled = strict.jit(function)
    check(function, *arguments, compiled=compiled, **options)
    assert not compiled._router.splits


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    "callback", [lambda v, k: v.max() * k, lambda v, k: v[::2] + k, lambda v, k: np.outer(v, v[:2])]
)
def test_apply_along_axis(callback, axis):
    whole(lambda x: np.apply_along_axis(callback, axis, x, k=2), CUBE, scale=0)


def test_apply_along_axis_has_the_first_results_dtype_and_numpys_errors():
    def f(x):
        return np.apply_along_axis(lambda v: v[0] if v[0] > 0 else 0.5, 1, x)

    whole(f, np.arange(1.0, 25).reshape(8, 3) * (-1) ** np.arange(8)[:, None])
    check(f, np.zeros((0, 3)), raises=True)


def ramp(x, top):
    return top if x > top else math.floor(x) * 0.5


VECTORIZED = np.vectorize(ramp)


@pytest.mark.parametrize("x", [CUBE, CUBE[0, 0], 1.75, [0.5, 4.0]])
def test_vectorize(x):
    whole(VECTORIZED, x, 1.0)
    whole(lambda x: VECTORIZED(x, 1.0) + np.vectorize(ramp, otypes=[int])(x, 1.5), x)


def test_vectorize_gives_its_function_python_numbers():
    whole(np.vectorize(lambda k: k * 100 % 7), np.arange(250, 256, dtype=np.uint8)[::-1] - 250)
    check(np.vectorize(lambda x: 1 / x, otypes="d"), np.arange(9.0), raises=True)


def test_other_forms_of_vectorize_are_left_to_numpy():
    check(lambda x: np.vectorize(divmod)(x, 2), np.arange(9))
    check(lambda x: VECTORIZED(x, top=1.0), CUBE)
    check(lambda x: VECTORIZED(x, 1.0), CUBE.T)


def test_piecewise():
    def f(x):
        return np.piecewise(x, [x < -1, x > 99, x > 1], [lambda v: v - v.min(), np.max, 7, abs])

    whole(f, CUBE)


def test_a_loop_over_one_repeated_array_stays_a_loop():
    def f(x, matrix):
        state = np.ones(2)
        for push, each in zip(x, [matrix] * len(x), strict=True):
            state = np.minimum(each @ state + push, 9)
        return state

    whole(f, np.arange(3000.0) % 3, np.eye(2)[::-1])
    assert strict.jit(f).lower(np.ones(50), np.eye(2))._mhlo.find(mhlo.While)
