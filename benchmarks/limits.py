"""How near the machine's limits a call comes: memory bandwidth, both cores, and the bare call."""

import numpy as np
from timing import Call, interleaved
from workloads import WORKLOADS

import stridewise as sw


def streaming():
    """Bytes a second through `2 * a + b` on 64 MB arrays, over those through `a.copy()`."""
    a, b = np.random.default_rng(0).random((2, 2**23))
    kernel, copy = (
        Call(sw.jit(lambda a, b: 2 * a + b, fallback=False), (a, b)),
        Call(np.ndarray.copy, (a,)),
    )
    ours, theirs = interleaved({"kernel": kernel.turn, "copy": copy.turn}).values()
    return (3 / ours.median) / (2 / theirs.median)


def two_threads():
    """The time of a compute-bound workload on one thread, over its time on two."""
    workload = WORKLOADS["haversine"]
    call = Call(sw.jit(workload.function, fallback=False), workload.arguments())

    def turn_on(threads):
        sw.set_num_threads(threads)
        return call.turn()

    one, two = interleaved({1: lambda: turn_on(1), 2: lambda: turn_on(2)}, rounds=15).values()
    return one.median / two.median


def call_seconds():
    """A compiled `x + y` and `np.add`, on 8 elements."""
    arguments = np.ones(8), np.ones(8)
    ours, theirs = (
        Call(sw.jit(lambda x, y: x + y, fallback=False), arguments),
        Call(np.add, arguments),
    )
    return interleaved({"stridewise": ours.turn, "numpy": theirs.turn}, rounds=15, pause=0)
