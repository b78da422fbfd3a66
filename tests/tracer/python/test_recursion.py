"""A function that calls itself to a depth in the data is compiled as a loop."""

import sys

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def flood(wet, i, j):
    if not (0 <= i < wet.shape[0] and 0 <= j < wet.shape[1]) or wet[i, j]:
        return 0
    wet[i, j] = True
    size = 1
    for down, right in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        size += flood(wet, i + down, j + right)
    return size


def quicksort(x, low=0, high=-1):
    if high < 0 and low == 0:
        high = len(x) - 1 if high == -1 else 0
    if low >= high:
        return
    split = low
    for k in range(low, high):
        if x[k] < x[high]:
            x[k], x[split] = x[split], x[k]
            split += 1
    x[high], x[split] = x[split], x[high]
    if split > low + 1:
        quicksort(x, low, high=split - 1)
    quicksort(x, split + 1, high)


def queens(taken, row):
    if row == len(taken):
        return 1
    found = 0
    for column in range(len(taken)):
        for earlier in range(row):
            if abs(taken[earlier] - column) in (0, row - earlier):
                break
        else:
            taken[row] = column
            found += queens(taken, row + 1)
    return found


def area(a, b, tolerance):
    def part(a, b, whole, tolerance):
        middle = (a + b) / 2
        left, right = (middle - a) * (a**2 + middle**2) / 2, (b - middle) * (middle**2 + b**2) / 2
        if abs(left + right - whole) < tolerance:
            return left + right
        return part(a, middle, left, tolerance / 2) + part(middle, b, right, tolerance / 2)

    return part(a, b, 0.0, tolerance)


class Forest:
    def __init__(self, parents):
        self.parents, self.steps = parents, 0

    def root(self, node):
        self.steps += 1
        if self.parents[node] != node:
            self.parents[node] = self.root(self.parents[node])
        return self.parents[node]


def roots(parents):
    forest = Forest(parents)
    return forest.root(np.int64(40)), forest.steps


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (fibonacci, (15,)),
        (flood, (np.random.default_rng(1).random((12, 14)) < 0.2, 5, 5)),
        (quicksort, (np.random.default_rng(0).normal(size=200),)),
        (queens, (np.zeros(7, int), 0)),
        (area, (0.0, 2.0, 1e-5)),
        (roots, (np.maximum(np.arange(50) - 3, 0),)),
    ],
)
def test_recursion_is_a_loop(function, arguments):
    compiled = strict.jit(function)
    check(function, *arguments, compiled=compiled)
    assert compiled.lower(*arguments)._mhlo.find(mhlo.While)
    assert not compiled._router.splits


def test_endless_recursion_raises():
    def down(x, k):
        return 0 if x[0] == k else 1 + down(x, k + 1)

    assert strict.jit(down)(np.array([300]), 0) == 300
    with pytest.raises(RecursionError):
        strict.jit(down)(np.array([sys.getrecursionlimit() + 5]), 0)


def test_python_goes_on_with_the_stack_after_an_exit():
    def factorial(calls, n):
        calls[0] += 1
        return 1 if n < 2 else n * factorial(calls, n - 1)

    check(factorial, np.zeros(1), 30, exits=True)


def test_recursion_on_arrays_of_known_sizes_is_unrolled():
    def total(x):
        return x[0] if len(x) == 1 else total(x[:1]) + total(x[1:])

    check(total, np.arange(12.0))
