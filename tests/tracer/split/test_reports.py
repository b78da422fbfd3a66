"""Tracebacks, warnings and the log show the user's function, and nothing of the compiler."""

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
