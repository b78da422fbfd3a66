import jax.numpy as jnp
from jax import lax


def convolution(images, kernels):
    layout = ("NHWC", "HWIO", "NHWC")
    out = lax.conv_general_dilated(images, kernels, (1, 1), "VALID", dimension_numbers=layout)
    return jnp.maximum(out, 0)
