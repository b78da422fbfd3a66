"""Parts of Python and NumPy beyond arrays of numbers, against Numba on the same source."""

import logging
import random
import types

import numpy as np
from timing import Call, check, interleaved

import stridewise as sw
from stridewise._survey import survey

SIZE = 100_000


def generator_draws(rng, count):
    x = 0.0
    for _ in range(count):
        step = rng.normal(0.0, 0.5) if rng.random() < 0.7 else rng.exponential(0.2)
        x = 0.9 * x + step
    return x


def legacy_draws(count):
    x = 0.0
    for _ in range(count):
        step = np.random.normal(0.0, 0.5) if np.random.rand() < 0.7 else np.random.randint(-2, 3)
        x = 0.9 * x + step
    return x


def python_draws(count):
    x = 0.0
    for _ in range(count):
        step = random.gauss(0.0, 0.5) if random.random() < 0.7 else random.randint(-2, 2)
        x = 0.9 * x + step
    return x


def largest_total(keys, values):
    totals = {}
    for i in range(len(keys)):
        if keys[i] in totals:
            totals[keys[i]] += values[i]
        else:
            totals[keys[i]] = values[i]
    largest = 0.0
    for total in totals.values():
        largest = max(largest, total)
    return len(totals), largest


def sites_visited(steps):
    x = y = 0
    visited = {(x, y)}
    for i in range(len(steps)):
        x, y = x + steps[i, 0], y + steps[i, 1]
        visited.add((x, y))
    return len(visited)


def tree_height(left, right, node):
    if node < 0:
        return 0
    return 1 + max(tree_height(left, right, left[node]), tree_height(left, right, right[node]))


def moving_energy(particles):
    total = 0.0
    for i in range(len(particles)):
        particle = particles[i]
        if particle["is_free"]:
            total += 0.5 * particle["mass"] * particle["speed"] ** 2
    return total


def long_gaps(times, limit):
    count, longest = 0, limit
    for i in range(1, len(times)):
        gap = times[i] - times[i - 1]
        if gap > limit:
            count += 1
            longest = max(longest, gap)
    return count, longest / limit


def _tree(rng, size):
    """The children of each node of a search tree of random keys, and its root."""
    keys, children = rng.random(size).tolist(), np.full((2, size), -1)
    for new in range(1, size):
        node = 0
        while (child := children[side := int(keys[new] > keys[node]), node]) >= 0:
            node = child
        children[side, node] = new
    return *children, 0


def _particles(rng, size):
    particles = np.zeros(size, [("mass", "f8"), ("speed", "f8"), ("is_free", "?")])
    particles["mass"], particles["speed"] = rng.random((2, size))
    particles["is_free"] = rng.random(size) < 0.8
    return (particles,)


def _times(rng, size):
    gaps = rng.integers(1, 100, size).astype("timedelta64[s]")
    return np.datetime64("2020-01-01T00:00:00") + gaps.cumsum(), np.timedelta64(90, "s")


# Each function, and what makes its arguments from a generator and a size.
FEATURES = {
    "`Generator` draws": (generator_draws, lambda rng, size: (rng, size)),
    "`np.random` draws": (legacy_draws, lambda rng, size: (size,)),
    "`random` draws": (python_draws, lambda rng, size: (size,)),
    "dicts": (largest_total, lambda rng, size: (rng.integers(5000, size=size), rng.random(size))),
    "sets": (sites_visited, lambda rng, size: (rng.integers(-1, 2, (size, 2)),)),
    "recursion": (tree_height, _tree),
    "record arrays": (moving_energy, _particles),
    "dates": (long_gaps, _times),
}
# Numba keeps streams of its own for these, so its results cannot be checked.
OWN_STREAMS = (legacy_draws, python_draws)


def first_call(name, decorator, size=SIZE):
    """The function as if it had been defined under the decorator, so that it calls that in turn."""
    function, arguments = FEATURES[name]
    scope = dict(function.__globals__)
    scope[function.__name__] = decorator(types.FunctionType(function.__code__, scope))
    np.random.seed(0)
    random.seed(0)
    return Call(scope[function.__name__], arguments(np.random.default_rng(0), size))


def measure(name):
    import numba

    logging.getLogger("stridewise").setLevel(logging.ERROR)
    plain, ours, theirs = (first_call(name, each) for each in (lambda f: f, sw.jit, numba.njit))
    check(ours, plain, name)
    if FEATURES[name][0] not in OWN_STREAMS:
        check(theirs, plain, name)
    return {
        "seconds": interleaved({"stridewise": ours.turn, "numba": theirs.turn}),
        "is_whole": survey(ours.function._router, ours.arguments, {}).is_whole,
    }
