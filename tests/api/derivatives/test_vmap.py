"""`vmap` is the loop over the batch."""

import dataclasses
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.strict import jit

import stridewise as sw

A = np.random.default_rng(0).uniform(1, 9, (7, 5))


def halvings(x, limit):
    count = 0
    while x > limit:
        x, count = x / 2, count + 1
    return {"left": x, "count": count, "nothing": None}


def test_each_item_has_its_own_trip_count():
    found = sw.vmap(sw.vmap(jit(halvings), (0, None)), (1, 0), 1)(A, A[0] / 4)
    expected = [[halvings(x, limit / 4) for x, limit in zip(row, A[0], strict=True)] for row in A]
    for name in ("left", "count"):
        assert_array_equal(
            found[name], np.array([[x[name] for x in y] for y in expected]), strict=True
        )
    assert found["nothing"] is None


@dataclasses.dataclass(frozen=True)
class Line:
    slope: np.ndarray
    offset: float


def test_axes_go_into_trees():
    @jit
    def moved(line, *, by):
        return Line(line.slope * by, line.offset)

    found = sw.vmap(moved, [Line(-1, None)], Line(1, None))(Line(A, 2.0), by=A[0])
    assert_array_equal(found.slope, A * A[0])
    assert found.offset == 2
    assert sw.vmap(jit(lambda x: x[:2]))(A[:0]).shape == (0, 2)


def test_it_composes_with_gradients():
    def norm(x):
        return np.sqrt(x @ x)

    expected = A / np.linalg.norm(A, axis=1, keepdims=True)
    assert_allclose(sw.vmap(sw.grad(jit(norm)))(A), expected)
    assert_allclose(sw.grad(lambda a: sw.vmap(norm)(a).sum())(A), expected)


def test_writes_draws_and_errors_come_in_the_loops_order():
    def noisy(row, scale, random):
        row += random.normal(0, scale)
        return row[0]

    a, scales = A.copy(), np.array([1, 1, 1, -1, 1, 1, 1.0])
    with pytest.raises(ValueError, match="scale < 0"):
        (batched := sw.vmap(noisy, (0, 0, None)))(a, scales, np.random.default_rng(1))
    noise = [*np.random.default_rng(1).normal(size=3), 0, 0, 0, 0]
    assert_array_equal(a, A + np.c_[noise])
    assert batched.cache_info().compiles == 1


def test_python_goes_on_after_an_exit():
    def large(n):
        print(end="")
        return float(int(n) ** 3)

    sizes = np.array([1, 2**30, 3, 4, 5, 6])
    assert_array_equal((batched := sw.vmap(large))(sizes), sizes.astype(float) ** 3)
    assert batched.cache_info().compiles >= 1


def test_a_body_that_breaks_is_the_same_loop_in_python():
    batched = sw.vmap(lambda text: (json.loads(f"{text}"), [json.loads(f"{text:g}")]))
    first, (second,) = batched(np.array([1, 2.5]))
    assert_array_equal([first, second], [[1, 2.5]] * 2)
    assert batched.cache_info().compiles == 0


@pytest.mark.parametrize(
    ("options", "args", "message"),
    [
        ({}, (A, A[1:]), "unequal lengths: 7 and 6"),
        ({"in_axes": (0, 2)}, (A, A), "cannot map axis 2"),
        ({"in_axes": (0,)}, (A, A), "in_axes has entries"),
        ({"in_axes": None}, (A, A), "needs an argument to map over"),
        ({"out_axes": 3}, (A, A), "out_axes is 3"),
    ],
)
def test_a_misuse_is_a_clear_error(options, args, message):
    with pytest.raises(ValueError, match=message):
        sw.vmap(np.add, **options)(*args)


def test_an_item_that_is_sure_to_raise_does():
    def failing(row):
        raise ArithmeticError(row[0])

    with pytest.raises(ArithmeticError) as raised:
        sw.vmap(failing)(A)
    assert raised.value.args == (A[0, 0],)
