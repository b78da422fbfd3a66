import numpy as np
from numba import prange


def strided_row_norms(x):
    out = np.empty(len(x))
    for i in prange(len(x)):
        squares = 0.0
        for j in range(x.shape[1]):
            squares += x[i, j] * x[i, j]
        out[i] = np.sqrt(squares)
    return out


def kinetic_energy(mass, velocity):
    out = np.empty(len(mass))
    for i in prange(len(mass)):
        out[i] = 0.5 * mass[i] * (velocity[i, 0] ** 2 + velocity[i, 1] ** 2 + velocity[i, 2] ** 2)
    return out
