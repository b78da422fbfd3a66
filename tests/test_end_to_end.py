import numpy as np
import pytest

import stridewise as sw


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_softmax_of_changing_sizes_compiles_twice(backend):
    compiled = sw.jit(softmax, backend=backend)
    for shape in [(5, 70), (9, 33), (2, 1), (0, 4)]:
        x = np.random.default_rng(0).normal(size=shape)
        np.testing.assert_allclose(compiled(x), softmax(x), rtol=1e-14, strict=True)
    assert compiled.cache_info().compiles == 2
