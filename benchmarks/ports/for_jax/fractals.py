import jax.numpy as jnp
from jax import lax


def mandelbrot(xs, ys, limit):
    c = xs + 1j * ys[:, None]

    def step(_, state):
        z, counts = state
        alive = z.real**2 + z.imag**2 <= 4
        return jnp.where(alive, z**2 + c, z), counts + alive

    return lax.fori_loop(0, limit, step, (jnp.zeros_like(c), jnp.zeros(c.shape, int)))[1]
