"""Steady heat flow in a plate: linear triangles, sparse assembly and conjugate gradients."""

import numpy as np
import scipy.sparse

TINY = 5


def mesh(n):
    x, y = np.meshgrid(np.linspace(0, 1, n + 1), np.linspace(0, 1, n + 1))
    triangles = []
    for row in range(n):
        for column in range(n):
            a = row * (n + 1) + column
            triangles += [(a, a + 1, a + n + 2), (a, a + n + 2, a + n + 1)]
    return np.column_stack([x.ravel(), y.ravel()]), np.array(triangles)


def conductivity(x, y):
    return 10.0 if (x - 0.5) ** 2 + (y - 0.4) ** 2 < 0.05 else 1.0


def assemble(nodes, triangles):
    rows, columns, values, load = [], [], [], np.zeros(len(nodes))
    for triangle in triangles:
        corners = nodes[triangle]
        M = np.column_stack([np.ones(3), corners])
        area, gradients = abs(np.linalg.det(M)) / 2, np.linalg.inv(M)[1:]
        local = conductivity(*corners.mean(axis=0)) * area * gradients.T @ gradients
        for i in range(3):
            load[triangle[i]] += area / 3
            for j in range(3):
                rows.append(triangle[i])
                columns.append(triangle[j])
                values.append(local[i, j])
    return scipy.sparse.coo_matrix((values, (rows, columns))).tocsr(), load


def conjugate_gradients(A, b, tolerance=1e-12):
    x, r, scale = np.zeros_like(b), b.copy(), 1 / A.diagonal()
    p = scale * r
    rz = r @ p
    while np.linalg.norm(r) > tolerance * np.linalg.norm(b):
        Ap = A @ p
        alpha = rz / (p @ Ap)
        x += alpha * p
        r -= alpha * Ap
        z = scale * r
        rz, previous = r @ z, rz
        p = z + rz / previous * p
    return x


def solve(n):
    nodes, triangles = mesh(n)
    K, load = assemble(nodes, triangles)
    free = np.flatnonzero(np.all((nodes > 0) & (nodes < 1), axis=1))
    temperature = np.zeros(len(nodes))
    temperature[free] = conjugate_gradients(K[free][:, free], load[free])
    return temperature.reshape(n + 1, n + 1)


def case(size=40):
    return solve, (size,)
