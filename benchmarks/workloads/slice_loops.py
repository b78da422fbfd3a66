import numpy as np

from .registry import workload


def positive_definite(rng, n):
    a = rng.random((n, n))
    return a + a.T + 2 * n * np.eye(n)


@workload(lambda rng, n: (positive_definite(rng, n),), 160)
def lu(a):
    n = len(a)
    for k in range(n):
        for j in range(k, n):
            a[k, j] -= a[k, :k] @ a[:k, j]
        for i in range(k + 1, n):
            a[i, k] = (a[i, k] - a[i, :k] @ a[:k, k]) / a[k, k]
    return a


@workload(lambda rng, n: (positive_definite(rng, n),), 200)
def cholesky(a):
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i):
            lower[i, j] = (a[i, j] - np.dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        lower[i, i] = np.sqrt(a[i, i] - np.dot(lower[i, :i], lower[i, :i]))
    return lower


@workload(lambda rng, n: (np.triu(positive_definite(rng, n)), rng.random(n)), 1200)
def back_substitution(upper, b):
    x = np.zeros_like(b)
    for i in range(len(b) - 1, -1, -1):
        x[i] = (b[i] - upper[i, i + 1 :] @ x[i + 1 :]) / upper[i, i]
    return x


@workload(lambda rng, n: (rng.standard_normal((2 * n, n)),), 100)
def gram_schmidt(a):
    q = a.copy()
    for k in range(q.shape[1]):
        q[:, k] /= np.sqrt(q[:, k] @ q[:, k])
        for j in range(k + 1, q.shape[1]):
            q[:, j] -= (q[:, k] @ q[:, j]) * q[:, k]
    return q


@workload(lambda rng, n: (rng.random((n + n // 2, n)), rng.random(n), 20), 800, large=3400)
def power_iteration(a, x, steps):
    for _ in range(steps):
        x = a.T @ (a @ x)
        x = x / np.sqrt(x @ x)
    return x


@workload(lambda rng, n: (4 + rng.random((n, n)), rng.random((n, n))), 500)
def tridiagonal_rows(diagonal, rhs):
    """Solves one system in each row, with ones beside its diagonal."""
    n = rhs.shape[1]
    pivot, x = diagonal.copy(), rhs.copy()
    for j in range(1, n):
        factor = 1 / pivot[:, j - 1]
        pivot[:, j] -= factor
        x[:, j] -= factor * x[:, j - 1]
    x[:, -1] /= pivot[:, -1]
    for j in range(n - 2, -1, -1):
        x[:, j] = (x[:, j] - x[:, j + 1]) / pivot[:, j]
    return x
