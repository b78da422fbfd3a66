import numpy as np
import pytest
from support import strict

import stridewise as sw

X = np.arange(24.0).reshape(4, 6)


def test_results_views_and_writes_are_numpys():
    def function(x, y):
        x[::2] += y[::-1][0]
        return x.T[1], np.asfortranarray(x) * 2, x.sum(), int(y.argmax())

    compiled = strict.jit(function, backend="xla")
    for shape in [(4, 6), (3, 2), (5, 9)]:
        ours, theirs = (np.arange(np.prod(shape) * 1.0).reshape(shape)[::-1] for _ in range(2))
        got, expected = compiled(ours, ours * 3), function(theirs, theirs * 3)
        np.testing.assert_equal((got, ours), (expected, theirs))
        assert list(map(type, got)) == list(map(type, expected))
        assert np.shares_memory(got[0], ours) and got[1].flags.f_contiguous
    assert compiled.cache_info().compiles == 2


def test_an_integer_may_be_an_index_a_stride_or_a_size():
    def function(x, i, n):
        return x[i] + 1, x[:n, ::n] * 2

    compiled = strict.jit(function, backend="xla")
    for i, n in [(0, 1), (-1, 3), (2, 9)]:
        np.testing.assert_equal(compiled(X, i, n), function(X, i, n))


def test_an_error_in_a_loop_comes_after_the_earlier_writes():
    def function(x, order):
        for i in range(len(order)):
            if order[i] != 1:
                x[order[i]] = -i

    compiled, x = strict.jit(function, backend="xla", dynamic=True), np.ones(4)
    compiled(x, np.array([1, 3, 0]))
    assert x.tolist() == [-2, 1, 1, -1]
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        compiled(x, np.array([2, 4, 3]))
    assert x.tolist() == [-2, 1, 0, -1]


def test_a_size_that_depends_on_the_data_is_refused_before_any_write():
    def function(x):
        x += 1
        return x[x > 3]

    x = X.copy()
    with pytest.raises(sw.TraceError, match=r"test_xla.py:\d+: .*depends on the data"):
        strict.jit(function, backend="xla")(x)
    np.testing.assert_array_equal(x, X)
