"""Loops of products run in strips that share one product, unless they change its operands."""

import numpy as np
import pytest
from support import counting, strict
from support.compare import check

from stridewise.ir.dialects import mhlo, scf
from stridewise.lowering.optimize import product_loops

RNG = np.random.default_rng(0)


def small_integers(*shape):
    """Their sums are exact in any order."""
    return RNG.integers(-2, 3, shape).astype(float)


def covariance(a, c):
    for i in range(len(c)):
        c[i:, i] = c[i, i:] = a[:, i] @ a[:, i:] / 4


def lower_triangle_of_dots(a, c):
    for i in range(len(c)):
        for j in range(i + 1):
            c[i, j] = np.dot(a[i], a[j])


def triangular_product(a, c):
    for i in range(len(c)):
        c[i] += a[i + 1 :, i] @ c[i + 1 :]


def recurrent_layer(a, c):
    for i in range(1, len(c)):
        c[i] = np.sign(c[i] @ a + c[i - 1])


def elimination(a, c):
    for i in range(len(c)):
        c[i, i:] = np.sign(c[i, i:] - c[i, :i] @ c[:i, i:])


def substitution(a, c):
    for i in range(len(c) - 1, -1, -1):
        c[0, i] = np.sign(c[0, i] - a[i + 1 :, i] @ c[0, i + 1 :])


def changes_the_operand_that_stays(a, c):
    for i in range(len(c)):
        c[i] = np.sign(a[i] @ c)


def changes_the_next_row(a, c):
    for i in range(len(c) - 1):
        c[i + 1] = np.sign(c[i] @ a)


def changes_its_own_row_first(a, c):
    for i in range(1, len(c)):
        c[i, 3] = c[i - 1, 0]
        c[i] = np.sign(c[i] @ a)


def strips_of(stages):
    return [loop for loop in stages._at("simplified").find(scf.For) if loop.index.name == "strip"]


@pytest.mark.parametrize(
    ("function", "dynamic"),
    [
        *((each, True) for each in (covariance, triangular_product, substitution)),
        *((each, False) for each in (lower_triangle_of_dots, recurrent_layer, elimination)),
    ],
)
def test_a_loop_of_products_runs_in_strips(function, dynamic, monkeypatch):
    monkeypatch.setattr(product_loops, "STRIP_WORK", 0)
    assert strips_of(counting.lowered(function, *small_integers(2, 131, 131), dynamic=dynamic))


@pytest.mark.parametrize(
    "function", [changes_the_operand_that_stays, changes_the_next_row, changes_its_own_row_first]
)
def test_a_product_waits_for_what_it_reads(function):
    stages = counting.lowered(function, *small_integers(2, 131, 131))
    assert not stages._at("simplified").find(mhlo.DotGeneral)


def test_an_infinity_outside_the_triangle_is_not_multiplied():
    a, c = small_integers(2, 131, 131)
    a[np.triu_indices(131)] = np.inf
    assert strips_of(counting.lowered(triangular_product, a, c))


def test_rows_beyond_a_failing_iteration_are_not_read():
    def too_many_rows(a, c, count):
        for i in range(count):
            c[i] = a[i] @ a

    counting.check(too_many_rows, *small_integers(2, 131, 131), 500, raises=True)


def test_windows_times_weights_are_one_product():
    def convolution(images, weights):
        out = np.empty((4, 18, 18, 16))
        for i in range(18):
            for j in range(18):
                window = images[:, i : i + 3, j : j + 3, :, None]
                out[:, i, j] = np.sum(window * weights, axis=(1, 2, 3))
        return out

    stages = counting.lowered(
        convolution, small_integers(4, 20, 20, 8), small_integers(3, 3, 8, 16)
    )
    (product,) = stages._at("simplified").find(mhlo.DotGeneral)
    assert np.prod(product.result.shape) == 4 * 18 * 18 * 16


@pytest.mark.parametrize(("shape", "is_tiled"), [((2, 70, 60), True), ((100, 15, 17), False)])
def test_a_broadcast_sum_is_a_product_if_its_matrices_are_large(shape, is_tiled):
    def pairs(a):
        return (a[:, :, None] * a[:, None]).sum(axis=-1)

    stages = counting.lowered(pairs, small_integers(*shape))
    assert bool(stages._at("simplified").find(mhlo.DotGeneral)) == is_tiled


def test_symbolic_dots_along_rows_take_strips_only_if_they_are_long():
    def dots(a, x, y):
        for i in range(len(y)):
            y[i] = y[i - 1] + a[i] @ x

    compiled = strict.jit(dots, dynamic=True)
    for depth in (40, 0, 191, 192, 300):
        arrays = small_integers(70, depth), small_integers(depth), small_integers(70)
        check(dots, *arrays, compiled=compiled)
    assert compiled.cache_info().compiles == 1
    choices = compiled.lower(*arrays)._at("simplified").find(scf.If)
    assert any(
        all(any(isinstance(x, scf.For) for x in b.ops) for b in op.branches) for op in choices
    )
