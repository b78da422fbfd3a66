import numpy as np
from numba import prange


def rotate_tensors(rotations, stresses):
    out = np.empty_like(stresses)
    for n in prange(len(out)):
        r, s = rotations[n], stresses[n]
        for i in range(3):
            x = r[i, 0] * s[0, 0] + r[i, 1] * s[1, 0] + r[i, 2] * s[2, 0]
            y = r[i, 0] * s[0, 1] + r[i, 1] * s[1, 1] + r[i, 2] * s[2, 1]
            z = r[i, 0] * s[0, 2] + r[i, 1] * s[1, 2] + r[i, 2] * s[2, 2]
            for j in range(3):
                out[n, i, j] = x * r[j, 0] + y * r[j, 1] + z * r[j, 2]
    return out


def both_products(a, p, r):
    rows, columns = a.shape
    q, parts = np.empty(rows), np.zeros((4, columns))
    for part in prange(4):
        s = parts[part]
        for i in range(part * rows // 4, (part + 1) * rows // 4):
            row, weight, total = a[i], r[i], 0.0
            for j in range(columns):
                total += row[j] * p[j]
                s[j] += weight * row[j]
            q[i] = total
    return q, parts[0] + parts[1] + parts[2] + parts[3]


def rank_two_update(a, u1, v1, u2, v2, x, y, z):
    n = len(a)
    parts, w = np.zeros((4, n)), np.empty(n)
    for part in prange(4):
        s = parts[part]
        for i in range(part * n // 4, (part + 1) * n // 4):
            row, first, second, weight = a[i], u1[i], u2[i], 1.2 * y[i]
            for j in range(n):
                row[j] += first * v1[j] + second * v2[j]
                s[j] += weight * row[j]
    for j in range(n):
        x[j] += parts[0, j] + parts[1, j] + parts[2, j] + parts[3, j] + z[j]
    for i in prange(n):
        total = 0.0
        for j in range(n):
            total += 1.5 * a[i, j] * x[j]
        w[i] = total
    return w


def covariance_by_columns(samples):
    centered = samples - samples.sum(axis=0) / len(samples)
    return centered.T @ centered / (len(samples) - 1)


def symmetric_update(c, a):
    columns = a.T.copy()
    for i in prange(len(c)):
        row = c[i]
        for j in range(i + 1):
            row[j] *= 1.2
        for k in range(len(columns)):
            factor, column = 1.5 * a[i, k], columns[k]
            for j in range(i + 1):
                row[j] += factor * column[j]
    return c
