"""Ports for JAX. A workload that is not here runs as written, with `jax.numpy` as its `np`."""

import jax.numpy as jnp
from jax import lax, ops, vmap


def adam_step(weights, gradient, mean, square):
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * square + 0.001 * gradient**2
    return weights - 0.01 * mean / (jnp.sqrt(square) + 1e-8), mean, square


def heat_1d(u, steps):
    def step(_, u):
        return u.at[1:-1].set(u[1:-1] + 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:]))

    return lax.fori_loop(0, steps, step, u)


def poisson_2d(p, source, steps):
    def step(_, p):
        around = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
        p = p.at[1:-1, 1:-1].set(0.25 * (around - source[1:-1, 1:-1]))
        return p.at[:, 0].set(p[:, 1]).at[-1, :].set(0)

    return lax.fori_loop(0, steps, step, p)


def maxwell_2d(ez, hx, hy, steps):
    def step(step, fields):
        ez, hx, hy = fields
        hx = hx - jnp.pad(0.5 * (ez[:, 1:] - ez[:, :-1]), ((0, 0), (0, 1)))
        hy = hy + jnp.pad(0.5 * (ez[1:, :] - ez[:-1, :]), ((0, 1), (0, 0)))
        curl = hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1]
        ez = ez + jnp.pad(0.5 * curl, ((1, 0), (1, 0)))
        return ez.at[2, 2].set(jnp.sin(0.1 * step)), hx, hy

    return lax.fori_loop(0, steps, step, (ez, hx, hy))


def gray_scott(u, v, steps):
    def laplacian(a):
        return sum(jnp.roll(a, shift, axis) for axis in (0, 1) for shift in (1, -1)) - 4 * a

    def step(_, fields):
        u, v = fields
        reaction = u * v * v
        return (
            u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
            v + 0.08 * laplacian(v) + reaction - 0.095 * v,
        )

    return lax.fori_loop(0, steps, step, (u, v))


def wave_3d(now, before, steps):
    def step(_, fields):
        now, before = fields
        inner = now[1:-1, 1:-1, 1:-1]
        around = now[2:, 1:-1, 1:-1] + now[:-2, 1:-1, 1:-1]
        around += now[1:-1, 2:, 1:-1] + now[1:-1, :-2, 1:-1]
        around += now[1:-1, 1:-1, 2:] + now[1:-1, 1:-1, :-2]
        after = 2 * inner - before[1:-1, 1:-1, 1:-1] + 0.1 * (around - 6 * inner)
        return before.at[1:-1, 1:-1, 1:-1].set(after), now

    return lax.fori_loop(0, steps, step, (now, before))[0]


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


def n_body(position, velocity, mass, steps):
    def step(_, state):
        position, velocity = state
        offset = position[None, :, :] - position[:, None, :]
        squared = (offset**2).sum(axis=2) + 0.01
        pull = mass / (squared * jnp.sqrt(squared))
        velocity += 0.01 * (offset * pull[:, :, None]).sum(axis=1)
        return position + 0.01 * velocity, velocity

    return lax.fori_loop(0, steps, step, (position, velocity))


def mandelbrot(xs, ys, limit):
    c = xs + 1j * ys[:, None]

    def step(_, state):
        z, counts = state
        alive = z.real**2 + z.imag**2 <= 4
        return jnp.where(alive, z**2 + c, z), counts + alive

    return lax.fori_loop(0, limit, step, (jnp.zeros_like(c), jnp.zeros(c.shape, int)))[1]


def convolution(images, kernels):
    layout = ("NHWC", "HWIO", "NHWC")
    out = lax.conv_general_dilated(images, kernels, (1, 1), "VALID", dimension_numbers=layout)
    return jnp.maximum(out, 0)


def propagate_covariance(transition, noise, steps):
    return lax.fori_loop(0, steps, lambda _, c: transition @ c @ transition.T + noise, noise)
