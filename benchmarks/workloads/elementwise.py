import numpy as np

from .registry import single, workload


@workload(lambda rng, n: (*rng.uniform(-1.5, 1.5, (4, n)),), 500_000)
def haversine(lat1, lon1, lat2, lon2):
    a = np.sin((lat2 - lat1) / 2) ** 2
    a += np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * np.arcsin(np.sqrt(a))


def normal_cdf(d):
    k = 1 / (1 + 0.2316419 * np.abs(d))
    series = 0.31938153 + k * (
        -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.3302744))
    )
    tail = 0.3989422804 * np.exp(-0.5 * d * d) * k * series
    return np.where(d > 0, 1 - tail, tail)


@workload(lambda rng, n: (*rng.uniform(10, 50, (2, n)), rng.uniform(0.2, 2, n), 0.02, 0.3), 500_000)
def black_scholes(spot, strike, years, rate, volatility):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@workload(lambda rng, n: (*single(rng, 3, n), single(rng, n) ** 2), 1_000_000)
def adam_step(weights, gradient, mean, square):
    mean[:] = 0.9 * mean + 0.1 * gradient
    square[:] = 0.999 * square + 0.001 * gradient**2
    weights -= 0.01 * mean / (np.sqrt(square) + 1e-8)
    return weights, mean, square


@workload(lambda rng, n: (rng.integers(0, 256, (n, n, 3), np.uint8),), 1200)
def luminance(image):
    wide = image.astype(np.int32)
    gray = (299 * wide[..., 0] + 587 * wide[..., 1] + 114 * wide[..., 2]) // 1000
    return np.clip(2 * gray - 128, 0, 255).astype(np.uint8)
