"""Each rule for a host call gives the real function's result, and declines what it is unsure of."""

import cmath
import io
import itertools
import logging
import math
import random
import sys
import time
import traceback
import warnings

import numpy as np
import pytest
import scipy.fft
import scipy.linalg as la
import scipy.sparse
import scipy.sparse.linalg
from scipy import ndimage, signal, special, stats
from scipy.spatial import distance
from support import strict
from support.compare import assert_same, check
from support.natives import cases, data, variants

import stridewise as sw
from stridewise.tracer import host_calls
from stridewise.tracer.host_calls import Method, expressions, rules, staging

LOGGER = logging.getLogger(__name__)
SOS = signal.butter(2, 0.3, output="sos")


class Declined(BaseException):
    """Takes the place of the break, so that no run in Python can stand in for a rule."""


@pytest.fixture(autouse=True)
def staged(monkeypatch):
    """The names of the rules for which a custom call or a native draw has been staged."""
    names, stage, draw = [], staging._stage, staging.draw

    def noting(expression, call, result):
        names.append(call.name)
        return stage(expression, call, result)

    def drawing(owner, function, call, *args):
        if (drawn := draw(owner, function, call, *args)) is not None:
            names.append(call.name)
        return drawn

    monkeypatch.setattr(staging, "_stage", noting)
    monkeypatch.setattr(staging, "draw", drawing)
    # A rule also serves the calls that a native form declines.
    monkeypatch.setattr(staging, "call_native", lambda *call: NotImplemented)
    for module in (staging, expressions):
        monkeypatch.setattr(module, "library_call", Declined)
    return names


@pytest.fixture(autouse=True)
def nothing_is_split(monkeypatch):
    """Nor may any other kind of break hide a rule that has stopped working."""
    made, jit = [], strict.jit

    def noting(function, **options):
        made.append(jit(function, **options))
        return made[-1]

    monkeypatch.setattr(strict, "jit", noting)
    yield
    assert not any(compiled._router.splits for compiled in made)


def sweep(f, staged, *shapes, before=()):
    """The first shape must compile, also for symbolic sizes. Any other may be declined."""
    compiled = strict.jit(f, backend="reference", dynamic=True)
    for extra in (0, 1):
        check(f, *before, data([size + extra for size in shapes[0]]), compiled=compiled)
    for x in variants(shapes):
        try:
            check(f, *before, x, backend="reference", raises=None)
        except Declined:
            continue
        except AssertionError as error:
            error.add_note(f"for {x.dtype}{x.shape} with strides {x.strides}")
            raise
    assert staged


