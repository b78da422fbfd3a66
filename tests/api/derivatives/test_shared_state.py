"""What a derivative leaves of the caller's state, after errors and beside code run by Python."""

import contextlib
import re
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stridewise as sw

X = np.array([0.5, 0.75, 1.0])
X.flags.writeable = False


class Hook:
    """It runs a function that the tracer cannot see."""

    def __init__(self, function):
        self.function = function

    def __getattribute__(self, name):
        return object.__getattribute__(self, name)

    def __call__(self, *args):
        self.function(*args)


def at_line(function, offset, words):
    line = function.__code__.co_firstlineno + offset
    return pytest.raises(sw.TraceError, match=re.escape(f"{__file__}:{line}: ") + ".*" + words)


def jitted_gradient(function):
    return sw.jit(lambda *args: sw.grad(function)(*args), fallback=False)


@pytest.mark.parametrize("transform", [sw.grad, sw.jacfwd, jitted_gradient])
def test_stores_outlast_an_error(transform):
    def march(u, state, picks):
        for pick in picks:
            state.steps += 1
            u *= 2
            state.last = u[pick]
        return u.sum()

    state, x = types.SimpleNamespace(steps=0, last=0.0), X.copy()
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        transform(march)(x, state, np.array([0, 1, 7, 0]))
    assert (state.steps, state.last, list(x)) == (3, 3.0, [4, 6, 8])


def test_appends_keep_their_order_and_outlast_pythons_error():
    def simulate(u, log, hook):
        for step in range(len(u)):
            log.append(step)
            hook(step)
        log.append(-1)
        return u @ u

    gradient, log = sw.grad(simulate), ["old"]
    assert_allclose(gradient(X, log, Hook(lambda k: log.append(str(k)))), 2 * X)
    assert log == ["old", 0, "0", 1, "1", 2, "2", -1]
    log.clear()
    with pytest.raises(ZeroDivisionError):
        gradient(X, log, Hook(lambda k: log.append(f"{1 / (1 - k)}")))
    assert log == [0, "1.0", 1]
    with at_line(simulate, 3, "shortens a list"):
        gradient(X, log, Hook(lambda _: log.clear()))


def test_python_may_change_only_what_compiled_code_leaves_alone():
    def scaled(u, state, options, hook):
        u *= options["gain"]
        state.mark = 1
        hook(options)
        return u.sum() * state.count * (2 if state.flag else 1)

    def run(change):
        state = types.SimpleNamespace(count=3, flag=False, mark=0, other=0)
        options, u = {"gain": 2, "calls": 0}, X.copy()
        found = gradient(u, state, options, Hook(lambda _: change(state, options, u)))
        return found, options["calls"]

    gradient = sw.grad(scaled)
    for name, change in {
        "state.count": lambda state, *_: setattr(state, "count", 4),
        "state.flag": lambda state, *_: setattr(state, "flag", True),
        "mark": lambda state, *_: setattr(state, "mark", 5),
        "gain": lambda _, options, u: options.update(gain=3),
        "`u`": lambda _, options, u: u.fill(0),
    }.items():
        with at_line(scaled, 3, f"changes .*{name}"):
            run(change)
    found, calls = run(lambda _, options, u: options.update(calls=1))
    assert (list(found), calls) == ([6, 6, 6], 1)


def test_a_log_that_only_python_uses_is_not_compiled_for():
    def noted(u, log, hook):
        hook(log)
        return u @ u

    gradient, log, hook = sw.grad(noted), [], Hook(lambda log: log.append(len(log)))
    for _ in range(5):
        assert_allclose(gradient(X, log, hook), 2 * X)
    assert (log, gradient.cache_info().compiles) == ([0, 1, 2, 3, 4], 2)


def test_floating_point_errors_are_numpys():
    def noisy(u, random):
        u *= random.random()
        return np.log(u).sum()

    gradient, (random, twin) = sw.grad(noisy), map(np.random.default_rng, (1, 1))
    with np.errstate(all="raise"):
        assert_allclose(gradient(x := X.copy(), random), 1 / X)
        assert_allclose(x, X * twin.random())
        with pytest.raises(FloatingPointError, match="invalid value encountered in log"):
            gradient(x := -X, random)
        assert_allclose(x, -X * twin.random())
        with pytest.raises(sw.TraceError, match="cannot report floating-point errors"):
            sw.grad(lambda u: print("once") or np.log(u).sum())(X)


def overflowing(u, count):
    u += 1
    return u.sum() * (int(u[0] * count) * count)


def handling(u, count):
    u += 1
    try:
        return u[int(u[0] * count)]
    except IndexError:
        return u[0]


def handling_a_library(u, count):
    u += 1
    try:
        return np.linalg.cholesky(-np.outer(u, u)).sum()
    finally:
        u += 1


def suppressing(u, count):
    u += 1
    with contextlib.suppress(IndexError):
        u *= u[int(u[0] * count)]
    return u.sum()


@pytest.mark.parametrize("function", [overflowing, handling, handling_a_library, suppressing])
def test_an_exit_after_a_write_is_an_error_with_its_line(function):
    with at_line(function, 2 if function is overflowing else 3, "only Python can go on"):
        sw.grad(function)(X.copy(), 2**40)


def test_an_error_leaves_the_callers_arrays_in_their_container():
    def counted(model, u, pick):
        model["doubled"] = 2 * model["w"]
        u += 1
        return model["w"][int(pick)]

    model = {"w": X}
    with pytest.raises(IndexError):
        sw.grad(counted)(model, X.copy(), 7.0)
    assert model["w"] is X
    assert_allclose(model["doubled"], 2 * X)


def test_a_backward_rules_error_is_raised_as_it_is():
    def refuse(_, cotangent):
        if cotangent > 1:
            raise ValueError("too steep")
        return (cotangent,)

    checked = sw.custom_vjp(lambda x: x)
    checked.defvjp(lambda x: (x, None), refuse)
    with pytest.raises(ValueError, match="too steep"):
        sw.grad(lambda x: checked(x) ** 2)(3.0)


def test_python_sees_what_has_been_assigned_so_far():
    state, seen, last = types.SimpleNamespace(time=0.0), [], None

    def march(u, hook):
        nonlocal last
        for step in range(len(u)):
            state.time += 0.5
            state.u, last = (u := 2 * u), step
            hook()
        return u.sum()

    found = sw.grad(march)(X, Hook(lambda: seen.append((state.time, state.u[2], last))))
    assert (list(found), seen) == ([8, 8, 8], [(0.5, 2, 0), (1, 4, 1), (1.5, 8, 2)])
    assert (state.time, list(state.u), last) == (1.5, [4, 6, 8], 2)
