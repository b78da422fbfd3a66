"""Derivatives of loops, branches and writes: their values, and what their tapes hold."""

import re
import tracemalloc

import numpy as np
import pytest
from fuzz import thresholds
from fuzz.checking import verifying
from numpy.lib.stride_tricks import as_strided
from support import strict

import stridewise as sw
from stridewise.ir.text import parse, to_text

RANDOM = np.random.default_rng(0)
CHECKPOINTS = ["LONGEST_TAPE", "SEGMENT_TAPE", "LEAST_GAIN"]


def assert_right(function, x, *rest, is_forward=False, **options):
    """Along one direction, against differences. Gives the derivative's canonical text."""
    direction, step = RANDOM.standard_normal(x.shape), 1e-6
    ahead, behind = (function(x + h * direction, *rest) for h in (step, -step))
    derivative = (sw.jacfwd if is_forward else sw.grad)(strict.jit(function, **options))
    with verifying():
        found = (derivative(x.copy(), *rest) * direction).sum()
    assert found == pytest.approx((ahead - behind) / (2 * step), rel=1e-5)
    return derivative.lower(x, *rest).text("canonical")


def matrices_held(function, x, *rest):
    """The gradient's peak memory, over its argument's."""
    gradient = sw.grad(function)
    gradient(x, *rest)
    tracemalloc.start()
    try:
        gradient(x, *rest)
        return tracemalloc.get_traced_memory()[1] / x.nbytes
    finally:
        tracemalloc.stop()


def growing(x):
    for _ in range(len(x) - 2):
        x = np.concatenate([np.sin(x), x[:1] * x[-1]])
    return (x * x).sum()


def shrinking(x):
    total = 0.0
    while len(x) > 1:
        x = np.tanh(x[1:] * x[:-1]) + 0.5
        total += x.sum()
    return total


