"""Native draws give NumPy's and Python's own streams, and leave their generators as they would."""

import pickle
import random
import threading

import numpy as np
import pytest
from support import strict
from support.compare import assert_same, check, exits_of
from support.sources import evaluated

import stridewise as sw
from stridewise.ir.dialects import mhlo
from stridewise.ir.dialects.draws import Draw

BOTH = """g.random(), g.random((2, n)), g.standard_normal(), g.standard_normal(n), g.normal()
g.normal(x, 2), g.normal(v, v + 1), g.normal(v, x, size=(2, 3)), g.uniform(), g.uniform(-x, n, 3)
g.uniform(v, 9), g.exponential(x), g.exponential(v + 1), g.standard_exponential(), g.poisson(x)
g.poisson(40 * x, n), g.choice(n), g.choice(v), g.choice([-1, 1])"""
NEW = """g.integers(n), g.integers(-n, 2**40, 3), g.integers(1, 6, endpoint=True), v[g.integers(3)]
g.integers(1), g.laplace(x), g.logistic(), g.gumbel(1, x), g.pareto(x), g.power(x), g.weibull(x, 2)
g.chisquare(n), g.standard_t(n), g.beta(x, 2), g.f(n, 3), g.gamma(x, 2), g.geometric(0.2)
g.lognormal(sigma=x), g.rayleigh(x), g.standard_cauchy(), g.standard_gamma(x), g.vonmises(1, x)
g.wald(x, 2), g.binomial(n, 0.3), g.binomial(500, 0.6, 2)"""
LEGACY = """g.rand(), g.rand(n, 2), g.randn(), g.randn(3), g.randint(n), g.randint(-3, 2**31, 4)
g.randint(-(2**31), 2**31, 2, int), g.randint(-3, 2**40, 4, np.int64)"""
PYTHONS = """g.random(), g.uniform(x, n), g.gauss(x, 2), g.normalvariate(1, x), g.expovariate(x)
g.randint(1, n), g.randrange(n), g.randrange(-5, 2**50), g.randrange(2**32), g.randrange(2**31)
g.choice([2.5, 3.5]), g.choice((1, -1)), g.choice(v)"""
SAMPLES = """g.choice(n, (2, 3)), g.choice(v, 4), g.choice(3, p=v / 3), g.choice(n, 4, False)
g.choice(v, n, p=[x, 0, 1 - x]), g.choice(v, 3, replace=False), g.permutation(n - 9)
g.permutation(v), (w := v[:, None] * v, g.shuffle(w), g.shuffle(w[1])), g.choice(v, p=v / 3)"""
CASES = {
    "Generator": (np.random.default_rng, f"{BOTH}\n{NEW}"),
    "Philox": (
        lambda seed: np.random.Generator(np.random.Philox(seed)),
        "g.normal(), g.integers(n)",
    ),
    "RandomState": (np.random.RandomState, f"{BOTH}\n{LEGACY}"),
    **{
        f"samples-{make.__name__}": (make, SAMPLES)
        for make in (np.random.default_rng, np.random.RandomState)
    },
    "Random": (random.Random, PYTHONS),
}


# The generators of NumPy 2.3 have locks that are not reentrant, so their draws are host calls.
CAN_LOCK = isinstance(np.random.PCG64().lock, type(threading.RLock()))
native_only = pytest.mark.skipif(not CAN_LOCK, reason="this NumPy's draws are host calls")


def is_native(compiled, *arguments):
    traced = compiled.lower(*arguments)._mhlo
    if not CAN_LOCK:
        return not compiled._router.splits and not exits_of(compiled)
    return traced.find(Draw) and not traced.find(mhlo.CustomCall) and not exits_of(compiled)


@pytest.mark.parametrize("name", CASES)
def test_the_stream_and_the_state_are_the_same(name, backend):
    make, text = CASES[name]
    draws = evaluated(f"lambda g, x, n, v: ({', '.join(text.splitlines())})", {"np": np})
    compiled, ours, theirs = strict.jit(draws, backend=backend), make(1), make(1)
    for _ in range(300 if backend == "cpu" else 3):
        arguments = 0.75, 5, np.arange(3.0)
        assert_same(compiled(ours, *arguments), draws(theirs, *arguments))
    assert pickle.dumps(ours) == pickle.dumps(theirs)
    assert is_native(compiled, ours, *arguments)


