import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.random((2, n, n)),), 1000)
def row_cosines(a, b):
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))


@workload(lambda rng, n: (rng.random((8 * n, n)),), 400)
def column_statistics(table):
    return table.mean(axis=0), table.std(axis=0), table.min(axis=0), table.max(axis=0)


@workload(lambda rng, n: (rng.random((n, n, 2 * n)), rng.random(n)), 90)
def depth_average(field, thickness):
    return (field * thickness[:, None]).sum(axis=1) / thickness.sum()


@workload(lambda rng, n: (rng.random((n, 8)), rng.random((24, 8))), 20_000)
def nearest_centroid(points, centroids):
    return ((points[:, None, :] - centroids) ** 2).sum(axis=2).argmin(axis=1)
