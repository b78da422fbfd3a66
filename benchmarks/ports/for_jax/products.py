import jax.numpy as jnp
from jax import lax


def propagate_covariance(transition, noise, steps):
    return lax.fori_loop(0, steps, lambda _, c: transition @ c @ transition.T + noise, noise)


def covariance_by_columns(samples):
    centered = samples - samples.mean(axis=0)
    return centered.T @ centered / (len(samples) - 1)


def symmetric_update(c, a):
    return jnp.where(jnp.tri(len(c), dtype=bool), 1.2 * c + 1.5 * a @ a.T, c)


def low_rank_step(x, down, up):
    return 0.01 * x @ down @ up + 0.9 * x
