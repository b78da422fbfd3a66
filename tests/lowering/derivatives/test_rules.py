"""Each op's rules against JAX's, or against differences where JAX has no such function.

JAX takes seconds to compile an example. So the quick profile draws one for each group, and asks JAX
only about kinks, of which differences tell nothing.
"""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import fft, linalg, ndimage, signal, sparse, special, stats
from support import strict
from support.strategies import LAYOUTS, laid_out

import stridewise as sw
from stridewise import hlo

jax.config.update("jax_enable_x64", True)

OURS, THEIRS = (
    SimpleNamespace(np=np, special=special),
    SimpleNamespace(np=jnp, special=jax.scipy.special),
)
EXAMPLES = max(settings().max_examples // 20, 1)
REPEATED = np.array([2, 0, 2, -1])
SPARSE = sparse.csr_array(np.array([[0, 2.0, 0], [1, 0, 3], [0, 0, 0], [4, 5, 0]]))


def complex_of(x):
    return x + 1j * x[::-1] ** 2


def square_of(x):
    return x[:3, :3] + np.diag([3.0, 5, 7])


def elementwise(xp, x):
    n, z = xp.np, complex_of(x)
    unary = n.sqrt, n.cbrt, n.exp2, n.expm1, n.log2, n.log10, n.log1p, n.tan, n.sinh, n.cosh, n.cos
    inverse = n.arcsin, n.arccos, n.arctan, n.arcsinh, n.arctanh
    binary = n.power, n.arctan2, n.hypot, n.logaddexp2, n.divide, n.fmod
    return [
        sum(f(x / 2) for f in unary + inverse) + n.arccosh(x + 1),
        sum(f(3 * x, x[0] + 0.1) for f in binary),
        n.tanh(z) + n.arccosh(z) + n.abs(z) * n.angle(z) + z**z / z.conj(),
    ]


def kinks(xp, x):
    n, tied = xp.np, x - held_constant(xp, x)
    return [
        n.abs(tied) + 3 * n.maximum(tied, 0) + 5 * n.clip(tied, 0, 1) + 7 * n.fmin(tied, 0),
        n.logaddexp(tied, 0) + n.sinc(tied) + (tied + 2) % 1 + n.copysign(tied + 1, -1),
        (tied + 3) ** (tied[0, 0] + 2) + tied**2.5 + n.hypot(tied, tied + 1) + n.ldexp(x, 3),
        tied.max(0) + n.nanmin(tied, 0) + (tied + np.arange(len(x))[:, None]).prod(0),
        n.interp(tied[0, :3] + np.arange(3) * 2, np.arange(4.0), x[:2, :2].ravel()),
    ]


def movement(xp, x):
    n = xp.np
    return [
        n.pad(n.roll(x, 2, 1), ((1, 2), (0, 1)), constant_values=x[0, 0]),
        n.concatenate([x.T.reshape(-1), n.tile(x[0], 2), n.convolve(x[0], x[1, :2])]),
        x[REPEATED] * x[REPEATED, REPEATED, None],
        n.sort(x, 0) + n.median(x, 0),
        n.einsum("ij,kj,kl->li", complex_of(x), x, x),
    ]


def reductions(xp, x):
    n = xp.np
    return [
        x.prod(0) + x.std(0) + xp.special.logsumexp(x, 0) + n.logaddexp.reduce(x, 0),
        x.cumsum(1) + x.cumprod(0) + n.maximum.accumulate(x, 1),
    ]


def transforms(xp, x):
    f, z = xp.np.fft, complex_of(x)
    return [f.ifft(z, 7, 0), f.rfft2(x), f.rfft(x, 4), f.irfft(z), f.irfft(z, 9, norm="ortho")]


def matrices(xp, x):
    la, a = xp.np.linalg, complex_of(square_of(x))
    positive = a @ a.conj().T
    return [
        la.solve(a, x[:3]),
        la.inv(a) * la.det(a) * la.slogdet(a)[0] * la.slogdet(a)[1],
        la.cholesky(positive) + abs(la.eigh(positive)[1]) + la.eigvalsh(positive),
        la.svd(x, full_matrices=False)[0] ** 2 * la.svd(x, compute_uv=False),
        *la.qr(x),
        la.lstsq(x[:, :2], x[:, 2])[0],
    ]


def held_constant(xp, x):
    return sw.stop_gradient(x) if xp is OURS else jax.lax.stop_gradient(x)


def both_modes(jvp, vjp, f):
    def run(x, tangent, cotangents):
        return jvp(f, (x,), (tangent,)), vjp(f, x)[1](cotangents)[0]

    return run


def seeds(random, like):
    noise = [random.normal(size=(2, *np.shape(each))) for each in like]
    return [a + 1j * b if np.iscomplexobj(y) else a for (a, b), y in zip(noise, like, strict=True)]


def examples(test):
    sizes = st.sampled_from([(5, 4), (3, 3), (3, 7), (4, 17), (9, 3)])
    inputs = st.tuples(sizes, st.sampled_from(LAYOUTS[::-1]), st.integers(0, 99))
    # Each step of shrinking would take seconds of compiling.
    return settings(max_examples=EXAMPLES, phases=[Phase.generate])(given(drawn=inputs)(test))


def sample(shape, layout, seed):
    random = np.random.default_rng(seed)
    return laid_out(random.uniform(0.3, 1.3, shape), layout), random.normal(size=shape), random


SMOOTH = [elementwise, movement, reductions, transforms, matrices]


@pytest.mark.parametrize("f", [kinks, *SMOOTH * (EXAMPLES > 1)])
@examples
def test_both_modes_agree_with_jax(f, drawn):
    x, tangent, random = sample(*drawn)
    theirs = both_modes(jax.jvp, jax.vjp, lambda x: f(THEIRS, x))
    arguments = x, tangent, seeds(random, f(OURS, x))
    ours = strict.jit(
        both_modes(sw.jvp, sw.vjp, lambda x: f(OURS, x)), backend="reference", dynamic=True
    )
    quickly = {"xla_backend_optimization_level": 0}
    expected = jax.jit(theirs, compiler_options=quickly)(*arguments)
    for found, wanted in zip(*map(jax.tree.leaves, (ours(*arguments), expected)), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-11, equal_nan=False)


def test_hypot_shares_its_slope_at_the_origin():
    """As in JAX 0.10. JAX 0.12 gives NaN."""
    assert sw.grad(lambda x, y: np.hypot(x, y), argnums=(0, 1))(0.0, 0.0) == (0.5, 0.5)


def updates(x):
    results = [x[0].copy() for _ in range(5)]
    for ufunc, y in zip((np.subtract, np.multiply, np.divide, np.maximum), results, strict=False):
        ufunc.at(y, REPEATED, x[1:3, :2].ravel())
    results[-1][REPEATED] = x[1:3, :2].ravel() ** 2
    starts = np.array([0, 2, 1])
    segments = [ufunc.reduceat(x, starts, 1) for ufunc in (np.add, np.multiply, np.minimum)]
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2))
    return [*results, *segments, x[x > 0.7].sum() * np.partition(x.ravel(), 4)[4] * windows]


