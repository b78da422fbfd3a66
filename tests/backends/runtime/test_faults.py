"""The runtime at its limits. Each test that could crash or hang has a process of its own."""

import ctypes
import mmap
import re
import sysconfig
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import strict
from support.c import compile_c
from support.processes import run_script

import stridewise as sw
from stridewise.backends.cpu import numpy_api as api
from stridewise.backends.cpu.entry import assumptions, forwarding
from stridewise.backends.cpu.support import UnsupportedPlatform

FENCED = """
    import sys, numpy as np, stridewise as sw
    from support.fences import fenced

    def on_vectors(x, picks):
        x[::-1] += x[picks]
        x[::3] *= x[::-3]
        x[1:] -= x[:-1]
        return x + 1, x[::2].copy(), x[1::4].sum(), x[::-7].copy(), np.roll(x, 3), x[x != 2]

    def on_matrices(a, picks):
        a[:, -1] += a[:, 0]
        return a.T.copy(), a.sum(axis=0), a[::-1, ::-2].sum(axis=1), a @ a.T, a[picks]

    function, dtype, dynamic = eval(sys.argv[1])
    compiled = sw.jit(function, dynamic=dynamic)
    for length in (1, 2, 5, 16, 31, 67, 5003) if dynamic else (67,):
        shape = (length,) if function is on_vectors else (min(length, 37), length)
        values = (np.arange(np.prod(shape)).reshape(shape) % 3).astype(dtype)
        picks = np.arange(shape[0])[::-1] * 5 % shape[0]
        for at_end in (False, True):
            got = compiled(fenced(values, at_end), fenced(picks, at_end))
            for ours, theirs in zip(got, function(values.copy(), picks), strict=True):
                np.testing.assert_array_equal(ours, theirs, strict=True)
    print("intact")
"""


@pytest.mark.parametrize("function", ["on_vectors", "on_matrices"])
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8", "c16"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_nothing_is_touched_past_an_arrays_ends(function, dtype, dynamic, tmp_path):
    assert run_script(tmp_path, FENCED, f"{function}, {dtype!r}, {dynamic}") == "intact\n"


@pytest.mark.parametrize("dynamic", [False, True])
def test_arrays_of_over_two_billion_elements(dynamic):
    @strict.jit(dynamic=dynamic)
    def search(x):
        x[-2] = 7
        rows = x[1:].reshape(-1, 2)
        return (
            np.count_nonzero(x),
            x.argmax(),
            rows[:, 0].sum(),
            x[::-1][1],
            x[np.array([2**31 + 9])],
        )

    # Pages that are only read all share the system's one page of zeros.
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    x = np.frombuffer(mmap.mmap(-1, 2**31 + 11, **private), np.uint8)
    assert search(x) == (1, 2**31 + 9, 7, 7, [7])


@pytest.mark.parametrize("sizes", [(2**31 - 1,) * 3, (2**30, 2**30, 16), (2**62, 2, 2)])
def test_sizes_whose_product_overflows(sizes):
    make = strict.jit(lambda a, b, c: np.ones((a, b, c)))
    with pytest.raises((ValueError, MemoryError)):
        make(*sizes)
    assert make(1, 2, 3).sum() == 6


def test_eight_threads_compile_and_call_at_once():
    shared, start = strict.jit(lambda x, k: np.cos(x * k).sum(axis=0)), threading.Barrier(8)

    def work(number):
        own = strict.jit(lambda x: x[::number].sum(axis=1))
        start.wait()
        for rows in (300, 301, 302) * 5:
            x = np.ones((rows, 300), "f4" if number % 2 else "f8")
            np.testing.assert_allclose(shared(x, 0), rows)
            np.testing.assert_array_equal(own(x), np.full(len(x[::number]), 300))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 9))) == [None] * 8
    assert shared.cache_info().compiles <= 4


def test_a_host_call_may_call_and_compile():
    inner = strict.jit(lambda x: np.sqrt(x * x))
    sw.hlo.register_custom_call("reenter", inner)

    @strict.jit
    def outer(x):
        for _ in range(5):
            x = sw.hlo.custom_call("reenter", x + 1, results=[(x.shape, x.dtype)])[0] * 2
        return x

    np.testing.assert_array_equal(outer(np.zeros(500_000)), 62)


def test_the_process_exits_while_daemon_threads_are_in_kernels(tmp_path):
    script = """
        import threading, time, numpy as np, stridewise as sw

        @sw.jit
        def churn(x, steps):
            for _ in range(steps):
                x[1:] = np.sin(x[:-1])

        for size in (10, 500_000):
            churn(np.ones(size), 1)
            threading.Thread(target=churn, args=(np.ones(size), 2**30), daemon=True).start()
        time.sleep(0.6)
        print("leaving")
    """
    assert run_script(tmp_path, script) == "leaving\n"


def test_ctrl_c_reaches_loops_that_threads_share(tmp_path):
    script = """
        import os, signal, threading, time, numpy as np, stridewise as sw

        @sw.jit
        def shared(x, limit):
            out = np.zeros(len(x))
            for i in range(len(x)):
                while out[i] < limit:
                    out[i] += x[i]
            return out

        @sw.jit
        def repeated(x, steps):
            y = x + 0
            for _ in range(steps):
                y = np.sin(y)
            return y

        for function, brief, endless in ((shared, 0.0, 1.0), (repeated, 1, 2**31 - 1)):
            function(x := np.zeros(50_000), brief)
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            start = time.process_time()
            try:
                function(x, endless)
            except KeyboardInterrupt:
                print(time.process_time() - start < 1.2 * os.cpu_count(), function(x, brief).sum())
    """
    assert run_script(tmp_path, script) == "True 0.0\n" * 2


