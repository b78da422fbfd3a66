import numpy as np

from .registry import workload


def sparse_rows(rng, n):
    starts = np.concatenate([[0], rng.integers(1, 40, n).cumsum()])
    return starts, rng.integers(0, n, starts[-1]), rng.random(starts[-1]), rng.random(n)


@workload(sparse_rows, 10_000)
def sparse_product(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        row = slice(starts[i], starts[i + 1])
        y[i] = values[row] @ x[columns[row]]
    return y


@workload(
    lambda rng, n: (rng.random((256, 256)), *rng.uniform(0, 255, (2, n))), 400_000, large=5_000_000
)
def bilinear_lookup(grid, x, y):
    i, j = x.astype(np.int64), y.astype(np.int64)
    s, t = x - i, y - j
    near = (1 - t) * grid[i, j] + t * grid[i, j + 1]
    far = (1 - t) * grid[i + 1, j] + t * grid[i + 1, j + 1]
    return (1 - s) * near + s * far


@workload(lambda rng, n: (rng.uniform(0, 4095, n), rng.random(n)), 500_000)
def deposit_charge(position, charge):
    density = np.zeros(4096)
    cell = position.astype(np.int64)
    share = position - cell
    np.add.at(density, cell, charge * (1 - share))
    np.add.at(density, cell + 1, charge * share)
    return density


@workload(lambda rng, n: (rng.standard_normal(n),), 1_000_000)
def replace_outliers(samples):
    wild = np.abs(samples) > 1.5
    cleaned = samples.copy()
    cleaned[wild] = samples[~wild].mean()
    return cleaned


@workload(lambda rng, n: (rng.integers(0, 256, (n, n), np.uint8),), 600)
def equalize_histogram(image):
    counts = np.bincount(image.ravel(), minlength=256)
    levels = (255 * counts.cumsum() // image.size).astype(np.uint8)
    return levels[image]
