import numpy as np
import pytest
from support import strict

RNG = np.random.default_rng(0)
CUBE = RNG.normal(size=(4, 5, 6))
MATRIX = RNG.normal(size=(7, 9))
GAPPED = RNG.normal(size=(14, 27))[::-2, ::3]
I, J = np.array([3, -1, 0, 3]), np.array([1, 4, -5, 1], np.int8)  # noqa: E741


def test_integer_arrays_put_their_axes_where_numpy_does(agrees):
    def f(a, i, j):
        return (
            *(a[i], a[:, j], a[..., i], a[i, j], a[:, i, j], a[i, :, j], a[1, :, j], a[:, 2, i]),
            *(a[:, i, ..., j], a[i[:, None], j], a[None, i, None, ::-2], a[[0, 2], 1:, [[1], [3]]]),
        )

    agrees(f, (CUBE, I, J))


def test_index_arrays_of_any_type_and_size(agrees):
    def f(a, i, k):
        return a[i], a[[k, 0]], a[[]], a[i, i], a[range(2)], a[i[:0], 1], a[k, i], a[True], a[False]

    agrees(f, (GAPPED, np.array([[6, 0], [1, 1]], np.uint64), -2))


def test_masks_select_a_varying_count(agrees):
    def f(a):
        positive, rows = a > 0, a[:, 0, 0] > 0
        return a[positive], a[rows], a[:, positive[0]], a[positive[..., 0], 1:], a[rows, 2, ::2]

    agrees(f, (CUBE,), (-abs(CUBE),), (abs(CUBE),), (np.asfortranarray(CUBE),))


@pytest.mark.parametrize("share", [0.001, 0.5, 1.0])
def test_long_masks(agrees, share):
    def f(a, limit):
        return a[a < limit] * a[a < limit], a[::-1][(a < limit)[::-1]].max()

    agrees(f, (RNG.random(5003), share))


def test_writes_go_to_the_callers_array_and_the_last_one_wins(agrees):
    def f(a, i, j):
        a[i] = a[0] * 2
        a[i, j] = [1, 2, 3, 4]
        a[:, j] += 1
        a[2, i] = -1
        a[1:, [0, 1]] = a[1:, [1, 0]]
        a[::-2, i] = 0.5 * j
        a.T[i[:, None], j] *= 3
        a[3][j] = 7
        a[None, i[:2], 2:5] = 9

    agrees(f, (MATRIX, I, J), (GAPPED, I, J))


def test_masked_writes(agrees):
    def f(a, b):
        a[a < -1] = 0
        keep = b > 0
        a[keep] *= np.sqrt(b[keep]) + 1
        a[~keep] = b[~keep][::-1]
        a[keep[:, 0]] = b[0]
        a[:, keep[1]] -= 2.5
        b[a > 1] = a[a > 1]

    agrees(f, (MATRIX, MATRIX[::-1].copy()), (GAPPED, MATRIX))


def test_writes_through_reshaped_and_typed_views(agrees):
    def f(z, rgb, i):
        z.reshape(-1)[i] = 1j
        z.imag[i, 0] = 5
        rgb[rgb[..., 0] > 100] = (255, 0, 0)

    agrees(f, (MATRIX + 0j, RNG.integers(0, 256, (5, 6, 3), np.uint8), I))


def test_a_masked_update_is_one_select():
    def f(a, b):
        a[b > 0] += np.exp(b[b > 0])

    text = strict.jit(f).lower(MATRIX.copy(), MATRIX).text("lhlo")
    assert "sw.compress" not in text and "scatter" not in text


def write_twice(a, i):
    a[0] = 1
    a[i] = 2


def write_masked(a, values):
    a[a > 0] = values


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (lambda a, i: a[:, i], [(MATRIX, np.array([0, k])) for k in (9, -10, 2**62)]),
        (lambda a, i: a[i], [(MATRIX[:0], I), (MATRIX, I * 1.0), (MATRIX, I > 0)]),
        (lambda a, i: a[i, i[1:]], [(MATRIX, I)]),
        (lambda a, i: a[i, i, i], [(MATRIX, I)]),
        (write_twice, [(MATRIX, np.array([1, 7]))]),
        (write_masked, [(MATRIX, np.ones(2))]),
        (write_masked, [(MATRIX, np.ones((1, 1)))]),
    ],
)
def test_bad_keys_raise_before_any_write(agrees, function, calls):
    agrees(function, *calls, raises=True)


def test_an_index_error_shows_the_index():
    with pytest.raises(IndexError, match="index -12 is out of bounds for axis 1 with size 9"):
        strict.jit(lambda a, i: a[:, i])(MATRIX, np.array([3, -12]))
