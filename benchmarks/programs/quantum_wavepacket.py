"""Tunnelling of a wave packet through barriers of several heights, by split Fourier steps."""

import numpy as np
from scipy import fft
from scipy.integrate import trapezoid

TINY = 64


class Solver:
    def __init__(self, x, potential, dt):
        self.x, self.dx, self.potential = x, x[1] - x[0], potential
        self.k = 2 * np.pi * fft.fftfreq(len(x), self.dx)
        absorber = 0.5 * np.clip((np.abs(x) - 0.85 * x.max()) / 5, 0, None) ** 2
        self.half_kick = np.exp(-0.5j * dt * (potential - 1j * absorber))
        self.flight = np.exp(-0.5j * dt * self.k**2)

    def step(self, psi):
        return self.half_kick * fft.ifft(self.flight * fft.fft(self.half_kick * psi))

    def observe(self, psi):
        density = np.abs(psi) ** 2
        norm = trapezoid(density, self.x)
        slope = np.gradient(psi, self.dx)
        energy = trapezoid(0.5 * np.abs(slope) ** 2 + self.potential * density, self.x)
        return norm, trapezoid(self.x * density, self.x) / norm, energy / norm


def packet(x, centre, width, momentum):
    psi = np.exp(-((x - centre) ** 2) / (4 * width**2) + 1j * momentum * x)
    return psi / np.sqrt(trapezoid(np.abs(psi) ** 2, x))


@np.vectorize
def barrier(x, height):
    if abs(x) < 0.5:
        return height
    return height * np.exp(-8 * (abs(x) - 0.5) ** 2)


def scatter(points, heights, steps):
    x = np.linspace(-60, 60, points, endpoint=False)
    transmission, records = [], []
    for height in heights:
        solver, psi = Solver(x, barrier(x, height), dt=0.02), packet(x, -15.0, 3.0, 1.5)
        for step in range(steps):
            psi = solver.step(psi)
            if step % 20 == 0:
                records.append(solver.observe(psi))
        transmission.append(np.sum(np.abs(psi[x > 2]) ** 2) * solver.dx)
    return np.array(transmission), np.array(records)


def case(size=1024):
    return scatter, (size, [0.6, 0.9, 1.2, 1.5], 1000)
