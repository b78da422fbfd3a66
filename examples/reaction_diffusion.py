"""Grow Gray-Scott patterns on a torus, and draw them: python reaction_diffusion.py [picture.png]"""

import sys
import time

import numpy as np
from matplotlib.image import imsave

import stridewise as sw


def laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


@sw.jit
def react(u, v, steps, feed=0.035, kill=0.06):
    for _ in range(steps):
        reaction = u * v * v
        u = u + 0.16 * laplacian(u) - reaction + feed * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - (feed + kill) * v
    return u, v


if __name__ == "__main__":
    picture = sys.argv[1] if sys.argv[1:] else "reaction_diffusion.png"
    seeds = np.kron(np.random.default_rng(0).random((32, 32)) < 0.03, np.ones((8, 8)))
    start = time.perf_counter()
    u, v = react(1 - 0.5 * seeds, 0.25 * seeds, 6000)
    print(f"6,000 steps in {time.perf_counter() - start:.2f} s, compiling included: see {picture}")
    imsave(picture, v, cmap="magma")
