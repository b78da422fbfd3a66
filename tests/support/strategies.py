"""Hypothesis strategies for shapes, dtypes, memory layouts and arrays with special values."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(f"f{size}") for size in (2, 4, 8)]
COMPLEX = [np.dtype("c8"), np.dtype("c16")]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS, *COMPLEX]
LAYOUTS = ["C", "F", "permuted", "stepped", "reversed", "padded"]


def dtypes(kinds="biufc"):
    return st.sampled_from([dtype for dtype in DTYPES if dtype.kind in kinds])


def shapes(min_rank=0, max_rank=3, min_size=0, max_size=5):
    sizes = st.sampled_from([*range(max_size, min_size - 1, -1)])
    return st.lists(sizes, min_size=min_rank, max_size=max_rank).map(tuple)


def broadcast_groups(count, max_rank=3, max_size=5):
    """Tuples of shapes that broadcast together."""
    groups = hnp.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=max_rank, min_side=0, max_side=max_size
    )
    return groups.map(lambda group: group.input_shapes)


def special_values(dtype):
    """The values of a dtype at which arithmetic most often goes wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 12, info.bits, 100, -1, -2, -7, info.min, info.max, info.max - 1]
        return np.array([value for value in values if value >= info.min], dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = [0.0, 0.5, -1.5, 3.0]
        odd = [complex(np.nan, 1), complex(1, np.nan), complex(np.inf, 1), complex(-2, -np.inf)]
        return np.array([complex(re, im) for re in parts for im in parts] + odd, dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 2, 2.5, 7, 100, info.max, np.inf]
    return np.array([*sizes, *(-np.array(sizes, float)), np.nan], dtype)


def sample(shape, dtype=np.float64, seed=0, special=False):
    """Small random values, with a share of special ones if asked."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind in "biu":
        values = rng.integers(-9 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 10, shape)
    else:
        values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)
    values = np.array(values, dtype)
    if special:
        values = np.where(rng.random(shape) < 0.2, rng.choice(special_values(dtype), shape), values)
    return values


def laid_out(array, layout):
    """A writable copy of an array, in one of `LAYOUTS`."""
    if not array.ndim or layout in ("C", "F"):
        return array.copy("F" if layout == "F" else "C")
    if layout == "permuted":
        return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)
    key = {"stepped": np.s_[::2], "reversed": np.s_[::-1], "padded": np.s_[1:-1]}[layout]
    sizes = [{"stepped": 2 * n, "reversed": n, "padded": n + 2}[layout] for n in array.shape]
    view = np.zeros(sizes, array.dtype)[(key,) * array.ndim]
    view[...] = array
    return view


@st.composite
def arrays(draw, shape=None, dtype=None, special=False, zero_strides=False):
    """Arrays in any layout. `shape` and `dtype` are values or strategies."""
    shape, dtype = shapes() if shape is None else shape, dtypes() if dtype is None else dtype
    shape, dtype = (draw(x) if isinstance(x, st.SearchStrategy) else x for x in (shape, dtype))
    values = sample(shape, dtype, draw(st.integers(0, 99)), special)
    layout = draw(st.sampled_from(LAYOUTS + ["broadcast"] * (zero_strides and bool(shape))))
    return np.broadcast_to(values[:1], shape) if layout == "broadcast" else laid_out(values, layout)