def scipy_solvers(x):
    a = complex_of(square_of(x))
    bands = x[:3] + np.array([[0], [4], [0]])
    return [
        linalg.solve_triangular(a, x[:3], "C", lower=True),
        linalg.cho_solve(linalg.cho_factor(a @ a.conj().T), x[:3]),
        linalg.solve_banded((1, 1), bands, x[0]) + linalg.solve_banded((0, 2), bands + 2, x[0]),
        SPARSE @ x[:3] ** 2,
        np.linalg.svd(x[:3])[2][:3] ** 2,
    ]


def special_functions(x):
    s, y = special, x[:2, :2] / 2
    unary = s.erfcx, s.erfinv, s.log_ndtr, s.ndtri, s.logit, s.gamma, s.psi, s.j1, s.i0e, s.ellipk
    binary = s.betaln, s.xlogy, s.rel_entr, s.poch, s.pseudo_huber
    return [
        sum([f(y) for f in unary]),
        sum([f(y, y.T) for f in binary]),
        s.gammainc(2, y),
        *s.sici(y),
    ]


def host_calls(x):
    a = square_of(x)
    return [
        linalg.solve(a, linalg.expm(a / 4), assume_a="sym"),
        fft.fft2(x) + ndimage.convolve1d(x, x[0, :2], 0) + signal.correlate2d(x, x[:2, :2], "same"),
        np.corrcoef(x) * stats.t.logpdf(x[0, 0], x[0, 1] + 2, scale=x[0, 2]),
    ]


def hlo_ops(x):
    image = x[None, None]
    return [
        hlo.convolution(image, image[:, :, :2, :2], (1, 2), ((1, 0), (2, -1)), (2, 1), (1, 2)),
        hlo.reduce_window(x, -np.inf, np.maximum, (2, 2), (1, 2)),
        hlo.pad(x, x[0, 0], (-1, 2), (1, -1), (1, 0)),
        hlo.dynamic_update_slice(x, hlo.dynamic_slice(x, (9, 1), (2, 2)) ** 2, (0, 1)),
        hlo.triangular_solve(hlo.cholesky(square_of(x)), x[:3], transpose_a="TRANSPOSE"),
        hlo.top_k(x, 2)[0] * hlo.clamp(x[0, 0] / 2, x[:, :2], np.float64(1.1)),
        hlo.fft(x[:3, :3], "RFFT", (3, 3)),
    ]


