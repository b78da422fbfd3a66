"""Laminar flow past a cylinder on a D2Q9 lattice, with the drag on it."""

import io

import numpy as np
from tqdm import trange

TINY = 12
C = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
W = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def equilibrium(rho, u):
    cu = 3 * np.einsum("qd,dxy->qxy", C, u)
    return W[:, None, None] * rho * (1 + cu + 0.5 * cu**2 - 1.5 * (u**2).sum(axis=0))


class Channel:
    def __init__(self, nx, ny, speed, tau):
        x, y = np.ogrid[:nx, :ny]
        self.solid = (x - nx // 4) ** 2 + (y - ny // 2) ** 2 < (ny // 6) ** 2
        self.tau = tau
        u = np.zeros((2, nx, ny))
        u[0] = speed
        self.f = equilibrium(np.ones((nx, ny)), u)
        self.inlet = self.f[:, 0].copy()

    def moments(self):
        rho = self.f.sum(axis=0)
        return rho, np.tensordot(C.T, self.f, axes=1) / rho

    def step(self):
        rho, u = self.moments()
        out = self.f - (self.f - equilibrium(rho, u)) / self.tau
        for q in range(9):
            out[q, self.solid] = self.f[OPPOSITE[q], self.solid]
        for q, (cx, cy) in enumerate(C):
            self.f[q] = np.roll(out[q], (cx, cy), axis=(0, 1))
        self.f[:, 0] = self.inlet
        self.f[:, -1] = self.f[:, -2]

    def drag(self):
        return 2 * C[:, 0] @ self.f[:, self.solid].sum(axis=1)


def flow(ny, steps):
    channel, drags = Channel(3 * ny, ny, speed=0.05, tau=0.7), []
    for step in trange(steps, file=io.StringIO()):
        channel.step()
        if step % 10 == 0:
            drags.append(channel.drag())
    _, u = channel.moments()
    vorticity = np.gradient(u[1], axis=0) - np.gradient(u[0], axis=1)
    return np.where(channel.solid, 0.0, vorticity), np.array(drags)


def case(size=48):
    return flow, (size, 120)
