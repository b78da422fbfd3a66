"""`is` means `is`, views are views, and iterators are used up as Python's are."""

import itertools

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw

AUTOMATIC, MANY, MODE = -1.0, 10**6, "a long name"
X = np.arange(1.0, 7.0)


@pytest.mark.parametrize("sentinel", [AUTOMATIC, MANY, MODE, np.float32(2), float("nan")])
def test_a_default_is_told_from_its_equal(sentinel):
    def program(x, option=sentinel):
        return x + 1 if option is sentinel else x - 1

    equal = "".join(list(sentinel)) if type(sentinel) is str else type(sentinel)(str(sentinel))
    compiled = strict.jit(program)
    for args in ((), (sentinel,), (equal,), (sentinel,)):
        np.testing.assert_array_equal(compiled(X, *args), program(X, *args))


def test_a_number_that_is_passed_through_is_the_same_object():
    def program(x, scale):
        x[0] += 1
        large = int(x[1]) * 2**62
        return scale, scale is AUTOMATIC, large

    for x in (X * 0, X * 1):
        assert strict.jit(program)(x, AUTOMATIC)[0] is AUTOMATIC
    check(program, X, AUTOMATIC, exits=True)


def test_a_joined_number_may_be_the_sentinel():
    def program(x):
        found = AUTOMATIC
        for v in x:
            if v > 4:
                found = float(v)
        return found is AUTOMATIC

    check(program, X)
    check(program, X * 0, exits=True)


def test_small_ints_and_bools_are_their_equals():
    def program(x, none):
        return int(x[0]) is none + 1, (x[0] > 0) is np.True_, (x[0] > 0) is True

    check(program, X, 0)


def joined_view(x):
    part = x if x[0] > 0 else x[1:]
    return part is x


def joined_tuple(x):
    first = (x[0], x[1])
    pair = first if x[0] > 0 else (x[1], x[0])
    return pair is first


def listed_array(x):
    rows = [x * v for v in x if v > 0]
    return rows[0] is rows[0]


@pytest.mark.parametrize("program", [joined_view, joined_tuple, listed_array])
def test_an_identity_that_goes_by_the_path_is_left_to_python(program):
    assert sw.jit(program)(X) is True


def sharing(results):
    arrays = [each for part in results for each in (part if type(part) is list else [part])]
    return [np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2)]


def fresh_or_views(x):
    table = x * 2
    part = table[:2] if x[0] > 1 else table[3:] if x[0] > 0 else np.zeros(2)
    return table, part


def after_a_return(x):
    if x[0] < 0:
        return ()
    state = np.stack([x, x * 2])
    return state[:, 0], state, state[1], state[0, 1:]


def made_in_a_loop(x):
    low = high = x[:2] * 1
    for v in x[x > 0]:
        both = x * v
        low, high = both[:4], both[3:]
    return low, high


def of_a_size_from_the_data(x):
    if x[0] < 0:
        return ()
    kept = x[x > 1]
    return kept[1:], kept


@pytest.mark.parametrize(
    "program", [fresh_or_views, after_a_return, made_in_a_loop, of_a_size_from_the_data]
)
def test_results_share_memory_as_in_numpy(program):
    compiled = strict.jit(program)
    for x in (X, X + 1, -X):
        assert sharing(check(program, x, compiled=compiled)) == sharing(program(x))


def rows_of_an_argument(x):
    return [row for row in x if row[0] > 0], x


def last_is_returned_too(x):
    u, history = x[0] * 1, []
    for v in x[x > 0]:
        u = u + v
        history.append(u)
    return u, history


def appended_again(x):
    best, history = x[0] * 1, []
    for row in x:
        if row[0] > 9:
            best = row * 2
        history.append(best)
    return (history,)


def resampled(x):
    rows = [row * 2 for row in x if row[0] > 0]
    return ([rows[k % 2] for k in range(len(rows))],)


def taken_back_out(x):
    return [row for row in x if row[0] > 0][-1], x


@pytest.mark.parametrize(
    "program",
    [rows_of_an_argument, last_is_returned_too, appended_again, resampled, taken_back_out],
)
def test_listed_arrays_share_memory_as_in_numpy(program):
    x = np.arange(-4.0, 20.0).reshape(12, 2)
    assert sharing(sw.jit(program)(x)) == sharing(program(x))


def test_a_list_of_arrays_that_nothing_else_holds_stays_in_buffers():
    def program(x):
        u = x * 1
        before, after = [], [u + 1]
        for v in x[x > 0]:
            before.append(u)
            u = u + v
            after.append(u * 2)
        return before, sorted(after, key=lambda each: -each[0])

    check(program, X)


def test_what_is_computed_from_a_joined_array_has_the_order_of_the_path():
    def program(a, steps):
        for _ in range(steps[0]):
            a = a.T
        return a * 2

    compiled = strict.jit(program)
    for steps in range(3):
        check(program, np.arange(9.0).reshape(3, 3), np.array([steps]), compiled=compiled)


def test_an_array_keeps_its_order_in_a_buffered_list():
    def program(a):
        return [a.T * v for v in a[0] if v > 0][-1] + 1

    check(program, np.arange(36.0).reshape(6, 6))


@pytest.mark.parametrize("rank", [1, 2])
def test_the_join_of_a_buffered_list_has_numpy_s_order(rank):
    def program(a):
        rows = [a * v for v in a.ravel() if v > 0]
        others = np.hstack(rows), np.vstack(rows), np.dstack(rows), np.column_stack(rows)
        return np.stack(rows, -1), np.concatenate(rows, -1), others

    check(program, np.arange(6.0**rank).reshape((6,) * rank))


def after_any(x):
    items = iter(x)
    return any(v > 2 for v in items), list(items)


def after_break(x):
    items = iter(x)
    first = next(items)
    for v in items:
        if v > first + 1:
            break
    return next(items, None), sum(items)


def within_a_wrapper(x):
    items = iter([x[0], x[1], x[2], x[3]])
    for _, v in enumerate(items):
        if v > 1:
            break
    return list(items)


def after_a_slice(x):
    items = iter(x)
    return list(itertools.islice((v * 2 for v in items), 2)), list(items)


def after_a_count(x):
    items, numbers = iter(x), itertools.count()
    for k in numbers:
        if x[k] > 3:
            break
    return np.fromiter(items, float, 2), list(items), next(numbers)


@pytest.mark.parametrize(
    "program", [after_any, after_break, within_a_wrapper, after_a_slice, after_a_count]
)
def test_an_iterator_keeps_its_rest(program):
    check(program, X, compiled=sw.jit(program))
