"""Seeded random keys, which mix every kind of entry, on arrays of several layouts."""

import numpy as np
import pytest
from support.compare import check

SHAPE = (3, 4, 5, 2)


def random_key(rng):
    """A key with at least one array in it."""
    key, axis = [], 0
    while axis < len(SHAPE) and (not key or rng.random() < 0.8):
        size, width = SHAPE[axis], min(rng.integers(1, 3), len(SHAPE) - axis)
        mask = np.zeros(SHAPE[axis : axis + width], bool)
        mask.flat[rng.choice(mask.size, 2, replace=False)] = True
        entries = [
            (None, 0),
            (int(rng.integers(-size, size)), 1),
            (slice(None), 1),
            (slice(1, None, int(rng.choice([1, 2, -1]))), 1),
            (rng.integers(-size, size, 2), 1),
            (rng.integers(0, size, (3, 1)), 1),
            (mask, width),
        ]
        entry, taken = entries[rng.integers(len(entries))]
        key.append(entry)
        axis += taken
    if axis == len(SHAPE):
        key.insert(rng.integers(len(key) + 1), ...)
    return tuple(key) if any(isinstance(x, np.ndarray) for x in key) else random_key(rng)


def read_and_write(a, key):
    old = a[key]
    a[key] = old * 2 + 1
    return old


@pytest.mark.parametrize("seed", range(24))
def test_reading_and_writing(seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=SHAPE)
    layouts = [a, np.asfortranarray(a), np.repeat(a, 2, axis=1)[::-1, ::2]]
    check(read_and_write, layouts[seed % 3], random_key(rng), dynamic=bool(seed % 2))
