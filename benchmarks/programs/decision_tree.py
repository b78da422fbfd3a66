"""Gradient-boosted regression trees, grown by recursion."""

import numpy as np

TINY = 40


class Node:
    def __init__(self, value, feature=None, threshold=None, left=None, right=None):
        self.value, self.feature, self.threshold = value, feature, threshold
        self.left, self.right = left, right

    def predict(self, row):
        if self.feature is None:
            return self.value
        return (self.left if row[self.feature] <= self.threshold else self.right).predict(row)


def best_split(X, y, smallest):
    best, best_gain, n = None, 0.0, len(y)
    for feature in range(X.shape[1]):
        order = np.argsort(X[:, feature])
        values, sums = X[order, feature], np.cumsum(y[order])
        sizes = np.arange(smallest, n - smallest + 1)
        left = sums[sizes - 1]
        gains = left**2 / sizes + (sums[-1] - left) ** 2 / (n - sizes) - sums[-1] ** 2 / n
        k = np.argmax(gains)
        if gains[k] > best_gain + 1e-9:
            best_gain, best = gains[k], (feature, values[sizes[k] - 1 : sizes[k] + 1].mean())
    return best


def grow(X, y, depth, smallest=5):
    split = best_split(X, y, smallest) if depth and len(y) >= 2 * smallest else None
    if split is None:
        return Node(y.mean())
    feature, threshold = split
    mask = X[:, feature] <= threshold
    left, right = grow(X[mask], y[mask], depth - 1), grow(X[~mask], y[~mask], depth - 1)
    return Node(y.mean(), feature, threshold, left, right)


def boost(X, y, rounds, rate):
    prediction, losses = np.full(len(y), y.mean()), []
    for _ in range(rounds):
        tree = grow(X, y - prediction, depth=4)
        prediction += rate * np.array([tree.predict(row) for row in X])
        losses.append(np.mean((y - prediction) ** 2))
    return prediction, losses


def case(size=1500):
    rng = np.random.default_rng(13)
    X = rng.random((size, 6))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 5 * X[:, 3]
    return boost, (X, y + rng.normal(size=size), 30, 0.2)
