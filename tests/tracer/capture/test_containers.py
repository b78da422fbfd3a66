"""Static values and containers, in and out."""

import enum
from collections import OrderedDict, defaultdict, namedtuple
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from support import strict

import stridewise as sw

Pair = namedtuple("Pair", "left right")
Mode = enum.Enum("Mode", "FAST EXACT")
X = np.arange(4.0)
backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


@backends
def test_nested_containers_keep_their_types_and_identities(backend):
    @strict.jit(backend=backend)
    def f(tree):
        pair, items = tree["pair"], tree["items"]
        shared = [pair.left * items[1][0]]
        return {"tree": tree, "new": Pair(shared, shared), "array": items[0], 3: (pair, None)}

    for scale in (2.0, 3.0):
        tree = {"pair": Pair(X, "name"), "items": [X + 1, (scale, True)]}
        out = f(tree)
        assert list(out) == ["tree", "new", "array", 3]
        assert out["tree"] is tree
        assert out["array"] is tree["items"][0]
        assert out[3][0] is tree["pair"]
        assert type(out["new"]) is Pair
        assert out["new"].left is out["new"].right
        assert_array_equal(out["new"].left[0], X * scale)
    assert f.cache_info().compiles == 1


def test_what_is_made_inside_is_fresh_in_each_call():
    @strict.jit
    def f():
        table = np.array([[1, 2], [3, 4]])
        return table, table[1], [], {"seen": {1}}, defaultdict(list)

    table, row, items, mapping, _ = f()
    row[0] = 9
    assert table[1, 0] == 9
    items.append(1)
    mapping["seen"].add(2)
    assert_equal(f(), f.__wrapped__())


@backends
def test_values_that_are_equal_but_differ(backend):
    f = strict.jit(lambda value, table: (value, list(table)), backend=backend)
    values = [1, True, 1.0, None, "1", b"1", 2**70, 2**63 - 1, np.dtype("f4"), np.float32]
    for value in (*values, Mode.FAST, Fraction(1), range(0), range(3, 3), ..., slice(1, None)):
        got, _ = f(value, {})
        assert repr(got) == repr(value)
    for key in (1, True, 1.0):
        assert repr(f(0, {key: 0})[1]) == repr([key])


def test_equal_static_values_share_a_version():
    f = strict.jit(lambda x, name, big: x * 2 if name == "ab" and big > 0 else x)
    for k in (1, 1):
        assert_array_equal(f(X, "a" + "b" * k, 2 ** (69 + k)), X * 2)
    assert f.cache_info().compiles == 1


def test_array_and_mutable_defaults():
    def make():
        def f(x, offset=np.ones(4), seen={"total": 0.0}):  # noqa: B006, B008
            offset += 1.0
            seen["total"] += 1.5
            return x + offset + seen["total"]

        return f

    ours, theirs = strict.jit(make()), make()
    for _ in range(3):
        assert_array_equal(ours(X), theirs(X))
    assert ours.cache_info().compiles == 1


@backends
def test_changes_to_containers_are_written_back(backend):
    def step(params, items, order, tags):
        params["w"] -= 0.5
        params["b"] = params["b"] * 2.0
        params["new"] = params.pop("old")
        items[0], items[1] = items[1], items[0] + 1.0
        order.move_to_end("a")
        tags.add("done")

    def make():
        return (
            {"w": np.ones(2), "old": X, "b": 1.5},
            [X + 1, X + 2],
            OrderedDict(a=1.0, b=2.0),
            {"new"},
        )

    f = strict.jit(step, backend=backend)
    for _ in range(2):
        ours, theirs = make(), make()
        weights, second = ours[0]["w"], ours[1][1]
        f(*ours), step(*theirs)
        assert repr(ours) == repr(theirs)
        assert ours[0]["w"] is weights
        assert ours[1][0] is second


def test_one_container_passed_twice():
    @strict.jit
    def f(one, other):
        one["v"] = one["v"] + 1.0
        return other["v"]

    same = {"v": 1.0}
    assert [f({"v": 1.0}, {"v": 1.0}), f(same, same), f({"v": 5.0}, same)] == [1.0, 2.0, 2.0]


def test_a_list_that_only_grows_needs_one_version():
    log = []

    @strict.jit
    def f(x):
        log.append(x * 2.0)

    for k in range(40):
        f(float(k))
    assert log == [2.0 * k for k in range(40)]
    assert f.cache_info().compiles == 1


def test_a_list_that_grows_and_is_read_is_refused():
    @strict.jit
    def f(log):
        log.append(log[-1] + 1.0)

    log = [0.0]
    f(log)
    with pytest.raises(sw.TraceError, match="only be appended to"):
        f(log)
    assert log == [0.0, 1.0]


@pytest.mark.parametrize("kind", [float, int, np.float32])
def test_a_long_list_of_numbers_is_one_argument(kind):
    def plain(numbers):
        return numbers[3], numbers[2:][1], numbers

    f = strict.jit(plain)
    for count in (5000, 100, 7):
        numbers = [kind(k) for k in range(count)]
        assert repr(f(numbers)[:2]) == repr(plain(numbers)[:2])
        assert f(numbers)[2] is numbers
    assert f.cache_info().compiles == 2
    sizes = [len(f.lower([kind(1)] * count).text("llvm")) for count in (50, 5000)]
    assert sizes[0] == sizes[1]


def test_a_long_list_is_still_a_list():
    @strict.jit(backend="reference")
    def f(numbers, rows):
        numbers[0] = rows[20][1]
        return rows[:1] + numbers[:2]

    numbers, rows = [0.5] * 30, [(k, k + 0.5) for k in range(30)]
    assert repr(f(numbers, rows)) == "[(0, 0.5), 20.5, 0.5]"
    assert numbers[0] == 20.5


def test_what_cannot_be_rebuilt_is_refused():
    def cycle(x):
        items = [x]
        items.append(items)
        return items

    for function in (cycle, lambda x: lambda: x):
        with pytest.raises(sw.TraceError, match="cannot be returned"):
            strict.jit(function)(X)


def test_a_dict_with_attribute_access():
    class Config(dict):
        __getattr__ = dict.__getitem__

    f = strict.jit(lambda config: config.rate * 2)
    assert [f(Config(rate=1.0)), f(Config(rate=2.0))] == [2.0, 4.0]
    assert f.cache_info().compiles == 1


def test_a_list_of_axes_may_change_its_length():
    f = strict.jit(lambda x, axes: x.transpose(axes) * 1, backend="reference")
    for axes in ([1, 0], [1, 2, 0], [2, 0, 1]):
        x = np.arange(24).reshape([2, 3, -1] if len(axes) == 3 else [2, -1])
        assert_array_equal(f(x, axes), x.transpose(axes), strict=True)
