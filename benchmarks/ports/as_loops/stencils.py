import numpy as np
from numba import prange


def heat_1d(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in prange(len(u) - 2):
            new[i + 1] = u[i + 1] + 0.2 * (u[i] - 2 * u[i + 1] + u[i + 2])
        u, new = new, u
    return u


def poisson_2d(p, source, steps):
    rows, columns = p.shape
    new = p.copy()
    for _ in range(steps):
        for i in prange(rows - 2):
            for j in range(columns - 2):
                around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
                new[i + 1, j + 1] = 0.25 * (around - source[i + 1, j + 1])
        for i in range(rows):
            new[i, 0] = new[i, 1]
        for j in range(columns):
            new[rows - 1, j] = 0
        p, new = new, p
    return p


def maxwell_2d(ez, hx, hy, steps):
    rows, columns = ez.shape
    for step in range(steps):
        for i in prange(rows):
            for j in range(columns - 1):
                hx[i, j] -= 0.5 * (ez[i, j + 1] - ez[i, j])
            if i < rows - 1:
                for j in range(columns):
                    hy[i, j] += 0.5 * (ez[i + 1, j] - ez[i, j])
        for i in prange(rows - 1):
            for j in range(columns - 1):
                curl = hy[i + 1, j + 1] - hy[i, j + 1] - hx[i + 1, j + 1] + hx[i + 1, j]
                ez[i + 1, j + 1] += 0.5 * curl
        ez[2, 2] = np.sin(0.1 * step)
    return ez, hx, hy


def gray_scott(first_u, first_v, steps):
    """Pythran's type inference runs out of memory if four names exchange their arrays."""
    rows, columns = first_u.shape
    us, vs = np.empty((2, rows, columns)), np.empty((2, rows, columns))
    us[0], vs[0] = first_u, first_v
    for step in range(steps):
        u, v, new_u, new_v = us[step % 2], vs[step % 2], us[1 - step % 2], vs[1 - step % 2]
        for row in prange(rows):
            i = np.int64(row)
            up, down = (i + rows - 1) % rows, (i + 1) % rows
            for j in range(columns - 2):
                a, b = u[i, j + 1], v[i, j + 1]
                spread_u = u[up, j + 1] + u[down, j + 1] + u[i, j] + u[i, j + 2] - 4 * a
                spread_v = v[up, j + 1] + v[down, j + 1] + v[i, j] + v[i, j + 2] - 4 * b
                new_u[i, j + 1] = a + 0.16 * spread_u - a * b * b + 0.035 * (1 - a)
                new_v[i, j + 1] = b + 0.08 * spread_v + a * b * b - 0.095 * b
            for k in range(0, columns, columns - 1):
                a, b, left, right = u[i, k], v[i, k], (k - 1) % columns, (k + 1) % columns
                spread_u = u[up, k] + u[down, k] + u[i, left] + u[i, right] - 4 * a
                spread_v = v[up, k] + v[down, k] + v[i, left] + v[i, right] - 4 * b
                new_u[i, k] = a + 0.16 * spread_u - a * b * b + 0.035 * (1 - a)
                new_v[i, k] = b + 0.08 * spread_v + a * b * b - 0.095 * b
    return us[steps % 2], vs[steps % 2]


def wave_3d(now, before, steps):
    for _ in range(steps):
        for plane in prange(now.shape[0] - 2):
            i = plane + 1
            for j in range(1, now.shape[1] - 1):
                for left in range(now.shape[2] - 2):
                    k = left + 1
                    around = now[plane, j, k] + now[i + 1, j, k] + now[i, j - 1, k]
                    around += now[i, j + 1, k] + now[i, j, left] + now[i, j, k + 1]
                    inner = now[i, j, k]
                    before[i, j, k] = 2 * inner - before[i, j, k] + 0.1 * (around - 6 * inner)
        now, before = before, now
    return now
