"""Arrays of any layout, and arrays that share memory."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from support import strict

import stridewise as sw

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])
BIG = np.arange(150.0 * 150).reshape(150, 150)
FAMILIES = {
    "fresh": lambda n: np.arange(float(n)),
    "prefix": lambda n: BIG[0, :n],
    "every other": lambda n: np.arange(2.0 * n)[::2],
    "reversed": lambda n: np.arange(float(n))[::-1],
    "column": lambda n: np.arange(float(n * (n + 1))).reshape(n, n + 1)[:, 0],
    "rows of three": lambda n: np.arange(3.0 * n).reshape(n, 3),
    "block": lambda n: BIG[:n, :7],
    "spaced rows": lambda n: BIG[: 2 * n : 2],
    "grid": lambda n: BIG[: 3 * n : 3, :20:2],
    "transposed": lambda n: BIG[:n, :9].T,
    "Fortran rows": lambda n: BIG.T[:n, :9],
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("dynamic", "most"), [(None, 2), (True, 1)])
@pytest.mark.parametrize("lengths", [range(50), range(1, 50), range(49, -1, -1)], ids=repr)
def test_many_lengths_need_few_versions(family, dynamic, most, lengths):
    f = strict.jit(lambda x: x * 2 + 1, dynamic=dynamic, backend="reference")
    for x in map(FAMILIES[family], lengths):
        assert_array_equal(f(x), x * 2 + 1, strict=True)
    assert f.cache_info().compiles <= most


@st.composite
def layouts(draw, rank):
    """A function from a flat buffer of 400 elements to any view of it."""
    shape = draw(st.tuples(*[st.integers(0, 4)] * rank))
    steps = st.sampled_from([0, 1, -1, 2, 3, 4, -4, 5, 12, -16, 20])
    strides = draw(st.tuples(*[steps] * rank))
    start = draw(st.integers(190, 200))
    return lambda flat: as_strided(flat[start:], shape, [s * flat.itemsize for s in strides])


def elements_are_distinct(view):
    indices = view(np.arange(400))
    return len(np.unique(indices)) == indices.size


@backends
def test_any_strides_are_read_and_written(backend):
    read = strict.jit(lambda x: x * 2, dynamic=True, backend=backend)

    @strict.jit(dynamic=True, backend=backend)
    def write(x):
        x += 1

    @settings(max_examples=60 if backend == "cpu" else 300, deadline=None, derandomize=True)
    @given(layouts(2 if backend == "cpu" else 3))
    def check(view):
        ours, theirs = np.arange(400.0), np.arange(400.0)
        got, want = read(view(ours)), view(theirs) * 2
        assert_array_equal(got, want, strict=True)
        if elements_are_distinct(view) and 1 not in want.shape and want.size:
            assert got.strides == want.strides
        write(view(ours))
        view(theirs)[...] = view(theirs) + 1
        assert_array_equal(ours, theirs)

    check()


def update(dst, src):
    dst -= 5.0
    dst[1:] += src[1:]
    return dst * src, src[1:]


@backends
def test_arguments_that_overlap(backend):
    f = strict.jit(update, dynamic=True, backend=backend)
    for pick in (
        lambda a: (a[:8], a[10:18]),
        lambda a: (a[:16:2], a[1:16:2]),
        lambda a: (a, a),
        lambda a: (a[3:11], a[:8]),
        lambda a: (a[:9], a[2:11]),
        lambda a: (a[:8], a[7::-1]),
        lambda a: (a[:6], np.broadcast_to(a[2], 6)),
        lambda a: (a[:6], np.broadcast_to(a[2:3], 6)),
        lambda a: (a[:8], np.arange(8.0)),
    ):
        ours, theirs = np.arange(20.0), np.arange(20.0)
        got, want = f(*pick(ours)), update(*pick(theirs))
        for each, expected in zip((ours, *got), (theirs, *want), strict=True):
            assert_array_equal(each, expected, strict=True)
            assert each.flags.writeable == expected.flags.writeable
        assert np.shares_memory(got[1], ours) == np.shares_memory(want[1], theirs)


def test_a_version_for_overlap_is_not_used_for_separate_arrays():
    f, a = strict.jit(update), np.arange(9.0)
    f(a[1:], a[:8])
    x, y = np.ones(8), np.ones(8)
    assert_array_equal(f(x, y)[0], update(np.ones(8), np.ones(8))[0])
    assert f.cache_info().compiles == 2


def test_an_argument_that_overlaps_a_captured_array():
    table = np.arange(8.0)

    @strict.jit
    def f(x):
        x += 1.0
        return table * 1.0

    assert_array_equal(f(np.zeros(4)), np.arange(8.0))
    assert_array_equal(f(table[2:6]), [0, 1, 3, 4, 5, 6, 6, 7])


def test_overlap_across_dtypes_is_refused_before_any_write():
    x = np.ones(4)
    with pytest.raises(sw.TraceError, match="shares memory"):
        strict.jit(update)(x, x.view(np.int64))
    assert_array_equal(x, np.ones(4))


@backends
def test_rank_zero_arrays_are_written(backend):
    @strict.jit(backend=backend)
    def f(total, x):
        total += 2.0
        return total, x * 1.0

    alone, x = np.array(1.0), np.arange(3.0)
    assert f(alone, x)[0] is alone
    assert alone == 3.0
    assert_array_equal(f(x[1, ...], x)[1], [0.0, 3.0, 2.0])
    alone.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        f(alone, x)


def packed(*fields):
    records = np.zeros((5, 3), list(fields))
    for name in records.dtype.names:
        records[name] = np.arange(15).reshape(5, 3)
    return records


@backends
def test_arrays_that_need_a_copy(backend):
    def plain(x):
        x[1:] += x[:-1]
        return x, x[1:, 1], x * 2

    f = strict.jit(plain, backend=backend)
    for fields in (
        [("tag", "u1"), ("x", "f8"), ("n", "i4")],
        [("x", ">f8")],
        [("x", "c16"), ("weight", "f8")],
        [("x", "f8")],
    ):
        ours, theirs = packed(*fields), packed(*fields)
        x = ours["x"][::-1]
        (same, view, new), want = f(x), plain(theirs["x"][::-1])
        assert same is x
        assert view.__array_interface__ == x[1:, 1].__array_interface__
        assert_array_equal(new, want[2], strict=True)
        assert ours.tobytes() == theirs.tobytes()


def test_a_copied_array_must_be_writable_and_apart():
    f, x = strict.jit(update), np.ones(4, ">f8")
    f(x, x.copy())
    with pytest.raises(sw.TraceError, match="shares memory"):
        f(x, x[::-1])
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        f(x, x.copy())


@backends
def test_an_error_comes_after_the_earlier_writes(backend):
    @strict.jit(backend=backend)
    def f(x, y, counts):
        x += 1.0
        counts["calls"] += 1.0
        return x + y

    x, counts = np.zeros(3, ">f8"), {"calls": 0.0}
    for _ in range(2):
        with pytest.raises(ValueError, match="broadcast"):
            f(x, np.zeros(4), counts)
    assert (x.tolist(), counts) == ([2.0] * 3, {"calls": 2.0})
    assert f(x, np.zeros(3), counts).tolist() == [3.0] * 3
    assert f.cache_info().compiles == 1


def test_an_error_with_no_writes_before_it_compiles_nothing():
    f = strict.jit(lambda x, y: x + y)
    with pytest.raises(ValueError, match="broadcast"):
        f(np.zeros(3), np.zeros(4))
    assert f.cache_info().compiles == 0


def test_a_refusal_changes_nothing():
    holder = type("Holder", (), {"labels": np.array(["a"])})()

    @strict.jit
    def f(x, log):
        x += 1.0
        log.append(1)
        return holder.labels[0]

    x, log = np.zeros(3), []
    with pytest.raises(sw.TraceError):
        f(x, log)
    assert (x.tolist(), log) == ([0.0] * 3, [])


def test_an_assigned_shape_reaches_the_caller():
    @strict.jit
    def f(x):
        x.shape = (2, 3)
        x[1] += 1.0

    x = np.zeros(6)
    f(x)
    assert x.tolist() == [[0.0] * 3, [1.0] * 3]


def test_identity_is_decided_in_each_call():
    f, x, y = strict.jit(lambda a, b: a is b, backend="reference"), np.zeros(2), np.zeros(2)
    assert [f(x, y), f(x, x), f(y, x)] == [False, True, False]
