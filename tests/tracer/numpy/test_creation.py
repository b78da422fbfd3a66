import numpy as np
import pytest

MATRIX = np.random.default_rng(1).normal(size=(4, 5))


def test_filled_arrays(agrees):
    def f(a, n, x):
        made = np.empty((n, 2), np.int16)
        made[...] = n
        raw = np.ndarray((2, n))
        raw[:] = x
        return (
            *(made, raw, np.zeros(n), np.ones((n, 3), int, "F"), np.full(a.shape, x)),
            *(np.full((2, n), n, np.float32), np.full((2, 5), a[0]), np.zeros_like(a.T)),
            *(np.ones_like(a, bool, shape=n), np.full_like(a, 2.5, int), np.zeros((), complex)),
            *(np.eye(n), np.eye(n, 4, -1, np.int8), np.identity(2), np.tri(n, 4, 1)),
        )

    agrees(f, (MATRIX, 3, 1.5))
    agrees(f, (MATRIX, 0, 1.5))


def test_arrays_from_nested_lists(agrees):
    def f(a, n, x):
        return (
            *(np.array([[x, 1], [n, a[0, 0]]]), np.array([a[0], a[1] * 2, [1, 2, 3, 4, 5]])),
            *(np.array([n, True]), np.array((x, x), np.int32), np.array(x, ndmin=2)),
            *(np.asarray([np.float32(x), np.float32(2)]), np.array([]), np.asarray(a[0, 0])),
            *(np.float32(x), np.uint8(n), np.int64(a[1, 1]), np.float32(a), np.complex64(1)),
            *(np.atleast_1d(x), np.atleast_2d(a[0]), np.atleast_3d(a), np.sum([x, n])),
        )

    agrees(f, (MATRIX, 3, 2.75))


def test_conversions_copy_only_when_numpy_does(agrees):
    def f(a):
        np.asarray(a)[0, 0] = 1
        np.array(a)[0, 1] = 2
        np.asarray(a, np.float32)[0, 2] = 3
        np.ascontiguousarray(a)[0, 3] = 4
        np.asfortranarray(a)[1, 0] = 5
        np.array(a, copy=None, ndmin=3)[0, 1, 1] = 6
        return np.ascontiguousarray(a.T), np.array(a.T), np.array(a, order="F")

    agrees(f, (MATRIX,), (np.asfortranarray(MATRIX),))


def test_arange_has_numpys_bits(agrees):
    def f(n, step, x):
        return (
            *(np.arange(n), np.arange(-n, n + 1, 2), np.arange(n, -3, step), np.arange(n, 0, -1)),
            *(np.arange(0.1, x, 0.3), np.arange(x), np.arange(n, dtype=float), np.arange(5.0)),
            *(np.arange(0.1, x, 0.7, np.float32), np.arange(1, n, dtype=np.uint8)),
            np.arange(-x, x, 1.5, int),
        )

    agrees(f, (7, -2, 9.3), (0, 3, -1.0), (-5, 1, 0.1))


def test_linspace_has_numpys_bits(agrees):
    def f(a, n, x):
        return (
            *(np.linspace(0, x, n), np.linspace(x, -1, n, endpoint=False, retstep=True)),
            *(np.linspace(a[0], x, n, axis=1), np.linspace(0, 5e-324, n), np.linspace(-9, 9)),
            *(np.linspace(np.float32(x), 7, n), np.linspace(-x, 10, n, dtype=int)),
        )

    agrees(f, (MATRIX, 37, 0.7), (MATRIX, 2, -3.0))
    agrees(lambda n: np.linspace(2, 3, n), (1,), (0,))
    agrees(lambda n: (np.logspace(0, 2, n), np.hanning(n), np.blackman(n)), (9,), (1,), ulps=16)


def test_grids(agrees):
    def f(a, n):
        return (
            *(np.meshgrid(a[0], a[:, 0], [1, 2]), np.meshgrid(a[0], a[1], indexing="ij")),
            *(np.meshgrid(a[0], a[1], sparse=True), np.indices((n, 2)), np.mgrid[:n, 1:6:2]),
            *(np.ogrid[:n, -1:1:5j], np.mgrid[0:1:4j], np.mgrid[0:1:0.25, :n], np.ogrid[2:n]),
            *(np.r_[0, a[0], 1:n, 0:1:3j], np.c_[a, a[:, 0]], a[np.ix_([0, 2], a[0] > 0)]),
            np.fromfunction(lambda i, j: i - 2 * j, (n, 2)),
        )

    agrees(f, (MATRIX, 3))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, n: np.zeros((2, -n)),
        lambda a, n: np.ones(a.argmax() - 100),
        lambda a, n: np.zeros(n / 2),
        lambda a, n: np.linspace(0, 1, -n),
        lambda a, n: np.arange(0, 5, n - 3),
        lambda a, n: np.arange(a[0, 0] * np.nan),
        lambda a, n: np.array([a[0], a[:, 0]]),
        lambda a, n: np.array([n * 100], np.uint8),
        lambda a, n: np.asarray(a, int, copy=False),
    ],
)
def test_bad_arguments(agrees, function):
    agrees(function, (MATRIX, 3), raises=True)
