"""Model-written everyday NumPy programs: fluids, orbits, ODEs and Monte Carlo."""

import math
from dataclasses import dataclass

import numpy as np

GRAVITY = 9.81


def program_dam_break():
    """Solve the shallow-water equations by finite volumes with Rusanov fluxes."""

    def flux(state):
        h, hu = state
        return np.array([hu, hu**2 / h + 0.5 * GRAVITY * h**2])

    def simulate(state, dx, t_end, cfl=0.8):
        t, steps = 0.0, 0
        while t < t_end - 1e-12:
            state[:, 0] = state[0, 1], -state[1, 1]
            state[:, -1] = state[0, -2], -state[1, -2]
            speed = np.abs(state[1] / state[0]) + np.sqrt(GRAVITY * state[0])
            dt = min(cfl * dx / speed.max(), t_end - t)
            f = flux(state)
            wave = np.maximum(speed[:-1], speed[1:])
            face = 0.5 * (f[:, :-1] + f[:, 1:] - wave * np.diff(state, axis=1))
            state[:, 1:-1] -= dt / dx * (face[:, 1:] - face[:, :-1])
            t += dt
            steps += 1
        return state[0, 1:-1], steps

    x, dx = np.linspace(0, 10, 800, retstep=True)
    state = np.stack([np.where(x < 4, 2.0, 1.0), np.full_like(x, 0.1)])
    return simulate, (state, dx, 2.0)


class Cluster:
    def __init__(self, pos, vel, mass, softening):
        self.pos, self.vel, self.mass = pos, vel, mass
        self.softening = softening

    def acceleration(self):
        d = self.pos[None, :, :] - self.pos[:, None, :]
        r2 = (d**2).sum(axis=2) + self.softening**2
        np.fill_diagonal(r2, np.inf)
        return np.einsum("ijk,ij->ik", d, self.mass * r2**-1.5)

    @property
    def kinetic_energy(self):
        return 0.5 * np.sum(self.mass[:, np.newaxis] * self.vel**2)


def program_star_cluster():
    """Advance a softened gravitational N-body system with leapfrog steps."""

    def evolve(cluster, dt, steps):
        cluster.vel -= np.average(cluster.vel, axis=0, weights=cluster.mass)
        energy = np.zeros(steps)
        acc = cluster.acceleration()
        for step in range(steps):
            cluster.vel += 0.5 * dt * acc
            cluster.pos += dt * cluster.vel
            acc = cluster.acceleration()
            cluster.vel += 0.5 * dt * acc
            energy[step] = cluster.kinetic_energy
        return cluster.pos, energy

    rng = np.random.default_rng(6)
    n = 80
    mass = rng.uniform(0.5, 1.5, n) / n
    cluster = Cluster(rng.normal(size=(n, 3)), rng.normal(0, 0.3, (n, 3)), mass, 0.2)
    return evolve, (cluster, 0.005, 150)


def program_predator_prey():
    """Integrate Lotka-Volterra with adaptive Bogacki-Shampine steps."""
    alpha, beta, gamma, delta = 1.1, 0.4, 0.4, 0.1

    def rates(t, y):
        prey, predators = y
        return np.array([prey * (alpha - beta * predators), predators * (delta * prey - gamma)])

    def integrate(f, y0, span, tol=1e-5):
        t, t_end = span
        y = np.asarray(y0, dtype=float)
        times, states = [t], [y]
        h = 0.01
        while t < t_end - 1e-12:
            h = min(h, t_end - t)
            k1 = f(t, y)
            k2 = f(t + h / 2, y + h / 2 * k1)
            k3 = f(t + 3 * h / 4, y + 3 * h / 4 * k2)
            new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            k4 = f(t + h, new)
            error = h * np.linalg.norm(-5 * k1 / 72 + k2 / 12 + k3 / 9 - k4 / 8)
            if error > tol:
                h /= 2
                continue
            t, y = t + h, new
            times.append(t)
            states.append(y)
            if error < tol / 10:
                h *= 1.5
        return np.array(times), np.vstack(states)

    return integrate, (rates, [10.0, 5.0], (0.0, 100.0))


@dataclass(frozen=True)
class BarrierOption:
    spot: float = 100.0
    strike: float = 105.0
    barrier: float = 85.0
    rate: float = 0.03
    volatility: float = 0.25
    maturity: float = 1.0


def program_barrier_option():
    """Price a down-and-out call by Monte Carlo, with its standard error."""

    def price(option, rng, paths, steps):
        dt = option.maturity / steps
        drift = (option.rate - option.volatility**2 / 2) * dt
        s = np.full(paths, option.spot)
        alive = np.ones(paths, dtype=bool)
        for _ in range(steps):
            z = rng.standard_normal(paths)
            s[alive] *= np.exp(drift + option.volatility * math.sqrt(dt) * z[alive])
            alive &= s > option.barrier
            if not alive.any():
                return 0.0, 0.0
        payoff = np.clip(s - option.strike, 0, None)
        payoff[~alive] = 0
        payoff *= math.exp(-option.rate * option.maturity)
        return payoff.mean(), payoff.std(ddof=1) / math.sqrt(paths)

    return price, (BarrierOption(), np.random.default_rng(7), 6000, 252)
