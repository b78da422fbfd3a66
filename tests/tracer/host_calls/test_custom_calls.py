"""Calls to registered functions, and the host's queues."""

import ctypes
import signal
import threading

import numpy as np
import pytest
from support import strict

from stridewise import hlo
from stridewise.ir.builder import Builder
from stridewise.ir.core import Block
from stridewise.ir.dialects import mhlo
from stridewise.ir.types import F64, Tensor

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


@backends
def test_python_function_decides_a_size(backend):
    hlo.register_custom_call("above", lambda x, limit: (x[x > limit], np.int32(x.ndim)))

    @strict.jit(backend=backend)
    def f(x, limit):
        kept, rank = hlo.custom_call("above", x.T, limit, results=[((None,), "f8"), ((), "i4")])
        return kept + kept, rank

    x = np.arange(12.0).reshape(3, 4)[:, ::-2]
    for limit in (4.0, 99.0):
        kept, rank = f(x, limit)
        np.testing.assert_array_equal(kept, 2 * x.T[limit < x.T], strict=True)
        assert rank == 2


def test_kept_operands_stay_valid():
    kept = []
    hlo.register_custom_call("keep", lambda x: kept.append(x[1:]))

    @strict.jit
    def f(x):
        hlo.custom_call("keep", x + x)

    for k in range(3):
        f(np.full(100_000, float(k)))
    assert [each.max() for each in kept] == [0, 2, 4]


@backends
@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.zeros(4), r"gave float64 of shape \(4,\), not float64 of shape \(3,\)"),
        (np.zeros(3, "f4"), "gave float32"),
        ("abc", "gave <U3"),
        (None, "gave 0 results, not 1"),
    ],
)
def test_wrong_results_are_refused(backend, returned, message):
    hlo.register_custom_call("wrong", lambda: returned)
    with pytest.raises(TypeError, match=f"custom call 'wrong' {message}"):
        strict.jit(lambda: hlo.custom_call("wrong", results=[((3,), "f8")]), backend=backend)()


@backends
def test_exception_reaches_the_caller_after_earlier_writes(backend):
    error = KeyError("mine")

    def fail(x):
        raise error

    hlo.register_custom_call("fail", fail)

    @strict.jit(backend=backend)
    def f(x):
        x[0] = 1.0
        hlo.custom_call("fail", x)
        x[1] = 2.0

    with pytest.raises(KeyError) as raised:
        f(x := np.zeros(2))
    assert raised.value is error
    assert x.tolist() == [1, 0]


@backends
def test_c_function_gets_dense_buffers(backend):
    doubles = ctypes.POINTER(ctypes.c_double)

    @ctypes.CFUNCTYPE(None, doubles, ctypes.POINTER(doubles))
    def scaled(out, inputs):
        for k in range(3):
            out[k] = inputs[0][k] * inputs[1][0]

    hlo.register_custom_call("scaled", scaled)
    f = strict.jit(
        lambda x, s: hlo.custom_call("scaled", x, s, results=[((3,), "f8")]), backend=backend
    )
    assert f(np.arange(6.0)[::-2], 10.0)[0].tolist() == [50, 30, 10]


def test_updated_operand_is_a_result():
    hlo.register_custom_call("sort", lambda x: x.sort())
    block = Block([Tensor((3,), F64)])
    (result,) = Builder(block).emit(mhlo.CustomCall(block.arguments, "sort", (), updated=(0,)))
    assert result.producer.evaluate(np.array([3.0, 1, 2]))[0].tolist() == [1, 2, 3]


def test_unknown_target_is_refused_by_name():
    with pytest.raises(Exception, match="unknown custom-call target 'nowhere'"):
        strict.jit(lambda x: hlo.custom_call("nowhere", x))(np.zeros(1))


@pytest.mark.parametrize(("target", "error"), [(0, ValueError), ("abs", TypeError)])
def test_bad_registration(target, error):
    with pytest.raises(error):
        hlo.register_custom_call("bad", target)


@backends
def test_feeds_keep_token_order(backend):
    @strict.jit(backend=backend)
    def relay():
        first, token = hlo.infeed(hlo.create_token(), [((2,), "f8")], "relay")
        second, token = hlo.infeed(token, [((2,), "f8")], "relay")
        token = hlo.outfeed([second], hlo.after_all(token), "relay")
        hlo.outfeed([first, first - second], token, "relay")

    for item in ([5.0, 7.0], [1.0, 2.0]):
        hlo.infeed_queue("relay").put(np.array(item))
    relay()
    sent = [hlo.outfeed_queue("relay").get_nowait() for _ in range(2)]
    assert [[x.tolist() for x in item] for item in sent] == [[[1, 2]], [[5, 7], [4, 5]]]


def test_waiting_infeed_can_be_interrupted():
    wait = strict.jit(lambda: hlo.infeed(hlo.create_token(), [((), "f8")], "idle")[0])
    hlo.infeed_queue("idle").put(1.0)
    assert wait() == 1
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        wait()
