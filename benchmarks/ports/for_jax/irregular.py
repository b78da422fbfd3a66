import jax.numpy as jnp
from jax import ops


def sparse_product(starts, columns, values, x):
    count = len(starts) - 1
    rows = jnp.repeat(jnp.arange(count), jnp.diff(starts), total_repeat_length=len(values))
    return ops.segment_sum(values * x[columns], rows, count, indices_are_sorted=True)


def deposit_charge(position, charge):
    cell = position.astype(jnp.int64)
    share = position - cell
    return jnp.zeros(4096).at[cell].add(charge * (1 - share)).at[cell + 1].add(charge * share)


def replace_outliers(samples):
    wild = jnp.abs(samples) > 1.5
    return jnp.where(wild, samples.mean(where=~wild), samples)


def equalize_histogram(image):
    counts = jnp.bincount(image.ravel(), length=256)
    return (255 * counts.cumsum() // image.size).astype(jnp.uint8)[image]
