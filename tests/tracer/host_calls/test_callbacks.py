"""A library's callback and the compiled function see each other's changes, as in plain Python."""

import collections
import functools
import types

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.sparse.linalg import LinearOperator
from support import strict


class Model:
    def __init__(self):
        self.rate, self.calls = 1.0, 0

    def __call__(self, t):
        self.calls += 1
        return t

    def __eq__(self, other):
        return vars(self) == vars(other)


class Slotted:
    __slots__ = ("calls",)
    total = 0

    def count(self, t):
        self.calls = getattr(self, "calls", 0) + 1
        Slotted.total += 1
        return t


settings = types.ModuleType("settings")
RATE = CALLS = TABLE = OPTIONS = MODEL = SLOTTED = RECENT = RNG = None


def reset():
    global RATE, CALLS, TABLE, OPTIONS, MODEL, SLOTTED, RECENT, RNG
    RATE, CALLS, TABLE, OPTIONS, MODEL = 1.0, 0, np.ones(2), {"rate": 1.0}, Model()
    SLOTTED, RECENT, RNG = Slotted(), collections.deque(), np.random.default_rng(0)
    settings.rate, Slotted.total = 1.0, 0


def state():
    counts = CALLS, getattr(SLOTTED, "calls", None), Slotted.total, list(RECENT)
    rates = RATE, TABLE.tolist(), dict(OPTIONS), dict(vars(MODEL)), settings.rate
    return counts, rates, RNG.bit_generator.state


def assert_as_python(function):
    """Compares the results, the argument and all outside state, over several calls."""
    outcomes = []
    for each in (function, strict.jit(function)):
        reset()
        inputs = [np.arange(1.0, 7) + k for k in range(3)]
        outcomes.append([(each(x), x, state()) for x in inputs])
    np.testing.assert_equal(*outcomes)


def scaled(t):
    return RATE * t


def tabled(t):
    return TABLE[0] * t


def counted(t):
    global CALLS
    CALLS += 1
    return t


def logged(t):
    TABLE[1] += 1
    OPTIONS[t] = RNG.random()
    RECENT.appendleft(t)
    return SLOTTED.count(MODEL(counted(t)))


def assigns_after_the_call(x):
    global RATE
    area = quad(scaled, 0, x[0])[0]
    RATE = x[1]
    return area


def assigns_another_global(x):
    global CALLS
    CALLS = x[1]
    return quad(scaled, 0, x[0])[0]


def writes_a_global_array_in_a_loop(x):
    total = 0.0
    for k in range(int(x[2])):
        TABLE[0] = x[1] + k
        total += quad(tabled, 0, x[0])[0]
        TABLE[:] = -1
    return total


def changes_what_is_not_used(x):
    return quad(logged, 0, x[0])[0]


def counts_in_a_local_array(x):
    count = np.zeros(1)

    def f(t):
        count[0] += 1
        return t

    return quad(f, 0, x[0])[0] + count[0]


def changes_only_what_it_makes(x):
    weights = [x[0], {"k": x[1]}]

    def f(t):
        parts, model = {}, Model()
        parts["t"] = model(t) * weights[0]
        return parts["t"] + weights[1]["k"]

    return quad(f, 0, x[2])[0]


@pytest.mark.parametrize(
    "function",
    [
        assigns_after_the_call,
        assigns_another_global,
        writes_a_global_array_in_a_loop,
        changes_what_is_not_used,
        counts_in_a_local_array,
        changes_only_what_it_makes,
    ],
)
def test_results_and_effects_are_those_of_python(function):
    assert_as_python(function)


class Reader:
    def __call__(self, t):
        return scaled(t)


@pytest.mark.parametrize(
    "callback",
    [
        scaled,
        lambda t: scaled(t),
        functools.partial(scaled),
        functools.lru_cache(0)(scaled),
        np.vectorize(scaled),
        strict.jit(scaled),
        Reader(),
    ],
)
def test_callback_sees_an_assignment_to_a_global(callback):
    def f(x):
        global RATE
        RATE = x[1]
        return quad(callback, 0, x[0])[0]

    assert_as_python(f)


def assigns_later_in_a_loop(x):
    global RATE
    total = 0.0
    for k in range(int(x[2])):
        total += quad(scaled, 0, x[0])[0]
        RATE = x[k]
    return total


def assigns_in_a_branch(x):
    global RATE
    if x[0] > 0:
        RATE = 2.0
    return quad(scaled, 0, x[0])[0]


def assigns_an_item(x):
    OPTIONS["rate"] = x[1]
    return quad(lambda t: OPTIONS["rate"] * t, 0, x[0])[0]


def assigns_an_attribute(x):
    MODEL.rate = x[1]
    return quad(lambda t: MODEL.rate * t, 0, x[0])[0]


def assigns_in_a_module(x):
    settings.rate = x[1]
    return quad(lambda t: settings.rate * t, 0, x[0])[0]


OPERATOR = LinearOperator((6, 6), matvec=scaled, dtype=float)


def assigns_what_an_operator_reads(x):
    global RATE
    RATE = x[1]
    return OPERATOR.matvec(x)


@pytest.mark.parametrize(
    "function",
    [
        assigns_later_in_a_loop,
        assigns_in_a_branch,
        assigns_an_item,
        assigns_an_attribute,
        assigns_in_a_module,
        assigns_what_an_operator_reads,
    ],
)
def test_callback_sees_other_assignments(function):
    assert_as_python(function)


def bump(t, counts):
    counts[0] += 1
    return t


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: [0], bump),
        (lambda: {0: 0}, bump),
        (list, lambda t, held: held.extend([t])),
        (set, lambda t, held: held.add(t)),
        (Model, lambda t, held: held(t)),
        (lambda: [[0]], lambda t, held: t > 5 and bump(t, held[0])),
        (lambda: np.zeros(1), lambda t, held: t > 5 and bump(t, held)),
    ],
)
def test_change_to_a_local_is_kept(make, change):
    def f(x):
        held = make()
        return quad(lambda t: change(t, held) or t, 0, x[5])[0], held

    assert_as_python(f)


@pytest.mark.parametrize(
    "read",
    [lambda: CALLS, lambda: TABLE + 0, lambda: len(OPTIONS), lambda: Slotted.total],
)
def test_function_sees_what_a_callback_changes(read):
    assert_as_python(lambda x: (quad(logged, 0, x[0])[0], read()))


@pytest.mark.parametrize("view", [lambda x: x[1:], lambda x: x if x[0] > 0 else x + 1])
def test_write_shows_in_another_view(view):
    def f(x):
        other = view(x)
        return quad(lambda t: bump(t, x) * other[0], 0, x[0])[0]

    assert_as_python(f)


def test_write_shows_in_a_global():
    assert_as_python(lambda x: np.apply_along_axis(lambda r: tabled(bump(1, r)), 0, TABLE))


class Keeper:
    def __call__(self, row):
        RECENT.appendleft(row)
        return row.sum() + np.random.random()


def test_callable_object_may_keep_its_argument_and_draw():
    def f(x):
        return np.apply_along_axis(Keeper(), 1, x * 2)

    outcomes = []
    for each in (f, strict.jit(f)):
        reset()
        np.random.seed(0)
        outcomes.append([[each(np.full((2, 3), k + 1.0)) for k in range(3)], list(RECENT)])
    np.testing.assert_equal(*outcomes)
