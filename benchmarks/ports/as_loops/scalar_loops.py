import numpy as np
from numba import prange


def julia_pixels(xs, ys, limit):
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            x, y, count = xs[j], ys[i], 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y - 0.4, 2 * x * y + 0.3
                count += 1
            counts[i, j] = count
    return counts
