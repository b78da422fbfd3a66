"""Searches and counts of a stored mask, which go block by block."""

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import scf


def searches(mask):
    return mask.any(), mask.all(), mask.argmax(), mask.argmin(), np.count_nonzero(mask)


@pytest.mark.parametrize(
    ("shapes", "dynamic"), [([(9000,), (2048,), (1,)], True), ([(70, 130)], False)]
)
def test_first_flag_is_found_wherever_it_is(shapes, dynamic):
    compiled = strict.jit(searches, dynamic=dynamic)
    assert len(compiled.lower(np.ones(shapes[0], bool))._at("lhlo").find(scf.While)) == 4
    for shape in shapes:
        for position in (0, 2047, 2048, 5000, 8999, 9099, 10**6):
            mask = np.zeros(shape, bool)
            mask.flat[position::700] = True
            check(searches, mask, compiled=compiled)
            check(searches, ~mask, compiled=compiled)


def test_computed_mask_stays_fused():
    stages = strict.jit(lambda x: (x > 0).any()).lower(np.ones(9000))
    assert not stages._at("lhlo").find(scf.While)
