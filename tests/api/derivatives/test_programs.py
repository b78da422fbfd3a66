"""Small scientific programs, as people write them, against central differences."""

import cmath
import collections
import dataclasses
import heapq
import math
import types

import numpy as np
import pytest
import scipy.linalg
import scipy.special
from support.sampling import quick_or_all

import stridewise as sw

RANDOM = np.random.default_rng(0)
PROGRAMS = {}
TIMES, NOISY = np.linspace(0, 1, 9), RANDOM.random(9)
POINTS, LABELS = RANDOM.normal(size=(12, 3)), RANDOM.integers(0, 3, 12)


def program(*shapes):
    """Its arguments are arrays of these shapes with entries from 0.5 to 1.5, or else as given."""

    def register(function):
        args = [RANDOM.uniform(0.5, 1.5, x) if type(x) is tuple else x for x in shapes]
        PROGRAMS[function] = args
        return function

    return register


@program((8,), 12)
def heat_with_swapped_buffers(u, steps):
    v = u.copy()
    for _ in range(steps):
        v[1:-1] = u[1:-1] + 0.1 * u[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])
        u, v = v, u
    return u


@program((5, 5))
def lu_by_elements(a):
    n = len(a)
    a += n * np.eye(n)
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]
    return np.log(np.diag(a)).sum()


@program((6,), (6,))
def thomas(diagonal, right):
    b, x = diagonal + 3, np.empty_like(right)
    for i in range(1, len(b)):
        b[i] -= 1 / b[i - 1]
        right[i] -= right[i - 1] / b[i - 1]
    x[-1] = right[-1] / b[-1]
    for i in reversed(range(len(b) - 1)):
        x[i] = (right[i] - x[i + 1]) / b[i]
    return x


@program(0.9, 0.3)
def kepler_by_newton(mean, eccentricity):
    angle = mean
    while True:
        change = (angle - eccentricity * math.sin(angle) - mean) / (
            1 - eccentricity * math.cos(angle)
        )
        angle -= change
        if abs(change) < 1e-13:
            break
    return math.atan2(math.sqrt(1 - eccentricity**2) * math.sin(angle), math.cos(angle))


@program(11.3, 0.7)
def projectile_until_it_lands(speed, angle):
    x = y = 0
    vx, vy = speed * math.cos(angle), speed * math.sin(angle)
    path = []
    while y >= 0:
        drag = 0.02 * math.hypot(vx, vy)
        vx, vy = vx - 0.05 * drag * vx, vy - 0.05 * (9.81 + drag * vy)
        x, y = x + 0.05 * vx, y + 0.05 * vy
        path.append((x, y))
    return path[-1][0] + max(height for _, height in path)


@program({"birth": 1.1, "death": 0.4, "start": [1.0, 0.5]})
def predators_by_runge_kutta(p):
    def rate(y):
        return np.array([p["birth"] * y[0] - y[0] * y[1], y[0] * y[1] - p["death"] * y[1]])

    y, seen = np.array(p["start"]), []
    for _ in range(20):
        middle = rate(y + 0.05 * rate(y))
        y = y + 0.1 * middle
        seen.append(y)
    return np.array(seen)


class Body:
    def __init__(self, position):
        self.position, self.velocity = position.copy(), np.zeros(2)

    def pull_to(self, other):
        gap = other.position - self.position
        self.velocity += 0.01 * gap / (gap @ gap + 0.1) ** 1.5


@program((6, 2))
def bodies_as_objects(positions):
    bodies = [Body(row) for row in positions]
    for _ in range(5):
        for one in bodies:
            for other in bodies:
                if one is not other:
                    one.pull_to(other)
        for one in bodies:
            one.position += one.velocity
    return sum(np.linalg.norm(one.position) for one in bodies)


@dataclasses.dataclass
class Spring:
    stiffness: float
    state: np.ndarray
    time: float = 0.0
    steps: int = dataclasses.field(default=15, metadata={"static": True})


@program(Spring(2.0, np.array([1.0, 0.2]), 0.1))
def a_dataclass_that_is_updated(spring):
    for _ in range(spring.steps):
        spring.state[1] -= 0.1 * (spring.stiffness * spring.state[0] - np.cos(spring.time))
        spring.state[0] += 0.1 * spring.state[1]
        spring.time += 0.1
    return spring.state[0] * spring.time


Layer = collections.namedtuple("Layer", "weights bias")


