"""Functions that have no lowering give NumPy's results, with each effect once and in order."""

import copy
import os
import random
import sys

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.sparse
import scipy.spatial
import scipy.special
import scipy.stats
from support import strict

import stridewise as sw

X = np.random.default_rng(0).normal(size=(5, 4))
LOG = []
backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.random.Generator):
        assert found.bit_generator.state == expected.bit_generator.state
    elif scipy.sparse.issparse(expected):
        assert_same(found.toarray(), expected.toarray())
    elif isinstance(expected, str | None):
        assert found == expected
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14, strict=True)


def check(function, *calls, whole=False, **options):
    """Compares each call's results and arguments. Rules keep a `whole` function from splitting."""
    compiled = strict.jit(function, **options)
    for args in calls:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        assert_same([compiled(*ours), ours], [function(*theirs), theirs])
    assert not (whole and compiled._router.splits)
    return compiled


@backends
def test_nested_results_and_sizes_that_follow_the_data(backend):
    def f(x, q):
        values, counts = np.unique(np.round(x), return_counts=True)
        return (
            values * counts,
            np.linalg.svd(x),
            np.percentile(x, [q, 2 * q], axis=0) + x[0],
            np.median(x),
            np.linalg.lstsq(x, x[:, 0] ** 2),
            np.allclose(x, q),
            np.polyfit(x[:, 0], x[:, 1], 2),
        )

    compiled = check(f, (X, 10.0), (X * 9, 40.0), whole=True, backend=backend)
    assert compiled.cache_info().compiles == 1


def test_foreseen_sizes_follow_symbolic_ones():
    def f(x, rng, n):
        return np.median(x, axis=0) + x, np.linalg.eigvalsh(x.T @ x), rng.normal(size=(n, 2)).T

    calls = [(X[:m, :n].copy(), np.random.default_rng(m), m) for m, n in ((4, 4), (5, 2), (2, 3))]
    compiled = check(f, *calls, whole=True, dynamic=True)
    assert compiled.cache_info().compiles == 1


@backends
def test_generator_argument_advances_and_does_not_recompile(backend):
    def f(rng, x):
        rng.shuffle(x)
        picked = rng.choice(4, 3, p=x[0] ** 2 / (x[0] ** 2).sum())
        return rng.random() + rng.standard_normal(4), picked, rng.integers(2, 9)

    calls = [(np.random.default_rng(seed), X) for seed in range(3)]
    assert check(f, *calls, whole=True, backend=backend).cache_info().compiles == 1


def test_generator_made_inside_starts_afresh_on_each_call():
    def f(seed, n):
        rng, total = np.random.default_rng(seed), 0.0
        for _ in range(n):
            total += rng.random() * rng.integers(0, n)
        return total, np.random.default_rng(7).random(2), rng

    check(f, (1, 50), (1, 50), (2, 70))


def test_compiling_draws_nothing_from_the_global_generator():
    def f(x):
        return (
            x + np.random.rand(4) * random.gauss(0, 1),
            np.random.randint(5),
            scipy.stats.norm.rvs(size=2),
        )

    outcomes = []
    for function in (f, strict.jit(f)):
        np.random.seed(3)
        random.seed(3)
        outcomes.append([function(X), function(X), np.random.rand()])
    assert_same(*outcomes)


def test_sparse_products():
    def f(a, x):
        band = scipy.sparse.diags([x[0, :3], x[1]], [1, 0], format="csr")
        return a @ x[0] + 1, x[:, 0] @ a, a.T @ x, band @ x[0], a.nnz, a.shape[0], 2 * a

    calls = [(scipy.sparse.csr_array(X * (low < X)), X) for low in (0, 0.5, 0.25)]
    # As with any array's length, the second number of entries brings code for all of them.
    compiles = check(f, *calls[:2]).cache_info().compiles
    assert check(f, *calls).cache_info().compiles == compiles
    whole = check(lambda a, x: (a @ x[0] + 1, x[:, 0] @ a, a.shape[0]), *calls, whole=True)
    assert whole.cache_info().compiles == 2
    check(f, calls[0], (calls[0][0] * 1j, X))


def test_sparse_matrices_made_inside():
    def f(x, n):
        steps = scipy.sparse.diags([1.0, -2, 1], [-1, 0, 1], shape=(4, 4), format="csr")
        filled, power, y = scipy.sparse.lil_matrix((4, 4)), steps, x[0]
        for i in range(n):
            filled[i, i] = x[i, 0]
            y = y + steps @ y
        for _ in range(n):
            previous, power = power, power @ steps
        return y, filled.toarray(), previous.toarray(), steps[x[0] > 0].shape

    check(f, (X, 3), (-X, 4))


def test_object_sees_a_later_write_to_memory_that_it_shares():
    def scaled(x, copy):
        data = x[0] * 1
        matrix = scipy.sparse.csr_array((data, np.arange(4), np.arange(5)), copy=copy)
        data *= 2
        return matrix @ x[1]

    check(scaled, (X, True), (X, False))


def decay(y, t, rate):
    return -rate * y


