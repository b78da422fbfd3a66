"""A low satellite under oblateness and drag, by an adaptive Runge-Kutta pair."""

import numpy as np

TINY = 1
MU, RADIUS, J2 = 398600.4418, 6378.137, 1.08263e-3


def gravity(r, v):
    distance = np.linalg.norm(r)
    z2 = (r[2] / distance) ** 2
    oblate = 1.5 * J2 * (RADIUS / distance) ** 2 * np.array([1 - 5 * z2, 1 - 5 * z2, 3 - 5 * z2])
    return -MU * r / distance**3 * (1 + oblate)


def drag(r, v):
    density = 3e-12 * np.exp(-(np.linalg.norm(r) - RADIUS - 400) / 60)
    wind = v - np.cross([0, 0, 7.292e-5], r)
    return -10.0 * density * np.linalg.norm(wind) * wind


def elements(state):
    r, v = state[:3], state[3:]
    h = np.cross(r, v)
    eccentricity = np.cross(v, h) / MU - r / np.linalg.norm(r)
    axis = 1 / (2 / np.linalg.norm(r) - v @ v / MU)
    return axis, np.linalg.norm(eccentricity), np.arctan2(h[0], -h[1])


def advance(f, y, span, h, tolerance):
    t = 0.0
    while t < span:
        step = min(h, span - t)
        k1 = f(y)
        k2 = f(y + step / 2 * k1)
        k3 = f(y + 3 * step / 4 * k2)
        new = y + step * (2 * k1 + 3 * k2 + 4 * k3) / 9
        error = step * np.abs(-5 * k1 / 72 + k2 / 12 + k3 / 9 - f(new) / 8).max()
        if error > tolerance:
            h = step / 2
            continue
        t, y = t + step, new
        if error < tolerance / 16:
            h = min(2 * h, span)
    return y, h


def propagate(state, forces, outputs):
    def derivative(y):
        r, v = y[:3], y[3:]
        return np.concatenate([v, sum(force(r, v) for force in forces)])

    h, table = 8.0, []
    for _ in range(outputs):
        state, h = advance(derivative, state, 512.0, h, tolerance=1e-3)
        table.append(elements(state))
    return state, *np.array(table).T


def case(size=30):
    return propagate, (np.array([6778.0, 0, 0, 0, 4.8, 6.05]), [gravity, drag], size)
