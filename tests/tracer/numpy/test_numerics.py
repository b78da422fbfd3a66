import numpy as np
import pytest
from support import strict
from support.compare import check

RNG = np.random.default_rng(3)
MATRIX = RNG.normal(size=(5, 7))
SIGNAL = RNG.normal(size=301)
SPECIAL = np.array([-np.inf, -1.5, -0.0, 0.0, 1.0, 1.0, 2.5, np.inf, np.nan])
BYTES = RNG.integers(0, 256, 301, np.uint8)


def test_running_totals_have_numpys_bits(agrees):
    def f(a, small, special):
        return (
            *(np.cumsum(a), a.cumsum(0), np.cumprod(a.T, 0), np.cumsum(small), np.cumsum(a > 0, 1)),
            *(np.maximum.accumulate(special), np.subtract.accumulate(a, 1), np.nancumsum(special)),
            *(np.cumsum(small, dtype=np.uint8), np.cumulative_sum(a, axis=1, include_initial=True)),
            np.logical_or.accumulate(a > 1),
        )

    agrees(f, (MATRIX, BYTES, SPECIAL), (MATRIX[:0], BYTES[:1], SPECIAL))


def test_reduceat(agrees):
    def f(x, a, starts):
        return (
            *(np.add.reduceat(x * 2, starts), np.maximum.reduceat(x, starts)),
            *(np.add.reduceat(a, [0, 3, 1], 1), np.add.reduceat(a > 0, [1, 1, 4])),
        )

    agrees(f, (SIGNAL, MATRIX, np.array([0, 4, 4, 290, 7], np.int32)), ulps=16)


def test_at_applies_every_mention(agrees):
    def f(a, counts, i):
        np.add.at(a, (i % 5, i % 7), i)
        np.maximum.at(a, i % 5, a[0] + 1)
        np.multiply.at(a, (slice(None), [1, 1]), 2)
        np.subtract.at(a, 0, 1.5)
        np.add.at(counts, i, 1)

    agrees(f, (MATRIX, np.zeros(256, np.int32), BYTES))


def test_searchsorted(agrees):
    def f(table, keys):
        sides = np.searchsorted(table, keys), table.searchsorted(keys, "right")
        return *sides, np.searchsorted(table, 1), np.searchsorted([0, 1], keys[:, None])

    calls = [(SPECIAL, SPECIAL[::-1]), (np.sort(SIGNAL), SIGNAL), (SPECIAL[:0], SIGNAL)]
    agrees(f, *calls, (np.sort(BYTES), BYTES[:1]))


def test_counting(agrees):
    def f(x, small, edges):
        return (
            *(np.bincount(small), np.bincount(small, x, 256), np.bincount(small[:0], minlength=2)),
            *(np.count_nonzero(x > 0), np.count_nonzero(small[:, None] % 2, axis=1)),
            *(np.digitize(x, edges), np.digitize(x, edges[::-1], right=True)),
        )

    agrees(f, (SIGNAL, BYTES, np.sort(SIGNAL[:6])))


def test_histogram(agrees):
    def f(x, n):
        return (
            *(np.histogram(x, n), np.histogram(x, 10, (0, 1), weights=x)),
            np.histogram(x, [-1, 0, 0.5, 1], density=True),
        )

    on_edges = np.linspace(0, 1, 301).astype(np.float32)
    agrees(f, (SIGNAL, 17), (on_edges, 30), (BYTES % 2, 3), ulps=16)
    agrees(np.histogram, (SIGNAL[:0],), (SIGNAL[:1],))


def test_differences_have_numpys_bits(agrees):
    def f(a, small, h):
        return (
            *(np.diff(a), np.diff(a, 2, 0), np.diff(small, prepend=0), np.diff(a > 0)),
            *(np.gradient(a), np.gradient(a, h, axis=1, edge_order=2), np.gradient(small, h)),
        )

    agrees(f, (MATRIX, BYTES, 0.3))


def test_uneven_spacing(agrees):
    def f(a, x):
        slopes = np.gradient(a, x, axis=1), np.gradient(a[0], x, edge_order=2)
        return *slopes, np.trapezoid(a, x), np.trapezoid(a, dx=0.5, axis=0), np.trapezoid(x, x)

    agrees(f, (MATRIX, np.cumsum(1 + RNG.random(7))), ulps=16)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolve_and_correlate(agrees, mode):
    def f(a, v):
        return np.convolve(a, v, mode), np.correlate(a, v, mode)

    complex_taps = SIGNAL[:4] + 1j * SIGNAL[4:8]
    calls = [(SIGNAL, SIGNAL[:6]), (complex_taps, SIGNAL), (SIGNAL[:9], SPECIAL[:2])]
    agrees(f, *calls, (BYTES, BYTES[:3]), ulps=16)


def test_interp(agrees):
    def f(x, xp, fp):
        return np.interp(x, xp, fp), np.interp(x, xp, fp, -5, 5), np.interp(0.5, xp, fp)

    knots = np.sort(SIGNAL[:9])
    points = np.concatenate([SIGNAL, SPECIAL])
    agrees(
        f, (points, knots, SIGNAL[9:18]), (points, knots, SPECIAL), (points, knots[:1], knots[:1])
    )


def test_formulas(agrees):
    def f(a, s):
        return (
            *(
                np.isclose(s, s[:, None]),
                np.isclose(s, s, equal_nan=True),
                np.allclose(a, a + 1e-9),
            ),
            *(np.array_equal(a, a), np.array_equal(a, a[1:]), np.array_equal(s, s, True)),
            *(np.nan_to_num(s), np.nan_to_num(s + 0j, nan=2, posinf=3), np.isposinf(s)),
            *(np.average(a, 1, a[0] ** 2, True), np.average(a), np.average(a, weights=a * a)),
            *(np.polyval([2, 0, s[1]], a), np.angle(a + 1j, True), np.sinc(s), np.rot90(a, 3)),
        )

    agrees(f, (MATRIX, SPECIAL), ulps=16)


def test_sorting_in_place():
    def f(a):
        a[1].sort()
        a.sort(axis=0)

    got, want = MATRIX.copy(), MATRIX.copy()
    strict.jit(f)(got)
    f(want)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.bincount(x.astype(int)),
        lambda x: np.bincount(x),
        lambda x: np.add.reduceat(x, [0, 301]),
        lambda x: np.add.at(x, [0, 301], 1),
        lambda x: np.histogram(x / 0),
        lambda x: np.histogram(x, x),
        lambda x: np.digitize(x, x),
        lambda x: np.gradient(x[:1]),
        lambda x: np.convolve(x, x[:0]),
        lambda x: np.interp(x, x, x[1:]),
        lambda x: np.average(x, weights=0 * x),
    ],
)
def test_bad_arguments(agrees, function):
    agrees(function, (SIGNAL,), raises=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_unique_counts_close_integers_and_sorts_others(dynamic):
    def f(a):
        return np.unique(a), np.unique(a, True, True, True)

    compiled, labels = strict.jit(f, dynamic=dynamic), RNG.integers(-9, 40, (6, 8))
    extreme = np.where(labels > 0, 2**63 - 1, -(2**63))
    for a in (labels, labels * 10**12, extreme, labels[:0], BYTES, BYTES.view(np.int8)):
        check(f, a, compiled=compiled)
