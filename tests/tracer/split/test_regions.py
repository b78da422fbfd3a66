"""The code before, after, around and below a break is compiled."""

import functools
import itertools
import json
import linecache

import numpy as np
import pytest
from support.sources import defined
from support.splitting import Parts, agreed, field, opaque

import stridewise as sw


def test_regions_lie_around_a_break():
    def f(u, steps, log):
        for _ in range(steps):
            u[1:] += u[:-1]
            log[0] = json.dumps(u[-1])
            u *= 0.5
        return u[::2]

    parts = agreed(f, field(), 4, [""])
    assert parts.has("u[1:] +=") and parts.has("u *= 0.5") and parts.breaks_at("json.dumps")
    assert parts.compiled.cache_info().compiles <= 8


def test_a_break_within_an_expression_keeps_its_place():
    def note(log, u):
        log.append(json.dumps(u[1]))
        u += 1
        return len(log)

    def f(u, log):
        for _ in range(2):
            total = (u * 2).sum() + note(log, u) * (u * 3).sum() + note(log, u)
        return total

    assert agreed(f, field(), []).has("total =")


@pytest.mark.parametrize("limit", [-1.0, 200.0, 1e9])
def test_jumps_leave_a_region(limit):
    def f(u, limit):
        for step in opaque([0, 1, 2, 3]):
            u += 50
            if u.max() > limit:
                break
            if u.min() > 160:
                return "high", step
            if u.sum() % 3 == 0:
                continue
            u += 1
        else:
            return "ended", step
        return "stopped", step

    assert agreed(f, field(), limit).has("u += 50")


def test_a_variable_that_a_region_leaves_unbound():
    def f(u):
        for _ in opaque([0]):
            if (u * u).min() > 0:
                found = 1
        return found

    assert agreed(f, field(), raises=True).has("if (u * u)")


def test_a_comprehension_is_a_loop():
    def f(u):
        return [json.dumps((u * k).sum()) for k in range(3)], {k: opaque(k) for k in "ab"}

    assert agreed(f, field()).has("return [")


def test_views_and_identities_cross_a_break():
    def f(u):
        for _ in range(2):
            v = u * 2
            head, same = v[:100], v
            opaque(0)
            same += 1
        return v, head, same is v

    parts = agreed(f, field())
    assert parts.has("v = u * 2") and parts.has("same += 1")


def innermost(u, log):
    u += 1
    log.append(json.dumps(u[0]))
    return u * 2


def middle(u, log):
    v = innermost(u * 3, log)
    return v - u


class Outer:
    def run(self, u, log):
        u *= 0.5
        return functools.partial(middle, log=log)(u) + 4


def test_each_helper_above_a_break_has_regions():
    def f(u, log):
        for _ in range(3):
            u = Outer().run(u - 1, log)
        return u

    parts = agreed(f, field(), [])
    assert parts.breaks_at("json.dumps", innermost)
    assert parts.has("u - 1") and parts.has("u *= 0.5", Outer.run)
    assert parts.has("u * 3", middle) and parts.has("v - u", middle)
    assert parts.has("u += 1", innermost) and parts.has("u * 2", innermost)


def test_recursion_through_a_break():
    def f(u, depth):
        u += 1
        return u.sum() if opaque(depth) == 0 else f(u, depth - 1) + 1

    assert agreed(f, field(), 3).has("u += 1")


def test_a_cached_function_runs_once_for_each_key():
    seen = []

    @functools.cache
    def weight(k):
        seen.append(k)
        return k + 0.5

    def f(u):
        for k in range(4):
            u += weight(k % 2)
        return u

    parts = agreed(f, field())
    assert (seen, weight.cache_info().hits) == ([0, 1], 78)
    assert parts.has("u += weight")


def test_a_decorated_cache_is_still_one():
    f = sw.jit(functools.cache(lambda size: np.arange(size)))
    assert f(5) is (first := f(5))
    f.cache_clear()
    assert f(5) is not first


def test_a_function_without_source_is_just_called():
    namespace = {}
    exec("def hidden(u, log):\n    log.append(type(u))\n    return u + 1", namespace)
    hidden = namespace["hidden"]

    def f(u, log):
        for _ in range(2):
            u = hidden(u * 2, log)
        return u

    assert agreed(f, field(), []).has("u * 2")
    assert agreed(hidden, field(), []).compiled.cache_info().compiles == 0


def test_a_function_whose_source_has_changed_is_just_called():
    f = defined("def f(u):\n    return u + 1\n", {})["f"]
    linecache.cache[f.__code__.co_filename][2][1] = "    return u + 2\n"
    assert agreed(f, field()).compiled.cache_info().compiles == 0


def test_a_table_of_characters():
    def f(u, text):
        table = str.maketrans("ab", "xy", "c")
        for _ in range(2):
            u += len(text.translate(table))
        return table, text.translate(table)

    assert agreed(f, field(), "abcabc").has("u +=")


@pytest.mark.parametrize(
    "source", [itertools.count, lambda: iter(range(99)), lambda: iter([*range(99)])]
)
def test_a_bound_next_advances_in_every_call(source):
    def f(u, take):
        for _ in range(3):
            u += take()
        return u.sum()

    compiled, ours, theirs = sw.jit(f), source().__next__, source().__next__
    assert [compiled(field(), ours) for _ in range(4)] == [f(field(), theirs) for _ in range(4)]
    assert ours() == 12
    assert Parts(compiled, field(), ours).has("u += take()")


@pytest.mark.parametrize(
    "value", [str, lambda k: (1.0,) * (k % 20), lambda k: {f"key {k}": 1.0}, lambda k: b"x" * k]
)
def test_a_value_that_is_new_in_each_call(value):
    def f(u, label):
        for _ in range(2):
            u += 1
        return u.sum() + len(label), label

    compiled, ours, theirs = sw.jit(f), field(2000), field(2000)
    for label in map(value, range(300)):
        assert compiled(ours, label) == f(theirs, label)
    assert 0 < compiled.cache_info().compiles <= 8
    assert Parts(compiled, ours, value(301)).has("u += 1")
