"""Globals, cells and objects: never stale, and written back."""

import copy
import dataclasses
import functools
import os
import random
import types
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import strict
from support.sources import defined

X = np.arange(4.0)
SOURCE = """
import numpy as np
GAIN, STEPS, TABLE, calls = 2.0, 3, np.ones(4), 0

class Settings:
    shift = 1.0

class Vector:
    def __init__(self, x):
        self.x = x
    def __neg__(self):
        return Vector(self.x * FLIP)
FLIP = -1.0

def helper(x):
    return x * GAIN + TABLE

def f(x):
    global calls
    calls += 1
    TABLE[0] += 1.0
    return helper(x) * STEPS + Settings.shift + (-Vector(x)).x + abs(-1)
"""


def users_module():
    defined(SOURCE, vars(module := types.ModuleType("user")))
    return module


def test_globals_are_never_stale():
    ours, theirs = users_module(), users_module()
    f = strict.jit(ours.f)

    def compiles_after(change):
        before = f.cache_info().compiles
        for module in (ours, theirs):
            defined(change, vars(module))
        assert_array_equal(f(X), theirs.f(X))
        assert_array_equal(ours.TABLE, theirs.TABLE)
        assert ours.calls == theirs.calls
        return f.cache_info().compiles - before

    assert [compiles_after("") for _ in range(3)] == [1, 1, 0]
    for change in ("GAIN = -3.0", "TABLE[2] = 7", "TABLE = np.zeros(4)"):
        assert compiles_after(change) == 0
    assert [compiles_after(f"STEPS = {k}") for k in (4, 5, 6)] == [1, 0, 0]
    for change in ("Settings.shift = 9.0", "FLIP = 4.0", "helper = lambda x: x", "abs = float"):
        compiles_after(change)
    del ours.STEPS
    with pytest.raises(NameError):
        f(X)


def test_attributes_of_a_module():
    module = users_module()

    @strict.jit
    def f(x):
        module.GAIN = module.GAIN + 1.0
        return module.helper(x)

    assert_array_equal([f(X), f(X)], [X * 3 + 1, X * 4 + 1])
    assert (module.GAIN, f.cache_info().compiles) == (4.0, 1)


def test_cells_are_read_and_written():
    total = 0.0

    def add(amount):
        nonlocal total
        total += amount

    @strict.jit
    def f(amount):
        add(amount)
        return total

    assert [f(1.0), f(2.0)] == [1.0, 3.0]
    total = 10.0
    assert (f(1.0), total, f.cache_info().compiles) == (11.0, 11.0, 1)


def test_new_closures_and_partials_do_not_recompile():
    f = strict.jit(lambda one, other, x: one(other(x)))

    def shifted(x, by):
        return x + by

    def scaling(k):
        return lambda x: x * k

    for k in (1.0, 2.0, 3.0):
        assert_array_equal(f(scaling(k), functools.partial(shifted, by=k), X), (X + k) * k)
    assert f.cache_info().compiles == 1


@dataclasses.dataclass
class Body:
    position: np.ndarray
    mass: float = 2.0
    steps: int = 0
    drag = 0.5

    @property
    def inertia(self):
        return self.mass * self.drag

    @inertia.setter
    def inertia(self, value):
        self.mass = value / self.drag

    @functools.cached_property
    def start(self):
        return self.position * 1.0

    def push(self, force):
        self.position += force / self.inertia

    def __mul__(self, factor):
        return dataclasses.replace(self, mass=self.mass * factor)


class Rocket(Body):
    def push(self, force):
        super().push(force * 2.0)
        self.inertia = self.inertia * 0.5


def advance(body, force):
    assert isinstance(body, Body)
    moved = body.start
    body.push(force)
    body.steps += 1
    body.last = getattr(body, "last", 0.0) + force
    return body, body * 3.0, body.position - moved


@pytest.mark.parametrize("kind", [Body, Rocket])
def test_objects_behave_as_themselves(kind):
    f = strict.jit(advance)
    for mass in (2.0, 4.0):
        ours, theirs = kind(X.copy(), mass), kind(X.copy(), mass)
        ours.labels = theirs.labels = np.array(["never read"])
        for force in (1.0, 2.0, 3.0):
            got, want = f(ours, force), advance(theirs, force)
            assert got[0] is ours
            assert got[1].position is ours.position
            assert repr((got, vars(ours))) == repr((want, vars(theirs)))
    assert f.cache_info().compiles <= 3


def test_class_attributes_and_methods_may_change(monkeypatch):
    f = strict.jit(lambda body: body.push(1.0))
    body = Body(np.zeros(1))
    f(body)
    monkeypatch.setattr(Body, "drag", 0.25)
    f(body)
    body.drag = 0.125
    f(body)
    assert (body.position, f.cache_info().compiles) == (1 + 2 + 4, 1)
    monkeypatch.setattr(Body, "push", lambda self, force: force * 7)
    assert f(body) == 7


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: float


