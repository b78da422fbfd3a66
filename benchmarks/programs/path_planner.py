"""A* over a map of obstacles with a cost for coming near them, and a smoothed path."""

import heapq
import math

import numpy as np
from scipy.ndimage import distance_transform_edt

TINY = 16
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


class Planner:
    def __init__(self, blocked):
        self.blocked = blocked
        self.cost = 1 + 3 * np.exp(-distance_transform_edt(~blocked) / 2)

    def neighbours(self, node):
        rows, columns = self.blocked.shape
        for di, dj in MOVES:
            i, j = node[0] + di, node[1] + dj
            if 0 <= i < rows and 0 <= j < columns and not self.blocked[i, j]:
                yield (i, j), math.hypot(di, dj) * self.cost[i, j]

    def search(self, start, goal):
        frontier, best, parent, closed = [(0.0, start)], {start: 0.0}, {}, set()
        while frontier:
            _, node = heapq.heappop(frontier)
            if node == goal:
                path = [node]
                while path[-1] in parent:
                    path.append(parent[path[-1]])
                return path[::-1], best[goal]
            if node in closed:
                continue
            closed.add(node)
            for other, step in self.neighbours(node):
                cost = best[node] + step
                if cost < best.get(other, math.inf) - 1e-9:
                    best[other], parent[other] = cost, node
                    heapq.heappush(frontier, (cost + math.dist(other, goal), other))
        raise ValueError("the goal cannot be reached")


def smoothed(path, fidelity=0.1, stiffness=0.3, passes=40):
    original = np.array(path, dtype=float)
    points = original.copy()
    for _ in range(passes):
        for i in range(1, len(points) - 1):
            points[i] += fidelity * (original[i] - points[i])
            points[i] += stiffness * (points[i - 1] + points[i + 1] - 2 * points[i])
    return points


def plan(blocked, start, goal):
    path, cost = Planner(blocked).search(start, goal)
    points = smoothed(path)
    return cost, np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def case(size=140):
    blocked = np.random.default_rng(6).random((size, size)) < 0.15
    blocked[:2, :2] = blocked[-2:, -2:] = False
    return plan, (blocked, (0, 0), (size - 1, size - 1))
