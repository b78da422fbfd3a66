from jax import lax


def propagate_covariance(transition, noise, steps):
    return lax.fori_loop(0, steps, lambda _, c: transition @ c @ transition.T + noise, noise)
