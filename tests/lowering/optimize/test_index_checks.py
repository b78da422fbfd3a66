"""Arrays of indices are checked by the kernel that uses them, where no one can tell."""

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import lmhlo, mhlo
from stridewise.ir.text import parse, to_text

RNG = np.random.default_rng(0)
TABLE, INDICES = RNG.integers(0, 99, 50).astype(float), RNG.integers(-50, 50, 301)


def lookup(x, i):
    return 2 * x[i]


def looked_up_twice(x, i):
    return x[i[i] // 2].max()


def lookup_in_rows(x, i):
    return x.reshape(10, 5)[i // 5, i % 5]


def lookup_by_bytes(x, i):
    return x[np.minimum(abs(i + 1), 200).astype(np.uint8) // 2]


def deposit(x, i):
    total = np.zeros(50)
    np.add.at(total, i, 0.1 * i)
    return total


def by_rows(x, i):
    y = np.empty(7)
    for row in range(7):
        y[row] = x[i[43 * row : 43 * row + 43]].sum()
    return y


def between_writes(x, i):
    x += 1
    found = x[i]
    x += 1
    return found


def beside_a_write(x, i):
    found = x[i]
    i += found.astype(int)
    return found


def partly_used(x, i):
    return x[i][:100] + 1


def unused(x, i):
    x[i]
    return x + 1


def into_an_argument(x, i):
    np.add.at(x, i, 1.5)


def through_an_argument(x, i):
    i[:] = x[i]


def summed_after_a_write(x, i):
    found = x[i]
    x[0] = 7
    return found.sum()


FUSED = [lookup, looked_up_twice, lookup_in_rows, lookup_by_bytes]
FUSED += [deposit, by_rows, between_writes, beside_a_write]
APART = [partly_used, unused, into_an_argument, through_an_argument, summed_after_a_write]


def passes_over_indices(compiled, *arguments):
    stages = compiled.lower(*arguments)
    assert to_text(parse(text := stages.text("lhlo"))) == text
    return [op for op in stages._at("lhlo").find(mhlo.Reduce) if op.results[0].element.kind == "i"]


@pytest.mark.parametrize("function", FUSED + APART)
def test_bad_index_raises_and_leaves_the_arguments_as_numpy_does(function):
    compiled = strict.jit(function)
    check(function, TABLE, INDICES, compiled=compiled)
    assert bool(passes_over_indices(compiled, TABLE, INDICES)) == (function in APART)
    for position, bad in ((0, 5000), (150, -5100), (300, 2**62), (299, -(2**63))):
        indices = INDICES.copy()
        indices[position] = bad
        check(function, TABLE, indices, compiled=compiled, raises=True)


@pytest.mark.parametrize(("function", "dtype"), [(lookup, "i4"), (deposit, "i8")])
def test_idle_lanes_are_not_checked(function, dtype):
    def shifted(x, i):
        return function(x, i - 1000)

    compiled = strict.jit(shifted, dynamic=True)
    for length in (301, 258, 3, 0):
        check(shifted, TABLE, (INDICES[:length] + 1000).astype(dtype), compiled=compiled)
    assert compiled.lower(TABLE, INDICES.astype(dtype))._at("lhlo").find(lmhlo.CheckedIndex)
    check(shifted, TABLE, np.full(5, 1050, dtype), compiled=compiled, raises=True)


def test_task_of_a_thread_raises_too():
    indices, compiled = np.resize(INDICES, 300_000), strict.jit(lookup)
    assert "parallel" in compiled.lower(TABLE, indices).text("schedule")
    indices[-9] = 50
    assert "index 50 is out" in str(check(lookup, TABLE, indices, compiled=compiled, raises=True))
