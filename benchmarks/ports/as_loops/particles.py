import numpy as np
from numba import prange


def n_body(position, velocity, mass, steps):
    n = len(mass)
    for _ in range(steps):
        for i in prange(n):
            ax = ay = az = 0.0
            for j in range(n):
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * np.sqrt(squared))
                ax += dx * pull
                ay += dy * pull
                az += dz * pull
            velocity[i, 0] += 0.01 * ax
            velocity[i, 1] += 0.01 * ay
            velocity[i, 2] += 0.01 * az
        position += 0.01 * velocity
    return position, velocity


def pairwise_distances(points):
    n = len(points)
    out = np.empty((n, n))
    for i in prange(n):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for j in range(n):
            dx, dy, dz = x - points[j, 0], y - points[j, 1], z - points[j, 2]
            out[i, j] = np.sqrt(dx * dx + dy * dy + dz * dz)
    return out
