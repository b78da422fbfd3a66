import jax.numpy as jnp
from jax import lax
from workloads.stencils import along_x, along_y, carried, neighbours, relaxed_3d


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


def jacobi_2d(a, b, steps):
    def relaxed(a):
        return 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])

    def step(_, fields):
        a, b = fields
        b = b.at[1:-1, 1:-1].set(relaxed(a))
        return a.at[1:-1, 1:-1].set(relaxed(b)), b

    return lax.fori_loop(0, steps, step, (a, b))


def jacobi_3d(a, b, steps):
    def step(_, fields):
        a, b = fields
        b = b.at[1:-1, 1:-1, 1:-1].set(relaxed_3d(a))
        return a.at[1:-1, 1:-1, 1:-1].set(relaxed_3d(b)), b

    return lax.fori_loop(0, steps, step, (a, b))


def lid_cavity(u, v, p, steps, sweeps):
    dt = 0.05

    def step(_, fields):
        u, v, p = fields
        source = 0.5 / dt * (along_x(u) + along_y(v)) - 0.5 * along_y(u) * along_x(v)

        def sweep(_, p):
            p = p.at[1:-1, 1:-1].set(0.25 * (neighbours(p) - source))
            p = p.at[:, -1].set(p[:, -2])
            p = p.at[0].set(p[1])
            return p.at[:, 0].set(p[:, 1]).at[-1].set(0)

        p = lax.fori_loop(0, sweeps, sweep, p)
        new_u = jnp.pad(carried(u, u, v, dt) - 0.5 * dt * along_x(p), 1).at[-1].set(1)
        return new_u, jnp.pad(carried(v, u, v, dt) - 0.5 * dt * along_y(p), 1), p

    return lax.fori_loop(0, steps, step, (u, v, p))


def ocean_tracer(tracer, u, v, is_wet):
    def outflow(east, north):
        east = jnp.pad(east * (is_wet[1:] & is_wet[:-1]), ((0, 1), (0, 0), (0, 0)))
        north = jnp.pad(north * (is_wet[:, 1:] & is_wet[:, :-1]), ((0, 0), (0, 1), (0, 0)))
        inner = east[1:, 1:] - east[:-1, 1:] + north[1:, 1:] - north[1:, :-1]
        return jnp.pad(inner, ((1, 0), (1, 0), (0, 0)))

    curvature = outflow(jnp.diff(tracer, axis=0), jnp.diff(tracer, axis=1))
    east = u[:-1] * jnp.where(u[:-1] > 0, tracer[:-1], tracer[1:])
    north = v[:, :-1] * jnp.where(v[:, :-1] > 0, tracer[:, :-1], tracer[:, 1:])
    east, north = (0.01 * jnp.diff(curvature, axis=k) + x for k, x in enumerate((east, north)))
    return tracer - 0.1 * outflow(east, north) * is_wet
