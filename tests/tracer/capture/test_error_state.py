"""While NumPy or SciPy is to report errors, Python runs the code that could meet one."""

import contextvars
import sys
import threading
import warnings

import numpy as np
import pytest
from scipy import special
from support import strict

import stridewise as sw

X = np.linspace(0.0, 1.0, 2000)
COUNTS = np.arange(2000)


def runs_in_python(compiled, *args, **kwargs):
    """Whether any line of the function runs. A compiled one has no frame."""
    code, seen = compiled.__wrapped__.__code__, []
    sys.setprofile(lambda frame, *_: seen.append(frame.f_code))
    try:
        compiled(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return code in seen


def reports(function, *args):
    """The errors that NumPy reports, in order."""
    seen = []
    with np.errstate(all="call", call=lambda kind, flag: seen.append(kind)):
        function(*args)
    return seen


@pytest.mark.parametrize("backend", ["cpu", "reference", "xla"])
@pytest.mark.parametrize("is_first", [True, False])
def test_one_version_serves_before_and_after(backend, is_first):
    f = strict.jit(lambda x, *, top: top / x, backend=backend)
    for _ in range(2):
        if not is_first:
            assert f(X, top=1.0)[0] == np.inf
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide"):
            f(X, top=1.0)
    for mode in ("ignore", "warn"):
        with np.errstate(all=mode):
            assert not runs_in_python(f, X, top=1.0)
    assert f.cache_info() == (1, 1)


def test_every_mode_and_seterr(capfd):
    class Log(list):
        write = list.append

    f = strict.jit(lambda x: np.log(x))
    f(X)
    with np.errstate(divide="print"):
        f(X)
    assert "divide by zero encountered in log" in "".join(capfd.readouterr())
    with np.errstate(divide="log", call=(log := Log())):
        f(X)
    assert len(log) == 1
    with np.errstate():
        np.seterr(divide="raise")
        with pytest.raises(FloatingPointError):
            f(X)


def stores(x, value):
    x.astype(np.float32)[0] = value


def totals(counts):
    total = np.int64(2**62)
    for count in counts:
        total = total + count * 2**45
    return total


def unused(x):
    np.sqrt(x - 1)
    return x.max()


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda x: np.exp(-1e4 * x), (X,)),
        (lambda x: x.sum(), (np.full(9, 1e308),)),
        (lambda x: x.cumprod(), (np.full(9, 1e308),)),
        (lambda x: x @ x, (np.full((3, 3), 1e308),)),
        (lambda x: np.add.at(x.copy(), [0, 0], x[:2]), (np.full(9, 1e308),)),
        (lambda x: np.abs(x), (np.full(9, 1.5e308 + 1.5e308j),)),
        (lambda x: x.astype(np.float32), (X * 1e300,)),
        (lambda x: x.astype(int), (X * np.nan,)),
        (lambda x: x.astype(np.float16), (COUNTS * 1000,)),
        (lambda x: x[0] / x[0], (X,)),
        (lambda a: np.sqrt(a), (-1.0,)),
        (lambda n: 7 // n, (COUNTS,)),
        (lambda n: n % 0, (COUNTS,)),
        (lambda x: x > np.log(0.0), (X,)),
        (lambda x: x > np.float64(1) / 0, (X,)),
        (lambda x: x > 1e300, (X.astype(np.float32),)),
        (lambda x: x.copy().fill(1e300), (X.astype(np.float32),)),
        (stores, (X.astype(np.float32), 1e300)),
        (totals, (COUNTS,)),
        (unused, (X,)),
    ],
)
def test_whatever_numpy_reports_is_reported(function, args):
    f = strict.jit(function)
    for _ in range(2):
        assert reports(f, *args) == reports(function, *args)
    assert f.cache_info().compiles == 1


def plain_floats(steps, rate):
    value = 1.0
    for step in range(steps):
        value = value * rate + step
    return value


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (plain_floats, (100, 0.5)),
        (lambda n: (n * n + 1) % 10 // 3, (COUNTS,)),
        (lambda n: n.cumsum().max(), (COUNTS,)),
        (lambda x: np.where(x > 0.5, -x, np.abs(x))[::-1].max(), (X,)),
    ],
)
def test_code_that_can_report_nothing_stays_compiled(function, args):
    with np.errstate(all="raise"):
        assert not runs_in_python(strict.jit(function), *args)


