"""A Gaussian mixture with full covariances, fitted by expectation-maximization."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

TINY = 100


class GaussianMixture:
    def __init__(self, components, iterations=40, tolerance=1e-9, seed=0):
        self.components, self.iterations, self.tolerance = components, iterations, tolerance
        self.seed = seed

    def _log_densities(self, X):
        n, d = X.shape
        out = np.empty((n, self.components))
        for k, (mean, covariance) in enumerate(zip(self.means, self.covariances, strict=True)):
            L = np.linalg.cholesky(covariance)
            z = solve_triangular(L, (X - mean).T, lower=True)
            log_det = 2 * np.log(np.diag(L)).sum()
            out[:, k] = -0.5 * (d * np.log(2 * np.pi) + log_det + (z**2).sum(axis=0))
        return out + np.log(self.weights)

    def _maximize(self, X, responsibility):
        counts = responsibility.sum(axis=0)
        self.weights = counts / len(X)
        self.means = responsibility.T @ X / counts[:, None]
        for k in range(self.components):
            centred = X - self.means[k]
            scatter = (responsibility[:, k] * centred.T) @ centred
            self.covariances[k] = scatter / counts[k] + 1e-6 * np.eye(X.shape[1])

    def fit(self, X):
        rng = np.random.default_rng(self.seed)
        self.means = X[rng.choice(len(X), self.components, replace=False)]
        self.covariances = [np.cov(X.T)] * self.components
        self.weights = np.full(self.components, 1 / self.components)
        self.history = []
        for _ in range(self.iterations):
            joint = self._log_densities(X)
            total = logsumexp(joint, axis=1, keepdims=True)
            self._maximize(X, np.exp(joint - total))
            self.history.append(total.mean())
            if len(self.history) > 1 and abs(self.history[-1] - self.history[-2]) < self.tolerance:
                break
        return self

    def predict(self, X):
        return self._log_densities(X).argmax(axis=1)


def cluster(X, components):
    model = GaussianMixture(components).fit(X)
    return model.means, model.weights, model.history[-1], model.predict(X)


def case(size=8000):
    rng = np.random.default_rng(4)
    centres = rng.normal(0, 1.5, (5, 3))
    return cluster, (centres[rng.integers(5, size=size)] + rng.normal(size=(size, 3)), 5)
