"""How many kernels and buffers a function takes, which guards speed without a clock."""

import tracemalloc

import numpy as np
import pytest
from support import counting, strict

from stridewise.ir.dialects import lmhlo, scf, vector

MATRIX = np.random.default_rng(0).random((300, 400))


def lowered(function, *arguments, **options):
    return counting.lowered(function, *arguments, ulps=64, scale=1.0, **options)


def counts(function, *arguments, **options):
    """Kernels, and heap buffers outside them."""
    found = counting.count(function, *arguments, ulps=64, scale=1.0, **options)
    return found.kernels, found.allocations


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


def smooth(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def distances(x):
    return np.sqrt(((x[:, None, :3] - x[None, :, :3]) ** 2).sum(axis=-1))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function", [softmax, layer_norm, smooth, distances, lambda x: np.sin(x.T) ** 2 + x.T[::-1]]
)
def test_fused_expression_is_one_kernel_that_allocates_its_result(function, dynamic):
    assert counts(function, MATRIX, dynamic=dynamic) == (1, 1)


def test_result_is_all_that_a_call_keeps():
    compiled = strict.jit(softmax)
    compiled(MATRIX)
    tracemalloc.start()
    result = compiled(MATRIX)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.flags.owndata
    assert result.nbytes <= peak < 1.1 * result.nbytes


def test_chained_stencils_are_stored_rather_than_recomputed():
    assert counts(lambda u: smooth(smooth(smooth(u))), MATRIX) == (3, 3)


def test_softmax_computes_each_exponential_once():
    assert len(lowered(softmax, MATRIX)._at("fused").find(lmhlo.RowCache)) == 1


def test_update_at_the_same_index_needs_no_temporary():
    def update(a):
        a[1:] *= np.sqrt(a[1:]) + 1

    assert counts(update, MATRIX) == (1, 0)


def test_update_from_other_rows_needs_no_temporary():
    def update(a):
        a[1:] -= a[0]

    assert counts(update, MATRIX) == (1, 0)


def test_update_from_reversed_elements_goes_through_a_temporary():
    def update(a):
        a += a[::-1]

    assert counts(update, MATRIX) == (2, 1)


def test_elements_are_loads_and_stores():
    def swap(a):
        a[0, 0], a[1, 1] = a[1, 1] + 1, a[0, 0]

    assert counts(swap, MATRIX) == (0, 0)


def test_large_kernels_use_vectors_and_threads_and_small_ones_only_vectors():
    large, small = (lowered(lambda x: x * x + 1, x)._at("loops") for x in (MATRIX, MATRIX[0]))
    assert large.find(vector.Load)
    assert small.find(vector.Load)
    assert len(large.find(scf.Parallel)) == 1
    assert not small.find(scf.Parallel)


def test_contiguous_loops_merge():
    loops = lowered(lambda x: x + 1, np.zeros((16, 8, 3)))._at("loops").find(scf.For)
    assert [loop.upper for loop in loops] == [16 * 8 * 3]


@pytest.mark.parametrize("dynamic", [False, True])
def test_column_reductions_read_the_array_once_each(dynamic):
    wide = np.random.default_rng(1).random((70, 2200))
    loops = lowered(lambda x: x.std(axis=0) + x.argmax(axis=0), wide, dynamic=dynamic)._at("loops")

    def depth(block):
        inner = (
            depth(region) + isinstance(op, scf.For) for op in block.ops for region in op.regions
        )
        return max(inner, default=0)

    # Tiles, blocks of rows, vectors of columns and rows. The mean is not nested in the variance.
    assert depth(loops.body) == 4


def test_counts_follow_the_loops_around_a_kernel():
    def decay(a):
        for _ in range(50):
            a *= 0.5

    found = counting.count(decay, MATRIX)
    assert (found.kernels, found.launches, found.bytes_moved) == (1, 50, 50 * 2 * MATRIX.nbytes)


def test_temporaries_count_towards_the_peak():
    found = counting.count(lambda u: np.cumsum(u, axis=1).T.copy(), MATRIX)
    assert found.peak_bytes == 2 * MATRIX.nbytes
