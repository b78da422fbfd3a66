import numpy as np


def step(x, rows, dt):
    for row in rows:
        if x[row, 0] > 0:
            x[row] += dt
    picked = x[rows]
    return np.sqrt((picked * picked).sum(axis=1)), picked[picked > 2].sum()


def report(x):
    return np.linalg.solve(x @ x.T + np.eye(5), np.sort(x[:, 0]))


def flat(x):
    return (x + 1).reshape(-1, 2).sum(axis=1)
