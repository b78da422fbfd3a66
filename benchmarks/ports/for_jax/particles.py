import jax.numpy as jnp
from jax import lax


def n_body(position, velocity, mass, steps):
    def step(_, state):
        position, velocity = state
        offset = position[None, :, :] - position[:, None, :]
        squared = (offset**2).sum(axis=2) + 0.01
        pull = mass / (squared * jnp.sqrt(squared))
        velocity += 0.01 * (offset * pull[:, :, None]).sum(axis=1)
        return position + 0.01 * velocity, velocity

    return lax.fori_loop(0, steps, step, (position, velocity))
