import jax.numpy as jnp
from jax import lax


def recursive_blur(image, a, b):
    def sweep(y, own):
        def step(state, x):
            new = own * x + b * state[1] + (1 - a - b) * state[0]
            return (state[1], new), new

        return jnp.concatenate([y[:2], lax.scan(step, (y[0], y[1]), y[2:])[1]])

    across = sweep(sweep(a * image.T, 1)[::-1], a)[::-1]
    return sweep(sweep(across.T, a)[::-1], a)[::-1]


def vertical_diffusion(heat, mixing):
    def eliminate(state, level):
        (above, upper, new), (source, below) = state, level
        scale = 1 / (1 + above + below - above * upper)
        solved = below * scale, (source + above * new) * scale
        return (below, *solved), solved

    def substitute(following, level):
        new = level[1] + level[0] * following
        return new, new

    zeros = jnp.zeros(heat.shape[:2])
    levels = jnp.moveaxis(heat, 2, 0), jnp.moveaxis(mixing, 2, 0)
    _, solved = lax.scan(eliminate, (zeros, zeros, zeros), levels)
    return jnp.moveaxis(lax.scan(substitute, zeros, solved, reverse=True)[1], 0, 2)


def shortest_paths(lengths):
    def through(k, paths):
        return jnp.minimum(paths, paths[:, k, None] + paths[k])

    return lax.fori_loop(0, len(lengths), through, lengths)


def resolvent_sum(matrix, energies):
    z = energies[:, None, None]
    return (z * jnp.linalg.inv(z * jnp.eye(4) - matrix)).sum(axis=0)
