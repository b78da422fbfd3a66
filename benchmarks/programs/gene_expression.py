"""A gene that represses itself, simulated reaction by reaction."""

import math
import random
from collections import namedtuple

import numpy as np

TINY = 5
Reaction = namedtuple("Reaction", "rate reactants change")
SPECIES = ["free", "bound", "mrna", "protein"]
REACTIONS = [
    Reaction(2.0, ["free"], {"mrna": 1}),
    Reaction(4.0, ["mrna"], {"protein": 1}),
    Reaction(0.5, ["mrna"], {"mrna": -1}),
    Reaction(0.1, ["protein"], {"protein": -1}),
    Reaction(0.02, ["free", "protein"], {"free": -1, "protein": -1, "bound": 1}),
    Reaction(0.8, ["bound"], {"free": 1, "protein": 1, "bound": -1}),
]


def propensity(reaction, state):
    value = reaction.rate
    for name in reaction.reactants:
        value *= state[name]
    return value


def trajectory(reactions, times):
    state = {"free": 1, "bound": 0, "mrna": 0, "protein": 0}
    samples, t, taken = np.zeros((len(times), len(SPECIES))), 0.0, 0
    while taken < len(times):
        rates = [propensity(reaction, state) for reaction in reactions]
        total = sum(rates)
        t -= math.log(1 - random.random()) / total
        while taken < len(times) and times[taken] < t:
            samples[taken] = [state[name] for name in SPECIES]
            taken += 1
        threshold, chosen = random.random() * total, 0
        while threshold > rates[chosen]:
            threshold -= rates[chosen]
            chosen += 1
        for name, change in reactions[chosen].change.items():
            state[name] += change
    return samples


def noise(reactions, cells, duration):
    random.seed(9)
    times = np.linspace(0, duration, 50)
    runs = np.stack([trajectory(reactions, times) for _ in range(cells)])
    protein = runs[:, 25:, SPECIES.index("protein")]
    return runs.mean(axis=0), protein.var() / protein.mean()


def case(size=200):
    return noise, (REACTIONS, 20, float(size))
