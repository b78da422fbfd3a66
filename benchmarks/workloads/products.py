import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.random((2, n, 3, 3)),), 30_000)
def rotate_tensors(rotations, stresses):
    return rotations @ stresses @ rotations.transpose(0, 2, 1)


@workload(lambda rng, n: (rng.random((n, n)) / n, np.eye(n), 200), 24)
def propagate_covariance(transition, noise, steps):
    covariance = noise
    for _ in range(steps):
        covariance = transition @ covariance @ transition.T + noise
    return covariance


@workload(lambda rng, n: (*rng.random((3, n, n)),), 700)
def large_product(a, b, c):
    return 1.5 * (a @ b) + 0.5 * c


@workload(
    lambda rng, n: (rng.random((n, n + 50)), rng.random(n + 50), rng.random(n)), 200, large=4500
)
def both_products(a, p, r):
    """What each step of a biconjugate gradient method needs."""
    return a @ p, r @ a


def update_and_vectors(rng, n):
    return rng.random((n, n)), *(rng.random(n) for _ in range(7))


@workload(update_and_vectors, 200, large=4000)
def rank_two_update(a, u1, v1, u2, v2, x, y, z):
    a += np.outer(u1, v1) + np.outer(u2, v2)
    x += 1.2 * y @ a + z
    return 1.5 * a @ x


@workload(lambda rng, n: (rng.random((n + n // 5, n)),), 200, large=1300)
def covariance_by_columns(samples):
    count, width = samples.shape
    centered = samples - samples.mean(axis=0)
    covariance = np.zeros((width, width))
    for i in range(width):
        covariance[i:, i] = covariance[i, i:] = centered[:, i] @ centered[:, i:] / (count - 1)
    return covariance


@workload(lambda rng, n: (rng.random((n, n)), rng.random((n, n // 4))), 200, large=1000)
def symmetric_update(c, a):
    for i in range(len(c)):
        c[i, : i + 1] *= 1.2
        for k in range(a.shape[1]):
            c[i, : i + 1] += 1.5 * a[i, k] * a[: i + 1, k]
    return c


@workload(
    lambda rng, n: (rng.random((n, 96)), rng.random((96, 24)), rng.random((24, 96))),
    400,
    large=100_000,
)
def low_rank_step(x, down, up):
    x[:] = 0.01 * x @ down @ up + 0.9 * x
    return x
