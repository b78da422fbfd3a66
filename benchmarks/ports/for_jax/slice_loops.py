import jax.numpy as jnp
from jax import lax


def lu(a):
    """Slices cannot vary in length, so these ports mask whole rows, and take a row at a time."""
    index = jnp.arange(len(a))

    def step(k, a):
        row = a[k] - jnp.where(index < k, a[k], 0) @ a
        a = a.at[k].set(jnp.where(index >= k, row, a[k]))
        column = (a[:, k] - a @ jnp.where(index < k, a[:, k], 0)) / a[k, k]
        return a.at[:, k].set(jnp.where(index > k, column, a[:, k]))

    return lax.fori_loop(0, len(a), step, a)


def cholesky(a):
    index = jnp.arange(len(a))

    def step(j, lower):
        column = a[:, j] - lower @ lower[j]
        return lower.at[:, j].set(jnp.where(index >= j, column / jnp.sqrt(column[j]), 0))

    return lax.fori_loop(0, len(a), step, jnp.zeros_like(a))


def back_substitution(upper, b):
    def step(done, x):
        i = len(b) - 1 - done
        return x.at[i].set((b[i] - upper[i] @ x) / upper[i, i])

    return lax.fori_loop(0, len(b), step, jnp.zeros_like(b))


def gram_schmidt(a):
    index = jnp.arange(a.shape[1])

    def step(k, q):
        unit = q[:, k] / jnp.sqrt(q[:, k] @ q[:, k])
        return (q - jnp.outer(unit, jnp.where(index > k, unit @ q, 0))).at[:, k].set(unit)

    return lax.fori_loop(0, a.shape[1], step, a)


def power_iteration(a, x, steps):
    def step(_, x):
        x = (a @ x) @ a
        return x / jnp.sqrt(x @ x)

    return lax.fori_loop(0, steps, step, x)


def tridiagonal_rows(diagonal, rhs):
    def eliminate(previous, column):
        factor = 1 / previous[0]
        column = column[0] - factor, column[1] - factor * previous[1]
        return column, column

    def substitute(following, column):
        x = (column[1] - following) / column[0]
        return x, x

    zeros = jnp.zeros(len(rhs))
    _, columns = lax.scan(eliminate, (zeros + jnp.inf, zeros), (diagonal.T, rhs.T))
    return lax.scan(substitute, zeros, columns, reverse=True)[1].T
