import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from support import strict

RNG = np.random.default_rng(2)
MATRIX = RNG.normal(size=(4, 6))
GAPPED = RNG.normal(size=(8, 18))[::-2, ::3]
INTEGERS = RNG.integers(0, 4, (4, 6)).astype(np.int16)


def test_joining(agrees):
    def f(a, b):
        return (
            *(np.concatenate([a, b]), np.concatenate((a.T, b.T), -1), np.concatenate(a)),
            *(np.concatenate([a, [1]], None), np.stack([a, b], 1), np.stack(a, -1), np.vstack(a)),
            *(np.vstack([a, b[0]]), np.hstack([a[0], 1, b[1]]), np.hstack([a, b]), np.append(a, 1)),
            *(np.dstack([a, b]), np.column_stack([a[:, 0], b]), np.concatenate([a[:0], b])),
        )

    agrees(f, (MATRIX, INTEGERS))


def test_splitting_gives_views(agrees):
    def f(a, k):
        np.split(a, 3, axis=1)[1][...] = 0
        np.vsplit(a, [k])[1][0] += 1
        return np.array_split(a, 4, 1), np.hsplit(a, [1, k, 9]), np.split(a, 2), np.unstack(a)

    agrees(f, (MATRIX, 3))


def test_roll_tile_and_repeat(agrees):
    def f(a, counts, k):
        return (
            *(np.roll(a, 1, 0), np.roll(a, (k, -1), (0, 1)), np.roll(a, -k), np.roll(a, 15, 1)),
            *(np.tile(a, 2), np.tile(a[0], (k, 1, 2)), np.repeat(a, k, 0), a.repeat(2)),
            *(
                np.roll(np.tile(a, 2), (k, 1), (0, 1)),
                np.repeat(a, counts, 1),
                np.repeat(k, 2),
                np.resize(a, (k, 11)),
            ),
        )

    agrees(f, (MATRIX, INTEGERS[0], 3), (MATRIX, 0 * INTEGERS[0], 0))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(agrees, mode):
    def f(a, k):
        return np.pad(a, 1, mode), np.pad(a, ((0, k), (k, 2)), mode), np.pad(a[0, :1], (2, 3), mode)

    agrees(f, (INTEGERS, 13))


def test_pad_with_values(agrees):
    def f(a, x):
        return np.pad(a, 2, constant_values=x), np.pad(a, 1, constant_values=((1, x), (3, 4)))

    agrees(f, (MATRIX, 2.5), (INTEGERS, 2.5))


def test_taking(agrees):
    def f(a, i):
        return (
            *(np.take(a, i), a.take(i[0], 1), np.take(a, 5), np.take(a, i * 9 - 7, 0, mode="wrap")),
            *(np.take(a, i * 9 - 7, mode="clip"), np.take_along_axis(a, i, 1), np.extract(i, a)),
            *(np.compress(i[0] > 1, a, 1), np.choose(i, [a, 1, a[0], -a]), np.argwhere(i)),
            *(np.select([i == 0, i < 2], [a, 5], -1), np.nonzero(i), np.where(a > 0)),
            *(np.flatnonzero(a > 0), np.unravel_index(a.argmax(), a.shape)),
        )

    agrees(f, (MATRIX, INTEGERS))


def test_putting(agrees):
    def f(a, i):
        np.put(a, i[0] * 5, [1, 2])
        np.put_along_axis(a, i[:, :2], a[:, :1] * 3, 1)
        np.putmask(a, i == 1, [7, 8, 9])
        np.place(a, i == 2, [-1, -2])
        a.put(-1, 4)

    agrees(f, (MATRIX, INTEGERS), (GAPPED, INTEGERS))


def test_diagonals_and_triangles(agrees):
    def f(a, k):
        seen = a.diagonal()
        np.fill_diagonal(a, [1, 2, 3])
        np.fill_diagonal(a[1:, ::-1], k)
        return (
            *(seen * 1, np.diag(a, k), np.diag(a[0], -k), np.diagonal(a[None], -k, 2, 1)),
            *(np.triu(a, k), np.tril(a, -1), np.tril(a > 0), np.triu(a[0]), a.diagonal(9)),
            np.triu_indices(4, k),
        )

    agrees(f, (MATRIX, 1), (GAPPED, 2))


def test_sliding_windows_are_views(agrees):
    def f(a, k):
        windows = sliding_window_view(a, k, axis=1)
        a[0, 1] = 5
        return windows, windows.max(-1), sliding_window_view(a, (2, k))[::2].min((2, 3))

    agrees(f, (MATRIX, 3), (GAPPED, 6))
    agrees(lambda a: as_strided(a[1], (3, 2), (2 * a.strides[1], -8)) + 1, (MATRIX,))


def test_a_write_to_some_windows_of_an_array_with_gaps(agrees):
    def f(a, k):
        sliding_window_view(a, 2, axis=1, writeable=True)[:, ::2] = k
        sliding_window_view(a[0], 3, writeable=True)[1] *= 2

    agrees(f, (MATRIX, 1), (GAPPED, 2))


def test_trim_zeros_and_require_give_views(agrees):
    def f(a):
        trimmed = np.trim_zeros(a), np.trim_zeros(a, "f"), np.trim_zeros(a * 0, "b")
        return *trimmed, np.require(a, float, "C"), np.require(a[::2], requirements=["C", "W"])

    agrees(f, (np.array([0, 0, 1.0, 0, 2, 0]),))


def test_sizes_that_change_in_a_loop(agrees):
    def f(a):
        sums = np.zeros(0)
        for k in range(2, len(a)):
            head = a[:k]
            rolled = np.roll(np.pad(head, 1, "edge"), k // 2)
            sums = np.append(sums, [head[head > 0].sum(), np.convolve(rolled, a[:5], "same")[1]])
        return sums

    agrees(f, (MATRIX.ravel(),), ulps=16)


def test_a_returned_diagonal_is_a_read_only_view():
    a = MATRIX.copy()
    diagonal = strict.jit(np.diagonal)(a)
    assert np.shares_memory(diagonal, a) and not diagonal.flags.writeable


@pytest.mark.parametrize(("length", "stride"), [(25, 8), (2, -8), (33, 2**62)])
def test_as_strided_leaves_what_is_outside_its_array_to_numpy(length, stride):
    compiled = strict.jit(lambda a, k: as_strided(a, k[:1], k[1:]).shape)
    assert compiled(MATRIX, np.array([length, stride])) == (length,)
    assert compiled._router.exits.counts.total() == 1


def write_to_diagonal(a):
    a.diagonal()[0] = 1


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.concatenate([a, a.T]),
        lambda a: np.concatenate([a, a[0]]),
        lambda a: np.stack([a, a[1:]]),
        lambda a: np.concatenate([a, a], dtype=int),
        lambda a: np.split(a, 3),
        lambda a: np.repeat(a[0], (a[0] * 0 - 1).astype(int)),
        lambda a: np.pad(a, -1),
        lambda a: np.pad(a[0], a.argmin() * 0 + (2**63 - 1)),
        lambda a: np.pad(a[:0], 1, "edge"),
        lambda a: np.take(a, [24]),
        lambda a: sliding_window_view(a, 7, 1),
        write_to_diagonal,
    ],
)
def test_bad_arguments(agrees, function):
    agrees(function, (MATRIX,), raises=True)