@program([Layer(RANDOM.normal(size=(3, 3)), RANDOM.normal(size=3)) for _ in range(2)])
def classifier(layers):
    h = POINTS
    for weights, bias in layers:
        h = np.maximum(h @ weights + bias, 0.1 * h)
    scores = h - scipy.special.logsumexp(h, axis=1, keepdims=True)
    return -scores[np.arange(len(LABELS)), LABELS].mean()


def simpson(f, a, b, depth):
    middle = (a + b) / 2
    if depth == 0:
        return (b - a) / 6 * (f(a) + 4 * f(middle) + f(b))
    return simpson(f, a, middle, depth - 1) + simpson(f, middle, b, depth - 1)


@program(1.3, 2.0, 6)
def recursive_quadrature(rate, end, depth):
    return simpson(lambda t: math.exp(-rate * t * t), 0.0, end, depth)


@program((10,))
def masks(x):
    y = x - 1
    y[y < 0] *= -0.5
    large = y[y > 0.1]
    return (large**2).sum() + np.where(x > 1, np.sqrt(x), x).prod() + np.clip(x, 0.8, 1.2).sum()


@program((9,), (9,))
def particles_in_cells(position, charge):
    cell = (position * 4).astype(int)
    share, grid = position * 4 - cell, np.zeros(8)
    np.add.at(grid, cell, charge * (1 - share))
    grid += np.bincount(cell + 1, charge * share, minlength=8)
    return np.gradient(grid)[cell] * charge


@program((8,))
def split_step_fourier(potential):
    wave, k = np.exp(-(np.linspace(-2, 2, 8) ** 2)) + 0j, np.fft.fftfreq(8)
    for _ in range(6):
        wave = np.fft.ifft(np.exp(-0.5j * k**2) * np.fft.fft(wave * np.exp(-0.3j * potential)))
    return np.abs(wave) ** 2


@program(0.5, 1.2)
def gaussian_process(length, height):
    kernel = height * np.exp(-(np.subtract.outer(TIMES, TIMES) ** 2) / length**2) + 0.1 * np.eye(9)
    factor = np.linalg.cholesky(kernel)
    alpha = scipy.linalg.solve_triangular(factor, NOISY, lower=True)
    return alpha @ alpha / 2 + np.log(factor.diagonal()).sum()


