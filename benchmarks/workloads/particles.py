import numpy as np

from .registry import workload


@workload(lambda rng, n: (*rng.standard_normal((2, n, 3)), rng.random(n) / n, 5), 400)
def n_body(position, velocity, mass, steps):
    for _ in range(steps):
        offset = position[None, :, :] - position[:, None, :]
        squared = (offset**2).sum(axis=2) + 0.01
        pull = mass / (squared * np.sqrt(squared))
        velocity += 0.01 * (offset * pull[:, :, None]).sum(axis=1)
        position += 0.01 * velocity
    return position, velocity


@workload(lambda rng, n: (rng.random((n, 3)),), 800)
def pairwise_distances(points):
    return np.sqrt(((points[:, None, :] - points[None, :, :]) ** 2).sum(axis=-1))
