"""A loop that multiplies by one matrix is batched whole, by the rule of each of its ops."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo
from stridewise.lowering.pipeline import NAMED, passes_between, run_passes

RNG = np.random.default_rng(0)
W, TABLE = RNG.integers(-3, 4, (2, 5, 5)).astype(float)


@pytest.fixture(autouse=True)
def _small_matrices_and_chunks():
    with thresholds.lowering(["SMALLEST_SHARED_MATRIX", "CHUNK_ELEMENTS", "FEWEST_CHUNK_ITEMS"]):
        yield


def joined(y, k, i):
    return np.pad(np.concatenate([y[:2], TABLE[0], [y[4] * i]]), (1, 2), constant_values=7).cumsum()


def indexed(y, k, i):
    own = y.copy()
    own[k[0]] = TABLE[k[1], i % 5]
    np.add.at(own, k, y[k] + TABLE[k, 1] + y[np.array([4, 0, 0])])
    return own + TABLE[k[2]]


def ordered(y, k, i):
    return np.sort(y) + np.argsort(y, stable=True) + np.searchsorted(np.arange(9.0), y)


def multiplied(y, k, i):
    square = y[:, None] * TABLE
    return square @ square.T + TABLE @ square + square @ TABLE + np.linalg.inv(np.eye(5) * 2.0**i)


def recurrent(y, k, i):
    for t in range(3):
        y = np.maximum(y @ W, TABLE[t])
    return y


def loop_of(item):
    def run(xs, ks):
        first = item(xs[0], ks[0], 0)
        out = np.empty((len(xs), *first.shape))
        for i in range(len(xs)):
            out[i] = item(W @ xs[i], ks[i], i)
        return out

    return run


def is_batched(compiled, *args):
    stages = compiled.lower(*args)
    passes = passes_between("mhlo", "canonical") + NAMED["batch-routines"]
    products = run_passes(passes, stages._mhlo, stages._target).find(mhlo.DotGeneral)
    return any(len(op.result.shape) == 2 and op.result.shape != W.shape for op in products)


def batch(count):
    return RNG.integers(-3, 4, (count, 5)).astype(float), RNG.integers(-5, 5, (count, 3))


@pytest.mark.parametrize("item", [joined, indexed, ordered, multiplied, recurrent])
def test_batched_ops_give_what_the_loop_does(item):
    compiled = strict.jit(run := loop_of(item), dynamic=item in (indexed, recurrent))
    check(run, *batch(10), compiled=compiled, scale=1e-300)
    assert is_batched(compiled, *batch(10))


def test_the_first_bad_index_raises():
    xs, ks = batch(10)
    ks[4, 2], ks[5, 0] = 11, 12
    assert "11" in str(check(loop_of(indexed), xs, ks, raises=True))