@pytest.mark.parametrize(
    "group", [*SMOOTH, updates, scipy_solvers, special_functions, host_calls, hlo_ops]
)
@examples
def test_two_orders_agree_with_differences(group, drawn):
    f = functools.partial(group, OURS) if group in SMOOTH else group
    x, tangent, random = sample(*drawn)
    plain, step = strict.jit(f, backend="reference") if f is hlo_ops else f, 1e-6 * tangent
    cotangents = seeds(random, plain(x))

    def pulled(x, cotangents):
        return sw.vjp(f, x)[1](cotangents)[0]

    def derivatives(x, tangent, cotangents):
        first, second = sw.jvp(lambda x: pulled(x, cotangents), (x,), (tangent,))
        return *sw.jvp(f, (x,), (tangent,)), first, second

    compiled = strict.jit(derivatives, backend="reference")
    values, tangents, first, second = compiled(x, tangent, cotangents)
    for k, (value, ahead, behind) in enumerate(
        zip(*map(plain, (x, x + step, x - step)), strict=True)
    ):
        np.testing.assert_allclose(values[k], value, rtol=1e-10, atol=1e-12)
        np.testing.assert_allclose(tangents[k], (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-7)
    paired = sum((t * c).sum().real for t, c in zip(tangents, cotangents, strict=True))
    assert (first * tangent).sum() == pytest.approx(paired, rel=1e-10)
    ahead, behind = (compiled(y, tangent, cotangents)[2] for y in (x + step, x - step))
    np.testing.assert_allclose(second, (ahead - behind) / 2e-6, rtol=1e-4, atol=1e-5)


def on_reference(f, *args):
    return strict.jit(lambda *given: f(*given), backend="reference")(*args)


def test_second_derivatives_hold_where_the_exact_formula_takes_a_shortcut():
    def f(x):
        return np.logaddexp(x[0], 0) + np.sinc(x[1]) + special.logsumexp(x[2:4]) + x[4:].prod()

    expected = linalg.block_diag(
        0.25, -(np.pi**2) / 3, [[0.25, -0.25], [-0.25, 0.25]], 1 - np.eye(2)
    )
    np.testing.assert_allclose(on_reference(sw.hessian(f), np.zeros(6)), expected, atol=1e-14)


def test_a_singular_matrix_has_cofactors():
    found = on_reference(sw.grad(lambda a: np.linalg.det(a)), np.array([[1.0, 2], [2, 4]]))
    np.testing.assert_allclose(found, [[4, -2], [-2, 1]])


def test_a_pseudo_inverse_has_a_derivative_at_equal_singular_values():
    weights = np.arange(6.0).reshape(2, 3)
    f = sw.grad(lambda a: (np.linalg.pinv(a) * weights).sum())
    np.testing.assert_allclose(
        on_reference(f, np.eye(3, 2)), [[0, -1], [-3, -4], [2, 5]], atol=1e-14
    )


def test_sparse_entries_have_derivatives():
    def f(matrix, x):
        def loss(entries):
            matrix.data[:] = entries
            return (matrix @ x) @ np.arange(4.0)

        return sw.grad(loss)(matrix.data.copy())

    found = on_reference(f, SPARSE.copy(), np.array([1.0, 10, 100]))
    np.testing.assert_array_equal(found, [0, 1, 100, 3, 30])


def test_a_draw_moves_with_its_location_and_scale():
    def f(p, random):
        return random.normal(p[0], p[1]) + random.laplace(p[0], p[1]) + random.gamma(2.0, p[1])

    found = on_reference(sw.grad(f), np.array([0.5, 2]), np.random.default_rng(0))
    np.testing.assert_allclose(found, [2, f([0, 1], np.random.default_rng(0))])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: special.gammainc(x, 2.0).sum(),
        lambda x: (x.view(np.int64) + 1).view(np.float64).sum(),
        lambda x: np.linalg.qr(x[:, :2], "complete")[0].sum(),
    ],
)
def test_what_has_no_rule_is_an_error(f):
    with pytest.raises(sw.TraceError, match="derivative"):
        sw.grad(f)(np.ones((3, 3)) + np.eye(3))
