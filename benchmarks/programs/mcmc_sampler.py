"""Fitting a spectral line on a continuum, by Metropolis-Hastings with a tuned step."""

import io

import numpy as np
from tqdm import tqdm

TINY = 120


def line_model(theta, x):
    amplitude, centre, width, continuum = theta
    return continuum + amplitude * np.exp(-0.5 * ((x - centre) / width) ** 2)


def log_prior(theta):
    amplitude, centre, width, _ = theta
    if amplitude <= 0 or width <= 0 or not -5 < centre < 5:
        return -np.inf
    return -np.log(width)


def log_posterior(theta, x, y, error):
    prior = log_prior(theta)
    if not np.isfinite(prior):
        return -np.inf
    return prior - 0.5 * np.sum(((y - line_model(theta, x)) / error) ** 2)


class Sampler:
    def __init__(self, log_density, args, seed):
        self.log_density, self.args = log_density, args
        self.rng = np.random.default_rng(seed)
        self.step = 0.05

    def run(self, start, count, tune):
        theta = np.array(start, dtype=float)
        current = self.log_density(theta, *self.args)
        chain, accepted = np.empty((count, len(theta))), 0
        for i in tqdm(range(count), file=io.StringIO()):
            proposal = theta + self.step * self.rng.standard_normal(len(theta))
            candidate = self.log_density(proposal, *self.args)
            if np.log(self.rng.random()) < candidate - current:
                theta, current = proposal, candidate
                accepted += 1
            chain[i] = theta
            if i < tune and i % 50 == 49:
                self.step *= 1.2 if accepted / (i + 1) > 0.3 else 0.8
        return chain[tune:], accepted / count


def fit(x, y, error, count):
    sampler = Sampler(log_posterior, (x, y, error), seed=3)
    chain, rate = sampler.run([1.0, 0.0, 1.0, 0.0], count, tune=count // 5)
    return np.percentile(chain, [16, 50, 84], axis=0), np.cov(chain.T), rate


def case(size=10_000):
    x = np.linspace(-5, 5, 120)
    y = line_model([2.0, 0.7, 0.6, 0.4], x) + np.random.default_rng(3).normal(0, 0.2, x.size)
    return fit, (x, y, np.full(x.size, 0.2), size)
