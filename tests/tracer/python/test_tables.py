"""Dicts and sets whose keys are known only at run time."""

import copy
import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from support import strict
from support.compare import check, exits_of

import stridewise as sw

RNG = np.random.default_rng(0)
KEYS = RNG.integers(-50, 50, 200)
X = RNG.normal(size=200)


def check_order(function, *args, **options):
    """`repr` also shows the order of dicts and sets, and the type of each key."""
    result = check(function, *args, **options)
    assert repr(result) == repr(function(*copy.deepcopy(args)))


def test_counting():
    def f(keys):
        counts = {}
        for key in keys:
            counts[key] = counts.get(key, 0) + 1
        return counts, max(counts, key=counts.get), 3 in counts, "a" in counts, len(counts)

    compiled = strict.jit(f, dynamic=True)
    check_order(f, KEYS, compiled=compiled)
    check(f, KEYS[:0], compiled=compiled, raises=True)


def test_defaultdict_and_counter():
    def f(keys, x):
        totals = defaultdict(float)
        for key, value in zip(keys, x, strict=True):
            totals[int(key) % 7] += value
        for key in totals:
            totals[key] /= len(totals)
        counts = Counter(keys % 5)
        return totals, counts.most_common(2), counts[keys[0] + 100]

    check_order(f, KEYS, X)


def test_equal_numbers_are_one_key_and_the_first_is_kept():
    def f(x):
        table = {1: -1, 2**53 + 1: -2, np.float32(0.1): -3}
        for position, value in enumerate(x):
            table[value] = position
        return table

    check_order(f, np.array([-0.0, 0.0, 1.0, 2.0**53, 0.1, float(np.float32(0.1)), -1.0, -2.0]))


def test_a_nan_key_is_left_to_python():
    def f(x):
        return len({value: 1 for value in x})  # noqa: C420

    check(f, np.array([1.0, np.nan, 1.0, np.nan]), exits=True)


@pytest.mark.parametrize(
    "members",
    [
        np.array([2**63 - 1, -(2**63), 2**61 - 1, 2**61, 1 - 2**61, -1, -2, *KEYS * 64]),
        np.array([np.inf, -np.inf, 5e-324, 1e308, -1.0, 2.0**61, *X * 1000]),
    ],
    ids=["integers", "floats"],
)
def test_a_set_has_the_order_of_cpythons_hashes(members):
    check_order(lambda x: list(set(x)), members)


def test_a_large_set_grows_as_cpythons_does():
    def f(n):
        return np.array(list({i * i for i in range(n)}))

    check(f, 90_000)


def test_removals_leave_the_order_that_python_has():
    def f(steps, keys):
        members, ages, digest = set(), {}, 0
        for age in range(len(steps)):
            key = int(keys[age]), 1
            if steps[age] == 0 and members:
                del ages[members.pop()]
            elif steps[age] == 1:
                members.discard(key)
                ages.pop(key, None)
            else:
                members.add(key)
                ages[key] = age
            for first, _ in members:
                digest = (31 * digest + first) % 1_000_003
        return digest, members, ages

    compiled = strict.jit(f)
    for spread in (4, 30, 500):
        steps, keys = RNG.integers(0, 4, 500), RNG.integers(-spread, spread, 500)
        check_order(f, steps, keys, compiled=compiled)


def test_sets_are_combined_in_cpythons_steps():
    def f(left, right):
        a, b = set(left), set(right)
        a |= b
        return list(a), a, a & b, b <= a

    compiled = strict.jit(f, dynamic=True)
    for split in (0, 3, 12, 150):
        check_order(f, KEYS[:split] * 8, KEYS[split : 2 * split + 9] * 8, compiled=compiled)


def test_a_search_with_tuples_as_keys_and_none_as_a_value():
    def f(blocked, start):
        parent, queue = {start: None}, [start]
        for i, j in queue:
            for cell in ((i + 1, j), (i, j + 1)):
                if max(cell) < len(blocked) and not blocked[cell] and cell not in parent:
                    parent[cell] = i, j
                    queue.append(cell)
        cell, length = queue[-1], 0
        while cell is not None:
            cell, length = parent[cell], length + 1
        return length, parent

    compiled, blocked = strict.jit(f), X[:100].reshape(10, 10) > 1
    for start in ((0, 0), (2, 1)):
        check_order(f, blocked, start, compiled=compiled)
    assert compiled._router.whole.compiles == 1