@cases(
    lambda x: (y := x.real.astype("f4"), np.add.at(y, [0, 0], np.float64(0.1))),
    lambda x: np.lexsort((x.ravel(), x.ravel()[::-1])),
    lambda x: (np.unique(x), np.unique(x, True, True, True, equal_nan=False)),
    lambda x: np.unique(x, return_inverse=True, return_counts=True, axis=0),
    lambda x: (np.isin(x, [1, 2]), np.isin(2, x, invert=True)),
    lambda x: (np.nanmedian(x), np.nanmedian(x, -1), np.nanmedian(x, 0, keepdims=True)),
    lambda x: (np.percentile(x, 30), np.quantile(x, 0.5, 0), np.percentile(x, 100.0, keepdims=1)),
    lambda x: (np.percentile(x, [10, 50], axis=0), np.quantile(x, [0.5], -1, keepdims=True)),
    lambda x: (np.quantile(x, 1), np.quantile(x, 0.3, method="lower")),
    lambda x: (np.nanpercentile(x, 30), np.nanquantile(x, 0.5, axis=0)),
    lambda x: (np.nanpercentile(x, [10, 50], axis=0), np.nanquantile(x, [0.1, 0.2])),
    lambda x: np.nanquantile(x, [0.1, 0.2], -1, keepdims=True),
    lambda x: (stats.norm.pdf(x), stats.norm.cdf(x.sum()), stats.norm.ppf(0.3, x, scale=2)),
    lambda x: (stats.t.sf(x, 3), stats.gamma.logpdf(1, x), stats.chi2.logcdf(x[..., None], [1, 2])),
    lambda x: (stats.beta.pdf(x, 2, 3), stats.norm.logpdf(x, scale=-1), stats.norm.cdf(1)),
    lambda x: (ndimage.shift(x, 0.5, order=1), ndimage.map_coordinates(x, np.ones((x.ndim, 2, 3)))),
    lambda x: (ndimage.gaussian_filter(x, 1.0), ndimage.gaussian_filter1d(x, 1, mode="wrap")),
    lambda x: (ndimage.uniform_filter(x), ndimage.uniform_filter1d(x, 2), ndimage.laplace(x)),
    lambda x: (ndimage.minimum_filter(x, 2), ndimage.maximum_filter(x, size=3)),
    lambda x: (ndimage.minimum_filter1d(x, 2), ndimage.maximum_filter1d(x, 2, 0)),
    lambda x: (ndimage.median_filter(x, 3), ndimage.sobel(x), ndimage.prewitt(x, 0)),
    lambda x: (ndimage.convolve(x, np.ones((2,) * x.ndim)), ndimage.convolve1d(x, [1, 2])),
    lambda x: (ndimage.correlate(x, np.ones((2,) * x.ndim)), ndimage.correlate1d(x, [1, 2], 0)),
    lambda x: (ndimage.binary_erosion(x), ndimage.binary_dilation(x, iterations=2)),
    lambda x: (scipy.fft.fft(x), scipy.fft.ifft(x, 7, 0), scipy.fft.fftn(x), scipy.fft.ifftn(x)),
    lambda x: (scipy.fft.rfft(x, axis=0), scipy.fft.rfft(x, 3), scipy.fft.rfftn(x)),
    lambda x: (scipy.fft.irfft(x), scipy.fft.irfft(x, 5, 0), scipy.fft.irfftn(x)),
    lambda x: (scipy.fft.dct(x), scipy.fft.idct(x, 3, 7), scipy.fft.dst(x), scipy.fft.idst(x)),
    lambda x: (scipy.fft.dctn(x), scipy.fft.idctn(x), scipy.fft.dstn(x), scipy.fft.idstn(x)),
)
def test_functions_of_any_rank(f, staged):
    sweep(f, staged, (3, 4), (5,), (2, 3, 4))


@cases(
    lambda x: (np.cov(x), np.cov(x, x * 2, ddof=0), np.corrcoef(x), np.corrcoef(x, x[::-1])),
    lambda x: (np.polyfit(x, x * x, 2), np.polyfit(x, x, 0, w=x)),
    lambda x: (np.delete(x, 0), np.delete(x, x.argmax()), np.insert(x, -1, 2.5)),
    lambda x: (la.norm(x), signal.convolve(x, [1, 2]), signal.correlate(x, x, "full")),
    lambda x: (signal.fftconvolve(x, x), signal.fftconvolve(x[:1], x)),
    lambda x: (np.nanmedian(x[x > 2]), np.percentile(x[x > -1], 50)),
    lambda x: (signal.lfilter([1, 2], [1, 0.5], x), signal.lfilter([1, 2], 1, x)),
    lambda x: (signal.sosfilt(SOS, x), signal.sosfiltfilt(SOS, x, padlen=0)),
    lambda x: (signal.filtfilt([1, 2], [1, 0.5], x, padlen=0), signal.medfilt(x)),
    lambda x: signal.savgol_filter(x, 3, 1, mode="nearest"),
    lambda x: (signal.convolve(x, [1, 2], "same"), signal.correlate([1.0, 2], x, "same")),
    lambda x: (signal.fftconvolve(x, x, "same"), signal.fftconvolve([1.0, 2], x, mode="same")),
)
def test_functions_of_vectors(f, staged):
    sweep(f, staged, (6,), (3, 4))


