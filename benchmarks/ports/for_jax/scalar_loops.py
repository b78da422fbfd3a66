import jax.numpy as jnp
from jax import lax, vmap


def edit_distance(a, b):
    index = jnp.arange(len(b) + 1)

    def next_row(above, letter):
        row = jnp.append(above[0] + 1, jnp.minimum(above[:-1] + (b != letter), above[1:] + 1))
        return lax.cummin(row - index) + index, None

    return lax.scan(next_row, index, a)[0][-1]


def knapsack(weights, values, capacity):
    room = jnp.arange(capacity + 1)

    def next_row(best, item):
        weight, value = item
        return jnp.where(weight <= room, jnp.maximum(best, best[room - weight] + value), best), None

    return lax.scan(next_row, jnp.zeros_like(room), (weights, values))[0]


def crc32(data):
    def step(crc, byte):
        crc ^= byte
        for _ in range(8):
            crc = jnp.where(crc & 1, (crc >> 1) ^ 0xEDB88320, crc >> 1)
        return crc, None

    return lax.scan(step, jnp.int64(0xFFFFFFFF), data)[0] ^ 0xFFFFFFFF


def gauss_seidel(u, sweeps):
    def cell(left, others):
        value = 0.25 * (others + left)
        return value, value

    def row(i, u):
        others = u[i - 1, 1:-1] + u[i + 1, 1:-1] + u[i, 2:]
        return u.at[i, 1:-1].set(lax.scan(cell, u[i, 0], others)[1])

    return lax.fori_loop(0, sweeps, lambda _, u: lax.fori_loop(1, len(u) - 1, row, u), u)


def julia_pixels(xs, ys, limit):
    def is_alive(state):
        x, y, count = state
        return (count < limit) & (x * x + y * y <= 4)

    def step(state):
        x, y, count = state
        return x * x - y * y - 0.4, 2 * x * y + 0.3, count + 1

    def pixel(x, y):
        return lax.while_loop(is_alive, step, (x, y, 0))[2]

    return vmap(vmap(pixel, (0, None)), (None, 0))(xs, ys)


def rna_folding(bases):
    n, index = len(bases), jnp.arange(len(bases))

    def row(step, pairs):
        i = n - 2 - step
        closes = (index > i + 1) & (bases[i] + bases == 3)

        def split(k, best):
            return jnp.where(index > k, jnp.maximum(best, best[k] + pairs[k + 1]), best)

        first = jnp.where(closes, jnp.roll(pairs[i + 1], 1) + 1, 0)
        return pairs.at[i].set(lax.fori_loop(i, n - 1, split, first))

    return lax.fori_loop(0, n - 1, row, jnp.zeros((n, n), jnp.int32))
