"""Two populations of leaky integrate-and-fire neurons, and the statistics of their spikes."""

import io

import numpy as np
from tqdm import trange

TINY = 50
PARAMETERS = {"dt": 0.1, "rest": -65.0, "threshold": -50.0, "reset": -70.0, "refractory": 20}


class Population:
    def __init__(self, count, tau, rng):
        self.count, self.tau = count, tau
        self.v = rng.uniform(-70, -50, count)
        self.current, self.wait = np.zeros(count), np.zeros(count, dtype=int)
        self.fired = np.zeros(count, dtype=bool)

    def advance(self, drive, p):
        active = self.wait == 0
        change = (p["rest"] - self.v + self.current + drive) * p["dt"] / self.tau
        self.v[active] += change[active]
        self.wait[~active] -= 1
        self.current *= np.exp(-p["dt"] / 5.0)
        self.fired = self.v >= p["threshold"]
        self.v[self.fired] = p["reset"]
        self.wait[self.fired] = p["refractory"]


class Projection:
    def __init__(self, source, target, weight, rng):
        self.source, self.target = source, target
        self.weights = weight * (rng.random((source.count, target.count)) < 0.1)

    def deliver(self):
        if self.source.fired.any():
            self.target.current += self.weights[self.source.fired].sum(axis=0)


def simulate(steps, p):
    rng = np.random.default_rng(12)
    excitatory, inhibitory = Population(320, 20.0, rng), Population(80, 10.0, rng)
    projections = [
        Projection(source, target, weight, rng)
        for source, weight in [(excitatory, 0.5), (inhibitory, -2.0)]
        for target in (excitatory, inhibitory)
    ]
    times, cells = [], []
    for step in trange(steps, file=io.StringIO()):
        for population in (excitatory, inhibitory):
            population.advance(18.0 + 8.0 * rng.standard_normal(population.count), p)
        for projection in projections:
            projection.deliver()
        for cell in np.flatnonzero(excitatory.fired):
            times.append(step * p["dt"])
            cells.append(cell)
    rates = np.bincount(cells, minlength=excitatory.count) * 1000 / (steps * p["dt"])
    return rates, np.array(times), excitatory.v


def case(size=3000):
    return simulate, (size, dict(PARAMETERS))
