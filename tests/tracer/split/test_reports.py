"""Tracebacks, warnings and the log show the user's function, and nothing of the compiler."""

import dataclasses
import json
import traceback
import warnings

import numpy as np
import pytest
from support.explanations import line_of
from support.splitting import Parts, field, opaque

import stridewise as sw


def frames_of(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    frames = traceback.extract_tb(caught.value.__traceback__)
    return caught.type, [(frame.filename, frame.name, frame.lineno) for frame in frames]


def pick(u, where):
    u += 1
    opaque(0)
    u *= 2
    return u[where[0]]


def parse(u, text):
    u += 1
    return json.loads(text)


def add(u, other):
    u += 1
    opaque(0)
    return u + other


@pytest.mark.parametrize(
    ("helper", "good", "bad"),
    [(pick, np.array([1]), np.array([10**6])), (parse, "1", "{"), (add, field(), np.ones(3))],
)
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_traceback_has_the_frames_of_pythons(helper, good, bad, is_warm):
    def f(u, given):
        for _ in range(2):
            u -= 1
            result = helper(u, given)
        return result

    compiled = sw.jit(f)
    for _ in range(2 * is_warm):
        compiled(field(), good)
    for _ in range(2):
        assert frames_of(compiled, field(), bad) == frames_of(f, field(), bad)
    assert compiled.cache_info().compiles


def factor(a):
    a += 1
    return np.linalg.svd(a)


def in_place(a, where):
    a += 1
    return np.linalg.svd(a)


def two_calls_down(a, where):
    return (lambda: factor(a))()


def after_a_check(a, where):
    a[where] += 1
    return factor(a)


def before_finally(a, where):
    try:
        return two_calls_down(a, where)
    finally:
        a[0] = 0


def in_a_region(a, where):
    opaque(0)
    for _ in range(200):
        a += 1
        values = factor(a)
    return values


def directly_in_a_region(a, where):
    opaque(0)
    for _ in range(200):
        a += 1
        values = np.linalg.svd(a)
    return values


@pytest.mark.parametrize(
    "f",
    [in_place, two_calls_down, after_a_check, before_finally, in_a_region, directly_in_a_region],
)
def test_a_host_calls_error_has_the_frames_of_its_callers(f):
    compiled, where = sw.jit(f), np.array([1, 2])
    for _ in range(3):
        compiled(np.eye(20), where)
    found, expected = (frames_of(each, np.full((20, 20), np.nan), where) for each in (compiled, f))
    assert found == expected
    assert "svd" in compiled.lower(np.eye(20), where).text("mhlo")


@dataclasses.dataclass(frozen=True)
class DivergedError(Exception):
    step: int


def advance(u, i):
    u[i] += 1
    if u[i] > 300:
        raise DivergedError(i)
    return i


def in_a_helper(u):
    for i in range(len(u)):
        u[advance(u, i)] += 1


def in_a_loop(u):
    for i in range(len(u)):
        u[i] += 1
        if u[i] > 300:
            raise DivergedError(0) from None


@pytest.mark.parametrize("f", [in_a_helper, in_a_loop])
def test_a_frozen_error_is_raised_as_it_is(f, backend):
    compiled = sw.jit(f, backend=backend)
    for _ in range(3):
        ours, theirs = np.arange(2000.0), np.arange(2000.0)
        assert frames_of(compiled, ours) == frames_of(f, theirs)
        assert ours.tolist() == theirs.tolist()
    assert compiled.cache_info().compiles


def test_a_warning_is_charged_to_the_caller():
    def f(u):
        for _ in range(2):
            u += 1
            warnings.warn("old", DeprecationWarning, stacklevel=2)

    def places(function):
        with pytest.warns(DeprecationWarning) as caught:
            function(field())
        return [(each.filename, each.lineno) for each in caught]

    compiled = sw.jit(f)
    assert [places(compiled) for _ in range(3)] == [places(f)] * 3
    assert Parts(compiled, field()).has("u += 1")


def test_a_function_that_stays_in_python_is_reported_once(caplog):
    def f(value):
        return json.dumps(value)

    compiled = sw.jit(f)
    for value in (1, 2.5, "text", [1], None) * 3:
        assert compiled(value) == f(value)
    (message,) = caplog.messages
    assert f":{line_of(f, 'json.dumps')}: `f` runs in Python, as `json.dumps`" in message
    assert compiled.cache_info().compiles == 0


def test_a_loop_with_nothing_compiled_is_reported_once(caplog):
    def f(u):
        for _ in range(30):
            u += 1
        texts = []
        for k in range(40):
            texts.append(json.dumps(k))
        return texts

    compiled = sw.jit(f)
    for _ in range(3):
        assert compiled(field()) == f(field())
    (message,) = caplog.messages
    assert f"the loop at line {line_of(f, 'for k')} runs in Python" in message
    assert Parts(compiled, field()).has("u += 1")


def test_a_loop_with_a_region_is_not_reported(caplog):
    def f(u):
        for k in range(40):
            u += opaque(k)

    compiled = sw.jit(f)
    for _ in range(3):
        compiled(field())
    assert not caplog.messages
    assert compiled.cache_info().compiles == 1
