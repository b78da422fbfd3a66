"""An array that depends on the path is the array that was chosen, even if it has no name."""

import collections
import dataclasses
import itertools
import types

import numpy as np
import pytest
from support import strict
from support.compare import check

PATHS = [np.array(signs) for signs in itertools.product([1, -1], repeat=2)]
Pair = collections.namedtuple("Pair", "array number")


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    array: np.ndarray


def chosen(a, b, signs):
    return a if signs[0] > 0 else b


def bumped(a, signs):
    if signs[1] > 0:
        a += 1
    return 0


def assigned(a, b, signs):
    result = np.zeros(4)
    result[bumped(a, signs) :] = chosen(a, b, signs)
    return result


def written_at_a_chosen_index(a, b, signs):
    chosen(a, b, signs)[1 if signs[1] > 0 else 2] = 9


def updated_by_a_chosen_amount(a, b, signs):
    chosen(a, b, signs)[1:] += 1 if signs[1] > 0 else 2


def written_through_flat(a, b, signs):
    chosen(a, b, signs).flat[1 if signs[1] > 0 else 2] = 5


class Holding:
    def __init__(self, a, b, signs):
        self.array = chosen(a, b, signs)
        bumped(a, signs)


def unpacked_after_a_write(a, b, signs):
    a[0], later = 7, chosen(a, b, signs)
    return later * 1


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b, signs: chosen(a, b, signs) + bumped(a, signs),
        lambda a, b, signs: chosen(a, b, signs) > bumped(a, signs) + 2,
        lambda a, b, signs: chosen(a, b, signs)[bumped(a, signs)],
        lambda a, b, signs: chosen(a, b, signs).sum(bumped(a, signs)),
        lambda a, b, signs: chosen(a, b, signs).fill(1 if signs[1] > 0 else 2),
        lambda a, b, signs: np.add(a, b, out=chosen(a, b, signs), where=bumped(b, signs) == 0) * 1,
        lambda a, b, signs: Holding(a, b, signs).array * 1,
        lambda a, b, signs: np.divmod(a, 3, out=(chosen(a, b, signs), chosen(b, a, signs))) and 0,
        written_through_flat,
        *(assigned, written_at_a_chosen_index, updated_by_a_chosen_amount, unpacked_after_a_write),
    ],
)
def test_an_operand_stays_the_chosen_array_while_the_others_are_evaluated(f):
    compiled = strict.jit(f)
    for signs in PATHS:
        check(f, np.arange(4.0), np.arange(4.0) * 3, signs, compiled=compiled, layout=False)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x, signs: x if signs[1] else None, lambda result: result),
        (lambda x, signs: [x] if signs[1] else [], lambda result: result[0]),
        (lambda x, signs: (x, 2) if signs[1] else (1,), lambda result: result[0]),
        (lambda x, signs: Pair(x, 1), lambda result: result.array),
        (lambda x, signs: Slotted(x), lambda result: result.array),
        (lambda x, signs: types.SimpleNamespace(array=x), lambda result: result.array),
        (lambda x, signs: collections.deque([x]), lambda result: result[0]),
        (lambda x, signs: collections.OrderedDict(x=[(x,)]), lambda result: result["x"][0][0]),
    ],
)
def test_the_chosen_argument_is_returned_as_itself_in_any_container(wrap, unwrap):
    f = strict.jit(lambda a, b, signs: wrap(chosen(a, b, signs), signs))
    a, b = np.zeros(4), np.ones(4)
    for signs in PATHS:
        assert unwrap(f(a, b, signs)) is chosen(a, b, signs)


def test_the_chosen_argument_is_stored_as_itself():
    @strict.jit
    def f(state, log, a, b, signs):
        state.best = chosen(a, b, signs)
        log.append(chosen(b, a, signs))

    a, b = np.zeros(4), np.ones(4)
    for signs in PATHS:
        f(state := types.SimpleNamespace(), log := [], a, b, signs)
        assert state.best is chosen(a, b, signs)
        assert log[0] is chosen(b, a, signs)


@pytest.mark.parametrize("steps", range(4))
def test_attributes_that_a_loop_swaps_hold_the_callers_arrays(steps):
    def f(grid, steps):
        for _ in range(steps):
            grid.new[1:] = grid.old[:-1] + 1
            grid.old, grid.new = grid.new, grid.old

    def outcome(function):
        one, other = np.arange(4.0), np.zeros(4)
        function(grid := types.SimpleNamespace(old=one, new=other), steps)
        return grid.old is one, grid.new is one, grid.old is other, one.tolist(), other.tolist()

    assert outcome(strict.jit(f)) == outcome(f)


def test_what_follows_a_loops_else_is_in_no_branch():
    def f(a, signs):
        for sign in signs:
            if sign > 0:
                break
        else:
            a[0] = 9
        result = a + 1
        return result, result[::-1]

    for signs in PATHS:
        assert np.shares_memory(*strict.jit(f, dynamic=True)(np.zeros(4), signs))
