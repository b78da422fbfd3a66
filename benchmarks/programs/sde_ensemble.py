"""Ensembles of two mean-reverting processes, by Milstein steps, with times of first passage."""

import numpy as np

TINY = 20


class Process:
    def __init__(self, start, rate, level):
        self.start, self.rate, self.level = start, rate, level

    def drift(self, x):
        return self.rate * (self.level - x)

    def step(self, x, dt, dW):
        g, slope = self.diffusion(x)
        return x + self.drift(x) * dt + g * dW + 0.5 * g * slope * (dW**2 - dt)


class Additive(Process):
    def __init__(self, start, rate, level, sigma):
        super().__init__(start, rate, level)
        self.sigma = sigma

    def diffusion(self, x):
        return self.sigma, 0.0


class SquareRoot(Additive):
    def diffusion(self, x):
        root = np.sqrt(np.maximum(x, 1e-12))
        return self.sigma * root, 0.5 * self.sigma / root


def integrate(process, paths, times, barrier, rng):
    x, passage = np.full(paths, process.start), np.full(paths, np.nan)
    moments = np.zeros((len(times) - 1, 2))
    for n, dt in enumerate(np.diff(times)):
        x = process.step(x, dt, rng.normal(0.0, np.sqrt(dt), paths))
        passage[np.isnan(passage) & (x > barrier)] = times[n + 1]
        moments[n] = x.mean(), x.std()
    return {
        "moments": moments,
        "crossed": np.mean(~np.isnan(passage)),
        "passage": np.nanmedian(passage),
        "quantiles": np.quantile(x, [0.05, 0.5, 0.95]),
    }


def compare(processes, paths, steps):
    rng, times = np.random.default_rng(8), np.linspace(0, 4, steps + 1)
    return {name: integrate(each, paths, times, 1.2, rng) for name, each in processes.items()}


def case(size=1000):
    processes = {"additive": Additive(0.5, 1.5, 1.0, 0.3), "root": SquareRoot(0.5, 1.5, 1.0, 0.3)}
    return compare, (processes, size, 1500)
