"""Arguments that are not plain ndarrays behave as their own types do."""

import array
import contextlib
import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import strict
from support.sources import evaluated

import stridewise as sw
from stridewise._pipeline import Lowered
from stridewise.tracer.capture.foreign import Mark
from stridewise.tracer.python.marking import PLAIN

VALUES = np.arange(1.0, 17.0).reshape(4, 4)


@pytest.fixture(params=["memmap", "swapped", "swapped memmap", "memmap with no file"])
def make(request, tmp_path):
    """Each call gives another such array, with the same values."""
    dtype = VALUES.dtype.newbyteorder() if "swapped" in request.param else VALUES.dtype

    def make():
        if "memmap" not in request.param:
            return VALUES.astype(dtype)
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        mapped = np.memmap(path, dtype, "w+", offset=64, shape=VALUES.shape)
        mapped[:] = VALUES
        return mapped.copy() if "no file" in request.param else mapped

    return make


def described(thing, given):
    if isinstance(thing, tuple | list):
        return [described(item, given) for item in thing]
    if not isinstance(thing, np.ndarray):
        return type(thing), thing
    file = getattr(thing, "mode", None), getattr(thing, "offset", None)
    memory = thing is given, np.shares_memory(thing, given), thing.flags.writeable
    return type(thing), thing.dtype.str, thing.tolist(), file, memory


def compare(function, make, **options):
    compiled = strict.jit(function, **options)
    for _ in range(2):
        ours, theirs = make(), make()
        assert described(compiled(ours), ours) == described(function(theirs), theirs)
        assert ours.tobytes() == theirs.tobytes()
    return compiled


USES = """x; x[1:], x[0], x[1:1], x[0, 0, ...], x[1, 2]; x.T[::-2]; x.real, x.imag; list(x)
x[x > 3]; x[[0, 1]]; x.flat[1:3], x.flat[2]; x.flat.copy(); x.reshape(2, 8), x.ravel()
x.copy()[1:]; np.copy(x); copy.copy(x); np.zeros_like(x); np.ones_like(x, float); np.sort(x)
np.roll(x, 1), x.take([1]); x.astype(float); x.astype(float, copy=False); x.astype(x.dtype)
np.asarray(x); np.asarray(x)[1:]; np.asarray(x) is x; np.asarray(x, float); np.asanyarray(x)
np.array(x, subok=True); np.broadcast_to(x, (2, 4, 4)); np.split(x, 2); x.argmax(0), x.dot(x)
x.dtype, x[0].dtype == float, x.copy().dtype; np.zeros(2, x.dtype); x.view(np.uint8) + 0
x.tobytes(); x.byteswap(); f'{x[0]!r}'; type(x), x.__class__; isinstance(x[0], np.memmap)
isinstance(x, np.ndarray); hasattr(x, 'flush'), getattr(x, 'mode', None); np.add(x, 1, out=x)
x if x[0, 0] > 0 else x + 1; x[0].copy() if x[0, 0] > 0 else np.zeros(4); np.percentile(x, [5], 0)
(x + 1).astype('>f4'); (x + 1).view('>f8') > 0; np.arange(3, dtype='>i2') + x[0, 0]"""


@pytest.mark.parametrize("use", [x.strip() for x in USES.replace("\n", ";").split(";")])
def test_types_and_byte_orders_are_numpys(use, make):
    function = evaluated(f"lambda x: ({use})", {"np": np, "copy": copy})
    compare(function, make, backend="reference")


def relax(x):
    before, total = x[0], 0.0
    scratch = np.empty_like(x)
    for i in range(1, len(x)):
        scratch[i] = x[i].copy() - before
        for j in range(x.shape[1]):
            x[i, j] = 0.5 * scratch[i, j]
            total += x[i, j]
        before = x[i]
    return total, x.sum(0), x[x > 1] * 2, np.zeros(2, x.dtype) + x.ravel()[:2], x


def test_loops_and_arithmetic_are_compiled_whole(make):
    compiled = compare(relax, make)
    assert isinstance(compiled.lower(make()), Lowered)
    assert compiled.cache_info().compiles == 1


