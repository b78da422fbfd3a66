import numpy as np

from .registry import workload


def steps_for(points, steps):
    """A large grid takes few steps, so that NumPy's own run stays short."""
    return steps if points < 10**6 else max(steps // 4, 1)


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


@workload(lambda rng, n: (*rng.random((3, n, n)), steps_for(n * n, 40)), 350, large=2400)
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


@workload(lambda rng, n: (*rng.random((2, n, n, n)), steps_for(n**3, 20)), 64, large=200)
def wave_3d(now, before, steps):
    for _ in range(steps):
        inner = now[1:-1, 1:-1, 1:-1]
        around = now[2:, 1:-1, 1:-1] + now[:-2, 1:-1, 1:-1]
        around += now[1:-1, 2:, 1:-1] + now[1:-1, :-2, 1:-1]
        around += now[1:-1, 1:-1, 2:] + now[1:-1, 1:-1, :-2]
        before[1:-1, 1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1, 1:-1] + 0.1 * (around - 6 * inner)
        now, before = before, now
    return now


@workload(lambda rng, n: (*rng.random((2, n, n)), steps_for(n * n, 32)), 200, large=2800)
def jacobi_2d(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])
    return a, b


def relaxed_3d(a):
    around = a[2:, 1:-1, 1:-1] + a[:-2, 1:-1, 1:-1] + a[1:-1, 2:, 1:-1] + a[1:-1, :-2, 1:-1]
    return 0.4 * a[1:-1, 1:-1, 1:-1] + 0.1 * (around + a[1:-1, 1:-1, 2:] + a[1:-1, 1:-1, :-2])


@workload(lambda rng, n: (*rng.random((2, n, n, n)), steps_for(n**3, 20)), 36, large=200)
def jacobi_3d(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1, 1:-1] = relaxed_3d(a)
        a[1:-1, 1:-1, 1:-1] = relaxed_3d(b)
    return a, b


def along_x(a):
    return a[1:-1, 2:] - a[1:-1, :-2]


def along_y(a):
    return a[2:, 1:-1] - a[:-2, 1:-1]


def neighbours(a):
    return a[1:-1, 2:] + a[1:-1, :-2] + a[2:, 1:-1] + a[:-2, 1:-1]


def carried(a, u, v, dt):
    """A velocity's inner points after advection and diffusion."""
    inner = a[1:-1, 1:-1]
    drift = u[1:-1, 1:-1] * along_x(a) + v[1:-1, 1:-1] * along_y(a)
    return inner + dt * (0.1 * (neighbours(a) - 4 * inner) - 0.5 * drift)


@workload(lambda rng, n: (*0.1 * rng.random((3, n, n)), steps_for(n * n, 8), 12), 128, large=1800)
def lid_cavity(u, v, p, steps, sweeps):
    dt = 0.05
    for _ in range(steps):
        source = 0.5 / dt * (along_x(u) + along_y(v)) - 0.5 * along_y(u) * along_x(v)
        for _ in range(sweeps):
            old = p.copy()
            p[1:-1, 1:-1] = 0.25 * (neighbours(old) - source)
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        old_u, old_v = u.copy(), v.copy()
        u[1:-1, 1:-1] = carried(old_u, old_u, old_v, dt) - 0.5 * dt * along_x(p)
        v[1:-1, 1:-1] = carried(old_v, old_u, old_v, dt) - 0.5 * dt * along_y(p)
        u[0, :] = u[:, 0] = u[:, -1] = 0
        u[-1, :] = 1
        v[0, :] = v[-1, :] = v[:, 0] = v[:, -1] = 0
    return u, v, p


def ocean(rng, n):
    tracer, u, v = rng.random((3, n, n, 24))
    return tracer, u - 0.5, v - 0.5, rng.random((n, n, 24)) < 0.9


@workload(ocean, 28, large=420)
def ocean_tracer(tracer, u, v, is_wet):
    """One step of upwind advection and biharmonic mixing, with no flux through the coast."""
    east_is_open, north_is_open = is_wet[1:] & is_wet[:-1], is_wet[:, 1:] & is_wet[:, :-1]
    east, north, curvature = (np.zeros_like(tracer) for _ in range(3))
    east[:-1] = (tracer[1:] - tracer[:-1]) * east_is_open
    north[:, :-1] = (tracer[:, 1:] - tracer[:, :-1]) * north_is_open
    curvature[1:, 1:] = east[1:, 1:] - east[:-1, 1:] + north[1:, 1:] - north[1:, :-1]
    east[:-1] = 0.01 * (curvature[1:] - curvature[:-1])
    east[:-1] += u[:-1] * np.where(u[:-1] > 0, tracer[:-1], tracer[1:])
    east[:-1] *= east_is_open
    north[:, :-1] = 0.01 * (curvature[:, 1:] - curvature[:, :-1])
    north[:, :-1] += v[:, :-1] * np.where(v[:, :-1] > 0, tracer[:, :-1], tracer[:, 1:])
    north[:, :-1] *= north_is_open
    outflow = east[1:, 1:] - east[:-1, 1:] + north[1:, 1:] - north[1:, :-1]
    tracer[1:, 1:] -= 0.1 * outflow * is_wet[1:, 1:]
    return tracer
