import jax.numpy as jnp


def adam_step(weights, gradient, mean, square):
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * square + 0.001 * gradient**2
    return weights - 0.01 * mean / (jnp.sqrt(square) + 1e-8), mean, square