def test_only_the_array_that_keeps_its_kind_is_made_in_python(make):
    def smooth(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = x[i] + x[i - 1]
        return out

    (region,) = compare(smooth, make, dynamic=True).lower(make()).regions
    assert "mhlo.while" in region.text("mhlo")


def test_a_kind_that_a_loop_passes_on(make):
    def last_row(x):
        row = np.zeros(4)
        for i in range(len(x)):
            if x[i, 0] < 6:
                row = x[i].copy()
        return row

    def low_rows(x):
        return [row.copy() for row in x if row[0] < 6]

    for function in (last_row, low_rows):
        compare(function, make)


@pytest.mark.parametrize("mark", PLAIN)
def test_the_functions_that_are_listed_give_plain_arrays(mark):
    for name in PLAIN[mark]:
        results = []
        for dtype in map(np.dtype, "dlD"):
            x = VALUES.astype(dtype.newbyteorder() if mark is Mark.SWAPPED else dtype)
            x = x.view(np.memmap) if mark is Mark.MEMMAP else x
            calls = [(x,), (x, 0), (x, 1), (x, x), ([x],), ([x, x],), (x, x, x), ("ij,jk", x, x)]
            for args in [*calls, (x[0],), (x[0], x[1]), (x[0],) * 3]:
                with np.errstate(all="ignore"), contextlib.suppress(Exception):
                    results.append(getattr(np, name)(*args))
        assert results, name
        for each in (x for r in results for x in (r if type(r) is tuple else [r])):
            assert type(each) is not np.memmap and np.asarray(each).dtype.isnative, name


def test_a_slice_of_a_memmap_has_its_file(tmp_path):
    @strict.jit
    def tail(x):
        x[1:] *= 2
        return x[::-1][:2]

    mapped = np.memmap(path := tmp_path / "data", np.int32, "w+", shape=4)
    mapped[:] = 1
    (part := tail(mapped))[0] = 7
    assert part.filename == mapped.filename
    del mapped
    part.flush()
    assert np.fromfile(path, np.int32).tolist() == [1, 2, 2, 7]
    assert tail(np.ones(4, np.int32)).__class__ is np.ndarray
    with pytest.raises(ValueError, match="read-only"):
        tail(np.memmap(path, np.int32, "r"))


def test_memmaps_that_overlap(make):
    def shift(a, b):
        a += b
        return a[0], b[0]

    ours, theirs = make(), make()
    got, want = (
        sw.jit(shift)(ours[1:], np.asarray(ours)[:3]),
        shift(theirs[1:], np.asarray(theirs)[:3]),
    )
    assert described(got, ours) == described(want, theirs)


def test_buffers_are_sequences_of_pythons_numbers():
    @sw.jit
    def f(items):
        total = 0
        for k in range(len(items)):
            total += items[k]
        return total, items[1:], items == items

    for items in (array.array("B", [200] * 3), memoryview(bytes([200] * 3))):
        total, rest, is_equal = f(items)
        assert (total, type(total), type(rest), is_equal) == (600, int, type(items), True)


@pytest.mark.parametrize("wrap", [lambda items: items, memoryview])
def test_a_buffer_is_converted_in_place(wrap):
    @strict.jit
    def double(items):
        x = np.asarray(items)
        x *= 2
        return x, np.array(items, np.float32)

    for items in (array.array("d", [1, 2]), array.array("d", [3, 4])):
        expected = [2 * item for item in items]
        x, narrow = double(wrap(items))
        assert items.tolist() == narrow.tolist() == expected
        assert np.shares_memory(x, items)
    assert isinstance(double.lower(wrap(items)), Lowered)
    assert double.cache_info().compiles == 1


def test_a_jax_array_is_jaxs_until_it_is_converted():
    def f(x):
        y = x * np.float64(2)
        return y, x[9], np.cumsum(np.asarray(y) + 1)

    def write(x):
        x += 1
        x[0] = 1

    x, compiled = jnp.arange(2000.0), sw.jit(f)
    for _ in range(10):
        y, item, totals = compiled(x)
    assert isinstance(y, jax.Array) and isinstance(item, jax.Array)
    np.testing.assert_array_equal(totals, f(x)[2], strict=True)
    assert compiled.cache_info().compiles == 1
    with pytest.raises(TypeError, match="immutable"):
        sw.jit(write)(x)
    assert jax.grad(sw.jit(lambda x: (x * x).sum()))(x)[3] == 6


class Exporter:
    """It lends only a copy."""

    def __init__(self):
        self.items = [0.0] * 4

    def __setitem__(self, k, value):
        self.items[k] = value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.items, dtype)

    def __dlpack__(self, **options):
        return np.array(self.items).__dlpack__(**options)


@pytest.mark.parametrize("convert", [np.asarray, np.from_dlpack])
def test_a_write_reaches_an_object_that_exports_a_copy(convert):
    @strict.jit
    def f(given):
        given[3] = 7.0
        x = convert(given)
        for _ in range(3):
            x = x * 2
        return x

    assert f(given := Exporter()).tolist() == [0, 0, 0, 56]
    assert given.items == [0, 0, 0, 7]
    assert "mhlo.multiply" in f.lower(given).text("mhlo")


def test_python_takes_over_with_arrays_of_the_right_kinds(make):
    def f(x, columns):
        for i in range(len(x)):
            row, kept = x[i], x[i].copy()
            row *= 2
            try:
                row[columns[i]] = 0
            except IndexError:
                return row, kept

    def of_views(x, columns):
        for i in range(len(x)):
            row = x[i]
            row *= 2
            try:
                row[columns[i]] = 0
            except IndexError:
                return row

    for function in (f, of_views):
        compiled = sw.jit(function)
        for columns in map(np.array, ([0, 1, 2, 3], [0, 1, 9, 3], [9, 0, 0, 0])):
            ours, theirs = make(), make()
            got, want = compiled(ours, columns), function(theirs, columns)
            assert described((got, ours), ours) == described((want, theirs), theirs)
