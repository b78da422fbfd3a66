"""Comparing a library's functions with their native forms, which must make no host call."""

import numpy as np
import pytest

from stridewise.ir.dialects import mhlo
from stridewise.ir.text import parse, to_text

from . import strict
from .compare import check

DTYPES = ["f8", "f4", "i8", "c16", "u1", "?", "f2", "c8"]


def cases(*functions):
    return pytest.mark.parametrize("f", functions, ids=lambda f: f"L{f.__code__.co_firstlineno}")


def data(shape, dtype="f8"):
    """Square matrices are positive definite."""
    values = np.random.default_rng(0).uniform(0, 4, shape)
    if len(shape) > 1 and shape[-1] == shape[-2]:
        values = values + values.mT + 40 * np.eye(shape[-1])
    return values.astype(dtype)


def variants(shapes):
    """Each dtype; then each shape in each layout, with NaNs, and with a short or empty axis."""
    yield from (data(shapes[0], dtype) for dtype in DTYPES[1:])
    for shape in shapes:
        yield data(shape)
        yield np.where(data(shape, "i8") % 2, np.nan, data(shape, "f4"))
        if len(shape) > 1:
            yield np.asfortranarray(data(shape))
        for size, dtype in ((1, "f4"), (0, "i8"), (0, "f8")):
            yield data((size, *shape[1:]), dtype)
    yield from (data((size,) * len(shapes[0]), "i8") for size in (0, 1))
    yield data(shapes[0])[::-1]


def check_native(f, *args, backend="cpu", dynamic=None, **tolerances):
    """The function compiles whole, with no host call and no exit, and its text parses back."""
    compiled = strict.jit(f, backend=backend, dynamic=dynamic)
    check(f, *args, compiled=compiled, **tolerances)
    assert not compiled._router.splits
    stages = compiled.lower(*args)
    assert not stages._mhlo.find(mhlo.CustomCall)
    assert to_text(parse(text := stages.text("mhlo"))) == text
    return compiled


def sweep(f, *shapes, **tolerances):
    """The first shape must be native, also for symbolic sizes. Any other may be left to Python."""
    compiled = check_native(f, data(shapes[0]), backend="reference", dynamic=True, **tolerances)
    check(f, data([size + 1 for size in shapes[0]]), compiled=compiled, **tolerances)
    for x in variants(shapes):
        try:
            check(f, x, backend="reference", raises=None, exits=None, **tolerances)
        except AssertionError as error:
            error.add_note(f"for {x.dtype}{x.shape} with strides {x.strides}")
            raise
