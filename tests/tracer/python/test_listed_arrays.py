"""A buffered list holds copies of arrays. Nobody may be able to tell."""

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw
from stridewise.ir.dialects import scf

SIGNS = (np.array([1.0, -2, 3, 4, -5]), np.array([-1.0, 2, 3]), np.array([1.0]))


def check_on_each_path(function):
    compiled = strict.jit(function)
    for signs in SIGNS:
        check(function, np.arange(6.0), signs, compiled=compiled, layout=False)


def written_once_the_list_is_gone(a, signs):
    windows = [a[i : i + 2] for i in range(5) if signs[0] * i >= 0]
    table = np.stack(windows)
    a -= 1
    return table


def written_beside_another_list(a, signs):
    history = []
    for sign in signs:
        total = np.array([a[::-1] for each in signs if each >= sign]).sum(axis=0)
        a += total
        history.append(a.copy())
    return np.array(history)


def written_after_a_test_of_the_list(a, signs):
    windows = [a[:2] for sign in signs if sign < 0]
    if windows:
        total = np.stack(windows).sum()
        a -= total


@pytest.mark.parametrize(
    "f",
    [written_once_the_list_is_gone, written_beside_another_list, written_after_a_test_of_the_list],
)
def test_an_array_may_be_written_when_no_copy_of_it_is_left(f):
    check_on_each_path(f)


def first_item(a, signs):
    rows = [a]
    for _ in range(int(signs[0]) + 2):
        a += 1
        rows.append(a * 2)
    return np.array(rows)


def through_another_name(a, signs):
    first, second = a + 1, a + 2
    chosen = first if signs[0] > 0 else second
    rows = [first for sign in signs if sign > 0]
    chosen += 1
    return np.array(rows)


def joined_with_its_list(a, signs):
    rows = [a * 2]
    if signs[0] > 0:
        b = a + 1
        rows.append(b)
    else:
        b = a + 2
    b += 1
    return np.array(rows)


def dict_joined_with_its_list(a, signs):
    entries = []
    if signs[0] > 0:
        entry = {"value": a[0]}
        entries.append(entry)
    else:
        entry = {"value": a[1]}
    entry["value"] += 1
    return entries


def taken_out(a, signs):
    last = [a for sign in signs if sign > 0][-1]
    a += 1
    return last * 1


def bumped(a):
    a += 1
    return 0


def as_an_operand(a, signs):
    return [a for sign in signs if sign > 0][bumped(a)] * 1


def as_an_argument(a, signs):
    return np.stack([a for sign in signs if sign > 0], axis=bumped(a))


def as_an_entry(a, signs):
    return np.array({"rows": [a for sign in signs if sign > 0], "next": bumped(a)}["rows"])


def as_a_compared_value(a, signs):
    return [a for sign in signs if sign > 0] == a[None, bumped(a) :]


def as_an_assigned_value(a, signs):
    tables = {}
    tables[bumped(a)] = [a for sign in signs if sign > 0]
    return np.array(tables[0])


def as_an_unpacked_value(a, signs):
    signs[bumped(a)], rows = 1, [a for sign in signs if sign > 0]
    return np.array(rows)


def as_a_default(a, signs):
    def stacked(rows=[a for sign in signs if sign > 0], axis=bumped(a)):  # noqa: B006, B008
        return np.stack(rows, axis)

    return stacked()


def as_a_methods_owner(a, signs):
    return [a for sign in signs if sign > 0].pop(bumped(a) - 1) * 1


@pytest.mark.parametrize(
    "f",
    [
        *(first_item, through_another_name, joined_with_its_list),
        *(taken_out, as_an_operand, as_an_argument, as_an_entry, as_a_compared_value),
        *(as_an_assigned_value, as_an_unpacked_value, as_a_default, as_a_methods_owner),
    ],
)
def test_a_write_that_a_copy_would_miss_is_refused(f):
    with pytest.raises(sw.TraceError, match=r"[Aa]ppend a copy"):
        strict.jit(f)(np.arange(6.0), SIGNS[0])


def test_a_dict_that_is_joined_with_its_list_is_still_its_item():
    check_on_each_path(dict_joined_with_its_list)


@pytest.mark.parametrize(
    "f",
    [
        lambda a, signs: [a] if signs[0] > 0 else [a[1:], a],
        lambda a, signs: [] if signs[0] > 0 else [a.sum(), a, None],
        lambda a, signs: [1] if signs[0] > 0 else [a[1], 2.5],
        lambda a, signs: ["none"] if signs[0] < 0 else [sign for sign in signs if sign > 0],
    ],
)
def test_lists_of_other_lengths_keep_their_own_items(f):
    check_on_each_path(f)


@pytest.mark.parametrize("other", [None, [0]])
def test_a_buffered_list_is_one_option_among_others(other):
    def f(a, signs):
        kept = [sign for sign in signs if sign > 0] if signs[0] > 0 else other and [*other]
        if not kept:
            return -1.0
        kept = kept + kept
        del kept[0]
        return float(len(kept) + kept[-1])

    check_on_each_path(f)


@pytest.mark.parametrize(
    "source", [enumerate, lambda row: zip(row, row, strict=True), lambda row: map(divmod, row, row)]
)
def test_iterators_go_through_whichever_option_it_was(source):
    def f(a, signs):
        row = (a[1],) if signs[0] > 0 else (a[2], a[3])
        return sum(left + 2 * right for left, right in source(row))

    check_on_each_path(f)


def test_unpacking_a_number_of_items_that_depends_on_the_path_is_refused():
    with pytest.raises(sw.TraceError, match="how many items are unpacked"):
        strict.jit(lambda a: [*((a,) if a[0] > 0 else (a, a)), 1])(np.ones(2))


@pytest.mark.parametrize("item", [lambda a, k: a * k, lambda a, k: a[k], lambda a, k: float(a[k])])
def test_a_returned_list_of_lists_has_items_of_their_own_type(item):
    check_on_each_path(lambda a, signs: [[item(a, k) for k in range(6)] for s in signs if s > 0])


def test_a_list_whose_last_array_is_read_is_not_copied_by_each_append():
    def orbit(x, steps):
        states = [x]
        for _ in range(steps):
            states.append(np.sin(states[-1]))
        return np.stack(states)

    check(orbit, np.ones(3), 50, ulps=64)
    (branch,) = strict.jit(orbit).lower(np.ones(3), 50)._at("lhlo").find(scf.If)
    assert not branch.branches[1].ops
