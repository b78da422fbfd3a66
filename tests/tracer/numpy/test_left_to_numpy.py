"""Corners where a native form must give NumPy's answer, or leave the statement to it."""

from fractions import Fraction

import numpy as np
import pytest
from judges import natives
from support import strict
from support.compare import check

import stridewise as sw
from stridewise.testing._compare import Comparison

from .test_every_native import run

EDGES = np.array([-np.inf, -2.0, -0.0, 0.0, 0.1, 3.0, np.inf, np.nan])
MATRIX = np.arange(12.0).reshape(3, 4)


def same_as_numpy(function, *args):
    """With the default options, under which Python takes over. Warnings count too."""
    (actual, ours), (expected, theirs) = run(sw.jit(function), args), run(function, args)
    Comparison(ulps=4).outcomes(actual, expected)
    assert ours == theirs


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda n: np.tri(n), (-1,)),
        (lambda k: np.tri(k[0], 2), (np.array([-1]),)),
        (lambda a, k: (np.tril(a, k), np.triu(a, k)), (MATRIX, -0.5)),
        (lambda a, k: np.triu(a, k), (MATRIX, np.uint8(0))),
        (lambda a, k: np.roll(a, k), (MATRIX, 2.5)),
        (lambda x, edges: np.digitize(x, edges), (EDGES, np.array([4.0, np.nan]))),
        (lambda x: np.digitize(x, x[[1, 4, 2]]), (EDGES,)),
        (lambda x: (np.isreal(x), np.iscomplex(x)), (0.25,)),
        (lambda n: np.zeros(n, ">f8").tobytes(), (2,)),
        (lambda a, b: a / b, (3 * (2**53 + 1), 2**53 + 1)),
        (lambda k: int(k[0]) / 3, (np.array([3 * 3002399751580331]),)),
        (lambda x, k: x[:: k[0]] * 1, (EDGES, np.array([-2]))),
        (lambda x, k: (x > 0) ** int(k[0]), (EDGES, np.array([2]))),
        (lambda n: (n * Fraction(2, 3), Fraction(2, 3) + n, n == Fraction(9)), (9,)),
    ],
)
def test_odd_arguments(function, args):
    same_as_numpy(function, *args)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 100].mean(),
        lambda x: x[:0].mean(1).sum() + x[:, :0].mean(1),
        lambda x: np.mean(x, 1, where=x > 5),
        lambda x: x[x > 10].std(ddof=1),
        lambda x: np.nanmax(np.where(x > 5, x, np.nan), 1),
        lambda x: np.nanmean(np.where(x > 5, x, np.nan), 1),
        lambda x: (x * 1j).astype(float),
        lambda x: np.sum(x * 1j, dtype=float),
        lambda x: float((x * 1j)[0, 1]),
        lambda x: x.__setitem__(0, x[1] * 1j),
    ],
)
def test_what_numpy_warns_of(function):
    assert run(function, (MATRIX,))[1]
    same_as_numpy(function, MATRIX)


def test_a_fraction_is_a_break_and_no_fault():
    share = Fraction(2, 3)
    with pytest.raises(sw.TraceError, match="between int and Fraction"):
        strict.jit(lambda n: n * share)(9)


@pytest.mark.parametrize("dtype", ["?", "i2", "f2", "f4", "f8", "c16"])
@pytest.mark.parametrize("k", [2, -1, 3, 0.5, 2.0])
def test_a_power_by_an_argument_takes_numpys_shortcuts(dtype, k):
    def f(x, k):
        return x**k, x[0] ** k, x[2] ** k

    x = (EDGES if dtype[0] == "f" else np.arange(1, 9)).astype(dtype)
    compiled = strict.jit(f)
    check(f, x, k, compiled=compiled, ulps=4, raises=None)
    if dtype[0] == "f" and k in (2, 0.5):
        check(lambda x, k: x**k, x, k if k == 0.5 else 2)
    assert not compiled._router.splits


def test_what_is_exact_stays_compiled(agrees):
    agrees(lambda a, b: (a / b, b / 7), (2**53, -(2**53)), (5, 3))
    agrees(lambda a: (a / 2**64, a / -8), (2**63 - 1,))
    agrees(lambda x: x[x > 5].mean() + x[x > 5].var(ddof=1), (MATRIX,), ulps=4)
    agrees(lambda x: np.multiply(*np.broadcast_arrays(x[0], x)), (MATRIX,))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_stretched_array_can_be_written_with_a_warning():
    def stretch(x):
        return np.broadcast_arrays(x[0], x)[0]

    def write(x, stretch=stretch):
        stretch(x)[2, 1] = -1

    for function in (sw.jit(write), lambda x: write(x, sw.jit(stretch))):
        with pytest.warns(DeprecationWarning):
            function(x := MATRIX.copy())
        assert x[0, 1] == -1


