"""Products, `np.linalg`, `np.fft` and `scipy.special`: NumPy's results, with no host call."""

import re

import numpy as np
import pytest
from scipy import special
from support import strict

rng = np.random.default_rng(0)
A, B, C = rng.normal(size=(3, 4, 4))
STACK, WIDE, V = rng.normal(size=(2, 3, 4, 4)), rng.normal(size=(4, 12))[:, ::-2], A[0].copy()
Z, INTS = A + 1j * B, rng.integers(-5, 5, (4, 4), np.int8)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif expected.dtype.kind in "fc":
        tolerance = 200 * np.finfo(expected.dtype).eps * max(np.abs(expected).max(initial=0), 1)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def assert_native(compiled, *args):
    assert not re.findall(r"custom_call @(?!sw\.)\S+", compiled.lower(*args).text("mhlo"))


def check(function, *args, **options):
    compiled = strict.jit(function, **options)
    found, expected = compiled(*args), function(*args)
    assert_same(found, expected)
    assert_native(compiled, *args)
    return found, expected


everywhere = pytest.mark.parametrize(
    "options", [{}, {"dynamic": True}, {"backend": "reference"}], ids=str
)


@everywhere
def test_einsum(options):
    def f(a, stack, wide, v, ints):
        return [
            np.einsum("ij,jk->ik", a, wide),
            np.einsum("jk,ij", wide, a),
            np.einsum("ij,jk->ki", a, wide),
            np.einsum("ii", a),
            np.einsum("...ii,i->...", stack, v),
            np.einsum("a...j,jk", stack, wide),
            np.einsum("i,ij,jk,l->kl", v, a, wide, v, optimize=True),
            np.einsum("ij,ij->j", a[:1], a),
            np.einsum(a, [0, 1], v, [1], [0]),
            np.einsum("ij,jk", ints, ints),
            np.einsum("ij->j", ints),
            np.einsum("ij,jk", ints > 0, ints < 0),
            np.einsum("ij,j,->i", ints, v, 2.0),
            np.einsum("ij,ij", ints, ints, dtype="i8"),
        ]

    found, expected = check(f, A, STACK, WIDE, V, INTS, **options)
    assert [x.flags.c_contiguous for x in found[:3]] == [x.flags.c_contiguous for x in expected[:3]]


def test_einsum_of_one_operand_is_a_view():
    @strict.jit
    def f(a, out):
        np.einsum("ii->i", a)[:] = 0
        np.einsum("ij->i", a, out=out)
        return np.einsum("ij->ji", a)

    a, out = np.ones((3, 3)), np.zeros(3)
    assert np.shares_memory(f(a, out), a)
    np.testing.assert_array_equal(a, 1 - np.eye(3))
    np.testing.assert_array_equal(out, [2, 2, 2])


@everywhere
def test_products(options):
    def f(a, stack, wide, z, ints):
        return [
            np.tensordot(stack, a),
            np.tensordot(stack, wide, ([-2], [0])),
            np.tensordot(a, ints),
            np.tensordot(a[0], wide, 0),
            np.inner(stack, a),
            np.inner(a[0], a[1]),
            np.inner(a, 2),
            np.vdot(z, z.T),
            np.outer(ints, a[0]),
            np.kron(a, wide[0]),
            np.trace(stack, 1, 1, 3),
            np.trace(ints),
            np.cross(a[:, :3], ints[0, 1:]),
            np.cross(a[:3], a[1:], axis=0),
            np.linalg.multi_dot([a[0], a, wide]),
        ]

    check(f, A, STACK, WIDE, Z, INTS, **options)


def test_norms():
    def f(a, stack, z, ints):
        norm = np.linalg.norm
        return [
            *(norm(z, ord, 1) for ord in (None, 0, 1, 2, 3, -1, np.inf, -np.inf)),
            *(norm(stack, ord, (3, 1), True) for ord in ("fro", 1, -1, np.inf, -np.inf)),
            norm(stack, keepdims=True),
            norm(ints),
            norm(a[:0]),
            np.linalg.vector_norm(stack, axis=(0, 2), ord=1),
            np.linalg.matrix_norm(a.astype("f4")),
        ]

    check(f, A, STACK, Z, INTS)


