"""Draws strided arrays, and compares `sw.hlo` on both back ends with `jax.lax`."""

import jax
import ml_dtypes
import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from support import strict

jax.config.update("jax_enable_x64", True)

REALS = [np.float64, np.float32, np.int32, ml_dtypes.bfloat16, np.float16, np.int8, np.uint16]
NUMBERS = [*REALS, np.complex64, np.complex128]
DTYPES = [*NUMBERS, np.bool_]
INDEX_DTYPES = [np.int64, np.int32, np.int8, np.uint8, np.uint32]
SIZES = st.sampled_from([3, 2, 4, 5, 1, 3, 19, 2, 4, 0])


def examples(count):
    """Runs a test on `Draws`."""

    def decorate(test):
        @settings(
            max_examples=count,
            derandomize=True,
            database=None,
            deadline=None,
            # Each step of shrinking would take three compiles.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.data())
        def run(data):
            test(Draws(data.draw))

        run.__name__ = test.__name__
        return run

    return decorate


class Draws:
    def __init__(self, draw):
        self.draw = draw

    def pick(self, options):
        return self.draw(st.sampled_from(options))

    def flag(self):
        return self.draw(st.booleans())

    def int(self, low, high):
        return self.draw(st.integers(low, high))

    def ints(self, low, high, count):
        return tuple(self.int(low, high) for _ in range(count))

    def shape(self, least_rank=0, most_rank=3):
        rank = self.pick([k for k in (2, 1, 3, 2, 1, 0) if least_rank <= k <= most_rank])
        return tuple(self.draw(SIZES) for _ in range(rank))

    def permutation(self, items):
        return tuple(self.draw(st.permutations(list(items))))

    def subset(self, items):
        return tuple(item for item in items if self.flag())

    def array(self, shape, dtype=None, low=-3, high=3):
        """Small whole numbers, whose sums are exact in any order, with any strides."""
        dtype = np.dtype(dtype or self.pick(DTYPES))
        generator = np.random.default_rng(self.int(0, 999))
        values = generator.integers(0 if dtype.kind in "ub" else low, high + 1, shape)
        if dtype.kind == "c":
            values = values + 1j * generator.integers(low, high + 1, shape)
        order = self.permutation(range(len(shape)))
        steps = [self.pick([1, 1, 2, -1]) for _ in shape]
        base = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
        view = base.transpose(np.argsort(order))[(*(slice(None, None, k) for k in steps), ...)]
        view[...] = np.asarray(values).astype(dtype)
        return view

    def agree(self, ours, theirs, *arrays):
        expected, dynamic = jax.jit(theirs)(*arrays), self.flag()
        for backend in ("cpu", "reference"):
            assert_same(strict.jit(ours, backend=backend, dynamic=dynamic)(*arrays), expected)


def assert_same(found, expected):
    for got, wanted in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype == ml_dtypes.bfloat16:
            got, wanted = got.astype(np.float32), wanted.astype(np.float32)
        np.testing.assert_array_equal(got, wanted)
