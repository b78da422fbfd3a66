"""`abs(z) < limit` is decided by squares, and agrees with the magnitude itself."""

import numpy as np
import pytest
from support import strict

from stridewise.ir.dialects import lmhlo


def comparisons(z, limit):
    return abs(z) < limit, limit <= abs(z), abs(z) > limit, abs(z) <= limit, abs(z)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_close_calls_and_extremes(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    edges = [0, info.smallest_subnormal, info.tiny, info.tiny**0.5, 2, info.max**0.5, info.max]
    parts = np.array([*edges, np.inf, np.nan, -3, -np.inf], dtype)
    pairs = np.stack(np.meshgrid(parts, parts), axis=-1).reshape(-1, 2)
    pairs = np.concatenate([pairs, rng.normal(size=(40, 2)).astype(dtype)])
    z = pairs.view(np.result_type(dtype, 1j)).ravel()
    compiled = strict.jit(comparisons)
    with np.errstate(all="ignore"):
        lengths = abs(z)
        for limit in (lengths, *(np.nextafter(lengths, dtype(x)) for x in (0, np.inf)), *parts):
            limit = np.full(z.shape, limit, dtype)
            *found, own = compiled(z, limit)
            expected = own < limit, limit <= own, own > limit, own <= limit
            np.testing.assert_array_equal(found, expected)
    assert compiled.lower(z, lengths)._at("lhlo").find(lmhlo.CompareMagnitude)
