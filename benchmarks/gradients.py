"""Gradients of the workloads, of an LU factorization and of a long simulation; and `vmap`.

Run as a script, it prints the tables for the workloads that are named, or else all of them.
"""

import functools
import os
import sys
import time
import tracemalloc

import contenders
import numpy as np
from timing import Call, check, geometric_mean, interleaved
from workloads import WORKLOADS

import stridewise as sw

# Fewer and shorter than the suite's own, since there are three contenders for each workload.
ROUNDS, PAUSE = 3, 0.03
LU_SIZES = (100, 200, 400)
GRID, LONG_STEPS = 256, 10_000
ODE_INPUTS, ODE_STEPS = 1000, 200


def _is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _loss_of(function, views=lambda *arrays: arrays):
    """A quadratic in all the results. Their squares alone would be constant for unit vectors."""

    def loss(*arrays):
        results = function(*views(*arrays))
        parts = results if isinstance(results, tuple) else (results,)
        return sum([(part * (part + 1)).sum() for part in parts])

    return loss


def _has_gradient(workload):
    """Whether it takes a float array and gives only floats, as a small run in NumPy shows."""
    if workload.is_large or not any(map(_is_float, workload.arrays())):
        return False
    results = workload.function(*workload.arguments(min(workload.size, 12)))
    parts = results if isinstance(results, tuple) else (results,)
    return all(np.asarray(part).dtype.kind == "f" for part in parts)


def _first_call(function, arguments):
    """The call, and the seconds that compiling took."""
    start = time.perf_counter()
    call = Call(function, arguments)
    return call, time.perf_counter() - start - call.seconds()


def _jax_gradient(workload, positions):
    """None if JAX cannot go backward through the port, as through a `while_loop`."""
    import jax

    jax.config.update("jax_enable_x64", True)
    port = contenders._port("for_jax", workload)
    port = port or contenders._with_numpy_as(jax.numpy, workload.function)
    arrays = workload.arrays()
    counts = [place for place, value in enumerate(arrays) if isinstance(value, int)]
    gradient = jax.jit(jax.grad(_loss_of(port, workload.views), positions), static_argnums=counts)
    on_device = [value if isinstance(value, int) else jax.device_put(value) for value in arrays]
    try:
        return Call(lambda: jax.block_until_ready(gradient(*on_device)), ())
    except ValueError as error:
        if "Reverse-mode" not in str(error):
            raise
        return None


def _check_gradients(ours, theirs, name):
    """To half of the digits of the largest, since some are zero but for rounding."""
    largest = max(np.abs(part).max() for part in theirs)
    for actual, expected in zip(ours, theirs, strict=True):
        tolerance = np.sqrt(np.finfo(expected.dtype).eps) * largest
        np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=name, strict=True)


def of_workload(workload):
    arrays, loss = workload.arrays(), _loss_of(workload.function, workload.views)
    positions = tuple(place for place, value in enumerate(arrays) if _is_float(value))
    function, compiling = _first_call(sw.jit(loss, fallback=False), arrays)
    gradient, compiling_gradient = _first_call(sw.grad(loss, positions), workload.arrays())
    calls = {"function": function, "gradient": gradient}
    if theirs := _jax_gradient(workload, positions):
        _check_gradients(gradient.first_result, theirs.first_result, workload.name)
        calls["jax"] = theirs
    return {
        "seconds": interleaved({name: call.turn for name, call in calls.items()}, ROUNDS, PAUSE),
        "compile seconds": {"function": compiling, "gradient": compiling_gradient},
    }


def _peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def log_determinant(matrix):
    a, n = matrix.copy(), len(matrix)
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]
    return np.log(np.diagonal(a)).sum()


def factorization():
    function, gradient = sw.jit(log_determinant, fallback=False), sw.grad(log_determinant)
    figures = {}
    for n in LU_SIZES:
        matrix = np.random.default_rng(0).random((n, n)) + n * np.eye(n)
        calls = {"function": Call(function, [matrix]), "gradient": Call(gradient, [matrix])}
        np.testing.assert_allclose(gradient(matrix), np.linalg.inv(matrix).T, atol=1e-12)
        figures[n] = {
            "seconds": interleaved({name: x.turn for name, x in calls.items()}, ROUNDS, PAUSE),
            "matrices of memory": _peak_bytes(gradient, matrix) / matrix.nbytes,
        }
    return figures


