import jax
import numpy as np
import pytest

import stridewise as sw


@pytest.mark.parametrize(
    ("layouts", "images", "kernel"),
    [
        (("NHWC", "HWIO", "NHWC"), (3, 48, 48, 16), (3, 3, 8, 6)),
        (("NCHW", "OIHW", "HWNC"), (3, 16, 48, 48), (6, 8, 3, 3)),
    ],
)
def test_large_images_are_convolved_one_at_a_time(layouts, images, kernel):
    def convolve(x, w):
        return jax.lax.conv_general_dilated(
            x, w, (1, 1), "SAME", dimension_numbers=layouts, feature_group_count=2
        )

    # Small integers keep every sum exact.
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-4, 5, shape).astype(np.float32) for shape in (images, kernel))
    np.testing.assert_array_equal(sw.from_jax(convolve)(x, w), convolve(x, w), strict=True)
