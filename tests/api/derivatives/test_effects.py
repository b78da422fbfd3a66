"""A derivative has its function's effects once, goes past what only Python can run, or says why."""

import contextlib
import functools
import io
import json
import re
import types

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from tqdm import tqdm

import stridewise as sw

X = np.random.default_rng(0).uniform(0.5, 1, 4)
X.flags.writeable = False
SLOPE = 1.1**5 * np.ones(4)


class Recorder:
    """The tracer cannot see into an object with its own `__getattribute__`."""

    def __init__(self):
        self.seen = []

    def __getattribute__(self, name):
        return object.__getattribute__(self, name)

    def show(self, thing):
        self.seen.append(thing)

    def last(self):
        return self.seen[-1]

    def clear(self, array):
        array[:] = 0


def test_writes_stores_prints_and_draws_happen_once(capsys):
    state, random = types.SimpleNamespace(calls=0), np.random.default_rng(1)

    def grow(u):
        state.calls += 1
        print("growing")
        for _ in range(5):
            u *= random.normal(1, 0.1, 4)
        return u * u

    twin = np.random.default_rng(1)
    factors = twin.normal(1, 0.1, (5, 4)).prod(axis=0)
    _, pullback = sw.vjp(grow, x := X.copy())
    for _ in range(2):
        assert_allclose(pullback(np.ones(4)), [2 * X * factors**2])
    assert_allclose(x, X * factors)
    assert (state.calls, capsys.readouterr().out) == (1, "growing\n")
    assert random.random() == twin.random()


def test_a_progress_bar_a_plot_and_a_log_line(capsys):
    bar, plot, log = io.StringIO(), Recorder(), []

    def simulate(u, steps):
        print("start")
        for step in tqdm(range(steps), file=bar):
            u *= 1.1
            if step % 2:
                plot.seen.append(u.copy())
                log.append(json.dumps({"step": step}))
        return u.sum()

    assert_allclose(sw.grad(simulate)(x := X.copy(), 5), SLOPE)
    assert_allclose([*plot.seen, x], [X * 1.1**2, X * 1.1**4, X * 1.1**5])
    assert (log, capsys.readouterr().out) == (['{"step": 1}', '{"step": 3}'], "start\n")
    assert (bar.getvalue().count(" 0/5"), bar.getvalue().count("\n")) == (1, 1)


def test_a_jacobian_draws_once():
    def noisy(u, random, bar):
        for _ in bar:
            u = u * random.normal(1, 0.1, 4)
        return u

    found = sw.jacfwd(noisy)(X, np.random.default_rng(1), tqdm(range(5), file=io.StringIO()))
    assert_allclose(found, np.diag(np.random.default_rng(1).normal(1, 0.1, (5, 4)).prod(axis=0)))


def test_constants_may_come_from_python():
    random, twin, file = np.random.default_rng(2), np.random.default_rng(2), io.StringIO()

    def weighted(u, text):
        u *= random.random()
        with contextlib.closing(file):
            weights = np.array(json.loads(text))
        return u @ weights * random.random()

    found = sw.grad(weighted)(x := X.copy(), "[1, 2, 3, 4]")
    first, second, third = twin.random(3)
    assert_allclose([found, x], [np.arange(1, 5) * first * second, X * first])
    assert (random.random(), file.closed) == (third, True)


def test_a_generator_and_containers_that_python_makes():
    def walk(spread, steps):
        random, x, log, steps_at = np.random.default_rng(3), 0.0, [], {}
        for step in range(steps):
            x += random.normal(0, spread)
            log.append(f"{step}")
            steps_at[f"{x:.3f}"] = step
        return x, (log, steps_at)

    found, (log, steps_at) = sw.grad(walk, has_aux=True)(2.0, 7)
    assert found == pytest.approx(np.random.default_rng(3).normal(size=7).sum())
    assert (log, list(steps_at.values())) == (list("0123456"), list(range(7)))


RECORDER = Recorder()
SETTINGS = {"scale": 1.0}
exec("def double_the_scale(): SETTINGS['scale'] *= 2")


def through_a_library(x):
    return x[1] * scipy.optimize.brentq(lambda z: z**3 - x[0], 0, 2)


def through_text(x):
    return x[1] * json.loads(str(float(x[0])))


def through_an_objects_state(x):
    return RECORDER.show(x) or RECORDER.last().sum()


def through_a_write(x):
    return RECORDER.clear(y := 2 * x) or y.sum()


def scale_the_settings(x):
    class Uncompiled: ...

    SETTINGS["scale"] = x[0]


def through_a_helpers_store(x):
    return x[1] * (scale_the_settings(x) or SETTINGS["scale"])