def reaction_diffusion(start, steps):
    u = start.copy()
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        inner += 0.1 * (around - 4 * inner) + 1e-4 * inner * (1 - inner * inner)
    return (u * u).sum()


def long_simulation():
    start = np.random.default_rng(0).random((GRID, GRID))
    function, gradient = sw.jit(reaction_diffusion, fallback=False), sw.grad(reaction_diffusion)
    seconds = {}
    for name, each in {"function": function, "gradient": gradient}.items():
        each(start, 2)
        begun = time.perf_counter()
        each(start, LONG_STEPS)
        seconds[name] = time.perf_counter() - begun
    return {"seconds": seconds, "peak bytes": _peak_bytes(gradient, start, LONG_STEPS)}


def _runge_kutta_step(numpy, state, damping):
    def slope(state):
        return numpy.array([state[1], -numpy.sin(state[0]) - damping * state[1]])

    k1 = slope(state)
    k2 = slope(state + 0.005 * k1)
    k3 = slope(state + 0.005 * k2)
    k4 = slope(state + 0.01 * k3)
    return state + 0.01 / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def pendulum(state, damping):
    for _ in range(ODE_STEPS):
        state = _runge_kutta_step(np, state, damping)
    return state


def batched_solver():
    import jax

    jax.config.update("jax_enable_x64", True)

    def port(state, damping):
        step = functools.partial(_runge_kutta_step, jax.numpy, damping=damping)
        return jax.lax.fori_loop(0, ODE_STEPS, lambda _, state: step(state), state)

    rng = np.random.default_rng(0)
    arguments = rng.random((ODE_INPUTS, 2)), rng.random(ODE_INPUTS)
    theirs, on_device = jax.jit(jax.vmap(port)), jax.device_put(arguments)
    calls = {
        "stridewise": Call(sw.vmap(pendulum), arguments),
        "jax": Call(lambda: jax.block_until_ready(theirs(*on_device)), ()),
    }
    check(*calls.values(), "pendulum")
    return interleaved({name: call.turn for name, call in calls.items()})


def measure(workloads):
    return {
        "workloads": {each.name: of_workload(each) for each in workloads if _has_gradient(each)},
        "factorization": factorization(),
        "long simulation": long_simulation(),
        "vmap": batched_solver(),
    }


def _ratios(figures):
    seconds, compiling = figures["seconds"], figures["compile seconds"]
    ours = seconds["gradient"].median
    speedup = seconds["jax"].median / ours if "jax" in seconds else None
    return ours / seconds["function"].median, speedup, compiling["gradient"] / compiling["function"]


def _row(*cells):
    shown = (f"{cell:.1f}x" if isinstance(cell, float) else cell or "" for cell in cells)
    return f"| {' | '.join(shown)} |"


def tables(results):
    """In Markdown."""
    titles = (
        "Time over the function's",
        "Speedup over `jax.grad`",
        "Compile time over the function's",
    )
    lines = [_row("Gradient", *titles), "|---|--:|--:|--:|"]
    ratios = {name: _ratios(figures) for name, figures in results["workloads"].items()}
    lines += [_row(f"`{name}`", *each) for name, each in ratios.items()]
    columns = [list(filter(None, column)) for column in zip(*ratios.values(), strict=True)]
    lines.append(_row("**Geometric mean**", *(x and geometric_mean(x) for x in columns)))
    lines += ["", _row("LU by element loops", "Function", "Gradient", "Peak memory"), lines[1]]
    for n, figures in results["factorization"].items():
        times = (f"{1e3 * each.median:.2f} ms" for each in figures["seconds"].values())
        lines.append(_row(f"{n} x {n}", *times, f"{figures['matrices of memory']:.1f} matrices"))
    long, batched = results["long simulation"], results["vmap"]
    return "\n".join(
        [
            *lines,
            "",
            f"The gradient of {LONG_STEPS:,} nonlinear steps on a {GRID} x {GRID} grid takes "
            f"{long['seconds']['gradient']:.2f} s and {long['peak bytes'] / 2**20:.0f} MiB; the "
            f"function takes {long['seconds']['function']:.2f} s.",
            "",
            f"`vmap` of a pendulum's solver over {ODE_INPUTS:,} inputs is "
            f"{batched['jax'].median / batched['stridewise'].median:.1f}x as fast as `jax.vmap`.",
            "",
        ]
    )


if __name__ == "__main__":
    os.environ["STRIDEWISE_CACHE"] = "0"
    print(tables(measure([WORKLOADS[name] for name in sys.argv[1:] or WORKLOADS])))
