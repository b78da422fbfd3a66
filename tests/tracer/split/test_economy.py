"""A first call does not trace or compile the same code again and again, nor what would not pay."""

import io

import numpy as np
import pytest
from support.splitting import agreed, field, opaque
from tqdm import tqdm

import stridewise as sw
from stridewise.tracer.budget import Budget
from stridewise.tracer.numpy.formulas import FORMULAS


@pytest.fixture
def statements(monkeypatch):
    """It gets an item for each statement that is traced."""
    traced, count = [], Budget.count_statement
    monkeypatch.setattr(Budget, "count_statement", lambda self: traced.append(count(self)))
    return traced


def test_a_loop_that_is_too_long_to_unroll_is_given_up_early(statements):
    def f(u, text):
        for letter in text:
            u[1:] += ord(letter) * np.sqrt(u[:-1]) % 3 // 1
        return u

    for text in ("ab" * 500, "ab" * 5000):
        statements.clear()
        sw.jit(f)(field(100), text)
        assert len(statements) < 100


def grow(u, depth):
    if depth == 0 or u.max() < 2:
        return {"mean": u.mean()}
    return {"left": grow(u // 2, depth - 1), "right": grow(u // 3, depth - 1)}


def test_recursion_that_is_too_large_has_one_plan_for_all_depths():
    parts = agreed(lambda u: grow(u, 9), field() * 16)
    assert parts.has("u.max()", grow)
    assert parts.compiled.cache_info().compiles <= 8


def test_a_body_is_not_traced_through_a_progress_bar(monkeypatch):
    def f(u):
        for _ in tqdm(range(5), file=io.StringIO()):
            u[:] = np.cbrt(u**3).round()

    traced, cbrt = [], FORMULAS[np.cbrt]
    monkeypatch.setitem(FORMULAS, np.cbrt, lambda *args: traced.append(args) or cbrt(*args))
    assert agreed(f, field()).has("np.cbrt")
    assert len(traced) == 1


def test_a_comprehensions_variable_is_no_input():
    def f(u, scales):
        for _ in opaque([0, 1, 2]):
            u *= sum(scale for scale in scales)
            for scale in scales:
                u += scale

    assert agreed(f, field(), (0.5, 0.25)).compiled.cache_info().compiles == 1


def test_a_few_integer_operations_stay_in_python():
    def f(cells, n):
        for k in opaque([0, 1, 2]):
            i, j = cells[0] + k, cells[1] - k
            opaque(0 <= i < n and 0 <= j < n)

    assert agreed(f, (3, 4), 9).compiled.cache_info().compiles == 0


def test_a_case_with_little_work_leaves_a_region_compiled():
    def f(u):
        for is_wanted in opaque([True, False, True]):
            u = u + 1 if is_wanted else u
        return u

    assert agreed(f, field()).has("u + 1")


def test_values_that_change_in_many_places_stop_causing_versions():
    def f(u, *flags):
        return u + sum([1 if flag is None else 2 for flag in flags])

    compiled = sw.jit(lambda u, flags: f(u, *flags))
    for k in range(20):
        flags = [None if j == k else "on" for j in range(20)]
        np.testing.assert_array_equal(compiled(field(), flags), f(field(), *flags))
    assert compiled.cache_info().compiles <= 8