@program((4, 3))
def low_rank(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return s[0] * np.outer(u[:, 0], vt[0]) + s.sum()


@program((5,))
def spectrum_of_a_chain(springs):
    matrix = np.diag(2 * springs) - np.diag(springs[1:], 1) - np.diag(springs[1:], -1)
    values, vectors = np.linalg.eigh(matrix)
    return values[:2], vectors[:, 0] ** 2


@program(0.3, 0.8)
def kalman_filter(drift, noise):
    move, see = np.array([[1, 0.1], [0, 1]]), np.array([[1.0, 0]])
    mean, spread, total = np.zeros(2), np.eye(2), 0
    for seen in NOISY:
        mean, spread = move @ mean, move @ spread @ move.T + drift * np.eye(2)
        scale, miss = see @ spread @ see.T + noise, seen - see @ mean
        gain = spread @ see.T @ np.linalg.inv(scale)
        mean, spread = mean + gain @ miss, spread - gain @ see @ spread
        total += np.linalg.slogdet(scale)[1] + miss @ np.linalg.solve(scale, miss)
    return total


@program((7,), (7,))
def quantiles_and_ranks(x, weights):
    order = np.argsort(x)
    return np.cumsum(weights[order]) * np.sort(x), np.median(x), np.percentile(x, 30)


@program((9,), (4,))
def interpolation(values, at):
    return np.interp(at / 2, TIMES, values) + np.trapezoid(values**2, TIMES)


@program((12,), (3,))
def filters(signal, taps):
    return np.convolve(signal, taps, "same") * np.pad(np.diff(signal), (1, 0), "edge")


@program((4,))
def polynomial_fit(c):
    basis = np.vander(TIMES, 3) * c[0]
    return np.linalg.lstsq(basis, np.polyval(c, TIMES))[0]


@program(100.0, 0.25, 1.5)
def option_price(spot, volatility, years):
    d = (math.log(spot / 95) + volatility**2 / 2 * years) / (volatility * years**0.5)
    normal = scipy.special.ndtr(d - volatility * math.sqrt(years))
    return spot * (1 + math.erf(d / math.sqrt(2))) / 2 - 95 * normal


@program((3,))
def likelihoods(p):
    gamma = (p[0] - 1) * np.log(NOISY) - NOISY / p[1] - scipy.special.gammaln(p[0])
    return gamma.sum() + scipy.special.expit(p[2]) * scipy.special.j0(p[1]) + math.lgamma(p[2])


@program((3, 3), (3, 2))
def hidden_markov(moves, emissions):
    moves /= moves.sum(axis=1, keepdims=True)
    alpha, total = np.ones(3), 0.0
    for seen in LABELS % 2:
        alpha = np.einsum("i,ij,j->j", alpha, moves, emissions[:, seen])
        total += np.log(scale := alpha.sum())
        alpha /= scale
    return total


@program((6,), (5,))
def time_warping(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            cost[i + 1, j + 1] = (x - y) ** 2 + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return cost[-1, -1]


@program((6, 6))
def shortest_paths_with_a_heap(weights):
    distance, heap = np.full(6, np.inf), [(0.0, 0)]
    while heap:
        far, node = heapq.heappop(heap)
        if far < distance[node]:
            distance[node] = far
            for other in range(6):
                heapq.heappush(heap, (far + weights[node, other] ** 4, other))
    return distance


@program((12,))
def totals_in_a_dict(amounts):
    totals = {}
    for label, amount in zip(LABELS, amounts, strict=True):
        totals[label] = totals.get(label, 0.0) + amount**2
    return sum(math.sqrt(each) for each in totals.values())


@program((6,))
def conjugate_gradients(diagonal):
    def apply(v):
        return (diagonal + 2) * v - np.roll(v, 1) - np.roll(v, -1)

    x, r = np.zeros(6), np.arange(6.0)
    p, old = r.copy(), r @ r
    for _ in range(50):
        step = old / (p @ (q := apply(p)))
        x += step * p
        r -= step * q
        if (new := r @ r) < 1e-24:
            break
        p, old = r + new / old * p, new
    return x


@program((6, 6))
def red_and_black_views(u):
    red, black = u[1:-1:2, 1:-1], u[2:-1:2, 1:-1]
    for _ in range(5):
        red[:] = np.tanh(u[:-2:2, 1:-1] + u[2::2, 1:-1])
        black *= 1 + 0.1 * red
        u.T[0] = u[::-1, 1]
    return u.ravel()[::5]


@program((5, 3))
def lennard_jones(x):
    i, j = np.triu_indices(len(x), 1)
    r = np.linalg.norm(3 * (x[i] - x[j]), axis=-1) + 0.5
    return np.sum(r**-12 - r**-6)


@program(1.5, 0.3)
def thin_film(index, depth):
    total = 0j
    for bounce in range(8):
        total += ((1 - index) / (1 + index)) ** bounce * cmath.exp(2j * index * depth * bounce)
    return abs(total), cmath.phase(total)


def walk(rate, start):
    while True:
        start = rate * start * (1 - start)
        yield start


@program(2.9, 0.2)
def a_generator(rate, start):
    state = types.SimpleNamespace(total=0.0, count=0)
    for each in walk(rate, start):
        state.total += each**2
        state.count += 1
        if state.count == 9:
            return state.total / state.count


@program((3, 3))
def a_handler_that_is_not_needed(a):
    try:
        solved = np.linalg.solve(a + 2 * np.eye(3), np.ones(3))
    except np.linalg.LinAlgError:
        solved = np.zeros(3)
    assert np.isfinite(solved).all()
    return np.cross(solved, a[0]) * np.linalg.det(a)


@program((8, 3))
def statistics(x):
    z = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    return np.cov(z.T), np.average(x[:, 0], weights=x[:, 1]), np.ptp(x), np.cumprod(x[:, 2])


@program((3, 3))
def centres(start):
    for _ in range(3):
        nearest = ((POINTS[:, None] - start) ** 2).sum(-1).argmin(1)
        start = np.stack([(POINTS[nearest == k].sum(0) + start[k]) / 2 for k in range(3)])
    return start


@program((3, 3))
def matrix_functions(a):
    q, r = np.linalg.qr(a)
    return scipy.linalg.expm(0.3 * a) @ np.linalg.matrix_power(q, 3) + np.kron(r[:1], r[:, :1])


QUICK = [thomas, kepler_by_newton, a_dataclass_that_is_updated, masks, a_generator]


@pytest.mark.parametrize("function", quick_or_all(QUICK, PROGRAMS))
def test_a_program_has_the_derivative_of_its_differences(function):
    sw.testing.check_grads(function, PROGRAMS[function], modes=["rev"])