@everywhere
def test_square_matrices(options):
    def f(a, stack, wide, z, ints):
        linalg, definite = np.linalg, z @ z.conj().T
        return [
            linalg.solve(a, wide),
            linalg.solve(stack, a[0]),
            linalg.solve(a.astype("f4"), stack.astype("c8")),
            linalg.inv(stack.T.transpose(2, 3, 0, 1)),
            linalg.inv(a[:0, :0]),
            linalg.det(ints),
            linalg.det(stack.astype("f4")),
            linalg.slogdet(z),
            linalg.cholesky(definite),
            linalg.cholesky(definite, upper=True),
            *(linalg.matrix_power(a, n) for n in (-2, 0, 5)),
        ]

    check(f, A, STACK, WIDE, Z, INTS, **options)


def test_solve_has_numpys_bits():
    np.testing.assert_array_equal(strict.jit(np.linalg.solve)(A, B), np.linalg.solve(A, B))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_bad_matrix_raises_after_earlier_writes(name, backend):
    @strict.jit(backend=backend)
    def f(a, log):
        log[0] = np.sqrt(log[0] - 1)  # An invalid operation that is not the matrix's fault.
        getattr(np.linalg, name)(a)
        log[1] = 1

    f(np.eye(2), np.zeros(2))
    with pytest.raises(np.linalg.LinAlgError):
        f(np.zeros((2, 2)), log := np.zeros(2))
    np.testing.assert_array_equal(log, [np.nan, 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.linalg.inv(a[:2]),
        lambda a: np.linalg.det(a[0]),
        lambda a: np.linalg.inv(a.astype("f2")),
        lambda a: np.linalg.solve(a, a[:3]),
        lambda a: np.linalg.norm(a, 3),
        lambda a: np.einsum("ij,jk->l", a, a),
        lambda a: np.einsum("ij,jk", a, a[:3]),
        lambda a: np.einsum("ii", a[:3]),
        lambda a: np.tensordot(a, a[:3], 1),
        lambda a: np.cross(a, a),
        lambda a: np.fft.fft(a, 0),
        lambda a: np.fft.fft(a, axis=2),
        lambda a: np.fft.fft(a, norm="none"),
        lambda a: np.fft.rfft(a * 1j),
    ],
)
def test_errors_are_numpys(function):
    with pytest.raises(Exception) as expected:
        function(A)
    with pytest.raises(expected.type):
        strict.jit(function)(A)


@everywhere
def test_fourier_transforms(options):
    def f(stack, wide, z, ints):
        fft = np.fft
        return [
            fft.fft(wide, axis=0),
            fft.ifft(z[0], 7, norm="ortho"),
            fft.rfft(wide[:, 1:], norm="forward"),
            fft.rfft(ints.astype("f4"), 2),
            fft.irfft(z),
            fft.irfft(z, 5, 0),
            fft.hfft(z),
            fft.ihfft(ints),
            fft.fft2(stack.T),
            fft.ifftn(stack, (5, -1), (0, 2)),
            fft.irfft2(fft.rfft2(wide), s=wide.shape),
            fft.rfftn(stack),
            fft.fftshift(wide[:3]),
            fft.ifftshift(stack, 1),
            fft.fftfreq(len(wide) + 1, wide[0, 0]),
            fft.rfftfreq(len(wide), wide[0, 0]),
        ]

    found, expected = check(f, STACK, WIDE, Z, INTS, **options)
    assert found[8].strides == expected[8].strides


@pytest.mark.parametrize("dynamic", [False, True])
def test_long_batches_are_shared_among_threads(dynamic):
    def f(x):
        return np.fft.irfft2(np.fft.rfft2(x)), np.fft.fft(x[:, :, :7]), special.j0(x)

    compiled, x = strict.jit(f, dynamic=dynamic), np.random.default_rng(1).normal(size=(3, 101, 90))
    for given in (x, x[:0], x[:1, :1]):
        assert_same(compiled(given), f(given))
    assert "ufunc_task" in compiled.lower(x).text("loops")


@everywhere
def test_special_functions(options):
    def f(a, wide, ints):
        return [
            special.erf(wide.T),
            special.gammaln(ints),
            special.jv(2, a.astype("f4")),
            special.xlogy(a[0], a * a),
            special.expit(a[0, 0]),
            special.sici(a),
            special.eval_legendre(ints.astype(int), a),
            special.erfc(a, out=a * 0),
        ]

    found, expected = strict.jit(f, **options)(A, WIDE, INTS), f(A, WIDE, INTS)
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert_native(strict.jit(f), A, WIDE, INTS)
