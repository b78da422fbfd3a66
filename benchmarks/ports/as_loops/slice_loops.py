import numpy as np
from numba import prange


def lu(a):
    n = len(a)
    for k in range(n):
        for j in range(k, n):
            total = 0.0
            for m in range(k):
                total += a[k, m] * a[m, j]
            a[k, j] -= total
        for i in prange(k + 1, n):
            total = 0.0
            for m in range(k):
                total += a[i, m] * a[m, k]
            a[i, k] = (a[i, k] - total) / a[k, k]
    return a


def cholesky(a):
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += lower[i, k] * lower[j, k]
            rest = a[i, j] - total
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
    return lower


def back_substitution(upper, b):
    x = np.zeros_like(b)
    for i in range(len(b) - 1, -1, -1):
        row, known, total = upper[i, i + 1 :], x[i + 1 :], 0.0
        for j in range(len(row)):
            total += row[j] * known[j]
        x[i] = (b[i] - total) / upper[i, i]
    return x


def gram_schmidt(a):
    q = a.copy()
    rows, columns = q.shape
    for k in range(columns):
        squares = 0.0
        for i in range(rows):
            squares += q[i, k] * q[i, k]
        for i in range(rows):
            q[i, k] /= np.sqrt(squares)
        for j in prange(k + 1, columns):
            along = 0.0
            for i in range(rows):
                along += q[i, k] * q[i, j]
            for i in range(rows):
                q[i, j] -= along * q[i, k]
    return q


def tridiagonal_rows(diagonal, rhs):
    rows, n = rhs.shape
    x = np.empty_like(rhs)
    for i in prange(rows):
        pivot = np.empty(n)
        pivot[0], x[i, 0] = diagonal[i, 0], rhs[i, 0]
        for j in range(1, n):
            factor = 1 / pivot[j - 1]
            pivot[j] = diagonal[i, j] - factor
            x[i, j] = rhs[i, j] - factor * x[i, j - 1]
        x[i, n - 1] /= pivot[n - 1]
        for j in range(n - 2, -1, -1):
            x[i, j] = (x[i, j] - x[i, j + 1]) / pivot[j]
    return x