@cases(
    lambda a: (np.linalg.cond(a), np.linalg.cond(a, 1)),
    lambda a: (la.solve(a, a[:, :2]), la.solve(a, np.ones(len(a), "f4"), assume_a="pos")),
    lambda a: (c := la.cho_factor(a, lower=True), la.cho_solve(c, a), la.cho_solve(c, a[0])),
    lambda a: (lu := la.lu_factor(a), la.lu_solve(lu, a), la.lu_solve(lu, a[0], trans=1)),
    lambda a: la.inv(a),
    lambda a: (la.det(a), la.norm(a), la.det(a[:1, :1])),
    lambda a: (signal.fftconvolve(a, a[:2]), signal.fftconvolve(a, a[:1], "same")),
    lambda a: (signal.convolve(a, a[:2]), signal.correlate(a[:2], a), signal.convolve2d(a[:2], a)),
    lambda a: (signal.convolve(a, a[:2], "same"), signal.correlate(a[:2], a, "same")),
    lambda a: (signal.correlate2d(a, a[:2]), signal.correlate2d(a[:2], a, "full")),
    lambda a: (la.cholesky(a), la.cholesky(a, lower=True)),
    lambda a: (la.expm(a / 50), la.expm(np.triu(a / 50)), la.expm(a * 0)),
    lambda a: (np.cov(a), np.cov(a, rowvar=False), np.cov(a, a), np.corrcoef(a)),
    lambda a: (distance.cdist(a, a[:2]), distance.cdist(a, a, "minkowski", p=3)),
    lambda a: (signal.convolve2d(a, a[:2], "same"), signal.correlate2d(a, a[:2], "same", "wrap")),
    lambda a: (scipy.fft.fft2(a), scipy.fft.ifft2(a), scipy.fft.irfft2(scipy.fft.rfft2(a))),
)
def test_functions_of_matrices(f, staged):
    sweep(f, staged, (3, 3), (4, 2), (2, 3, 3))


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_sparse_products(layout, kind):
    def f(a, x, y):
        return a @ x, a.dot(x), y @ a, (a * x, y * a) if kind == "matrix" else None

    compiled, make = strict.jit(f, backend="reference"), getattr(scipy.sparse, f"{layout}_{kind}")
    for rows, dtype, more in ((3, "f8", ()), (2, "f4", (2,)), (3, "c16", ()), (2, "i8", (1,))):
        args = make(data((rows, 4), dtype)), data((4, *more), "f4"), data((*more, rows), "i2")
        assert_same(compiled(*args), f(*args))


def test_sparse_solve(backend):
    compiled = strict.jit(lambda lu, b: lu.solve(b), backend=backend)
    for dtype, shape in itertools.product(["f8", "c16"], [(3,), (3, 2)]):
        lu = scipy.sparse.linalg.splu(scipy.sparse.csc_array(data((3, 3), dtype)))
        assert_same(compiled(lu, data(shape, "f4")), lu.solve(data(shape, "f4")))


def test_sparse_solve_without_factors():
    compiled = strict.jit(f := lambda a, b: scipy.sparse.linalg.spsolve(a, b), backend="reference")
    for order, own, other in ((3, "f8", "i8"), (0, "f4", "f4"), (1, "f4", "c8"), (2, "f4", "i8")):
        args = scipy.sparse.csr_array(data((order, order), own)), data((order,), other)
        assert_same(compiled(*args), f(*args))


