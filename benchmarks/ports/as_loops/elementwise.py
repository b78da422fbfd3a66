import numpy as np
from numba import prange


def black_scholes(spot, strike, years, rate, volatility):
    def cdf(d):
        k = 1 / (1 + 0.2316419 * abs(d))
        series = -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.3302744))
        tail = 0.3989422804 * np.exp(-0.5 * d * d) * k * (0.31938153 + k * series)
        return 1 - tail if d > 0 else tail

    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * np.exp(-rate * years[i])
        call[i] = spot[i] * cdf(d1) - discounted * cdf(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


def adam_step(weights, gradient, mean, square):
    single = np.float32
    for i in prange(len(weights)):
        mean[i] = single(0.9) * mean[i] + single(0.1) * gradient[i]
        square[i] = single(0.999) * square[i] + single(0.001) * gradient[i] * gradient[i]
        weights[i] -= single(0.01) * mean[i] / (np.sqrt(square[i]) + single(1e-8))
    return weights, mean, square


def luminance(image):
    out = np.empty(image.shape[:2], np.uint8)
    for i in prange(out.shape[0]):
        row = image[i].reshape(-1)
        for j in range(out.shape[1]):
            total = np.uint32(299 * row[3 * j] + 587 * row[3 * j + 1] + 114 * row[3 * j + 2])
            out[i, j] = min(max(2 * np.int32(total // np.uint32(1000)) - 128, 0), 255)
    return out
