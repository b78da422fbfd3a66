"""The formulas that give host calls their derivatives, against differences of the real calls."""

import cmath
import math

import numpy as np
import pytest
from scipy import fft, linalg, ndimage, signal, sparse, stats
from support.sampling import quick_or_all

import stridewise as sw

RANDOM = np.random.default_rng(1)
A, V = RANDOM.uniform(0.2, 0.9, (3, 4)), RANDOM.uniform(0.2, 0.9, 5)
GAPS = np.array([0, np.nan, 0, 0, 0])
MODES = ("reflect", "mirror", "wrap", "nearest", "constant")


def numbers(a, v):
    x, y = float(v[0]), float(v[1])
    z = complex(x, y)
    real = math.gamma(x - 1), math.fsum([x, y]), math.remainder(5 * x, y), math.ldexp(x, 3)
    parts = math.frexp(9 * x)[0], math.modf(9 * x), round(x, 2) + x, cmath.phase(z), cmath.polar(z)
    return real, parts, cmath.rect(x, y), cmath.log(z, 3), cmath.atanh(z), cmath.acos(z)


def sets_and_quantiles(a, v):
    sets = np.delete(v, 1), np.insert(v, -2, a[0, 0]), np.unique(a), np.unique(v, True)[0]
    return sets, np.quantile(a, v[:2], 1), np.nanpercentile(v + GAPS, 30), np.nanmedian(a, 0)


def covariances(a, v):
    weighted = np.cov(a, rowvar=False, aweights=v[:3]), np.cov(v), np.cov(v, v**2, bias=True)
    return weighted, np.corrcoef(a), np.polyfit(v, np.sin(9 * v), 2, w=v)


def densities(a, v):
    gamma = stats.gamma.logpdf(a, v[0], scale=v[1]), stats.chi2.pdf(a, 3 * v[0])
    others = stats.beta.pdf(a, v[0], v[1]), stats.t.logpdf(a, 4 * v[0], v[1], v[2])
    return gamma, others, stats.norm.logcdf(a, v[0], v[1]), stats.norm.ppf(a, scale=v[1])


def matrices(a, v):
    m, b = a[:, :3] + 2 * np.eye(3)[::-1], v[:3]
    solved = linalg.solve(m, b, transposed=True), linalg.solve(m, b, assume_a="sym"), linalg.inv(m)
    factors = linalg.lu_factor(m)
    measures = linalg.det(m), linalg.norm(a), np.linalg.cond(a), np.linalg.cond(m, 1)
    return solved, factors[0], linalg.lu_solve(factors, b, 1), measures, linalg.expm(m)


def transforms(a, v):
    cosines = fft.dct(a, axis=0), fft.idct(v, norm="forward"), fft.idctn(a, norm="ortho")
    return cosines, fft.irfft(fft.rfft(v, 6) ** 2), fft.fft2(a, norm="ortho")


def edges(a, v):
    return [ndimage.correlate1d(a, v[:4], 0, mode=mode, cval=v[4]) for mode in MODES]


def images(a, v):
    kernel = v[:4].reshape(2, 2)
    sums = ndimage.convolve(a, kernel), ndimage.correlate(a, kernel), ndimage.convolve1d(a, v[:2])
    smooth = ndimage.gaussian_filter(a, v[0]), ndimage.uniform_filter(a, 2)
    return sums, smooth, ndimage.laplace(a), ndimage.sobel(a, 0)


def signals(a, v):
    kernel, x = v[:4].reshape(2, 2), a.ravel()
    flat = signal.fftconvolve(x, v), signal.correlate(x, v[:4], "same")
    planes = signal.convolve2d(a, kernel, "same", "symm"), signal.correlate2d(a, kernel, "same")
    sections = np.array([[v[0], v[1], v[2], 1, v[3] / 2, v[4] / 4]])
    return flat, planes, signal.lfilter(v[:2], v[2:] + np.eye(3)[0], x), signal.sosfilt(sections, x)


OTHERS = [sets_and_quantiles, densities, matrices, transforms, edges, images, signals]


@pytest.mark.parametrize("function", quick_or_all([numbers, covariances], OTHERS))
def test_a_formula_has_the_derivative_of_its_host_call(function):
    sw.testing.check_grads(sw.jit(function, backend="reference"), (A, V), modes=["rev"])


def test_sparse_solutions_and_products_in_a_loop():
    matrix = sparse.diags([V + 2, V[1:]], [0, 1])
    compressed = matrix.tocsc()
    factors = sparse.linalg.splu(compressed)

    def implicit_steps(u):
        for _ in range(6):
            u = factors.solve(np.sin(matrix @ u)) + sparse.linalg.spsolve(compressed, u @ matrix)
        return u

    sw.testing.check_grads(implicit_steps, (V,), modes=["rev"])


def test_the_value_is_the_librarys_own():
    value, _ = sw.jvp(linalg.expm, (A[:, :3].copy(),), (np.eye(3),))
    np.testing.assert_array_equal(value, linalg.expm(A[:, :3]), strict=True)


def test_a_draw_on_the_host_is_scaled_by_its_parameters():
    def draw(loc, scale, random):
        return random.laplace(loc, scale).sum()

    noise = np.random.RandomState(0).laplace(size=5)
    found = sw.grad(draw, (0, 1))(V, V, np.random.RandomState(0))
    np.testing.assert_allclose(found, [np.ones(5), noise])


def test_arguments_that_no_formula_takes_are_an_error():
    with pytest.raises(sw.TraceError, match=r"gaussian_filter.*custom_vjp"):
        sw.grad(lambda a: ndimage.gaussian_filter(a, 1.0, 1).sum())(A)
