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
