import numpy as np
import pytest
from support import strict


def windowed(y, window):
    size = len(window)
    return np.array([y[i : i + size] * window for i in range(0, len(y) - size + 1, 4)])


def hanning_frames(y):
    return windowed(y, np.hanning(8))


@pytest.mark.parametrize(("function", "rest"), [(hanning_frames, ()), (windowed, (np.ones(8),))])
def test_frames_of_any_length_of_signal_stay_one_loop(function, rest):
    compiled = strict.jit(function, dynamic=True)
    for length in (100, 301, 8):
        y = np.arange(float(length))
        np.testing.assert_allclose(compiled(y, *rest), function(y, *rest), rtol=1e-14, strict=True)
    assert compiled.cache_info().compiles == 1
