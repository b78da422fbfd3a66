import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.random((2, n, n)),), 1200, views=lambda a, b: (a, b.T), large=2600)
def add_transposed(a, b):
    return 0.5 * (a + b)


@workload(lambda rng, n: (rng.random((n, n)),), 1600, views=lambda a: (a[::2, ::2],))
def strided_row_norms(x):
    return np.sqrt((x * x).sum(axis=1))


@workload(lambda rng, n: (rng.random((n, 6)),), 200_000, views=lambda a: (a[:, 0], a[:, 3:]))
def kinetic_energy(mass, velocity):
    return 0.5 * mass * (velocity**2).sum(axis=1)


@workload(lambda rng, n: (rng.random((n, n)),), 200, large=3000)
def edge_strength(image):
    padded = np.pad(image, 1, mode="edge")
    across = padded[1:-1, 2:] - padded[1:-1, :-2]
    down = padded[2:, 1:-1] - padded[:-2, 1:-1]
    return np.abs(across) + np.abs(down)
