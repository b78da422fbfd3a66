"""A kernel with a short symbolic axis has a version for the expected size, and one for any."""

import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import lmhlo
from stridewise.ir.text import parse, to_text


def table(columns):
    return np.random.default_rng(columns).integers(-9, 9, (1000, columns)).astype(float)


def scale_rows(x):
    x[:, 1:] *= np.arange(len(x))[:, None]


@pytest.mark.parametrize(
    "function", [lambda x: (x * x).sum(1), lambda x: x[:, 2:].max(), scale_rows]
)
def test_both_versions_are_right(function):
    compiled = strict.jit(function, dynamic=True)
    for columns in (12, 13, 9, 40):
        check(function, table(columns), compiled=compiled)
    stages = compiled.lower(table(12))
    assert to_text(parse(text := stages.text("schedule"))) == text
    kernels = stages._at("schedule").find(lmhlo.Fusion)
    widths = [x.shape[1] for kernel in kernels for x in kernel.inputs if x.shape[1:]]
    assert {isinstance(size, int) for size in widths} == {True, False}


def test_axes_that_run_as_one_need_no_version():
    stages = strict.jit(lambda x: x * 2, dynamic=True).lower(table(12))
    assert len(stages._at("schedule").find(lmhlo.Fusion)) == 1