def store_pixel(image, red):
    image[0] = (red + 100, 0, 0)


def store_all(a, numbers):
    a[:] = numbers


def store_flat(a, index):
    a.flat[index] = 7


def test_the_writes_before_a_bad_index_or_number_are_numpys(agrees):
    pixels, row = np.ones((1, 3), np.uint8), np.zeros(40, np.uint8)
    agrees(store_pixel, (pixels, 20), (pixels, 200), raises=None)
    agrees(lambda a, k: store_all(a[0], [7, int(k[0]), 7]), (pixels, np.array([256])), raises=True)
    agrees(store_all, (row, [255] * 40), (row, [1] * 39 + [256]), raises=None)
    for store in (store_flat, lambda a, index: np.put(a, index, 7)):
        agrees(store, (MATRIX, np.array([0, 12, 1])), raises=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: store_all(a, [a[1], a[0], a[1]]),
        lambda a: np.concatenate([a[2:], a[:2]], out=a),
        lambda a: a.flat.__setitem__([1, 2, 3], a[0, :3]),
        lambda a: np.place(a[0], a[0] > 0, a[0, :3]),
        lambda a: np.putmask(a[0], a[0] > -1, a[0, ::-1]),
        lambda a: np.fill_diagonal(a, a[::-1, 0]),
        lambda a: np.put_along_axis(a.T, np.array([1, 2]), 99, None),
        lambda a: np.put_along_axis(a, np.array([1, 2, 3]), [98, 99], None),
    ],
)
def test_writes_whose_order_shows(function):
    same_as_numpy(function, MATRIX)


def test_stacked_products_follow_the_order_of_their_stacks(agrees):
    stacks = np.arange(120.0).reshape(3, 2, 4, 5).transpose(1, 0, 2, 3)
    agrees(lambda a: (a @ a.mT, a @ a[0, 0, 0], np.vecdot(a, a)), (stacks,))


def read_after_write(a, k):
    flat = a[:, : k[0]].ravel()
    a[0, 0] = -1
    return flat * 1


def write_through(a, k):
    a[:, : k[0]].reshape(-1)[0] = -1


def test_a_reshape_that_is_a_view_for_some_sizes(agrees):
    for function in (read_after_write, write_through):
        agrees(function, (MATRIX, np.array([2])))
        agrees(function, (MATRIX, np.array([4])), exits=True)
    agrees(lambda a, k: a[:, : k[0]].ravel() * 2, *[(MATRIX, np.array([k])) for k in (1, 2, 4)])


def test_a_returned_reshape_is_a_view_for_the_sizes_where_numpys_is():
    compiled = strict.jit(lambda a, k: a[:, : k[0]].ravel())
    for width in (3, 4):
        assert np.shares_memory(compiled(MATRIX, np.array([width])), MATRIX) == (width == 4)


def test_a_call_on_constants_warns_each_time():
    compiled = sw.jit(lambda x: np.exp(x) * np.mean([]))
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="Mean of empty"), np.errstate(invalid="ignore"):
            compiled(np.ones(1000))


def store_built_list(a, x):
    a[:] = [int(v) * 100 for v in x]


def test_a_built_list_must_fit_the_array():
    check(store_built_list, np.zeros(40, np.uint8), np.arange(40) % 3)
    check(store_built_list, np.zeros(40, np.uint8), np.arange(40), raises=True)


def test_ufunc_at_takes_a_tuple_as_one_index():
    check(lambda a, i: np.add.at(a, (i[0], i[1]), 1.0), MATRIX, np.array([2, 1]))


def test_an_ellipsis_as_out_gives_an_array():
    check(lambda x: np.add(x[0], x[1], out=...), np.arange(3.0))


@pytest.mark.parametrize("fail", [lambda x: x + x[1:], lambda x: x + None, lambda x: x.missing])
def test_a_handler_sees_numpys_own_error(fail):
    def f(x):
        try:
            return fail(x)
        except Exception as error:
            return repr(error)

    assert sw.jit(f)(EDGES) == f(EDGES)


@pytest.mark.filterwarnings("error")
def test_reading_a_stretched_argument_does_not_warn():
    stretched, _ = np.broadcast_arrays(np.ones(3), np.ones((2, 1)))
    np.testing.assert_array_equal(sw.jit(lambda x: x * 2)(stretched), stretched * 2, strict=True)


def test_a_sample_of_numpys_own_tests():
    suites = [name for name in natives.SUITES if name.endswith(("twodim_base", "ufunclike"))]
    verdict = natives.differences(suites, share=0.5)
    assert verdict.failures == {}
    assert verdict.compiles > 30
