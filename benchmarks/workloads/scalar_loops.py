import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.integers(0, 4, (2, n)),), 300)
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0] = np.arange(len(a) + 1)
    table[0, :] = np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            swap = table[i - 1, j - 1] + (0 if a[i - 1] == b[j - 1] else 1)
            table[i, j] = min(swap, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return table[-1, -1]


@workload(lambda rng, n: (*rng.integers(1, 60, (2, n)), 8 * n), 120)
def knapsack(weights, values, capacity):
    best = np.zeros((len(weights) + 1, capacity + 1), np.int64)
    for i in range(len(weights)):
        for room in range(capacity + 1):
            best[i + 1, room] = best[i, room]
            if weights[i] <= room:
                best[i + 1, room] = max(best[i, room], best[i, room - weights[i]] + values[i])
    return best[-1]


@workload(lambda rng, n: (rng.integers(0, 256, n, np.uint8),), 50_000)
def crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0xEDB88320 if crc & 1 else crc >> 1
    return crc ^ 0xFFFFFFFF


@workload(lambda rng, n: (rng.random((n, n)), 5), 120)
def gauss_seidel(u, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j + 1] + u[i, j - 1])
    return u


@workload(lambda rng, n: (np.linspace(-1.5, 1.5, n), np.linspace(-1, 1, n), 100), 100)
def julia_pixels(xs, ys, limit):
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i in range(len(ys)):
        for j in range(len(xs)):
            x, y, count = xs[j], ys[i], 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y - 0.4, 2 * x * y + 0.3
                count += 1
            counts[i, j] = count
    return counts


@workload(lambda rng, n: (rng.integers(0, 4, n, np.int32),), 120)
def rna_folding(bases):
    n = len(bases)
    pairs = np.zeros((n, n), np.int32)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            if j > i + 1 and bases[i] + bases[j] == 3:
                pairs[i, j] = pairs[i + 1, j - 1] + 1
            for k in range(i, j):
                pairs[i, j] = max(pairs[i, j], pairs[i, k] + pairs[k + 1, j])
    return pairs
