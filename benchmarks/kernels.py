"""Array kernels against NumPy and `jax.jit`, and the cost of a call against Numba's."""

import functools
import timeit

import jax
import jax.numpy as jnp
import numba
import numpy as np
from timing import geometric_mean, median_seconds
from workloads import workloads

import stridewise as sw

jax.config.update("jax_enable_x64", True)


def compare(kernel, arguments):
    plain, ours, theirs = kernel(np), sw.jit(kernel(np)), jax.jit(kernel(jnp))
    on_device = [jnp.asarray(argument) for argument in arguments]
    expected = plain(*arguments)
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-9
    for result in (ours(*arguments), np.asarray(theirs(*on_device))):
        np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance, strict=True)
    return median_seconds(
        {
            "numpy": functools.partial(plain, *arguments),
            "jax": lambda: theirs(*on_device).block_until_ready(),
            "stridewise": functools.partial(ours, *arguments),
        }
    )


def call_nanoseconds():
    def axpy(x, y):
        return 2.0 * x + y

    contenders = {"numpy": axpy, "numba": numba.njit(axpy), "stridewise": sw.jit(axpy)}
    x, y, calls = np.arange(8.0), np.ones(8), 200_000
    timers = {}
    for name, function in contenders.items():
        np.testing.assert_array_equal(function(x, y), axpy(x, y))
        timers[name] = timeit.Timer("f(x, y)", globals={"f": function, "x": x, "y": y})
    rounds = [{name: timer.timeit(calls) for name, timer in timers.items()} for _ in range(7)]
    return {name: np.median([each[name] for each in rounds]) / calls * 1e9 for name in timers}


def main():
    print("| Kernel | NumPy, ms | JAX, ms | Stridewise, ms | Over NumPy | Over JAX |")
    print("|---|--:|--:|--:|--:|--:|")
    speedups = []
    for kernel, arguments in workloads().items():
        seconds = compare(kernel, arguments)
        speedups.append([seconds[peer] / seconds["stridewise"] for peer in ("numpy", "jax")])
        cells = [f"{1e3 * each:.2f}" for each in seconds.values()]
        cells += [f"{ratio:.1f}x" for ratio in speedups[-1]]
        print(f"| {kernel.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)
    means = " | ".join(f"{geometric_mean(column):.1f}x" for column in zip(*speedups, strict=True))
    print(f"| geometric mean | | | | {means} |\n")
    costs = ", ".join(f"{name} {cost:.0f} ns" for name, cost in call_nanoseconds().items())
    print(f"One call of 2.0 * x + y on 8 elements: {costs}")


if __name__ == "__main__":
    main()
