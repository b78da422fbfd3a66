"""Six array kernels. Each takes its array module, so that JAX runs the very same code."""

import numpy as np


def softmax(xp):
    def function(x):
        e = xp.exp(x - x.max(axis=-1, keepdims=True))
        return e / e.sum(axis=-1, keepdims=True)

    return function


def layer_norm(xp):
    def function(x, gain, bias):
        mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
        return gain * (x - mean) / xp.sqrt(variance + 1e-5) + bias

    return function


def haversine(xp):
    def function(lat1, lon1, lat2, lon2):
        a = xp.sin((lat2 - lat1) / 2) ** 2
        a = a + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
        return 2 * 6371.0 * xp.arcsin(xp.sqrt(a))

    return function


def stencil_step(xp):
    def function(u):
        inner = u[1:-1, 1:-1]
        return inner + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * inner)

    return function


def strided_row_norms(xp):
    def function(x):
        return xp.sqrt((x * x).sum(axis=1))

    return function


def pairwise_distances(xp):
    def function(points):
        return xp.sqrt(((points[:, None, :] - points[None, :, :]) ** 2).sum(axis=-1))

    return function


def workloads():
    """Each kernel with its arguments."""
    rng = np.random.default_rng(0)

    def single(*shape):
        return rng.standard_normal(shape, dtype=np.float32)

    def angles(limit):
        return rng.uniform(-limit, limit, 1_000_000)

    return {
        softmax: (single(1024, 1024),),
        layer_norm: (single(1024, 1024), single(1024), single(1024)),
        haversine: (angles(1.5), angles(3.1), angles(1.5), angles(3.1)),
        stencil_step: (rng.random((1026, 1026)),),
        strided_row_norms: (rng.random((2048, 2048))[::2, ::2],),
        pairwise_distances: (rng.random((1024, 3)),),
    }
