import numpy as np

from .registry import workload


@workload(lambda rng, n: (rng.random((n, n + n // 2)), 0.5, 0.25), 150, large=2400)
def recursive_blur(image, a, b):
    """A filter of the second order, forward and backward along each axis."""
    height, width = image.shape
    y = a * image
    for j in range(2, width):
        y[:, j] += b * y[:, j - 1] + (1 - a - b) * y[:, j - 2]
    for j in range(width - 3, -1, -1):
        y[:, j] = a * y[:, j] + b * y[:, j + 1] + (1 - a - b) * y[:, j + 2]
    for i in range(2, height):
        y[i] = a * y[i] + b * y[i - 1] + (1 - a - b) * y[i - 2]
    for i in range(height - 3, -1, -1):
        y[i] = a * y[i] + b * y[i + 1] + (1 - a - b) * y[i + 2]
    return y


@workload(lambda rng, n: (*rng.random((2, n, n, 60)),), 32, large=300)
def vertical_diffusion(heat, mixing):
    """One implicit step, which is a tridiagonal system in each column of a grid."""
    levels = heat.shape[2]
    upper, new = np.empty_like(heat), np.empty_like(heat)
    scale = 1 / (1 + mixing[:, :, 0])
    upper[:, :, 0], new[:, :, 0] = mixing[:, :, 0] * scale, heat[:, :, 0] * scale
    for k in range(1, levels):
        above, below = mixing[:, :, k - 1], mixing[:, :, k]
        scale = 1 / (1 + above + below - above * upper[:, :, k - 1])
        upper[:, :, k] = below * scale
        new[:, :, k] = (heat[:, :, k] + above * new[:, :, k - 1]) * scale
    for k in range(levels - 2, -1, -1):
        new[:, :, k] += upper[:, :, k] * new[:, :, k + 1]
    return new


@workload(lambda rng, n: (rng.integers(1, 999, (n, n), np.int32),), 320)
def shortest_paths(lengths):
    paths = lengths.copy()
    for k in range(len(paths)):
        paths[:] = np.minimum(paths, np.add.outer(paths[:, k], paths[k, :]))
    return paths


@workload(lambda rng, n: (rng.random((4, 4)) + 0j, np.linspace(-2, 2, n) + 0.5j), 2000)
def resolvent_sum(matrix, energies):
    total = np.zeros_like(matrix)
    for z in energies:
        total += z * np.linalg.inv(z * np.eye(4) - matrix)
    return total
