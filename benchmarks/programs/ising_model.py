"""Magnetization and heat capacity of the square Ising model, by Metropolis sweeps."""

import io

import numpy as np
from tqdm import tqdm

TINY = 4


class Lattice:
    def __init__(self, side, rng, coupling=1.0):
        self.side, self.rng, self.J = side, rng, coupling
        self.spins = rng.choice([-1, 1], size=(side, side))

    def neighbours(self, i, j):
        s, n = self.spins, self.side
        return s[(i + 1) % n, j] + s[i - 1, j] + s[i, (j + 1) % n] + s[i, j - 1]

    def sweep(self, beta):
        for _ in range(self.side**2):
            i = self.rng.integers(self.side)
            j = self.rng.integers(self.side)
            change = 2 * self.J * self.spins[i, j] * self.neighbours(i, j)
            if change <= 0 or self.rng.random() < np.exp(-beta * change):
                self.spins[i, j] *= -1

    @property
    def energy(self):
        s = self.spins
        return -self.J * np.sum(s * (np.roll(s, 1, axis=0) + np.roll(s, 1, axis=1)))

    @property
    def magnetization(self):
        return abs(self.spins.mean())


def anneal(side, temperatures, burn_in, sweeps, seed):
    lattice = Lattice(side, np.random.default_rng(seed))
    results = []
    for T in tqdm(temperatures, file=io.StringIO()):
        for _ in range(burn_in):
            lattice.sweep(1 / T)
        energies, moments = [], []
        for _ in range(sweeps):
            lattice.sweep(1 / T)
            energies.append(lattice.energy)
            moments.append(lattice.magnetization)
        results.append({"T": T, "m": np.mean(moments), "C": np.var(energies) / (T * side) ** 2})
    return results


def case(size=16):
    return anneal, (size, np.linspace(3.2, 1.6, 5), 8, 16, 2)
