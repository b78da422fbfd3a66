"""In a loop, `solve`, `inv` and `det` of up to 4 x 4 are written out."""

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo


def each(stack, sides):
    solved, inverses, volumes = np.zeros(sides.shape), np.zeros(stack.shape), np.zeros(len(stack))
    for k, a in enumerate(stack):
        volumes[k] = np.linalg.det(a)
        solved[k], inverses[k] = np.linalg.solve(a, sides[k]), np.linalg.inv(a)
    return solved, inverses, volumes


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_error_is_within_what_the_condition_allows(order):
    rng, compiled = np.random.default_rng(order), strict.jit(each)
    stack, sides = rng.normal(size=(500, order, order)), rng.normal(size=(500, order))
    stack[:50] = [np.eye(order)[rng.permutation(order)] for _ in range(50)]
    bounds = 8 * np.finfo(float).eps * np.linalg.cond(stack)
    for ours, theirs in zip(compiled(stack, sides), each(stack, sides), strict=True):
        errors, sizes = (np.abs(x).reshape(500, -1).max(axis=1) for x in (ours - theirs, theirs))
        assert (errors <= bounds * sizes).all()
    assert compiled.lower(stack, sides)._mhlo.find(mhlo.Select) or order == 1


@pytest.mark.parametrize("corner", [4 + 1e-9, np.nan, np.inf, 4])
def test_lapack_has_the_matrices_that_are_nearly_singular_or_not_finite(corner):
    stack = np.tile([[1, 2], [2, corner]], (9, 1, 1))
    with np.errstate(all="ignore"):
        check(each, stack, np.ones((9, 2)), raises=corner == 4)
