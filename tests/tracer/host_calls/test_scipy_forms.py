"""SciPy's sums of exponentials, short transforms and the like need no Python."""

import numpy as np
import pytest
from scipy import fft, integrate, special, stats
from scipy.spatial.distance import cdist
from support import strict
from support.compare import check
from support.natives import cases, check_native, data, sweep

from stridewise.ir.dialects import mhlo


@cases(
    lambda x: (special.logsumexp(x), special.logsumexp(x, 0, keepdims=True)),
    lambda x: (special.softmax(x, axis=-1), special.log_softmax(x), special.logsumexp(x, (-1,))),
    lambda x: (integrate.trapezoid(x, dx=0.5), integrate.trapezoid(x, np.arange(len(x)), axis=0)),
    lambda x: (cdist(x, x[:2]), cdist(x.T, x.T, "cityblock"), cdist(x, x, metric="sqeuclidean")),
)
def test_sums(f):
    sweep(f, (3, 4), ulps=4, scale=1.0)


def test_infinities_and_small_terms():
    def f(x):
        return special.logsumexp(x, 1), special.log_softmax(x[:-1], 1)

    inf = np.inf
    x = np.array([[inf, inf], [-inf, -inf], [-inf, 3], [np.nan, 0], [800, 800], [inf, 1], [0, -50]])
    with np.errstate(all="ignore"):
        check_native(f, x, ulps=4)


def test_the_normal_distribution():
    def f(x, scale):
        norm = stats.norm
        densities = norm.pdf(x, 1, scale), norm.logpdf(x, scale=scale), norm.pdf(x[5])
        return densities, norm.cdf(x, x[::-1], scale), norm.sf(x=x.T), norm.cdf(1, 0, scale[1, 0])

    x, scale = np.array([np.inf, -np.inf, np.nan, 0, -30, 2.5]), np.array([[-1], [0], [3]])
    with np.errstate(all="ignore"):
        check_native(f, x, scale, ulps=4)


def transforms(x):
    z, n = fft.rfft(x, axis=0), len(x)
    others = fft.fftshift(fft.fftfreq(n, d=0.5)), fft.ifftshift(z), fft.rfftfreq(n)
    return z, fft.irfft(z, n, 0), fft.fft(z, 8), fft.ifft(z, norm="forward"), fft.ifft(z), others


def test_an_fft_has_one_scale_so_that_numpys_loop_uses_vectors():
    loops = strict.jit(np.fft.fft).lower(np.ones((24, 24), complex)).text("loops")
    (call,) = (line for line in loops.splitlines() if "ufunc_loop" in line)
    assert "memref<24xf64, strided<[0]>>" in call


def test_short_transforms_have_scipys_bits():
    """They have NumPy's, which are SciPy's unless the two were built by different compilers."""
    x = data((30, 7))
    is_alike = np.array_equal(np.fft.rfft(x, axis=0), fft.rfft(x, axis=0))
    rounding = {} if is_alike else {"ulps": 4, "scale": abs(x).sum()}
    check_native(transforms, x, backend="reference", dynamic=True, **rounding)


@pytest.mark.parametrize("length", [2048, 101])
def test_scipy_keeps_the_plans_that_are_slow_to_make(length):
    compiled, x = strict.jit(f := lambda x: fft.fft(x), backend="reference"), data((length,), "c16")
    check(f, x, compiled=compiled)
    assert compiled.lower(x)._mhlo.find(mhlo.CustomCall)
