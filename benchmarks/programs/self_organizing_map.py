"""A self-organizing map of colours, trained one sample at a time."""

from collections import Counter

import numpy as np

TINY = 30


class Map:
    def __init__(self, rows, columns, features, sigma, rate, seed):
        self.random = np.random.RandomState(seed)
        self.weights = self.random.rand(rows, columns, features)
        self.ii, self.jj = np.meshgrid(np.arange(rows), np.arange(columns), indexing="ij")
        self.sigma, self.rate = sigma, rate

    def winner(self, x):
        distances = np.linalg.norm(self.weights - x, axis=-1)
        return np.unravel_index(distances.argmin(), distances.shape)

    def neighbourhood(self, centre, sigma):
        squared = (self.ii - centre[0]) ** 2 + (self.jj - centre[1]) ** 2
        return np.exp(-squared / (2 * sigma**2))

    def train(self, data, steps):
        for t in range(steps):
            decay = 1 / (1 + 4 * t / steps)
            x = data[self.random.randint(len(data))]
            pull = self.rate * decay * self.neighbourhood(self.winner(x), self.sigma * decay)
            self.weights += pull[..., np.newaxis] * (x - self.weights)

    def quantization_error(self, data):
        return np.mean([np.linalg.norm(x - self.weights[self.winner(x)]) for x in data])

    def roughness(self):
        down = np.linalg.norm(np.diff(self.weights, axis=0), axis=-1)
        across = np.linalg.norm(np.diff(self.weights, axis=1), axis=-1)
        return down.mean() + across.mean()


def organize(data, side, steps):
    som = Map(side, side, data.shape[1], sigma=side / 4, rate=0.5, seed=5)
    som.train(data, steps)
    hits = Counter(som.winner(x) for x in data)
    return {
        "weights": som.weights,
        "error": som.quantization_error(data),
        "roughness": som.roughness(),
        "busiest": max(hits.values()),
    }


def case(size=3000):
    data = np.random.default_rng(5).beta(0.7, 0.7, (size // 10, 3))
    return organize, (data, 20, size)
