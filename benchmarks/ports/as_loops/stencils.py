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


def jacobi_2d(a, b, steps):
    rows, columns = a.shape
    for _ in range(2 * steps):
        for i in prange(rows - 2):
            for j in range(columns - 2):
                b[i + 1, j + 1] = 0.25 * (
                    a[i + 1, j] + a[i + 1, j + 2] + a[i + 2, j + 1] + a[i, j + 1]
                )
        a, b = b, a
    return a, b


def jacobi_3d(a, b, steps):
    for _ in range(2 * steps):
        for i in prange(a.shape[0] - 2):
            for j in range(a.shape[1] - 2):
                for k in range(a.shape[2] - 2):
                    around = a[i + 2, j + 1, k + 1] + a[i, j + 1, k + 1] + a[i + 1, j + 2, k + 1]
                    around = (
                        around + a[i + 1, j, k + 1] + a[i + 1, j + 1, k + 2] + a[i + 1, j + 1, k]
                    )
                    b[i + 1, j + 1, k + 1] = 0.4 * a[i + 1, j + 1, k + 1] + 0.1 * around
        a, b = b, a
    return a, b


def lid_cavity(u, v, p, steps, sweeps):
    dt, (rows, columns) = 0.05, u.shape
    source, new_u, new_v, new_p = np.empty((rows - 2, columns - 2)), u.copy(), v.copy(), p.copy()
    for _ in range(steps):
        for i in prange(rows - 2):
            for j in range(columns - 2):
                ux, uy = u[i + 1, j + 2] - u[i + 1, j], u[i + 2, j + 1] - u[i, j + 1]
                vx, vy = v[i + 1, j + 2] - v[i + 1, j], v[i + 2, j + 1] - v[i, j + 1]
                source[i, j] = 0.5 / dt * (ux + vy) - 0.5 * uy * vx
        for _ in range(sweeps):
            for i in prange(rows - 2):
                for j in range(columns - 2):
                    around = p[i + 1, j + 2] + p[i + 1, j] + p[i + 2, j + 1] + p[i, j + 1]
                    new_p[i + 1, j + 1] = 0.25 * (around - source[i, j])
                new_p[i + 1, 0] = new_p[i + 1, 1]
                new_p[i + 1, columns - 1] = new_p[i + 1, columns - 2]
            for j in range(columns):
                new_p[0, j], new_p[rows - 1, j] = new_p[1, j], 0
            p, new_p = new_p, p
        for i in prange(rows - 2):
            for j in range(columns - 2):
                a, b = u[i + 1, j + 1], v[i + 1, j + 1]
                drift = a * (u[i + 1, j + 2] - u[i + 1, j]) + b * (u[i + 2, j + 1] - u[i, j + 1])
                around = u[i + 1, j + 2] + u[i + 1, j] + u[i + 2, j + 1] + u[i, j + 1]
                push = 0.5 * dt * (p[i + 1, j + 2] - p[i + 1, j])
                new_u[i + 1, j + 1] = a + dt * (0.1 * (around - 4 * a) - 0.5 * drift) - push
            for j in range(columns - 2):
                a, b = u[i + 1, j + 1], v[i + 1, j + 1]
                drift = a * (v[i + 1, j + 2] - v[i + 1, j]) + b * (v[i + 2, j + 1] - v[i, j + 1])
                around = v[i + 1, j + 2] + v[i + 1, j] + v[i + 2, j + 1] + v[i, j + 1]
                push = 0.5 * dt * (p[i + 2, j + 1] - p[i, j + 1])
                new_v[i + 1, j + 1] = b + dt * (0.1 * (around - 4 * b) - 0.5 * drift) - push
            new_u[i + 1, 0] = new_u[i + 1, columns - 1] = 0
            new_v[i + 1, 0] = new_v[i + 1, columns - 1] = 0
        for j in range(columns):
            new_u[0, j] = new_v[0, j] = new_v[rows - 1, j] = 0
            new_u[rows - 1, j] = 1
        u, new_u, v, new_v = new_u, u, new_v, v
    return u, v, p


def ocean_tracer(tracer, u, v, is_wet):
    """The fluxes of the first pass are computed where they are needed."""
    n, m, depth = tracer.shape
    curvature, east, north = np.empty_like(tracer), np.empty_like(tracer), np.empty_like(tracer)
    curvature[0], curvature[:, 0] = 0, 0
    for i in prange(n - 1):
        up = min(i + 2, n - 1)
        for j in range(m - 1):
            right = min(j + 2, m - 1)
            for k in range(depth):
                here, wet = tracer[i + 1, j + 1, k], is_wet[i + 1, j + 1, k]
                change = (tracer[up, j + 1, k] - here) * (wet & is_wet[up, j + 1, k])
                change -= (here - tracer[i, j + 1, k]) * (wet & is_wet[i, j + 1, k])
                change += (tracer[i + 1, right, k] - here) * (wet & is_wet[i + 1, right, k])
                change -= (here - tracer[i + 1, j, k]) * (wet & is_wet[i + 1, j, k])
                curvature[i + 1, j + 1, k] = change
    for i in prange(n):
        up = min(i + 1, n - 1)
        for j in range(m):
            right = min(j + 1, m - 1)
            for k in range(depth):
                here, there, speed = tracer[i, j, k], tracer[up, j, k], u[i, j, k]
                flux = 0.01 * (curvature[up, j, k] - curvature[i, j, k])
                flux += speed * (here if speed > 0 else there)
                east[i, j, k] = flux * (is_wet[i, j, k] & is_wet[up, j, k] & (i < n - 1))
            for k in range(depth):
                here, there, speed = tracer[i, j, k], tracer[i, right, k], v[i, j, k]
                flux = 0.01 * (curvature[i, right, k] - curvature[i, j, k])
                flux += speed * (here if speed > 0 else there)
                north[i, j, k] = flux * (is_wet[i, j, k] & is_wet[i, right, k] & (j < m - 1))
    for i in prange(n - 1):
        for j in range(m - 1):
            for k in range(depth):
                outflow = east[i + 1, j + 1, k] - east[i, j + 1, k] + north[i + 1, j + 1, k]
                outflow -= north[i + 1, j, k]
                tracer[i + 1, j + 1, k] -= 0.1 * outflow * is_wet[i + 1, j + 1, k]
    return tracer