def while_within_for(x):
    total = 0.0
    for i in range(len(x)):
        y = x[i] + 1
        while y < 50:
            y = y * y + np.sin(x[i // 2]) ** 2
            if y > 20 and i % 2:
                break
        total += np.log(y)
    return total


def triangle_of_branches(x):
    y = x.copy()
    for i in range(1, len(x)):
        z = np.tanh(y[:i] * x[i])
        if z.sum() > 1:
            y[:i] = z * z
        else:
            y[i] *= np.exp(z).max()
    return (y * x).sum()


def writes_to_its_argument(x):
    total = 0.0
    while total < 100:
        old = x.copy()
        x[1:] += 0.1 * np.sin(old[:-1])
        total += old[2] * x[3] + 1
    return total


PROGRAMS = [growing, shrinking, while_within_for, triangle_of_branches, writes_to_its_argument]


@pytest.mark.parametrize("is_forward", [False, True])
@pytest.mark.parametrize("function", PROGRAMS)
def test_both_modes_go_through_control_flow(function, is_forward):
    assert_right(function, RANDOM.uniform(0.2, 1, 7), is_forward=is_forward, backend="reference")


@pytest.mark.parametrize("function", [growing, triangle_of_branches, writes_to_its_argument])
def test_checkpoints_change_no_gradient(function):
    with thresholds.lowering(CHECKPOINTS):
        text = assert_right(function, RANDOM.uniform(0.2, 1, 7), dynamic=True)
    assert "%segment" in text or text.count("scf.while") >= 3


@pytest.mark.parametrize("is_counted", [True, False])
def test_a_replay_reads_the_draws_that_were_made(is_counted):
    def noisy(u, generator, count):
        time = 0.0
        if is_counted:
            for _ in range(count):
                u = u + 0.1 * generator.normal(u[0], 2) * np.sin(u)
        else:
            while time < count:
                u, time = u + 0.1 * generator.normal(u[0], 2) * np.sin(u), time + 1
        return u.sum()

    x, generators = RANDOM.random(9), [np.random.default_rng(1) for _ in range(3)]
    with thresholds.lowering(CHECKPOINTS):
        gradient = sw.grad(noisy)
        found = gradient(x, generators[0], 11).sum()
        assert gradient.lower(x, generators[0], 11).text("canonical").count("mhlo.sine") >= 3
    ahead, behind = noisy(x + 1e-6, generators[1], 11), noisy(x - 1e-6, generators[2], 11)
    assert found == pytest.approx((ahead - behind) / 2e-6)
    assert generators[0].random() == generators[1].random()


def test_a_second_derivative_goes_back_through_a_growing_tape():
    x, options = RANDOM.uniform(0.2, 1, 4), {"backend": "reference"}
    gradient = sw.grad(strict.jit(shrinking, **options))
    rows = [(gradient(x + 1e-6 * e) - gradient(x - 1e-6 * e)) / 2e-6 for e in np.eye(4)]
    for outer in (sw.jacfwd, sw.jacrev):
        np.testing.assert_allclose(outer(gradient)(x), rows, atol=1e-6)


def test_overlapping_windows_add_up():
    def windows(x):
        w = as_strided(x, (5, 3), (16, 8))
        return (np.sin(w) * w[::-1]).sum()

    assert_right(windows, RANDOM.random(11), backend="reference")


def by_elements(matrix):
    a, n = matrix.copy(), len(matrix)
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]
    return np.log(np.diagonal(a)).sum()


def by_dots(matrix):
    lower = np.zeros_like(matrix)
    for i in range(len(matrix)):
        for j in range(i):
            lower[i, j] = (matrix[i, j] - lower[i, :j] @ lower[j, :j]) / lower[j, j]
        lower[i, i] = np.sqrt(matrix[i, i] - lower[i, :i] @ lower[i, :i])
    return lower.sum()


@pytest.mark.parametrize("function", [by_elements, by_dots])
def test_a_factorization_keeps_no_matrix_for_each_step(function):
    matrix = RANDOM.random((64, 64)) + 64 * np.eye(64)
    assert matrices_held(function, matrix) < 10
    assert_right(function, matrix)


def test_an_array_that_a_rare_branch_needs_is_saved_only_there():
    def sweep(x):
        u = x.copy()
        for i in range(len(x)):
            if i % 150 == 0:
                u = np.sin(u) * u
            else:
                u[i] = u[i] * u[i - 1] + 0.1
        return u.sum()

    x = RANDOM.random(300)
    assert matrices_held(sweep, x) < 40
    assert_right(sweep, x)


def test_a_long_loop_keeps_about_the_root_of_its_steps():
    def steps(u, count):
        for _ in range(count):
            u = u + 1e-3 * u * (1 - u * u)
        return u.sum()

    with thresholds.lowering(["SEGMENT_TAPE"]):
        assert matrices_held(steps, RANDOM.random(4096), 2500) < 2 * 50 + 10


@pytest.mark.parametrize("shape", [(300,), (24, 25)])
def test_a_linear_stencil_saves_nothing_and_is_gathered(shape):
    def diffuse(u, count):
        for _ in range(count):
            if u.ndim == 1:
                u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
            else:
                u[1:-1, 1:-1] = 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return (u * u).sum()

    text = assert_right(diffuse, RANDOM.random(shape), 5, backend="reference")
    assert "tensor.empty" not in text
    writes = [line for line in text[text.index("%back") :].splitlines() if "insert_slice" in line]
    large = [line for line in writes if not re.search("tensor<[12]xf64>", line)]
    assert len(large) <= (1 if len(shape) == 1 else 3)


def test_a_stencil_of_symbolic_size_may_be_shorter_than_its_reach():
    def smooth(u):
        u[1:-1] = 0.3 * u[:-2] + 0.5 * u[1:-1] + 0.1 * u[2:]
        return (u * u).sum()

    gradient = sw.grad(strict.jit(smooth, dynamic=True))
    for size in (300, 4, 3, 2):
        x, direction = RANDOM.random((2, size))
        slope = (smooth(x + direction) - smooth(x - direction)) / 2
        assert gradient(x) @ direction == pytest.approx(slope)


def test_a_recurrence_adds_up_its_outer_products_afterwards():
    def network(weights, inputs):
        state = np.zeros(len(weights))
        for x in inputs:
            state = np.tanh(weights @ state + x)
        return state.sum()

    arguments = RANDOM.random((16, 16)) / 16, RANDOM.random((9, 16))
    text = assert_right(network, *arguments, backend="reference")
    assert "(tensor<9x16xf64>, tensor<9x16xf64>) -> tensor<16x16xf64>" in text


def in_a_branch(x):
    y = np.zeros_like(x)
    for i in range(len(x)):
        if x[i] > 0:
            y[i] = np.sqrt(x[i])
    return y.sum()


def under_masks(x):
    y, z = np.zeros_like(x), np.zeros_like(x)
    y[x > 0] = np.sqrt(x[x > 0])
    z[x > 1] = np.sqrt(x[x > 1])
    return (y * x + z).sum()


def compacted(x):
    return np.log(x[x > 0]).sum()


@pytest.mark.parametrize("function", [in_a_branch, under_masks, compacted])
def test_what_is_not_selected_gives_no_nan(function):
    assert_right(function, np.linspace(-2, 2.1, 12), backend="reference")


def test_the_ops_that_ask_for_derivatives_parse_back():
    @sw.custom_vjp
    def double(x):
        return 2 * x

    double.defvjp(lambda x: (2 * x, x), lambda x, cotangent: (cotangent * x,))
    hessian = sw.hessian(lambda x: (double(x) * sw.stop_gradient(x)).sum())
    text = hessian.lower(np.ones(3)).text("mhlo")
    for name in ("variables", "push_forward", "pull_back", "custom_vjp", "stop_gradient"):
        assert f"sw.{name}" in text
    assert to_text(parse(text)) == text
