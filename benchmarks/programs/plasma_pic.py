"""The early growth of the two-stream instability, by electrostatic particle-in-cell."""

import io
from dataclasses import dataclass

import numpy as np
from tqdm import trange

TINY = 200


@dataclass
class Species:
    x: np.ndarray
    v: np.ndarray
    charge: float
    mass: float

    def kinetic_energy(self):
        return 0.5 * self.mass * np.sum(self.v**2)


class Grid:
    def __init__(self, length, cells):
        self.length, self.cells, self.dx = length, cells, length / cells
        self.k = 2 * np.pi * np.fft.rfftfreq(cells, self.dx)

    def weights(self, x):
        left = np.floor(x / self.dx).astype(int)
        fraction = x / self.dx - left
        return left % self.cells, (left + 1) % self.cells, fraction

    def deposit(self, species):
        left, right, w = self.weights(species.x)
        rho = np.bincount(left, 1 - w, self.cells) + np.bincount(right, w, self.cells)
        return species.charge * rho / self.dx

    def field(self, rho):
        spectrum = np.fft.rfft(rho)
        spectrum[0] = 0
        spectrum[1:] /= 1j * self.k[1:]
        return np.fft.irfft(spectrum, self.cells)

    def gather(self, E, x):
        left, right, w = self.weights(x)
        return (1 - w) * E[left] + w * E[right]


def simulate(grid, beams, dt, steps):
    history = {"kinetic": [], "field": []}
    for _ in trange(steps, file=io.StringIO()):
        E = grid.field(sum(grid.deposit(beam) for beam in beams))
        for beam in beams:
            beam.v += dt * beam.charge / beam.mass * grid.gather(E, beam.x)
            beam.x = (beam.x + dt * beam.v) % grid.length
        history["kinetic"].append(sum(beam.kinetic_energy() for beam in beams))
        history["field"].append(0.5 * grid.dx * np.sum(E**2))
    return history, E


def case(size=10_000):
    rng, grid = np.random.default_rng(1), Grid(4 * np.pi, 64)
    weight = grid.length / (2 * size)
    beams = [
        Species(rng.uniform(0, grid.length, size), rng.normal(drift, 0.1, size), -weight, weight)
        for drift in (-1.0, 1.0)
    ]
    return simulate, (grid, beams, 0.05, 200)
