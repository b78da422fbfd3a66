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


def edge_strength(image):
    out, (height, width) = np.empty_like(image), image.shape
    for i in prange(height):
        row, above, below = (
            image[i],
            image[max(np.int64(i) - 1, 0)],
            image[min(np.int64(i) + 1, height - 1)],
        )
        out[i, 0] = abs(row[1] - row[0]) + abs(below[0] - above[0])
        for j in range(width - 2):
            out[i, j + 1] = abs(row[j + 2] - row[j]) + abs(below[j + 1] - above[j + 1])
        out[i, -1] = abs(row[-1] - row[-2]) + abs(below[-1] - above[-1])
    return out
