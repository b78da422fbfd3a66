import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.random((2, n)),), 8)
def add(x, y):
    return np.add(x, y)


@workload(lambda rng, n: (*rng.random((2, n)), 1.5), 3)
def spring_force(a, b, rest):
    offset = b - a
    length = np.sqrt(offset @ offset)
    return (length - rest) * offset / length
