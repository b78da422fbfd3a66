"""Distances between accesses, through whatever views they are made."""

import itertools

import numpy as np
import pytest
from support import strict

from stridewise.ir.dialects import lmhlo, scf
from stridewise.ir.sizes import Symbol, substitute_all
from stridewise.lowering.analysis import dependence
from stridewise.lowering.analysis.dependence import Access, distances, kernel_accesses
from stridewise.lowering.analysis.indexing import loop_nest

I, J = Symbol("i", 0, 9), Symbol("j", 0, 9)  # noqa: E741


def element(*offsets):
    return Access(offsets, (1,) * len(offsets), (1,) * len(offsets), True)


@pytest.mark.parametrize(
    ("source", "sink", "expected"),
    [
        ((I, J), (I - 1, J + 2), (1, -2)),
        ((2 * I, J), (2 * I + 1, J), None),
        ((9 - I, 0), (8 - I, 0), (-1, None)),
        ((I, I), (I, I + 1), None),
        ((I, J), (J, I), (None, None)),
        ((I + J, 0), (I + J, 1), None),
        ((I, J), (I, J + 10 + I), None),
        ((I, I + J), (I, I), (0, None)),
    ],
)
def test_distances_agree_with_enumeration(source, sink, expected):
    assert distances(element(*source), element(*sink), [I, J]) == expected
    points = list(itertools.product(range(4), repeat=2))
    for early, late in itertools.product(points, points):
        one = substitute_all(source, dict(zip((I, J), early, strict=True)))
        if one == substitute_all(sink, dict(zip((I, J), late, strict=True))):
            assert all(d in (None, b - a) for d, a, b in zip(expected, early, late, strict=True))


def test_accesses_are_followed_through_views_in_and_around_a_loop():
    def sweep(a):
        inner = a[1:, ::-1].T
        for k in range(1, 7):
            inner[k, :4] = 2 * inner[k - 1, 1:5]

    function = strict.jit(sweep).lower(np.ones((6, 8)))._at("lhlo")
    (loop,), (kernel,) = function.find(scf.For), function.find(lmhlo.Fusion)
    index = loop_nest(kernel.outputs[0].shape)
    write, read = kernel_accesses(kernel, index)
    assert write.array is read.array is function.body.arguments[0]
    assert dependence.offsets_between(write, read) == (1, 1)
    assert distances(write, read, [loop.index, *index]) == (1, -1)
