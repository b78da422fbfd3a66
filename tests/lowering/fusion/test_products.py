"""The kernels beside a product run within it, unless they would overwrite its operands."""

import numpy as np
import pytest
from support import counting

RNG = np.random.default_rng(0)


def small_integers(*shape):
    """Their sums are exact in any order."""
    return RNG.integers(-2, 3, shape).astype(float)


def layer(a, b, c):
    return np.maximum(a @ b + c[0], 0)


def scaled_and_added(a, b, c):
    c[:] = 2 * a @ b + 3 * c


def centered_moments(a, b, c):
    centered = a - a[0]
    return centered[:, :50].T @ centered


def product_is_kept(a, b, c):
    product = a @ b
    return product, product > c


def transposed_and_narrowed(a, b, c):
    return np.ascontiguousarray((a @ b).T, np.float32)


def overwrites_its_operand(a, b, c):
    c[:] = c @ b[:45] + 1


def reads_another_element(a, b, c):
    return (a @ b)[::-1] + c


# Kernels and allocations, for a product of one block of terms and then of several.
COUNTS = {
    layer: [(1, 1), (1, 1)],
    scaled_and_added: [(1, 0), (1, 1)],
    product_is_kept: [(1, 2), (1, 2)],
    transposed_and_narrowed: [(1, 1), (1, 2)],
    overwrites_its_operand: [(2, 1)],
    reads_another_element: [(2, 2)],
    centered_moments: [(2, 2)],
}


@pytest.mark.parametrize("function", COUNTS)
def test_neighbours_join_a_product(function):
    for depth, expected in zip((130, 601), COUNTS[function], strict=False):
        arguments = small_integers(131, depth), small_integers(depth, 45), small_integers(131, 45)
        counts = counting.count(function, *arguments, dynamic=depth > 600 and function is layer)
        assert (counts.kernels, counts.allocations) == expected


@pytest.mark.parametrize("rows", [3, 11])
def test_a_few_rows_read_the_other_operand_in_place(rows):
    arguments = small_integers(rows, 603), small_integers(603, 1101), small_integers(1, 1101)
    counts = counting.count(layer, *arguments)
    assert (counts.kernels, counts.peak_bytes) == (1, rows * 1101 * 8)
