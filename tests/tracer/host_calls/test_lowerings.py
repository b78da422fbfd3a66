"""Convolutions, transforms, triangular matrices and random bits, against `jax.lax`."""

import jax
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from scipy import stats
from support import strict

from stridewise import hlo

jax.config.update("jax_enable_x64", True)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def strided(shape, dtype, seed=0):
    """Random numbers, with their axes in a shuffled memory order and some of them reversed."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(shape))
    stored = 4 * rng.normal(size=[shape[axis] for axis in order])
    if np.dtype(dtype).kind == "c":
        stored = stored + 1j * rng.normal(size=stored.shape)
    array = stored.astype(dtype).transpose(np.argsort(order))
    return array[tuple(slice(None, None, rng.choice([1, -1])) for _ in shape)]


def check(function, args, expected, dynamic=False, tolerance=1e-11):
    expected = np.asarray(expected)
    for backend in ("cpu", "reference"):
        found = strict.jit(function, backend=backend, dynamic=dynamic)(*args)
        scale = tolerance * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=scale, strict=True)


@quick(20)
@given(st.data(), st.integers(0, 2), st.sampled_from(["f8", "i4", "c16"]), st.booleans())
def test_convolution(data, spatial, dtype, dynamic):
    def each(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * spatial))

    features, batches = data.draw(st.sampled_from([(1, 1), (2, 1), (1, 2)]))
    depth, outputs, batch = (data.draw(st.integers(1, 3)) for _ in range(3))
    specs = [tuple(data.draw(st.permutations(range(spatial + 2)))) for _ in range(3)]
    lhs = strided((batch * batches, depth * features, *each(3, 6)), dtype)
    rhs = strided((outputs * features * batches, depth, *each(1, 3)), dtype, 1)
    lhs, rhs = lhs.transpose(np.argsort(specs[0])), rhs.transpose(np.argsort(specs[1]))
    window = each(1, 3), tuple(zip(each(-1, 2), each(-1, 2), strict=True)), each(1, 2), each(1, 2)
    flips = tuple(map(bool, each(0, 1)))
    flipped = np.flip(rhs, [axis for axis, flip in zip(specs[1][2:], flips, strict=True) if flip])
    expected = lax.conv_general_dilated(
        lhs, flipped, *window, lax.ConvDimensionNumbers(*specs), features, batches
    )
    (n, c, *s), (o, i, *k), (m, f, *t) = specs
    numbers = (n, c, s, i, o, k, m, f, t)

    def convolve(x, w):
        return hlo.convolution(x, w, *window, flips, numbers, features, batches)

    check(convolve, (lhs, rhs), expected, dynamic)


@pytest.mark.parametrize("layout", [("NCHW", "OIHW", "NCHW"), ("NHWC", "HWIO", "NHWC")])
def test_large_convolution_is_a_matrix_product(layout):
    x, w = (np.ascontiguousarray(strided((n,) * 4, "f4")) for n in (12, 12))
    w = w[..., :3, :3] if layout[1] == "OIHW" else w[:3, :3]
    specs = lax.conv_dimension_numbers(x.shape, w.shape, layout)
    (n, c, *s), (o, i, *k), (m, f, *t) = specs

    @strict.jit
    def convolve(x, w):
        return hlo.convolution(
            x, w, padding=[(1, 1)] * 2, dimension_numbers=(n, c, s, i, o, k, m, f, t)
        )

    expected = lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=specs)
    np.testing.assert_allclose(convolve(x, w), expected, atol=1e-3)
    assert "dot_general" in convolve.lower(x, w).text("lhlo")


@pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
@quick(5)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(1, 3), st.booleans())
def test_fft(kind, shape, count, dynamic):
    lengths = tuple(shape[-count:])
    x = strided(shape, "f8" if kind == "RFFT" else "c16")
    x = np.fft.rfftn(x.real, axes=range(-len(lengths), 0)) if kind == "IRFFT" else x

    def transform(x):
        return hlo.fft(x, kind, lengths if kind == "IRFFT" else x.shape[-len(lengths) :])

    check(transform, (x,), lax.fft(x, getattr(lax.FftType, kind), lengths), dynamic)


def test_real_fft_of_a_symbolic_length_takes_either_parity():
    transform = strict.jit(lambda x: hlo.fft(x, "RFFT", x.shape), dynamic=True)
    for length in (6, 7):
        x = strided((length,), "f8").copy()
        np.testing.assert_array_equal(transform(x), np.fft.rfft(x), strict=True)
    assert transform.cache_info().compiles == 1


@quick(6)
@given(st.sampled_from([(), (2,), (2, 3)]), st.integers(1, 5), st.booleans(), st.booleans())
def test_cholesky(batch, order, lower, dynamic):
    root = strided((*batch, order, order), "c16")
    a = root @ root.conj().mT + np.eye(order)
    factor = np.asarray(lax.linalg.cholesky(a))
    half = np.tril(a) if lower else np.triu(a)
    check(lambda a: hlo.cholesky(a, lower), (half,), factor if lower else factor.conj().mT, dynamic)


def test_cholesky_of_an_indefinite_matrix_is_nan():
    found = strict.jit(lambda a: hlo.cholesky(a, True))(np.stack([-np.eye(2), 4 * np.eye(2)]))
    np.testing.assert_array_equal(found, [np.full((2, 2), np.nan), 2 * np.eye(2)])


@quick(14)
@given(
    st.sampled_from([(), (2,)]),
    st.sampled_from([1, 4, 70]),
    st.sampled_from([1, 9]),
    st.tuples(*[st.booleans()] * 4),
    st.sampled_from(["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
    st.sampled_from(["f8", "c16"]),
)
def test_triangular_solve(batch, order, width, flags, transpose, dtype):
    left, lower, unit, dynamic = flags
    a = strided((*batch, order, order), dtype) / 50 + np.eye(order)
    b = strided((*batch, order, width) if left else (*batch, width, order), dtype, 1)
    expected = lax.linalg.triangular_solve(
        a,
        b,
        left_side=left,
        lower=lower,
        unit_diagonal=unit,
        transpose_a=transpose != "NO_TRANSPOSE",
        conjugate_a=transpose == "ADJOINT",
    )
    solve = lambda a, b: hlo.triangular_solve(a, b, left, lower, unit, transpose)  # noqa: E731
    check(solve, (a, b), expected, dynamic)


@pytest.mark.parametrize("algorithm", ["THREE_FRY", "PHILOX", "DEFAULT"])
@quick(6)
@given(
    st.lists(st.integers(1, 7), max_size=3),
    st.sampled_from(["uint8", "uint16", "uint32", "uint64"]),
    st.sampled_from([12345, 2**64 - 2]),
    st.booleans(),
)
def test_random_bits_are_xlas(algorithm, shape, dtype, counter, dynamic):
    state = np.array([0x0123456789ABCDEF, counter], np.uint64)
    chosen = getattr(lax.RandomAlgorithm, f"RNG_{algorithm}")
    expected = lax.rng_bit_generator(state, shape, dtype, chosen)

    def draw(state, like):
        return hlo.rng_bit_generator(algorithm, state, like.shape, dtype)

    for backend in ("cpu", "reference"):
        found = strict.jit(draw, backend=backend, dynamic=dynamic)(state, np.zeros(shape))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ours, np.asarray(theirs), strict=True)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_rng_follows_its_distributions(backend):
    @strict.jit(backend=backend)
    def draw(low, high, first, stop):
        return (
            hlo.rng(low, high, (20000,), "UNIFORM"),
            hlo.rng(low, high, (100, 200), "NORMAL"),
            hlo.rng(first, stop, (20000,), "UNIFORM"),
        )

    args = np.float32(-1), np.float32(3), np.int8(-100), np.int8(100)
    uniform, normal, integers = draw(*args)
    assert stats.kstest(uniform, stats.uniform(-1, 4).cdf).pvalue > 1e-9
    assert stats.kstest(normal.ravel(), stats.norm(-1, 3).cdf).pvalue > 1e-9
    assert (integers.min(), integers.max()) == (-100, 99)
    assert stats.chisquare(np.bincount(integers.astype(int) + 100)).pvalue > 1e-9
    assert abs(np.corrcoef(uniform, draw(*args)[0])[0, 1]) < 0.05


def test_narrow_uniform_numbers_stay_below_their_bound():
    low, high = np.array([1, 2], ml_dtypes.bfloat16)
    drawn = strict.jit(lambda a, b: hlo.rng(a, b, (5000,), "UNIFORM"))(
        np.array(low), np.array(high)
    )
    assert drawn.min() == 1 and 1.9 < drawn.max() < 2
