import itertools
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from stridewise.ir.sizes import (
    Symbol,
    floordiv,
    inner_first,
    interval,
    is_nonnegative,
    maximum,
    minimum,
    mod,
    slope,
    substitute,
)

N = Symbol("n", 0, 5)
ROW = Symbol("i", 0, N - 1)
SHIFT = Symbol("k", -3, 3)
POINTS = [
    {N: n, ROW: row, SHIFT: shift}
    for n, shift in itertools.product(range(6), range(-3, 4))
    for row in range(n)
]
# Each function on sizes, with the same on integers.
FUNCTIONS = [
    *((each, each) for each in (operator.add, operator.sub, operator.mul)),
    (minimum, min),
    (maximum, max),
    (floordiv, operator.floordiv),
    (mod, operator.mod),
]
expressions = st.recursive(
    st.sampled_from([N, ROW, SHIFT]) | st.integers(-3, 4),
    lambda inner: st.tuples(st.sampled_from(FUNCTIONS), inner, inner),
    max_leaves=7,
)


def symbolic(tree):
    return tree[0][0](*map(symbolic, tree[1:])) if isinstance(tree, tuple) else tree


def value(tree, point):
    if isinstance(tree, tuple):
        return tree[0][1](*(value(each, point) for each in tree[1:]))
    return point.get(tree, tree)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(expressions)
def test_simplification_bounds_and_proofs_hold_at_every_point(tree):
    size = symbolic(tree)
    (low, high), proved = interval(size), is_nonnegative(size)
    for point in POINTS:
        try:
            expected = value(tree, point)
        except ZeroDivisionError:
            continue
        assert substitute(size, point) == expected
        assert low <= expected <= high
        assert expected >= 0 or not proved


def test_equal_polynomials_are_equal_sizes():
    assert (N + 1) * (N - 1) == N * N - 1
    assert N + SHIFT - N is SHIFT
    assert floordiv(4 * N + 2, 2) == 2 * N + 1
    assert floordiv(4 * N + 7, 2) == 2 * N + 3
    assert mod(4 * N + 7, 2) == 1


def test_slices_of_slices_have_one_length():
    n = Symbol()
    assert maximum(maximum(n - 2, 0) - 2, 0) == maximum(n - 4, 0)


def test_ranges_of_nested_loops_prove_bounds():
    column = Symbol("j", ROW + 1, N - 1)
    assert is_nonnegative(column - ROW - 1)
    assert is_nonnegative(N - 1 - floordiv(column, 2))
    assert not is_nonnegative(column - 2)


def test_slope_is_none_where_a_size_is_not_linear():
    assert slope(3 * ROW * N + SHIFT, ROW) == 3 * N
    assert slope(N, SHIFT) == 0
    assert slope(ROW * ROW, ROW) is None
    assert slope(floordiv(ROW, 2), ROW) is None


def trimmed(n, times, floordiv=floordiv, maximum=maximum):
    for _ in range(times):
        n = maximum(n - floordiv(n, 1000) - 1, floordiv(n, 2))
    return n


def test_a_size_made_from_the_last_one_shares_its_parts():
    n = Symbol()
    size = trimmed(n, 400)
    assert size is trimmed(n, 400)
    assert len(list(inner_first(size))) <= 3 * 400
    assert len(str(size)) < 1000
    assert substitute(size, {n: 10**9}) == trimmed(10**9, 400, operator.floordiv, max)


def test_deep_sizes_that_differ_only_at_the_bottom_are_told_apart():
    n = Symbol()
    assert trimmed(maximum(n - 1, 0), 400) != trimmed(maximum(n - 2, 0), 400)
