"""Conditions, jumps and errors on values that are known only at run time."""

import math

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw

X = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0, -2.0, 6.0])


def check_all(function, *calls, **options):
    """One version serves every call."""
    compiled = strict.jit(function)
    for args in calls:
        check(function, *args, compiled=compiled, raises=None, **options)
    assert compiled.cache_info().compiles == 1


def test_conditions():
    def f(x, low, high):
        a, b = x[0], x[1]
        if low < a <= high and not b > 0:
            y = x * 2
        elif a > high or b > 10:
            y = x[2:] + 1
        else:
            y = -x[:3]
        return y, a if a > b else b, (a > 0 and b), (low > 2 or high > 2), low in (1.0, 2.0)

    check_all(f, (X, 1.0, 4.0), (X, 1.0, 2.0), (X, 3.5, 7.0), (-X, -5.0, 0.0))


def test_early_returns_of_unlike_values():
    def f(x, limit):
        if x.sum() < limit:
            return None
        if x.max() > limit:
            if limit < 0:
                return "negative", 1
            x += 1
        elif limit > 20:
            return x.astype(np.float32)
        return {"rest": x[1:] * 2}

    check_all(f, *((X, limit) for limit in (100.0, -1.0, 5.0, 21.0, 15.0)))


def test_a_branch_writes_only_if_it_is_taken():
    def f(x, y, t):
        target = x if t > 0 else y
        target[0] = 100.0
        x[1] = 7.0
        if t > 1:
            y *= 2
        return target.sum()

    check_all(f, *((X, X[::-1].copy(), t) for t in (-1.0, 0.5, 2.0)))


def test_errors_come_after_the_earlier_writes():
    def f(x, t):
        x[0] = 1
        assert t != 1.0, "one"
        if t > 5:
            x[1] = 2
            raise ValueError("too large")
        if t < -5:
            return x + np.ones(3)
        x[2] = 3
        return math.sqrt(t)

    check_all(f, *((X, t) for t in (0.0, 6.0, -6.0, -1.0, 4.0)))
    x = np.zeros(8)
    with pytest.raises(AssertionError, match="one"):
        strict.jit(f)(x, 1.0)
    assert x.sum() == 1


class Diverged(Exception):
    def __init__(self, step, size):
        super().__init__(f"step {step} reached {size:.1f}")
        self.step = step


def test_an_error_shows_run_time_values():
    @strict.jit
    def f(x, limit):
        for i in range(len(x)):
            if x[i] > limit:
                raise Diverged(i, x[i])
        if limit > 50:
            raise ValueError(f"limit {limit}", 3)

    with pytest.raises(Diverged, match=r"step 5 reached 9\.0") as caught:
        f(X, 8.0)
    assert caught.value.step == 5
    assert f(X, 10.0) is None
    with pytest.raises(ValueError, match="limit") as caught:
        f(X, 60.0)
    assert caught.value.args == ("limit 60.0", 3)


def test_a_variable_that_one_path_leaves_unbound():
    def f(x, t):
        if t > 0:
            y = x + 1
        return y

    compiled = strict.jit(f)
    check(f, X, 1.0, compiled=compiled)
    with pytest.raises(UnboundLocalError, match="'y'"):
        compiled(X, -1.0)


def test_entries_and_attributes_are_joined():
    class Tally:
        def __init__(self):
            self.count, self.parts = 0, {"low": 0.0, "high": np.zeros(2)}

    def f(x):
        tally, pair = Tally(), [0, 0]
        for value in x:
            if value > 0:
                tally.count += 1
                tally.parts["high"] = tally.parts["high"] + value
                pair[0] += 2
            else:
                tally.parts["low"] -= value
        return tally.count, tally.parts, pair

    check(f, X)


@pytest.mark.parametrize(
    "key",
    [
        lambda k: slice(0, 2) if k > 0 else slice(2, 5),
        lambda k: slice(None) if k > 0 else slice(None, None, -1),
        lambda k: np.s_[k:] if k > 0 else np.s_[: k + 2],
        lambda k: 1 if k > 0 else slice(2, 4),
        lambda k: (..., slice(k, 4, 2) if k > 0 else slice(-3, 5, 2)),
    ],
)
def test_a_slice_may_depend_on_the_path(key):
    def f(a, k):
        a[key(k[0])] += 1
        return a[(None if k[0] > 0 else 1) :] * 1

    compiled = strict.jit(f)
    for k in (0, 1, 2):
        check(f, np.arange(6.0), np.array([k]), compiled=compiled, layout=False)


def set_of(x):
    if x[0] > 0:
        return {"a", "b"}
    return set()


def listed_set(x):
    if x[0] > 0:  # noqa: SIM108
        sets = [{"a"}]
    else:
        sets = [set()]
    return any(sets)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: bool(set_of(x)),
        lambda x: isinstance({"a"} if x[0] > 0 else None, set),
        lambda x: any(({"a"},) if x[0] > 0 else (set(),)),
        listed_set,
    ],
)
def test_what_cannot_leave_a_branch_is_refused_though_it_has_no_name(f):
    with pytest.raises(sw.TraceError, match="a set that was made in a compiled loop or branch"):
        strict.jit(f)(np.zeros(1))


def test_one_of_several_unlike_dicts_is_gone_through():
    changes = [{"a": 1}, {"a": -1, "b": 2}, {"c": 3}, {}, {"b": -1, "c": 1}, {"c": -2}]

    def f(picks):
        state = {"a": 0, "b": 0, "c": 0}
        for pick in picks:
            for name, change in changes[pick].items():
                state[name] += change
        return state

    check(f, np.arange(40) % 6)


def test_sum_of_pythons_floats_rounds_as_this_python_does():
    check(lambda x: sum(float(v) for v in x), np.array([1e100, 1.0, -1e100, 0.1] * 5))
    check(lambda x: sum([float(v) for v in x], 3), np.array([np.inf, 1.0, 0.1] * 5))
