"""The decorator, its options, and the versions behind it."""

import copy
import gc
import inspect
import pickle
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import strict

import stridewise as sw
from stridewise import _versions

X = np.arange(6.0)


@strict.jit
def scaled(x, factor=2.0, *, shift=0.5):
    """Scale and shift."""
    return x * factor + shift


class Layer:
    def __init__(self, weight):
        self.weight = weight

    @strict.jit
    def apply(self, x, bias=1.0):
        """Weigh."""
        return x * self.weight + bias

    @strict.jit
    @staticmethod
    def double(x):
        return x * 2

    @classmethod
    @strict.jit
    def triple(cls, x):
        return cls.double(x) + x


def test_the_function_keeps_its_description():
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Scale and shift.")
    assert str(inspect.signature(scaled)) == "(x, factor=2.0, *, shift=0.5)"
    assert copy.deepcopy(scaled) is scaled
    assert pickle.loads(pickle.dumps(scaled)) is scaled


def test_positional_keyword_and_default_arguments():
    for args, kwargs in [
        ((X,), {}),
        ((X, 3.0), {"shift": 1.0}),
        ((), {"shift": 4.0, "factor": 5.0, "x": X}),
        ((), {"factor": 4.0, "shift": 5.0, "x": X}),
    ]:
        assert_array_equal(scaled(*args, **kwargs), scaled.__wrapped__(*args, **kwargs))
    with pytest.raises(TypeError, match="unexpected keyword argument 'size'"):
        scaled(X, size=1)


def test_methods():
    for weight in (X, X + 1):
        layer = Layer(weight)
        bound = layer.apply
        for result in (layer.apply(X), bound(X), Layer.apply(layer, X)):
            assert_array_equal(result, X * weight + 1)
    assert bound.cache_info().compiles == 1
    assert bound == layer.apply
    assert (bound.__name__, bound.__doc__) == ("apply", "Weigh.")
    assert str(inspect.signature(bound)) == "(x, bias=1.0)"
    assert "define" in bound.lower(X).text("llvm")
    assert_array_equal(layer.double(X), X * 2)
    assert_array_equal(layer.triple(X), X * 3)


def test_a_nested_call_is_traced_into_its_caller():
    gain = 2.0
    inner = strict.jit(lambda x: x * gain)
    outer = strict.jit(lambda x: inner(x) + inner(1.0))
    inner(1.0)
    assert_array_equal(outer(X), X * 2 + 2)
    gain = 3.0
    assert_array_equal(outer(X), X * 3 + 3)
    assert inner.cache_info().compiles == outer.cache_info().compiles == 1


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: strict.jit(backend="gpu")),
        (TypeError, lambda: strict.jit(dynamic=1)),
        (TypeError, lambda: strict.jit(fastmath="yes")),
        (TypeError, lambda: strict.jit(fallback=None)),
        (TypeError, lambda: strict.jit(nopython=True)),
        (TypeError, lambda: strict.jit("float64(float64)")),
        (ValueError, lambda: sw.set_num_threads(0)),
        (ValueError, lambda: sw.set_num_threads(2**70)),
        (TypeError, lambda: sw.set_num_threads(2.0)),
        (TypeError, lambda: sw.set_num_threads(True)),
    ],
)
def test_bad_options(error, call):
    with pytest.raises(error):
        call()


def test_disabling_runs_plain_python(monkeypatch):
    monkeypatch.setenv("STRIDEWISE_DISABLE", "1")
    f = strict.jit(lambda x: x.tobytes())
    assert f(X) == X.tobytes()
    assert f.cache_info().compiles == 0


def test_lowering_does_not_change_what_is_compiled():
    f = strict.jit(lambda x: x + 1, backend="reference")
    f.lower(np.zeros(30))
    f(np.zeros(40))
    assert f.cache_info().compiles == 1
    f(np.zeros(50))
    assert f.cache_info().compiles == 2


def test_threads_share_one_compilation():
    f = strict.jit(lambda x: x * 3)
    start, results = threading.Barrier(4), []

    def work():
        start.wait()
        results.append(f(X))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, [X * 3] * 4)
    assert f.cache_info().compiles == 1


def test_old_versions_are_dropped(monkeypatch):
    monkeypatch.setattr(_versions, "MOST_VERSIONS", 2)
    f = strict.jit(lambda x: x + 1, dynamic=False)
    for n in (1, 2, 3, 2, 3, 1):
        assert_array_equal(f(np.zeros(n)), np.ones(n))
        gc.collect(0)
    assert f.cache_info() == (4, 2)


def test_a_dropped_function_is_collected():
    f = strict.jit(lambda x: x + 1)
    f(X)
    reference = weakref.ref(f)
    del f
    gc.collect()
    assert reference() is None


@pytest.mark.slow
def test_calls_leak_nothing():
    @strict.jit
    def f(state, x, *, mode):
        state["sum"] = state["sum"] * 1.0
        x += 0.0
        if mode == "fail":
            raise KeyError(mode)
        return {"view": x[1:], "new": [x * 2, (x, mode)]}

    x, state = np.zeros(4), {"sum": 1.5}
    swapped = x.astype(x.dtype.newbyteorder())

    def calls(count):
        for _ in range(count):
            f(state, x, mode="pass"), f(state, swapped, mode="pass")
            with pytest.raises(KeyError):
                f(state, x, mode="fail")
        while gc.collect():  # Other tests' garbage shares the dtype, and may take several rounds.
            pass
        sys._clear_type_cache()  # It keeps the names that NumPy looks up.
        return [sys.getrefcount(each) for each in (x, swapped, state, x.dtype, f, "pass")]

    before = calls(3)
    tracemalloc.start()
    try:
        calls(100)
        used, _ = tracemalloc.get_traced_memory()
        assert calls(1000) == before
        assert tracemalloc.get_traced_memory()[0] - used < 8000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "bad", [np.array([None]), np.array(["a"]), np.ma.array([1.0]), np.str_("a")]
)
def test_refusals_name_the_users_line(bad):
    f = strict.jit(lambda x: x[0] + x[0])
    with pytest.raises(sw.TraceError, match=r"test_decorator\.py:\d+: "):
        f([bad])


def test_fallback_warns_once_and_compiles_what_it_can(caplog):
    f = sw.jit(lambda x: x + x)
    for _ in range(2):
        assert f(np.array(["a"], object)).tolist() == ["aa"]
        assert f(np.ma.array([1.0], mask=[True])).mask.all()
        assert_array_equal(f(X), X * 2)
    (message,) = caplog.messages
    assert message.startswith(__file__) and "dtype object" in message
    assert f.cache_info().compiles == 1
