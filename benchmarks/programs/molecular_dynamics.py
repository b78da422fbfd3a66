"""A short run of a Lennard-Jones solid with a thermostat, and its radial distribution."""

import itertools

import numpy as np

TINY = 2


class System:
    def __init__(self, cells, density, temperature, rng):
        basis = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
        corners = np.array(list(itertools.product(range(cells), repeat=3)))
        self.box = cells * (4 / density) ** (1 / 3)
        self.x = (corners[:, None] + basis).reshape(-1, 3) * self.box / cells
        self.v = rng.normal(0, np.sqrt(temperature), self.x.shape)
        self.v -= self.v.mean(axis=0)

    def separations(self):
        d = self.x[:, None, :] - self.x[None, :, :]
        return d - self.box * np.round(d / self.box)

    def forces(self):
        d = self.separations()
        r2 = np.sum(d**2, axis=-1)
        np.fill_diagonal(r2, np.inf)
        inverse6 = np.where(r2 < (0.48 * self.box) ** 2, r2**-3, 0.0)
        magnitude = 24 * (2 * inverse6**2 - inverse6) / r2
        return np.einsum("ij,ijk->ik", magnitude, d), 2 * np.sum(inverse6**2 - inverse6)

    def temperature(self):
        return np.sum(self.v**2) / (3 * len(self.v) - 3)


def radial_distribution(system, bins=40):
    n = len(system.x)
    r = np.linalg.norm(system.separations(), axis=-1)[np.triu_indices(n, 1)]
    counts, edges = np.histogram(r, bins=bins, range=(0, system.box / 2))
    shells = 4 / 3 * np.pi * np.diff(edges**3)
    return 2 * counts * system.box**3 / (n * n * shells)


def run(system, target, dt, steps):
    force, _ = system.forces()
    log = []
    for step in range(steps):
        system.v += 0.5 * dt * force
        system.x = (system.x + dt * system.v) % system.box
        force, potential = system.forces()
        system.v += 0.5 * dt * force
        if step % 10 == 0:
            system.v *= np.sqrt(1 + 0.2 * (target / system.temperature() - 1))
        log.append((potential, system.temperature()))
    return np.array(log), radial_distribution(system)


def case(size=3):
    return run, (System(size, 0.95, 0.6, np.random.default_rng(10)), 0.6, 0.004, 200)
