"""Arrays to test with: their values, and the ways in which they can lie in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from ..ir.types import Array

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(f"f{size}") for size in (2, 4, 8)]
COMPLEX: list[np.dtype[Any]] = [np.dtype("c8"), np.dtype("c16")]
DTYPES: list[np.dtype[Any]] = [np.dtype(bool), *INTEGERS, *FLOATS, *COMPLEX]


def awkward_values(dtype: Any) -> Array:
    """The values of a dtype at which arithmetic most often goes wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        ints = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 12, ints.bits, 100, -1, -2, -7, ints.min, ints.max, ints.max - 1]
        return np.array([value for value in values if value >= ints.min], dtype)
    if dtype.kind == "c":
        parts = [0.0, 0.5, -1.5, 3.0]
        odd = [complex(np.nan, 1), complex(1, np.nan), complex(np.inf, 1), complex(-2, -np.inf)]
        return np.array([complex(re, im) for re in parts for im in parts] + odd, dtype)
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 2, 2.5, 7, 100, info.max, np.inf]
    return np.array([*sizes, *(-np.array(sizes, float)), np.nan], dtype)


def sample(
    shape: int | tuple[int, ...], dtype: DTypeLike = float, seed: int = 0, special: bool = False
) -> Array:
    """Small random values, with a share of awkward ones if asked."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    values: Array
    if dtype.kind in "biu":
        values = rng.integers(-9 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 10, shape)
    else:
        values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)
    values = np.array(values, dtype)
    if special:
        values = np.where(rng.random(shape) < 0.2, rng.choice(awkward_values(dtype), shape), values)
    return values


def _filled(view: Array, values: Array) -> Array:
    view[...] = values
    return view


def _part_of_larger(key: slice, size: Callable[[int], int]) -> Callable[[Array], Array]:
    def lay_out(x: Array) -> Array:
        part: Any = (*[key] * x.ndim, ...)
        return _filled(np.zeros([*map(size, x.shape)], x.dtype)[part], x)

    return lay_out


def _unaligned(x: Array) -> Array:
    return _filled(np.ndarray(x.shape, x.dtype, np.zeros(x.nbytes + 1, np.uint8), offset=1), x)


def _read_only(x: Array) -> Array:
    return as_strided(x.copy(), writeable=False)


# From the plainest on, which is the order that shrinking goes by.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "C": lambda x: x.copy("C"),
    "F": lambda x: x.copy("F"),
    "permuted": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0) if x.ndim else x.copy(),
    "stepped": _part_of_larger(np.s_[::2], lambda n: 2 * n),
    "reversed": _part_of_larger(np.s_[::-1], lambda n: n),
    "padded": _part_of_larger(np.s_[1:-1], lambda n: n + 2),
    "read-only": _read_only,
    "broadcast": lambda x: np.broadcast_to((x[:1] if x.ndim else x).copy(), x.shape),
    "overlapping": lambda x: as_strided(x.copy(), strides=(x.itemsize,) * x.ndim, writeable=False),
    "unaligned": _unaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


def laid_out(array: Array, layout: str) -> Array:
    """A copy in one of the `LAYOUTS`. Where its elements share memory, some values repeat."""
    return LAYOUTS[layout](array)
