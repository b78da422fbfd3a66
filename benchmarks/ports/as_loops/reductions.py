import numpy as np
from numba import prange


def row_cosines(a, b):
    out = np.empty(len(a))
    for i in prange(len(a)):
        ab = aa = bb = 0.0
        for j in range(a.shape[1]):
            ab += a[i, j] * b[i, j]
            aa += a[i, j] * a[i, j]
            bb += b[i, j] * b[i, j]
        out[i] = ab / np.sqrt(aa * bb)
    return out


def column_statistics(table):
    rows, columns = table.shape
    mean, spread = np.zeros(columns), np.zeros(columns)
    low, high = table[0].copy(), table[0].copy()
    for i in range(rows):
        for j in range(columns):
            mean[j] += table[i, j]
            low[j], high[j] = min(low[j], table[i, j]), max(high[j], table[i, j])
    mean /= rows
    for i in range(rows):
        for j in range(columns):
            spread[j] += (table[i, j] - mean[j]) ** 2
    return mean, np.sqrt(spread / rows), low, high


def depth_average(field, thickness):
    weights = thickness / thickness.sum()
    out = np.zeros((field.shape[0], field.shape[2]))
    for i in prange(field.shape[0]):
        for k in range(field.shape[1]):
            for j in range(field.shape[2]):
                out[i, j] += field[i, k, j] * weights[k]
    return out


def nearest_centroid(points, centroids):
    nearest = np.zeros(len(points), np.int64)
    for i in prange(len(points)):
        least = np.inf
        for c in range(len(centroids)):
            squared = 0.0
            for k in range(points.shape[1]):
                squared += (points[i, k] - centroids[c, k]) ** 2
            if squared < least:
                least, nearest[i] = squared, c
    return nearest
