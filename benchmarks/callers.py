"""How many more calls two Python threads make than one, in one function with their own arrays.

Run it on free-threaded Python: `.ci/python-on free-threaded benchmarks/callers.py`.
"""

import statistics
import threading
import time

import numpy as np

import stridewise as sw

SIZES, ROUNDS, SECONDS = (8, 100, 1000, 10_000), 41, 0.02


def new_array(x, y):
    return 2 * x + y


def in_place(x, y):
    x[1:-1] = (y[2:] + y[:-2]) / 2


def number(x, y):
    return np.exp(-x * y).sum()


def calls_each_second(function, size, threads, count):
    start, spans = threading.Barrier(threads), []

    def call():
        own, x, y = function, np.ones(size), np.ones(size)
        start.wait()
        began = time.perf_counter()
        for _ in range(count):
            own(x, y)
        spans.extend([began, time.perf_counter()])

    callers = [threading.Thread(target=call) for _ in range(threads)]
    for each in callers:
        each.start()
    for each in callers:
        each.join()
    return threads * count / (max(spans) - min(spans))


def measure(function, size):
    """The nanoseconds of a call on one thread, and the gain from a second."""
    function(np.ones(size), np.ones(size))
    count = int(SECONDS * calls_each_second(function, size, 1, 1000))
    rounds = [[calls_each_second(function, size, n, count) for n in (1, 2)] for _ in range(ROUNDS)]
    alone, together = map(statistics.median, zip(*rounds, strict=True))
    return 1e9 / alone, together / alone


def main():
    sw.set_num_threads(1)
    print("| Kernel | Elements | A call | Two threads over one | The same for NumPy |")
    print("|---|---|---|---|---|")
    for function in (new_array, in_place, number):
        for size in SIZES:
            nanoseconds, gain = measure(compiled := sw.jit(function, fallback=False), size)
            assert compiled.cache_info().compiles == 1 and not compiled._router.exits.counts
            cells = f"{nanoseconds:.0f} ns | {gain:.2f}x | {measure(function, size)[1]:.2f}x"
            print(f"| {function.__name__} | {size} | {cells} |")


if __name__ == "__main__":
    main()
