"""Compile a few NumPy functions, check them against NumPy, and time both."""

import time
import timeit

import numpy as np

import stridewise as sw


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def damped_wave(t, frequency, damping):
    return np.exp(-damping * t) * np.sin(2 * np.pi * frequency * t)


def nearest_neighbour(points, queries):
    return ((queries[:, None] - points[None]) ** 2).sum(axis=-1).argmin(axis=1)


def diffuse(u, rate):
    u[1:-1, 1:-1] += rate * (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    )
    return u


def best_seconds(function, arguments):
    return min(timeit.repeat(lambda: function(*arguments), number=1, repeat=10))


def report(function, *arguments):
    compiled = sw.jit(function)
    ours, theirs = ([np.copy(x) if np.ndim(x) else x for x in arguments] for _ in range(2))
    start = time.perf_counter()
    result = compiled(*ours)
    first_call = time.perf_counter() - start
    np.testing.assert_allclose(result, function(*theirs), rtol=1e-12, atol=1e-14, strict=True)
    plain, fast = best_seconds(function, theirs), best_seconds(compiled, ours)
    print(
        f"{function.__name__:18} matches NumPy   first call {1e3 * first_call:4.0f} ms   "
        f"NumPy {1e3 * plain:6.2f} ms   Stridewise {1e3 * fast:5.2f} ms   {plain / fast:5.1f}x"
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    report(softmax, rng.normal(size=(1000, 1000)))
    report(damped_wave, np.linspace(0, 10, 1_000_000), 3.0, 0.2)
    report(nearest_neighbour, rng.random((1000, 3)), rng.random((1000, 3)))
    report(diffuse, rng.random((1000, 1000)), 0.1)