DISTRIBUTIONS = {
    (): "random standard_normal standard_exponential standard_cauchy",
    (2.5,): "exponential rayleigh pareto power weibull chisquare standard_t standard_gamma "
    "poisson zipf",
    (0.5,): "geometric logseries",
    (3, 0.5): "normal laplace logistic gumbel beta gamma f lognormal vonmises wald "
    "noncentral_chisquare binomial negative_binomial",
    (1, 5): "uniform integers",
    (2, 3, 4): "noncentral_f triangular hypergeometric",
}


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("parameters", DISTRIBUTIONS, ids=str)
def test_distributions(make, parameters, staged):
    def f(rng, name, n, arrays, scalars):
        draw = getattr(rng, name)
        sized = [draw(*parameters, size=n), draw(*parameters, (n, 2)), draw(*arrays, size=(2, 3))]
        return draw(*parameters), draw(*arrays), draw(*scalars), sized, rng.random()

    arrays = [np.full((3, 2)[: 2 - k % 2], x).T for k, x in enumerate(parameters)]
    scalars = [np.array(x) if k else np.array(x)[()] for k, x in enumerate(parameters)]
    for name, n in zip(DISTRIBUTIONS[parameters].split(), itertools.cycle([2, 0, 1])):
        name = "randint" if (name, make) == ("integers", np.random.RandomState) else name
        check(f, make(0), name, n, arrays, scalars, backend="reference", dynamic=True)
        assert any(each.endswith(f".{name}") for each in staged)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@cases(
    lambda rng, x: (rng.choice(x), rng.choice(x, 3), rng.choice(x, (2, 1), False)),
    lambda rng, x: (rng.choice(len(x)), rng.choice(2, p=[0.5, 0.5]), rng.choice(len(x), 2)),
    lambda rng, x: (rng.choice(len(x), replace=False), rng.choice(2, 1, False, [0.5, 0.5])),
    lambda rng, x: (rng.permutation(x), rng.permutation(len(x) - 2), rng.shuffle(x[1:])),
    lambda rng, x: (rng.normal(x), rng.multivariate_normal(x, np.eye(len(x)), (2, 3))),
    lambda rng, x: [rng.multivariate_normal(x, np.eye(len(x)), size) for size in (None, 3)],
    lambda rng, x: (rng.dirichlet(x + 1), rng.multinomial(4, x / 99, size=2)),
)
def test_draws_from_arrays(f, make, staged):
    sweep(f, staged, (4,), (3, 2), before=[make(0)])


@cases(
    lambda rng: [rng.integers(2, dtype=kind) for kind in (int, bool, np.uint8, "i4", np.bool_)],
    lambda rng: [rng.integers(0, 5, 3, np.int8, endpoint=True), rng.integers([2, 3], dtype=int)],
    lambda rng: [rng.random(dtype=np.float32), rng.standard_normal(2, "f4")],
    lambda rng: [np.random.rand(), np.random.randn(2, 3), np.random.randint(5, dtype=np.int64)],
    lambda rng: [np.random.seed(4), np.random.random_sample(2), np.random.random()],
    lambda rng: [random.seed(4), random.random(), random.uniform(1, 2), random.expovariate(2)],
    lambda rng: [random.gauss(0, np.float64(2)), random.normalvariate(np.int64(1), 2)],
    lambda rng: [random.triangular(0, 9, 2), random.triangular(1, 1), random.paretovariate(2)],
    lambda rng: [random.betavariate(1, 2), random.gammavariate(1, 2), random.weibullvariate(1, 2)],
    lambda rng: [random.lognormvariate(0, 1), random.vonmisesvariate(0, 0)],
    lambda rng: [
        random.randrange(9),
        random.randint(1, rng.integers(2, 9)),
        random.getrandbits(63),
    ],
    lambda rng: [random.choice([-1, 1]), random.choice(range(9)), random.choice(rng.random(3))],
    lambda rng: [random.choice((0.5, rng.random())), random.choice([True, False])],
    lambda rng: [x := rng.random(5), random.shuffle(x), np.random.shuffle(x)],
    lambda rng: [x := np.zeros((3, 2)), rng.random(out=x[1]), rng.standard_normal(out=x[2:]) * 2],
    lambda rng: [x := np.zeros(3, "f4"), rng.random(3, "f4", out=x) is x, rng.random(out=None)],
    lambda rng: [rng.permuted(np.eye(3), axis=1), rng.permuted([1, 2]), rng.permuted(np.ones(0))],
)
def test_other_draws(f, staged, backend):
    outcomes = []
    for function in (f, strict.jit(f, backend=backend)):
        np.random.seed(3)
        random.seed(3)
        outcomes.append([function(np.random.default_rng(0)), np.random.rand(), random.random()])
    assert_same(*outcomes)
    assert staged