def test_mlir_is_not_numpys():
    text = strict.jit(lambda x: 1 / x).lower(X).text("mhlo")
    with np.errstate(all="raise"):
        assert sw.compile_mlir(text)(X)[0] == np.inf


def test_the_functions_own_state_comes_first():
    @np.errstate(all="ignore")
    def helper(x):
        return x / x

    @strict.jit
    def silent(x):
        with np.errstate(all="ignore"):
            y = np.log(x) + np.log(0.0)
        return y, helper(x)

    @strict.jit
    def partly(x):
        with np.errstate(divide="ignore"):
            return np.log(x - 0.5)

    @strict.jit
    def on_the_host(x):
        with np.errstate(all="ignore"):
            return np.percentile(x, 50)

    with np.errstate(all="raise"):
        assert not runs_in_python(silent, X)
        assert np.isnan(on_the_host(np.full(4, np.inf)))
        with pytest.raises(FloatingPointError, match="invalid"):
            partly(X)
    with np.errstate(divide="raise"):
        assert not runs_in_python(partly, X)


def test_a_state_that_the_function_sets_holds_for_its_regions():
    def f(x, steps):
        for _ in range(steps):
            x = x * 1e100
        with np.errstate(all="raise"):
            try:
                for done in range(steps):  # noqa: B007
                    x *= 1e50
            except FloatingPointError:
                return done, x
        return None, x

    compiled = sw.jit(f)
    for steps in (2, 3, 2, 3):
        np.testing.assert_equal(compiled(X, steps), f(X, steps))
    assert compiled.cache_info().compiles


def test_regions_outlast_a_callers_state():
    @sw.jit
    def f(x, log):
        for _ in range(3):
            x = np.log(x)
            log.append(sys.getrecursionlimit())
        return x

    for _ in range(2):
        f(X, [])
    before = f.cache_info()
    for _ in range(5):
        assert reports(f, X, []) == reports(f.__wrapped__, X, [])
    with warnings.catch_warnings(action="error"):  # Python's `np.log` would warn.
        f(X, [])
    assert f.cache_info() == before


def test_code_that_is_compiled_in_vain_is_reported_once(caplog):
    f = sw.jit(lambda x: x + 1.5)
    with np.errstate(all="raise"):
        f(X), f(X), f(X[1:])
    (message,) = caplog.messages
    assert "runs in Python, as the error state" in message


def test_each_thread_has_its_own_state():
    f, results = strict.jit(lambda x: 1 / x), []
    with np.errstate(all="raise"):
        # Without a GIL, a thread would inherit the context.
        run = contextvars.Context().run
        (thread := threading.Thread(target=run, args=[lambda: results.append(f(X)[0])])).start()
        thread.join()
    assert results == [np.inf]


def test_the_compiler_meets_no_error_of_its_own():
    f, x = strict.jit(lambda x: np.tanh(np.exp(x) ** 0.3) * 1e-3), X.astype(np.float32) + 1
    with np.errstate(all="raise"):
        str(f.explain(x))
        f.lower(x).text("llvm")
        f.profile(x)
        f(x)
    assert not runs_in_python(f, x)


def discards(x, state):
    special.gamma(-x)


def counts(x, state):
    state["calls"] += 1.0
    return special.gamma(-x)


def folds(x, state):
    return x + special.gamma(-1.0)


@pytest.mark.parametrize("function", [discards, counts, folds])
def test_scipys_state(function, backend):
    f, ours, theirs = strict.jit(function, backend=backend), {"calls": 0.0}, {"calls": 0.0}
    for _ in range(2):
        for each, state in ((f, ours), (function, theirs)):
            with special.errstate(all="raise"), pytest.raises(special.SpecialFunctionError):
                each(X, state)
            each(X, state)
    assert ours == theirs
    assert not runs_in_python(f, X, ours)
    assert f.cache_info().compiles == 1