def test_scipy_functions_objects_and_callbacks():
    def f(x, rate):
        distances, nearest = scipy.spatial.cKDTree(x).query(x + 1, k=2)
        factor = scipy.linalg.cho_factor(x.T @ x)
        path = scipy.integrate.odeint(decay, x[0], np.array([0, 0.5, 1]), args=(rate,))
        fit = scipy.stats.linregress(x[:, 0], x[:, 1])
        solved = scipy.linalg.cho_solve(factor, x[0])
        return distances, nearest, solved, path, fit.slope, scipy.stats.norm.cdf(x, scale=rate)

    check(f, (X, 0.5), (X * 2, 1.5))


def test_local_functions_as_callbacks():
    def f(x, top):
        def bent(t, power=2):
            return t**power * top + x[0, 0] ** 2

        area, _ = scipy.integrate.quad(lambda t: bent(t) + X[0, 1], 0, top)
        return area, np.apply_along_axis(lambda row: row[::-1] * top, 1, x)

    check(f, (X, 1.0), (X + 1, 3.0))


@backends
def test_callees_write_to_their_operands(backend):
    def f(x, out):
        x[:, ::2].partition(1, axis=0)
        same = np.median(x, axis=1, out=out)
        same += 1
        return x.sum(axis=0)

    check(f, (X, np.zeros(5)), backend=backend)


def test_print_happens_on_each_call_only(capsys):
    def f(x, n):
        for i in range(n):
            x += 1
            print("step", i, x, x[0], [x[0], 0.5 * i], sep="|")

    compiled = strict.jit(f)
    compiled.lower(np.zeros(2), 2)
    assert not capsys.readouterr().out
    printed = []
    for function in (f, compiled, compiled):
        function(np.zeros(2), 2)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] == printed[2]
    assert not compiled._router.splits


@backends
def test_dtype_that_follows_the_data_repeats_no_effect(backend, capsys):
    def f(a, tally, rng):
        tally += rng.random()
        print("drew", tally)
        found = np.linalg.eigvals(a), np.roots(a[0])
        print("done")
        return found

    turn, stretch = np.array([[1.0, -1], [1, 1]]), np.array([[2.0, 1], [1, 3]])
    calls = [(a, np.zeros(1), np.random.default_rng(0)) for a in (turn, stretch)]
    check(f, *calls, *calls, backend=backend)
    assert capsys.readouterr().out == "drew [0.63696169]\ndone\n" * 8


def test_dtype_may_change_from_call_to_call(capsys):
    def f(a):
        print("started", file=sys.stderr)
        return np.emath.sqrt(a) * 2

    check(f, (abs(X),), (X,), (abs(X),))
    assert capsys.readouterr().err == "started\n" * 6


def test_error_is_numpys_and_its_traceback_holds_no_lent_memory():
    @strict.jit
    def f(x, q):
        x[0] = 7.0
        return np.nanquantile(x * 2, q)

    with pytest.raises(ValueError, match="Quantiles must be in the range") as raised:
        f(x := np.zeros(3), 1.5)
    assert x[0] == 7 and not f._router.splits
    inner = [entry for entry in raised.traceback if "numpy" in str(entry.path)]
    assert inner and not any(entry.locals for entry in inner)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.histogram_bin_edges([1.0], range=(100, 200 + x[0])),
        lambda x: [rng := np.random.default_rng(0), y := [x[0], x[1], x[2]], rng.shuffle(y)],
        lambda x: [z := x + 0j, np.real_if_close(z, 1e30).fill(2)],
        lambda x: np.median(x, axis=iter([0])),
        lambda x: np.ma.masked_less(x, 0).sum(),
        lambda x: np.asarray(scipy.sparse.csr_matrix(x).sum(axis=1)).ravel() * 2,
        lambda x: np.frompyfunc(abs, 1, 1)(x).astype(float),
        lambda x: np.random.default_rng(0).choice(["a", "b"], 3) == "a",
        lambda x: scipy.linalg.get_blas_funcs("dot", (x,))(x, x),
    ],
    ids=lambda f: f"L{f.__code__.co_firstlineno}",
)
def test_library_calls_without_a_rule_and_uses_of_their_results(function):
    check(function, (X[0],))


def test_callback_has_its_effects_once():
    def f(x):
        return scipy.integrate.quad(lambda t: LOG.append(t) or t * x[0], 0, 1)

    LOG.clear()
    check(f, (X[0],))
    assert LOG[:21] == LOG[21:]


def test_error_state_of_special_functions_is_set_in_each_call():
    def f(x):
        scipy.special.seterr(singular="warn")
        return x + 1

    compiled = strict.jit(f)
    for _ in range(2):
        with scipy.special.errstate(singular="ignore"):
            compiled(X)
            assert scipy.special.geterr()["singular"] == "warn"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: os.getpid(), "getpid` cannot be compiled"),
        (lambda x: x.sum(), "MaskedArray is a subclass"),
        (lambda x: (np.roots([1.0, 2]), x.sum()), "MaskedArray is a subclass"),
    ],
)
def test_other_breaks_are_errors_without_fallback(function, cause):
    with pytest.raises(sw.TraceError, match=cause):
        strict.jit(function)(np.ma.masked_less(X, 0))