def test_names_for_one_dict_and_dicts_that_change_places():
    def f(keys):
        old, new = {}, {}
        box = [first := {0: 0}]
        view = first.values()
        for key in keys:
            new[key] = len(old) + len(view)
            old, new = new, old
            box[0][key % 3] = 1
        return old, new, first, box[0] is first

    check_order(f, KEYS)


def test_paths_that_add_different_constants():
    def f(x):
        members = {7}
        members.add(15)
        if x[0] > 0:
            members.add(23)
        return members

    compiled = strict.jit(f)
    for sign in (1, -1):
        check_order(f, sign * X, compiled=compiled)


def grows(keys):
    table = dict.fromkeys(keys, 1)
    for position, key in enumerate(table):
        keys[position] = 0
        if position == 5:
            table[key + 1000] = 2


def misses(keys):
    table = dict.fromkeys(keys[:20], 1)
    for position, key in enumerate(keys):
        keys[position] = table[key]


@pytest.mark.parametrize("f", [grows, misses])
def test_errors_are_pythons_own(f):
    with pytest.raises((KeyError, RuntimeError)) as expected:
        f(KEYS.copy())
    assert repr(check(f, KEYS, raises=True)) == repr(expected.value)


def test_python_goes_on_through_a_set_after_an_exit():
    def f(keys):
        members, power = set(keys), 1
        for position, member in enumerate(members):
            keys[position] = member
            power *= 7
        return power, members

    check_order(f, KEYS, exits=True)


def test_an_exit_needs_no_copy_of_a_table():
    def f(keys, numbers):
        seen = {}
        for key in keys:
            numbers[key] = seen.setdefault(key, len(seen))

    compiled, arguments = strict.jit(f), (KEYS, np.zeros(100, int))
    check(f, *arguments, compiled=compiled)
    assert " 0 copies" in str(compiled.explain(*arguments)).splitlines()[0]


class Tally:
    def __init__(self, keys):
        self.counts, self.seen = dict.fromkeys(keys, 1), set(keys)

    def take(self, keys):
        for key in keys:
            self.counts[key] = self.counts.get(key, 0) + 1
            self.seen.discard(key + 1)
        self.last = self.counts


def test_dicts_and_sets_from_outside_are_changed_in_place():
    compiled = strict.jit(Tally.take)
    for count in (5, 300):
        ours, plain = Tally(range(count)), Tally(range(count))
        counts = ours.counts
        compiled(ours, KEYS)
        plain.take(KEYS)
        assert repr(vars(ours)) == repr(vars(plain))
        assert ours.last is ours.counts is counts
    assert not exits_of(compiled)


def test_a_large_dict_from_outside_is_read():
    def f(weights, keys):
        return sum(weights[key * key, 0] for key in keys)

    compiled, weights = strict.jit(f), {(k, 0): k / 3 for k in range(2600)}
    check(f, weights, KEYS, compiled=compiled)
    check(f, weights | {(1, 1): 0.5}, KEYS, compiled=compiled)
    assert compiled._router.whole.compiles == 1


def test_what_needs_constant_keys_is_still_unrolled():
    def f(x, n):
        axes = {i: i % 2 for i in range(n)}
        return x.sum(axis=axes[1]), tuple(axes.values())

    check(f, np.arange(6).reshape(2, 3), 3)


@pytest.mark.parametrize(
    "use",
    [
        lambda table: {"a": table} == {"a": {1: 2, 3: 4}},
        lambda table: list(reversed(table)),
        lambda table: table.popitem(),
    ],
)
def test_pythons_own_code_never_sees_a_table(use):
    with pytest.raises(sw.TraceError, match="whose keys depend on the data"):
        strict.jit(lambda keys: use(dict.fromkeys(keys, 1)))(KEYS)


def test_a_table_crosses_a_break():
    def f(keys):
        counts = {}
        for key in keys:
            counts[int(key)] = counts.get(int(key), 0) + 1
        return json.dumps(counts)

    compiled = sw.jit(f)
    assert compiled(KEYS) == f(KEYS)
    assert "1 region" in str(compiled.explain(KEYS))


def test_the_reference_back_end():
    def f(keys):
        members = set(keys)
        members.remove(keys[0])
        return {member: member / 2 for member in members}

    check_order(f, KEYS[:25], backend="reference")
