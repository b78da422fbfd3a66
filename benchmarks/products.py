"""Matrix products of many shapes, against the BLAS that NumPy calls."""

import numpy as np
from timing import Call, check, interleaved

import stridewise as sw

# The shapes of `a` and `b` as they lie in memory, and the product to take.
SHAPES = {
    "square, 24": ((24, 24), (24, 24), "a @ b"),
    "square, 128": ((128, 128), (128, 128), "a @ b"),
    "square, 512": ((512, 512), (512, 512), "a @ b"),
    "square, 1200": ((1200, 1200), (1200, 1200), "a @ b"),
    "left transposed, 700": ((700, 700), (700, 700), "a.T @ b"),
    "right transposed, 700": ((700, 700), (700, 700), "a @ b.T"),
    "tall": ((20_000, 64), (64, 64), "a @ b"),
    "few columns": ((1500, 1500), (1500, 8), "a @ b"),
    "few rows": ((8, 1500), (1500, 1500), "a @ b"),
    "shallow": ((1000, 20), (20, 1000), "a @ b"),
    "deep": ((32, 50_000), (50_000, 32), "a @ b"),
    "deep, transposed": ((50_000, 32), (50_000, 32), "a.T @ b"),
    "batched": ((500, 24, 24), (500, 24, 24), "a @ b"),
    "matrix by vector": ((3000, 3000), (3000,), "a @ b"),
    "vector by matrix": ((3000,), (3000, 3000), "a @ b"),
}
PRODUCTS = {
    "a @ b": lambda a, b: a @ b,
    "a.T @ b": lambda a, b: a.T @ b,
    "a @ b.T": lambda a, b: a @ b.T,
}
DTYPES = ("float32", "float64")


def speedups():
    """For each shape and dtype, NumPy's time over ours."""
    return {name: {dtype: _speedup(name, dtype) for dtype in DTYPES} for name in SHAPES}


def _speedup(name, dtype):
    """Each turn follows a pause, in which the threads of BLAS stop spinning."""
    *shapes, form = SHAPES[name]
    rng, product = np.random.default_rng(0), PRODUCTS[form]
    arguments = tuple(rng.random(shape, dtype) for shape in shapes)
    plain, compiled = Call(product, arguments), Call(sw.jit(product, fallback=False), arguments)
    check(compiled, plain, name)
    theirs, ours = interleaved({"numpy": plain.turn, "stridewise": compiled.turn}).values()
    return theirs.median / ours.median