def test_scalar_draws_in_a_native_loop_have_no_wrapper(monkeypatch):
    def f(rng, own, items, n):
        total = 0.0
        for _ in range(n):
            total += rng.normal() * rng.integers(9) + own.random() * own.choice(items)
        return total

    monkeypatch.setattr(staging, "_wrapped", None)
    check(f, np.random.default_rng(0), random.Random(0), list(range(50)), 200)


@cases(
    lambda x, n: (math.gamma(x), math.ulp(x), math.remainder(x, 2), math.ldexp(x, n)),
    lambda x, n: (math.frexp(x), math.modf(x), cmath.polar(x), cmath.phase(x), cmath.rect(x, n)),
    lambda x, n: (cmath.log(x), cmath.log(x, n), cmath.acos(x), cmath.tanh(x), cmath.isnan(x)),
    lambda x, n: (round(x, -1), round(x, 30), round(n, 30), pow(n, 99, 1009)),
)
def test_functions_of_numbers(f, backend, staged):
    check(f, 12.5, 3, backend=backend, dynamic=True)
    assert staged


def test_results_in_native_code():
    def f(x, rng):
        x.T[::2].sort()
        values, counts = np.unique(np.round(x), return_counts=True)
        factors = la.cho_factor(x[:3, :3] + 40 * np.eye(3))
        ranks = np.linalg.matrix_rank(x), np.linalg.lstsq(x, x[:, 0])[2]
        return values * counts, factors, ranks, np.cov(x[0]), rng.normal(size=x.shape).T

    compiled = strict.jit(f, dynamic=True)
    for shape in ((5, 4), (7, 6)):
        check(f, data(shape), np.random.default_rng(0), compiled=compiled)
    assert "custom_call" in compiled.lower(data((5, 4)), np.random.default_rng(0)).text("mhlo")


def test_effects(backend, tmp_path, capsys, caplog):
    def f(x, numbers, file, path):
        start = time.perf_counter_ns()
        print("x", x, [x[0, 0], {"n": len(x)}], numbers, f"{x.max():.2f}", sep="|")
        print(x.T, file=sys.stderr, end="")
        counts = file.write(f"{x[0]}"), sys.stdout.write("out"), file.flush()
        LOGGER.warning("%s", x)
        warnings.warn(f"{x.min()}", RuntimeWarning, stacklevel=1)
        x += 1
        np.testing.assert_array_less(0, x)
        np.save(path, x.T)
        time.sleep(0)
        return counts, time.perf_counter_ns() >= start

    seen, compiled = [], strict.jit(f, backend=backend)
    for function in (f, compiled, compiled):
        file, path = io.StringIO(), tmp_path / "x.npy"
        with pytest.warns(RuntimeWarning) as caught:
            result = function(data((2, 3)), [1, 2.5] * 20, file, path)
        log, warning = caplog.records[-1], caught[0]
        texts = capsys.readouterr(), file.getvalue(), log.message, str(warning.message)
        places = log.pathname, log.lineno, warning.filename, warning.lineno
        seen.append((result, texts, places, path.read_bytes()))
    for first, second, third in zip(*seen, strict=True):
        assert first == second == third


def test_a_traceback_shows_the_users_line_and_holds_no_lent_memory():
    def f(x, q):
        return np.nanquantile(x * 2, q)

    with pytest.raises(ValueError, match="Quantiles must be in the range") as raised:
        strict.jit(f)(np.zeros(3), 1.5)
    frames = list(traceback.walk_tb(raised.tb))
    files = [frame.f_code.co_filename for frame, _ in frames]
    start = files.index(__file__, 1)
    assert frames[start][1] == f.__code__.co_firstlineno + 1
    assert staging.__file__ not in files and not any(frame.f_locals for frame, _ in frames[start:])


def test_a_negative_size_is_numpys_error(backend):
    def f(rng, x):
        return rng.random(int(x[0]))

    check(f, np.random.default_rng(0), np.array([-1.0]), backend=backend, raises=True)


class Loud(UserWarning):
    def __str__(self):
        return "the user's code"


class Own(random.Random):
    def random(self):
        return 1