RESIDENT = """
    import gc, psutil, sys, numpy as np, stridewise as sw

    def resident():
        gc.collect()
        return psutil.Process().memory_info().rss
"""


@pytest.mark.slow
def test_a_million_calls_leak_nothing(tmp_path):
    script = """
    @sw.jit
    def f(x, picks, scale):
        made = np.cumsum(x * scale)
        return made[picks], x[1:], made[::-1], scale + 1

    x, good, bad, scale = np.ones(300), np.array([1]), np.array([300]), 2.5

    def calls(count):
        for _ in range(count // 2):
            f(x, good, scale)
            try:
                f(x, bad, scale)
            except IndexError:
                pass
        return resident(), list(map(sys.getrefcount, (x, good, bad, scale, x.dtype, f)))

    (before, references), (after, later) = calls(20_000), calls(1_000_000)
    print(after - before < 2**20, references == later)
    """
    assert run_script(tmp_path, RESIDENT + script) == "True True\n"


@pytest.mark.slow
def test_dropped_functions_leave_under_20_kb_each(tmp_path):
    script = """
    def compile_and_drop(count):
        for k in range(count):
            assert sw.jit(lambda x: x + k, fallback=False)(np.ones(2))[0] == k + 1
        return resident()

    before = compile_and_drop(50)
    print((compile_and_drop(1000) - before) // 1000)
    """
    assert int(run_script(tmp_path, RESIDENT + script, timeout=300)) < 20_000


def test_tracemalloc_sees_temporaries():
    f, x = strict.jit(lambda x: np.cumsum(x)[::-1].argmax()), np.ones(100_000)
    f(x)
    tracemalloc.start()
    f(x)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 10_000 < x.nbytes <= peak


ASSUMED = {
    "offsetof(PyObject, ob_type)": api.OBJECT_TYPE,
    "offsetof(PyFloatObject, ob_fval)": api.SCALAR_VALUE,
    "offsetof(PyComplexObject, cval)": api.SCALAR_VALUE,
    "offsetof(PyByteScalarObject, obval)": api.SCALAR_VALUE,
    "offsetof(PyCDoubleScalarObject, obval)": api.SCALAR_VALUE,
    "offsetof(PyListObject, ob_item)": api.LIST_ITEMS,
    "offsetof(PyTypeObject, tp_flags)": api.TYPE_FLAGS,
    "Py_TPFLAGS_HAVE_VECTORCALL": forwarding._HAVE_VECTORCALL,
    "Py_TPFLAGS_METHOD_DESCRIPTOR": forwarding._METHOD_DESCRIPTOR,
    "METH_FASTCALL | METH_KEYWORDS": api.FASTCALL_WITH_KEYWORDS,
    "sizeof(PyMethodDef)": ctypes.sizeof(api.MethodDef),
    "offsetof(PyArrayObject_fields, data)": api.ARRAY_DATA,
    "offsetof(PyArrayObject_fields, nd)": api.ARRAY_RANK,
    "offsetof(PyArrayObject_fields, dimensions)": api.ARRAY_SHAPE,
    "offsetof(PyArrayObject_fields, strides)": api.ARRAY_STRIDES,
    "offsetof(PyArrayObject_fields, descr)": api.ARRAY_DTYPE,
    "offsetof(PyArrayObject_fields, flags)": api.ARRAY_FLAGS,
    "offsetof(PyArrayObject_fields, mem_handler)": api.ARRAY_HANDLER,
    "offsetof(PyArray_Descr, elsize)": api.DTYPE_ITEM_SIZE,
    "offsetof(PyDataMem_Handler, allocator.malloc)": 136,
    "offsetof(PyDataMem_Handler, allocator.free)": 160,
    "offsetof(PyUFuncObject, functions)": api.Ufunc.functions.offset,
    "offsetof(PyUFuncObject, data)": api.Ufunc.data.offset,
    "NPY_ARRAY_OWNDATA": api.OWNS_DATA,
    "NPY_ARRAY_ALIGNED": api.ALIGNED,
    "NPY_ARRAY_WRITEABLE": api.WRITEABLE,
    "NPY_ABI_VERSION >> 24": api.ABI_MAJOR,
}


def test_what_is_assumed_agrees_with_the_headers(tmp_path):
    headers = (
        "Python.h",
        "stddef.h",
        "numpy/arrayobject.h",
        "numpy/arrayscalars.h",
        "numpy/ufuncobject.h",
    )
    program = [f"#include <{name}>" for name in headers]
    program += [
        f'_Static_assert(({what}) == {value}, "{what}");' for what, value in ASSUMED.items()
    ]
    paths = [f"-I{sysconfig.get_path('include')}", f"-I{np.get_include()}"]
    (source := tmp_path / "layouts.c").write_text("\n".join(program))
    version = "-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION"
    compile_c("-c", version, *paths, source, "-o", tmp_path / "layouts.o")
    table = "".join(Path(np.get_include(), "numpy/__multiarray_api.h").read_text().split())
    for name, slot in api.API_SLOTS.items():
        assert re.search(rf"#define{name}\\[^#]*PyArray_API\[{slot}\]", table)


@pytest.mark.parametrize(
    "name", ["ARRAY_DATA", "ARRAY_FLAGS", "DTYPE_ITEM_SIZE", "ABI_MAJOR", "SCALAR_VALUE"]
)
def test_a_mismatch_is_a_clear_error(name, monkeypatch):
    monkeypatch.setattr(api, name, getattr(api, name) - 8)
    with pytest.raises(
        UnsupportedPlatform, match=f"is not as Stridewise expects, .* NumPy {np.__version__}"
    ):
        assumptions.check_assumptions()