@pytest.mark.parametrize("call", ["randint(n)", "randint(-n, 0, 2)", "choice(n)", "poisson(n)"])
def test_a_random_state_has_the_range_of_a_c_long(call):
    draw = evaluated(f"lambda g, n: g.{call}", {})
    for n in (2**31 - 1, 2**31 + 1):
        is_beyond = np.iinfo(np.long).bits == 32 and (n > 2**31 or "poisson" in call)
        check(draw, np.random.RandomState(0), n, raises=is_beyond)


def test_the_modules_own_generators_are_drawn_from():
    def walk(steps):
        x = 0.0
        for _ in range(steps):
            x += np.random.randn() * random.random() + np.random.randint(3) + random.gauss(0, 1)
        return x

    def run(function):
        np.random.seed(5)
        random.seed(6)
        return function(1001), np.random.randn(), random.gauss(0, 1)

    assert run(compiled := strict.jit(walk)) == run(walk)
    assert is_native(compiled, 3)


@pytest.mark.parametrize("scale", [-1.0, -0.0, np.nan, np.inf])
def test_an_unusual_parameter_is_left_to_numpy(scale):
    def f(g, scales):
        total = 0.0
        try:
            for each in scales:
                total += g.random() + g.normal(0.0, each)
        except ValueError as error:
            return total, str(error), g.random()
        return total, "", g.random()

    compiled, scales = strict.jit(f), np.array([1.0, 2, 3, 4, 5, scale, 6])
    assert_same(compiled(np.random.default_rng(0), scales), f(np.random.default_rng(0), scales))
    assert exits_of(compiled) == CAN_LOCK


def test_a_host_call_can_use_a_generator_that_is_locked():
    def f(g, other):
        return g.random(), g.permutation(4), other.normal(), g.random()

    def make():
        return np.random.default_rng(0), np.random.RandomState(1)

    assert_same(strict.jit(f)(*make()), f(*make()))


def test_threads_that_share_a_generator_share_its_stream():
    @strict.jit
    def fill(g, out):
        for i in range(len(out)):
            out[i] = g.random()

    g, parts = np.random.default_rng(0), np.zeros((4, 300_000))
    fill(np.random.default_rng(1), parts[0])
    jobs = [(fill, (g, part)) for part in parts[:2]]
    jobs += [(lambda part: g.random(out=part), (part,)) for part in parts[2:]]
    threads = [threading.Thread(target=job, args=arguments) for job, arguments in jobs]
    for start_or_join in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            start_or_join(thread)
    expected = np.random.default_rng(0).random(parts.size)
    assert_same(np.sort(parts, None), np.sort(expected))


@native_only
def test_a_drawn_index_needs_no_check():
    lowered = strict.jit(lambda g, x: x[g.integers(len(x))], dynamic=True)
    assert not lowered.lower(np.random.default_rng(), np.ones(5))._mhlo.find(mhlo.Check)


@native_only
def test_text_cannot_draw_from_an_address():
    text = strict.jit(lambda g: g.random()).lower(np.random.default_rng()).text("mhlo")
    with pytest.raises(ValueError, match="cannot be compiled from text"):
        sw.compile_mlir(text)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_long_runs_reach_the_rare_cases_of_inline_draws(make):
    def f(g, highs):
        integers = g.integers if make is np.random.default_rng else g.randint
        total = np.zeros(301, np.int64)
        for high in highs:
            total += integers(-1, high, 301, np.int64)
        return total, g.standard_normal(50_000), g.standard_exponential(50_000), integers(9)

    highs = np.array([0, 1, 9, 3 * 2**30, 2**32 - 2, 2**32 - 1, 2**32, 2**40])
    compiled, ours, theirs = strict.jit(f), make(0), make(0)
    assert_same(compiled(ours, highs), f(theirs, highs))
    assert_same(ours.bytes(9), theirs.bytes(9))
    assert is_native(compiled, ours, highs)


@pytest.mark.parametrize("weights", [[0.5, 0.5, 0.1], [1.5, -0.5, 0], [np.nan, 0, 1], [0.5, 0.5]])
def test_numpy_rejects_weights_that_are_no_distribution(weights):
    rng, f = np.random.default_rng(0), lambda g, p: (g.random(), g.choice(3, p=p))
    check(f, rng, np.array(weights), raises=True, backend="reference")
