"""A long loop sees what a signal's handler raises or sets, and loses none of its state."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import strict
from support.signals import soon

import stridewise as sw

FOREVER = 2**30


def test_attributes_keep_up_with_the_arrays():
    @strict.jit
    def run(model, u, steps):
        for _ in range(steps):
            u += 1
            model.time += 1.0
            model.doubled = 2 * u

    model, u = SimpleNamespace(time=0.0, doubled=np.zeros(500)), np.zeros(500)
    run(model, u, 3)
    with soon(), pytest.raises(KeyboardInterrupt):
        run(model, u, FOREVER)
    assert 3 < model.time == u[0] == model.doubled[-1] / 2
    assert run.cache_info().compiles == 1


def test_an_assignment_before_a_loop_stands():
    @strict.jit
    def run(model, u, steps):
        model.time += 1.0
        for _ in range(steps):
            u[:] = np.cos(u)

    model, u = SimpleNamespace(time=0.0), np.zeros(500)
    run(model, u, 3)
    with soon(), pytest.raises(KeyboardInterrupt):
        run(model, u, FOREVER)
    assert model.time == 2


def test_a_handler_gets_the_variables_so_far():
    @strict.jit
    def run(x, steps):
        done = 0
        try:
            for _ in range(steps):
                x, done = x + 1, done + 1
        except KeyboardInterrupt:
            return done, x
        return None

    assert run(np.zeros(500), 3) is None
    with soon():
        done, x = run(np.zeros(500), FOREVER)
    assert 0 < done == x[0] < FOREVER


STOP = False


def by_attribute(x, control, steps):
    for step in range(steps):
        x[:] = np.cos(x)
        if control.stop:
            return step
    return steps


def by_global(x, control, steps):
    step = 0
    while not STOP and step < steps:
        x, step = np.cos(x), step + 1
    return step


def after_resetting(x, control, steps):
    control.stop, step = False, 0
    while step < steps:
        x, step = np.cos(x), step + 1
        if control.stop:
            break
    return step


@pytest.mark.parametrize("function", [by_attribute, by_global, after_resetting])
def test_a_stop_flag_is_seen(function, monkeypatch):
    def stop(*_):
        control.stop = True
        monkeypatch.setitem(globals(), "STOP", True)

    compiled, control = sw.jit(function), SimpleNamespace(stop=False)
    assert compiled(np.ones(500), control, 50_000) == 50_000
    assert compiled.cache_info().compiles
    assert not compiled._router.exits.counts
    with soon(stop):
        assert 0 < compiled(np.ones(500), control, FOREVER) < FOREVER
