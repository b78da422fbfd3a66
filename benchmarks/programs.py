"""The everyday programs of the test suite, with only the decorator added, against plain NumPy."""

import copy
import importlib
import statistics
import sys
import time
from pathlib import Path

from timing import geometric_mean

import stridewise as sw

TESTS = Path(__file__).parents[1] / "tests"
FIELDS = ("linear_algebra", "simulation", "signals", "discrete")
ROUNDS = 5


def programs():
    sys.path.insert(0, str(TESTS))
    for field in FIELDS:
        for name, program in vars(importlib.import_module(f"everyday.{field}")).items():
            if name.startswith("program_"):
                yield name.removeprefix("program_").replace("_", " "), *program()


def seconds(function, arguments):
    """The programs change their arguments, so each call gets its own."""
    arguments = copy.deepcopy(arguments)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main():
    print("| Program | First call, s | NumPy, ms | Stridewise, ms | Over NumPy |")
    print("|---|--:|--:|--:|--:|")
    speedups = []
    for name, function, arguments in programs():
        compiled = sw.jit(function)
        first_call = seconds(compiled, arguments)
        rounds = [
            [seconds(each, arguments) for each in (function, compiled)] for _ in range(ROUNDS)
        ]
        plain, ours = map(statistics.median, zip(*rounds, strict=True))
        speedups.append(plain / ours)
        times = f"{first_call:.2f} | {1e3 * plain:.1f} | {1e3 * ours:.2f}"
        print(f"| {name} | {times} | {plain / ours:.1f}x |", flush=True)
    print(f"| geometric mean | | | | {geometric_mean(speedups):.1f}x |")


if __name__ == "__main__":
    main()
