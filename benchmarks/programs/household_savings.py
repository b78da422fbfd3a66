"""Saving under income risk: policies by endogenous grid points, and the rate that clears."""

import numpy as np

TINY = 12


class Economy:
    def __init__(self, points, beta=0.95, aversion=2.0, share=0.36, depreciation=0.08):
        self.beta, self.aversion = beta, aversion
        self.share, self.depreciation = share, depreciation
        self.assets = 40 * np.linspace(0, 1, points) ** 2
        self.income = np.array([0.4, 1.0, 1.6])
        self.P = np.array([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]])

    def firm(self, r):
        capital = (self.share / (r + self.depreciation)) ** (1 / (1 - self.share))
        return capital, (1 - self.share) * capital**self.share

    def policy(self, r, wage):
        cash = (1 + r) * self.assets + wage * self.income[:, None]
        consumption, savings = 0.2 * cash, np.zeros_like(cash)
        for _ in range(1000):
            expected = self.beta * (1 + r) * self.P @ consumption**-self.aversion
            needed = expected ** (-1 / self.aversion) + self.assets
            for s in range(len(self.income)):
                savings[s] = np.interp(cash[s], needed[s], self.assets)
            if np.max(np.abs(cash - savings - consumption)) < 1e-10:
                break
            consumption = cash - savings
        return savings

    def distribution(self, savings):
        below = np.clip(np.searchsorted(self.assets, savings) - 1, 0, len(self.assets) - 2)
        weight = (savings - self.assets[below]) / np.diff(self.assets)[below]
        states = np.arange(len(self.income))[:, None]
        mass = np.full(savings.shape, 1 / savings.size)
        for _ in range(300):
            moved = np.zeros_like(mass)
            np.add.at(moved, (states, below), (1 - weight) * mass)
            np.add.at(moved, (states, below + 1), weight * mass)
            mass = self.P.T @ moved
        return mass


def equilibrium(economy, halvings):
    low, high = 0.0, 1 / economy.beta - 1
    for _ in range(halvings):
        r = (low + high) / 2
        demand, wage = economy.firm(r)
        mass = economy.distribution(economy.policy(r, wage))
        if np.sum(mass * economy.assets) > demand:
            high = r
        else:
            low = r
    return r, mass


def case(size=200):
    return equilibrium, (Economy(size), 12)
