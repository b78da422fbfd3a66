"""Python goes on from an exit with every write and assignment in place, and repeats no effect."""

import copy
import decimal
import itertools
import math
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from support.compare import assert_same
from support.explanations import section

import stridewise as sw

HUGE = 2**62


def outcome(function, arguments):
    arguments = copy.deepcopy(arguments)
    try:
        result = function(*arguments)
    except (IndexError, ValueError) as error:
        frames = [(x.name, x.lineno) for x in traceback.extract_tb(error.__traceback__)]
        result = type(error), str(error), frames
    return result, [vars(x) if type(x) is SimpleNamespace else x for x in arguments]


@pytest.fixture
def agrees(backend, capsys):
    """Compiled whole, the function does what Python does."""

    def check(function, *arguments, exits=1, fallback=False):
        compiled = sw.jit(function, backend=backend, fallback=fallback)
        expected, printed = outcome(function, arguments), capsys.readouterr().out
        assert_same(outcome(compiled, arguments), expected)
        assert capsys.readouterr().out == printed
        assert compiled._router.whole.compiles
        assert not compiled._router.splits
        assert compiled._router.exits.counts.total() == exits
        return compiled

    return check


def test_an_int_grows_after_a_write(agrees):
    def f(x, n):
        x += 1
        scaled = x * 2
        return scaled, n * 4, x[1:]

    agrees(f, np.arange(3.0), HUGE)
    agrees(f, np.arange(3.0), 2**40, exits=0)


def test_a_loop_is_entered_again_after_each_exit(agrees):
    def f(out, factors):
        total = 0
        for i in range(len(out)):
            out[i] += 1
            total += int(factors[i]) * 8 % 1001
            out[i] += total
        else:
            out[0] = -1
        return total, i

    factors = np.arange(300)
    factors[[0, 100, 101, 299]] = HUGE
    agrees(f, np.zeros(300, int), factors, exits=4)


