"""A second opinion from `jax.numpy`. Where it disagrees with NumPy, NumPy wins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import strategies
from support.compare import assert_close, check, with_jax

few = settings(max_examples=settings().max_examples // 2)


def check_both(function, *args, **tolerance):
    ours = check(lambda *arrays: function(np, *arrays), *args, layout=False, **tolerance)
    for k, (actual, expected) in enumerate(zip(ours, with_jax(function, *args), strict=True)):
        assert_close(actual, expected, label=f"JAX's result {k}", **tolerance)


@few
@given(strategies.broadcast_groups(2), st.sampled_from(["f4", "f8"]), st.data())
def test_float_expressions(shapes, dtype, data):
    def program(xp, x, y):
        exact = x + y, x / y, x < y, xp.where(x > 0, x, y), xp.maximum(x, y), xp.floor(x)
        return *exact, xp.exp(x), xp.sin(y), xp.arctan2(x, y), xp.sqrt(abs(x)), xp.hypot(x, y)

    x, y = (data.draw(strategies.arrays(shape, dtype, True, True)) for shape in shapes)
    # XLA flushes subnormal numbers to zero, so stay away from them.
    x, y = (
        np.where((abs(a) < 1e-9) | (abs(a) == np.finfo(dtype).max), 0, a)
        if ((abs(a) < 1e-9) | (abs(a) > 1e9)).any()
        else a
        for a in (x, y)
    )
    check_both(program, x, y, ulps=8)


@few
@given(strategies.broadcast_groups(2), strategies.dtypes("iu"), st.data())
def test_integer_expressions(shapes, dtype, data):
    def program(xp, x, y):
        return x * y, x - y, x // (y | 1), x % (y | 1), x >> (y & 7), x ^ y, x >= y, xp.abs(x)

    check_both(program, *(data.draw(strategies.arrays(s, dtype, True, True)) for s in shapes))


@few
@given(strategies.arrays(strategies.shapes(1, 3, 1), "f8", zero_strides=True), st.data())
def test_views_reductions_and_products(x, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    key = data.draw(hnp.basic_indices(x.shape, allow_newaxis=True))

    def program(xp, x):
        rows = x.reshape(len(x), -1)
        moments = x.sum(axis), x.std(axis, keepdims=True), x.min(axis), x.argmax(axis)
        return x[key], xp.flip(x, axis).T, rows @ rows.T, *moments

    check_both(program, x, ulps=8, scale=x.size)


@pytest.mark.parametrize(
    ("program", "x"),
    [
        pytest.param(lambda xp, x: x * 0.5, np.float32([2e-39]), id="XLA flushes subnormals"),
        pytest.param(lambda xp, x: x // (x - 5), np.array([5]), id="XLA's x // 0 is negative"),
        pytest.param(lambda xp, x: x / 3, np.int32([1]), id="JAX divides int32 in float32"),
        pytest.param(lambda xp, x: x + np.float32(1), np.array([1]), id="JAX keeps floats narrow"),
    ],
)
def test_numpy_wins_where_jax_differs(program, x):
    ours, theirs = check(lambda x: program(np, x), x), with_jax(program, x)
    assert ours.tobytes() != theirs.tobytes()