@cases(
    lambda x, rng: np.linalg.eig(x),
    lambda x, rng: signal.convolve(x[0], x[1], "valid"),
    lambda x, rng: np.median(x, 0, x[0]),
    lambda x, rng: np.median(x, out=x[0]),
    lambda x, rng: np.percentile(x, 5, overwrite_input=True),
    lambda x, rng: np.nanmedian(x, axis=x[0, 0].astype(int)),
    lambda x, rng: np.nanmedian(x.astype("f2")),
    lambda x, rng: np.quantile(x.astype(int), 1),
    lambda x, rng: np.unique(x, axis=1),
    lambda x, rng: np.linalg.svd(x, hermitian=True),
    lambda x, rng: np.linalg.qr(x, "raw"),
    lambda x, rng: np.linalg.eigh(x[0]),
    lambda x, rng: np.pad(x, 1, lambda *args: None),
    lambda x, rng: rng.shuffle(np.broadcast_to(x, (2, 3, 3))),
    lambda x, rng: la.solve(x, x, overwrite_b=True),
    lambda x, rng: la.inv(x, True),
    lambda x, rng: ndimage.laplace(x, x),
    lambda x, rng: ndimage.convolve(x, x * 1j),
    lambda x, rng: distance.cdist(x, x, lambda u, v: 0),
    lambda x, rng: special.erf(x, where=x > 0),
    lambda x, rng: rng.random(out=x[:, 0]),
    lambda x, rng: signal.fftconvolve(x.T, x[:1, :1]),
    lambda x, rng: np.delete(x[0], [0, 0]),
    lambda x, rng: np.insert(x[0], 1, x[1]),
    lambda x, rng: stats.norm.pdf(x.T),
    lambda x, rng: rng.random(size=()),
    lambda x, rng: rng.random(size=[]),
    lambda x, rng: rng.normal(size=-1),
    lambda x, rng: rng.normal(0, 1, 2, 3),
    lambda x, rng: rng.normal(0, loc=1),
    lambda x, rng: rng.shuffle([x[0], x[1]]),
    lambda x, rng: rng.choice(["a", "b"]),
    lambda x, rng: rng.spawn(2),
    lambda x, rng: random.choice([1, 2.5]),
    lambda x, rng: random.randrange(2**70),
    lambda x, rng: random.getrandbits(64),
    lambda x, rng: random.triangular(1, 1, 1),
    lambda x, rng: math.factorial(int(x[0, 0])),
    lambda x, rng: print(OWN),
    lambda x, rng: print(Loud()),
    lambda x, rng: warnings.warn("careful", Loud, stacklevel=1),
    lambda x, rng: warnings.warn("careful", stacklevel=2),
    lambda x, rng: LOGGER.error("failed", exc_info=True),
)
def test_other_forms_are_declined(f):
    with pytest.raises(Declined):
        strict.jit(f, backend="reference")(data((3, 3)), np.random.default_rng(0))


OWN = Own()


def test_a_subclass_has_no_rule_of_its_base():
    def f():
        return OWN.uniform(1, 3)

    assert_same(sw.jit(f)(), f())
    with pytest.raises(sw.TraceError, match="Own object"):
        strict.jit(f)()


def test_each_rule_is_for_a_function_of_that_name():
    roots = {"numpy": np, "scipy": scipy, "ufunc": np, "file": io.StringIO}
    for name in rules.RULES.keys() - {"math.fma"}:
        root, *path = name.split(".")
        found = roots.get(root) or sys.modules[root]
        for step in path:
            owner, found = found, getattr(found, step.removesuffix("_gen"))
            found = type(found) if step.endswith("_gen") else found
        function = Method(owner, step) if isinstance(owner, type) else found
        assert root == "file" or host_calls.name_of(function) == name


def test_which_calls_are_a_librarys():
    allowed = [np.linalg.eig, special.erf, np.add.at, random.random, math.comb, print, time.time]
    allowed += [Method(np.random.Generator, "spawn"), np.testing.assert_equal, la.schur]
    assert all(map(host_calls.is_library_call, allowed))
    others = [open, np.seterr, np.memmap, data, OWN, Method(Own, "gauss"), time.strftime]
    assert not any(map(host_calls.is_library_call, others))
