import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.random((2, n, n)),), 1200, views=lambda a, b: (a, b.T))
def add_transposed(a, b):
    return 0.5 * (a + b)


@workload(lambda rng, n: (rng.random((n, n)),), 1600, views=lambda a: (a[::2, ::2],))
def strided_row_norms(x):
    return np.sqrt((x * x).sum(axis=1))


@workload(lambda rng, n: (rng.random((n, 6)),), 200_000, views=lambda a: (a[:, 0], a[:, 3:]))
def kinetic_energy(mass, velocity):
    return 0.5 * mass * (velocity**2).sum(axis=1)
