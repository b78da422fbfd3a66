import numpy as np
from numba import prange


def mandelbrot(xs, ys, limit):
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            c, z, count = xs[j] + 1j * ys[i], 0j, 0
            while count < limit and z.real**2 + z.imag**2 <= 4:
                z = z * z + c
                count += 1
            counts[i, j] = count
    return counts
