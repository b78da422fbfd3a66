import numpy as np

from .registry import workload


@workload(lambda rng, n: (rng.random(n), 1000), 10_000)
def heat_1d(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
    return u


@workload(lambda rng, n: (*rng.random((2, n, n)), 40), 400)
def poisson_2d(p, source, steps):
    for _ in range(steps):
        old = p.copy()
        around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
        p[1:-1, 1:-1] = 0.25 * (around - source[1:-1, 1:-1])
        p[:, 0] = p[:, 1]
        p[-1, :] = 0
    return p


@workload(lambda rng, n: (*rng.random((3, n, n)), 40), 350)
def maxwell_2d(ez, hx, hy, steps):
    for step in range(steps):
        hx[:, :-1] -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy[:-1, :] += 0.5 * (ez[1:, :] - ez[:-1, :])
        ez[1:, 1:] += 0.5 * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
        ez[2, 2] = np.sin(0.1 * step)
    return ez, hx, hy


def periodic_laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


@workload(lambda rng, n: (*0.5 * rng.random((2, n, n)), 40), 256)
def gray_scott(u, v, steps):
    for _ in range(steps):
        reaction = u * v * v
        u = u + 0.16 * periodic_laplacian(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * periodic_laplacian(v) + reaction - 0.095 * v
    return u, v


@workload(lambda rng, n: (*rng.random((2, n, n, n)), 20), 64)
def wave_3d(now, before, steps):
    for _ in range(steps):
        inner = now[1:-1, 1:-1, 1:-1]
        around = now[2:, 1:-1, 1:-1] + now[:-2, 1:-1, 1:-1]
        around += now[1:-1, 2:, 1:-1] + now[1:-1, :-2, 1:-1]
        around += now[1:-1, 1:-1, 2:] + now[1:-1, 1:-1, :-2]
        before[1:-1, 1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1, 1:-1] + 0.1 * (around - 6 * inner)
        now, before = before, now
    return now
