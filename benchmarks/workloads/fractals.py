import numpy as np

from .registry import workload


@workload(lambda rng, n: (np.linspace(-2, 0.6, n), np.linspace(-1.2, 1.2, n), 50), 300)
def mandelbrot(xs, ys, limit):
    c = xs + 1j * ys[:, None]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, np.int64)
    for _ in range(limit):
        alive = z.real**2 + z.imag**2 <= 4
        z[alive] = z[alive] ** 2 + c[alive]
        counts += alive
    return counts
