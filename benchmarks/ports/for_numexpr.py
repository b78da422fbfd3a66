"""Ports for numexpr, which applies to elementwise work. Its own sums are slower than NumPy's."""

import numpy as np
from numexpr import evaluate

# numexpr reads variables by name, from the caller's frame.


def haversine(lat1, lon1, lat2, lon2):
    a = "sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2"
    return evaluate(f"2 * 6371.0 * arcsin(sqrt({a}))")


def normal_cdf(d):
    k = evaluate("1 / (1 + 0.2316419 * abs(d))")
    series = "0.31938153 + k*(-0.356563782 + k*(1.781477937 + k*(-1.821255978 + k*1.3302744)))"
    tail = evaluate(f"0.3989422804 * exp(-0.5 * d * d) * k * ({series})")
    return evaluate("where(d > 0, 1 - tail, tail)")


def black_scholes(spot, strike, years, rate, volatility):
    spread = evaluate("volatility * sqrt(years)")
    d1 = evaluate("(log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread")
    discounted = evaluate("strike * exp(-rate * years)")
    first, second = normal_cdf(d1), normal_cdf(d1 - spread)
    call = evaluate("spot * first - discounted * second")
    return call, evaluate("call - spot + discounted")


def adam_step(weights, gradient, mean, square):
    a, b, c, d, rate, tiny = np.float32([0.9, 0.1, 0.999, 0.001, 0.01, 1e-8])
    evaluate("a * mean + b * gradient", out=mean)
    evaluate("c * square + d * gradient**2", out=square)
    evaluate("weights - rate * mean / (sqrt(square) + tiny)", out=weights)
    return weights, mean, square


def softmax(x):
    top = x.max(axis=-1, keepdims=True)
    e = evaluate("exp(x - top)")
    total = e.sum(axis=-1, keepdims=True)
    return evaluate("e / total", out=e)


def layer_norm(x, gain, bias):
    mean = x.mean(axis=-1, keepdims=True)
    scale = 1 / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
    return evaluate("gain * (x - mean) * scale + bias")


def heat_1d(u, steps):
    left, middle, right = u[:-2], u[1:-1], u[2:]
    for _ in range(steps):
        middle[:] = evaluate("middle + 0.2 * (left - 2 * middle + right)")
    return u


def poisson_2d(p, source, steps):
    up, down, left, right = p[:-2, 1:-1], p[2:, 1:-1], p[1:-1, :-2], p[1:-1, 2:]
    inner = source[1:-1, 1:-1]
    for _ in range(steps):
        p[1:-1, 1:-1] = evaluate("0.25 * (up + down + left + right - inner)")
        p[:, 0] = p[:, 1]
        p[-1, :] = 0
    return p


def add_transposed(a, b):
    return evaluate("0.5 * (a + b)")


def kinetic_energy(mass, velocity):
    x, y, z = velocity.T
    return evaluate("0.5 * mass * (x**2 + y**2 + z**2)")