@pytest.mark.parametrize(
    "items",
    [
        lambda x: x,
        lambda x: x.tolist(),
        lambda x: reversed(x),
        lambda x: (x[i] for i in reversed(range(len(x)))),
        lambda x: (a for _, (a, _) in enumerate(zip(x, x[::-1], strict=True), 5)),
        lambda x: (x[2 * i + j] for i, j in itertools.product(range(len(x) // 2), range(2))),
        lambda x: map(abs, x),
        lambda x: {"a": x[3], "b": x[7], "c": x[9]}.values(),
    ],
)
def test_the_rest_of_any_sequence_is_gone_through(agrees, items):
    def f(log, x):
        for item in items(x):
            log[0] += 1
            log[1] = (int(log[1]) * 3 + int(item) * 4) % 10007

    x = np.arange(40)
    x[7] = HUGE
    agrees(f, np.zeros(2, int), x)


def test_nested_loops_keep_their_jumps(agrees):
    def f(grid, x):
        k = 0
        while k < 3:
            k += 1
            for i, row in enumerate(grid):
                for j, (a, b) in enumerate(zip(row, x, strict=True)):
                    row[j] += i + a
                    if int(b) * 4 > 2**63:
                        break
                    if j % 2:
                        continue
                    row[j] -= 1
                else:
                    return "never"
        return k

    agrees(f, np.ones((6, 9)), np.array([1, 2, 3, 4, 5, HUGE, 6, 7, 8]), exits=18)


def _bump(x, n):
    x += 1
    return n * n


def test_a_helper_is_finished_and_then_its_caller(agrees):
    def f(x, n):
        before = x.sum()
        return before + x[0] * float(_bump(x, n) + _bump(x, 2)) + x[1]

    agrees(f, np.arange(3.0), HUGE)


def test_closures_share_their_variables_with_the_continuation(agrees):
    def f(x, n):
        calls = 0

        def step(scale=2):
            nonlocal calls
            calls += 1
            x[0] += scale
            return n * calls

        return [step() for _ in range(3)], (lambda: calls)()

    agrees(f, np.zeros(2), HUGE, exits=2)


def test_assignments_before_an_error_stand(agrees):
    def f(state, log, x, index):
        for k in index:
            state.steps += 1
            state.last = x * 2
            log.append(k)
            x[k] += 1

    state = SimpleNamespace(steps=0, last=np.zeros(3))
    agrees(f, state, [], np.zeros(3), np.array([0, 1, 2, 1, 0, 7, 1]))


def test_an_error_is_numpys_own_with_the_users_frames(agrees):
    def pick(x, index):
        x[0] = 5
        return x[index]

    agrees(lambda x, index: pick(x, index).sum(), np.zeros(3), np.array([1, -4]))
    agrees(lambda x, index: x[index], np.zeros(3), np.array([1, -4]))


def test_no_output_is_repeated(agrees):
    def f(x):
        for value in x:
            print("at", value)
            print(int(value) * 4)

    agrees(f, np.array([1, 2, 3, HUGE, 4, 5]))


def test_a_handler_is_reached_by_an_exit(agrees):
    def f(stack, b):
        total, failures = np.zeros(2), 0
        for a in stack:
            try:
                total += np.linalg.solve(a, b)
            except np.linalg.LinAlgError:
                failures += 1
            else:
                total *= 2
            finally:
                total[0] += 1
        return total, failures

    stack = np.tile(np.eye(2), (20, 1, 1))
    agrees(f, stack, np.ones(2), exits=0)
    stack[[3, 11]] = 0
    agrees(f, stack, np.ones(2), exits=2)


def test_finally_runs_on_the_way_out(agrees):
    def f(state, x):
        try:
            x[0] = 1
            return math.sqrt(x[1])
        finally:
            state.closed = True

    agrees(f, SimpleNamespace(closed=False), np.array([0.0, -1.0]))


def test_what_a_host_call_raises_is_caught(agrees):
    def f(state, a):
        state.tries += 1
        try:
            np.testing.assert_array_less(0, a)
        except AssertionError as error:
            return str(error)

    agrees(f, SimpleNamespace(tries=0), -np.eye(2), exits=0)


def test_views_and_swapped_arrays_stay_what_they_were(agrees):
    def f(u, v, n):
        local = np.zeros((3, 4), order="F")
        row = local[1]
        for _ in range(7):
            v[:] = u + 1
            u, v = v, u
            n *= 2**10
            row += u
        return u, local, row, n

    agrees(f, np.zeros(4), np.zeros(4), 2**20, exits=1)


def test_every_kind_of_scalar_is_handed_over(agrees):
    def f(x, n):
        kept = x[0] > 0, bool(x[0]), np.float32(x[1]), np.float16(x[1]), np.uint8(x[0])
        more = np.complex64(x[1] * 1j + 2), complex(x[1], 3), float(x[1]), np.array(x[1]), x > 1
        x[0] = 0
        return n * n, kept, more

    agrees(f, np.array([1.0, 2.5]), HUGE)


def test_a_rare_break_does_not_cost_its_loop(agrees):
    def f(x):
        level, notes = 0.0, []
        for i in range(len(x)):
            level += x[i]
            if x[i] > 1:
                notes.append(str(decimal.Decimal(i)))
        return level, notes

    x = np.zeros(2000)
    x[[0, 700, 1999]] = 2
    agrees(f, x, exits=3, fallback=True)


def test_an_exit_that_is_taken_often_becomes_a_break():
    def f(out, state):
        for i in range(len(out)):
            state = (state * 25214903917 + 11) % 2**48
            out[i] = state

    compiled, arguments = sw.jit(f), (np.zeros(1000, int), 42)
    for _ in range(4):
        assert_same(outcome(compiled, arguments), outcome(f, arguments))
        exits = compiled._router.exits.counts.total()
    outcome(compiled, arguments)
    assert 0 < exits == compiled._router.exits.counts.total() < 30


def test_a_region_hands_its_variables_to_the_drivers_handler():
    def f(x, index, limit):
        done = int(decimal.Decimal(0))
        try:
            decimal.getcontext()
            for k in index:
                x[k] += 1
                done += 1
        except limit:
            return done
        return -1

    compiled, index = sw.jit(f), np.r_[np.zeros(50, int), 9, 0]
    for limit in [IndexError, KeyError] * 2:
        arguments = np.zeros(2), index, limit
        assert_same(outcome(compiled, arguments), outcome(f, arguments))
    assert compiled.cache_info().compiles


def test_explain_and_profile_show_the_exits():
    @sw.jit
    def f(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
            if x[i] > 1:
                total += float(decimal.Decimal(i))
        return total

    x = np.zeros(2000)
    x[[5, 900]] = 2
    cause = "`decimal.Decimal` cannot be compiled."
    assert section(str(f.explain(x)), "Exits")[1] == f"Not yet: {cause}"
    assert f(x) == f(x) == 909
    where, why = section(str(f.explain(x)), "Exits")
    assert (where.split("  ")[1], why) == (
        "total += float(decimal.Decimal(i))",
        f"4 times: {cause}",
    )
    assert section(str(f.profile(x)), "Exits")[1] == f"2 times: {cause}"
