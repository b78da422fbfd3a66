import numpy as np

from .registry import single, workload


@workload(lambda rng, n: (single(rng, n, n),), 1024)
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@workload(lambda rng, n: (single(rng, 2 * n, n), *single(rng, 2, n)), 768)
def layer_norm(x, gain, bias):
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return gain * (x - mean) / np.sqrt(variance + 1e-5) + bias


@workload(lambda rng, n: (single(rng, 16, n, n, 64),), 32)
def batch_norm(x):
    mean, variance = x.mean(axis=(0, 1, 2)), x.var(axis=(0, 1, 2))
    return np.maximum((x - mean) / np.sqrt(variance + 1e-5), 0)
