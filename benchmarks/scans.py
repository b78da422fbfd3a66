"""Long scans with a small carry, through `sw.from_jax` and under `jax.jit`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from timing import Call, interleaved

import stridewise as sw

STEPS = 5000

jax.config.update("jax_enable_x64", True)


def rnn(weights, inputs):
    def cell(state, x):
        state = jnp.tanh(weights["state"] @ state + weights["input"] @ x + weights["bias"])
        return state, state.sum()

    return jax.lax.scan(cell, jnp.zeros_like(weights["bias"]), inputs)


def runge_kutta(slope, start, dt):
    def step(point, _):
        k1 = slope(point)
        k2 = slope(point + dt / 2 * k1)
        k3 = slope(point + dt / 2 * k2)
        k4 = slope(point + dt * k3)
        point = point + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return point, point

    return jax.lax.scan(step, start, length=STEPS)[1]


def coupled_oscillators(phases, frequencies, dt):
    def kuramoto(phases):
        return frequencies + 0.5 * jnp.sin(phases - phases[:, None]).mean(axis=1)

    return runge_kutta(kuramoto, phases, dt)


def lorenz(start, dt):
    def slope(point):
        x, y, z = point
        return jnp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    return runge_kutta(slope, start, dt)


def rnn_gradient(weights, inputs):
    return jax.grad(lambda weights: (rnn(weights, inputs)[1] ** 2).mean())(weights)


def workloads():
    normal = functools.partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    weights = {"state": 0.15 * normal((16, 16)), "input": 0.3 * normal((16, 8)), "bias": normal(16)}
    return {
        rnn: (weights, normal((STEPS, 8))),
        rnn_gradient: (weights, normal((STEPS, 8))),
        coupled_oscillators: (np.linspace(0, 3, 8), np.linspace(-1, 1, 8), np.float64(1e-3)),
        lorenz: (np.ones(3), np.float64(1e-3)),
    }


def compare(function, arguments):
    ours, theirs, on_device = sw.from_jax(function), jax.jit(function), jax.device_put(arguments)
    check = functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-4)
    jax.tree.map(check, ours(*arguments), theirs(*on_device))
    calls = {
        "jax": Call(lambda: jax.block_until_ready(theirs(*on_device)), ()),
        "stridewise": Call(ours, arguments),
    }
    return interleaved({name: call.turn for name, call in calls.items()})


def seconds():
    return {
        function.__name__: compare(function, arguments)
        for function, arguments in workloads().items()
    }