def test_frozen_objects_slots_and_namespaces():
    @strict.jit(backend="reference")
    def f(frozen, space):
        space.total = space.inner.b + frozen.value
        del space.spare
        return Frozen(frozen.value * 2), copy.copy(frozen), dict(vars(space.inner))

    inner = types.SimpleNamespace(a=1.0, b=2.0)
    space = types.SimpleNamespace(inner=inner, spare=None)
    assert repr(f(Frozen(1.5), space)) == repr((Frozen(3.0), Frozen(1.5), vars(inner)))
    assert vars(space) == {"inner": inner, "total": 3.5}

    @strict.jit
    def thaw(frozen):
        frozen.value = 0.0

    with pytest.raises(dataclasses.FrozenInstanceError):
        thaw(Frozen(1.0))


def test_attributes_swap():
    @strict.jit
    def f(grid):
        grid.new[1:] = grid.old[:-1]
        grid.old, grid.new = grid.new, grid.old

    one, other = np.arange(4.0), np.zeros(4)
    grid = types.SimpleNamespace(old=one, new=other)
    f(grid), f(grid)
    assert grid.old is one
    assert (one.tolist(), f.cache_info().compiles) == ([0, 0, 0, 1], 1)


def test_an_exception_carries_this_calls_values():
    class DivergedError(Exception):
        def __init__(self, step, residual):
            super().__init__(step)
            self.residual = residual

    @strict.jit
    def f(residual):
        raise DivergedError("last", residual * 2.0)

    for residual in (1.0, 2.0):
        with pytest.raises(DivergedError, match="last") as caught:
            f(residual)
        assert type(caught.value.residual) is float
        assert caught.value.residual == residual * 2


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_assignments_before_an_error_in_the_data_are_made(backend):
    @strict.jit(backend=backend)
    def f(state, *, index):
        state.tries += 1.0
        state.total += state.table[index[0]]
        state.hits += 1.0

    state = types.SimpleNamespace(tries=0.0, total=0.0, hits=0.0, table=X)
    f(state, index=np.array([3]))
    with pytest.raises(IndexError):
        f(state, index=np.array([4]))
    assert (state.tries, state.total, state.hits) == (2.0, 3.0, 1.0)


def test_a_compiled_loop_carries_attributes_and_appends_to_a_history():
    def run(state, steps):
        for _ in range(steps):
            state.x = state.x * 0.5
            state.time += 0.25
            state.history.append(state.time)

    f = strict.jit(run)
    ours, theirs = (types.SimpleNamespace(x=X, time=0.0, history=[]) for _ in range(2))
    for steps in (1, 30, 0, 40, 2):
        f(ours, steps), run(theirs, steps)
        assert repr(ours) == repr(theirs)
    assert f.cache_info().compiles == 1


@pytest.mark.parametrize("decorator", [np.errstate(all="ignore"), functools.lru_cache(maxsize=0)])
def test_what_a_librarys_decorator_wraps_is_not_stale(decorator):
    gain = 2.0
    helper = decorator(lambda: gain)
    f = strict.jit(lambda x: x * helper())
    f(X)
    gain = 3.0
    assert_array_equal(f(X), X * 3)


def test_a_cached_function_does_not_miss_an_assignment_or_a_write():
    gain, table = 2.0, np.ones(2)
    helper = functools.lru_cache(maxsize=0)(lambda: gain * table[0])

    def assigns(x):
        nonlocal gain
        gain = x[3]
        return helper()

    def writes(x):
        table[0] = x[3]
        return helper()

    assert (strict.jit(assigns)(X), gain) == (3, 3)
    assert (strict.jit(writes)(X), table[0]) == (9, 3)


def test_the_environment_is_not_stale(monkeypatch):
    f = strict.jit(lambda: int(os.environ["LEVEL"]), backend="reference")
    for level in (1, 2):
        monkeypatch.setenv("LEVEL", str(level))
        assert f() == level


def test_library_objects_may_be_new_in_each_call():
    f = strict.jit(lambda rng: rng.normal(size=2))
    for seed in (0, 1):
        ours, theirs = np.random.default_rng(seed), np.random.default_rng(seed)
        assert_array_equal([f(ours), f(ours)], theirs.normal(size=(2, 2)))
    assert f.cache_info().compiles == 1


@pytest.mark.parametrize("owner", [random, np.random])
def test_a_patched_draw_is_seen(owner):
    f = strict.jit(lambda x: x + owner.random())
    assert f(1.0) < 2
    with mock.patch.object(owner, "random", lambda: 5.0):
        assert f(1.0) == 6
    assert f(1.0) < 2
    assert f.cache_info().compiles == 2


def test_the_end_of_a_patch_of_numpy_is_seen():
    f = strict.jit(lambda x: np.sqrt(x))
    with mock.patch.object(np, "sqrt", lambda x: x + 1):
        assert f(4.0) == 5
    assert f(4.0) == 2


def test_an_attribute_that_hides_a_method_of_a_generator():
    f, source = strict.jit(lambda source: source.uniform(1.0, 3.0)), random.Random(0)
    assert f(source) == random.Random(0).uniform(1.0, 3.0)
    source.random = [0.25, 0.5].pop
    assert [f(source), f(source)] == [2.0, 1.5]