def past_a_changed_global(x):
    return x.sum() * SETTINGS["scale"] + bool(double_the_scale())  # noqa: F821


def past_a_large_integer(x):
    return x.sum() * (int(x[0] * 2**40) * int(x[1] * 2**40))


def through_a_handler(x):
    try:
        return x[int(x[0] * 100)]
    except IndexError:
        return x[0]


@pytest.mark.parametrize(
    "function",
    [
        *(through_a_library, through_text, through_an_objects_state, through_a_write),
        *(through_a_helpers_store, past_a_changed_global, past_a_large_integer, through_a_handler),
    ],
)
def test_what_a_derivative_cannot_cross_is_an_error_with_its_line(function):
    blamed = scale_the_settings if function is through_a_helpers_store else function
    line = blamed.__code__.co_firstlineno + 1 + (function is through_a_handler)
    with pytest.raises(sw.TraceError, match=re.escape(f"{__file__}:{line}: ") + ".*custom_vjp"):
        sw.grad(function)(X)


def test_stop_gradient_lets_a_value_cross():
    def scaled(x):
        return x.sum() * json.loads(str(float(sw.stop_gradient(x)[0])))

    assert_allclose(sw.grad(scaled)(X), np.full(4, X[0]))
    assert sw.stop_gradient({"x": X})["x"] is not X


def test_a_split_or_exiting_caller_gets_the_derivative_or_the_error():
    def shown(u):
        RECORDER.show(u)
        return u @ u

    @sw.jit
    def descend(x, function, big):
        for _ in range(6):
            x -= 0.25 * sw.grad(function)(x)
            big *= 2**20
        return big

    for function in (shown, lambda u: u @ u):
        x = X.copy()
        assert descend(x, function, 1) == 2**120
        assert_allclose(x, X / 64)
    with pytest.raises(sw.TraceError, match="custom_vjp"):
        descend(X.copy(), through_text, 1)


def test_the_error_state_leaves_a_derivative_compiled():
    with np.errstate(all="raise"):
        assert sw.jit(sw.grad(lambda x: np.sqrt(x)))(4.0) == 0.25


class Diverged(Exception):
    pass


def test_the_functions_own_error_is_raised_as_it_is():
    def fragile(u, index):
        u += 1
        if u[index] > 1:
            raise Diverged(u[index])
        return u.sum()

    with pytest.raises(Diverged) as raised:
        sw.grad(fragile)(x := X.copy(), 0)
    assert_allclose([*x, *raised.value.args], [*(X + 1), X[0] + 1])
    with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 with size 4"):
        sw.grad(fragile)(X.copy(), 9)
    with pytest.raises(ValueError, match="could not be broadcast together"):
        sw.grad(lambda u: (u + u[1:]).sum())(X)


def test_a_compiled_caller_may_handle_the_error():
    def failing(u):
        u += 1
        return u @ np.ones(3)

    @sw.jit(fallback=False)
    def careful(u):
        try:
            return sw.grad(failing)(u)
        except ValueError:
            return u

    assert_allclose(careful(X.copy()), X + 1)


def test_a_rule_that_compiles():
    @functools.partial(sw.custom_vjp, nondiff_argnums=(0,))
    def clipped(limit, x):
        return x

    clipped.defvjp(lambda limit, x: (clipped(limit, x), None), lambda k, _, g: (g.clip(-k, k),))
    gradient = sw.grad(lambda x: np.sum(clipped(1.5, x=x) ** 2))
    assert_allclose(gradient(X), np.minimum(2 * X, 1.5))
    assert "0 host calls" in str(gradient.explain(X))
    assert clipped(1.0, X) is X
    with pytest.raises(sw.TraceError, match="forward mode"):
        sw.jvp(clipped, (1.0, X), (0.0, X))


def test_rules_that_do_not_compile_run_once_each():
    calls = []

    @sw.custom_vjp
    def cube_root(a):
        return scipy.optimize.brentq(lambda z: z**3 - a, 0, 2)

    def forward(a):
        calls.append("forward")
        return (root := cube_root(a)), types.MappingProxyType({"root": root})

    def backward(saved, cotangent):
        calls.append("backward")
        return (cotangent / (3 * saved["root"] ** 2),)

    cube_root.defvjp(forward, backward)
    value, found = sw.value_and_grad(lambda x: sum(cube_root(each) for each in x))(np.tile(X, 2))
    assert_allclose([value, *found[:4]], [2 * np.cbrt(X).sum(), *(X ** (-2 / 3) / 3)])
    assert calls == ["forward"] * 8 + ["backward"] * 8
