"""LLVM for calls to the inner loops of ufuncs, which may take the GIL to warn or to raise."""

import functools
from collections.abc import Callable

from ....ir.dialects import calls, func, lmhlo, scf
from ....ir.sizes import product
from .. import numpy_api as api
from ..entry.failures import PYTHON_EXCEPTION
from ..llvm import NULL, TRUE, Ref, i32, i64
from .emitter import Emitter, emit
from .memory import address

# Multiplications in a call into NumPy from which other Python threads may run meanwhile.
LONG_UFUNC_WORK = 2**22
_UNKNOWN, _EQUAL = i32(-1), i32(2)


@emit.register
def _loop(op: lmhlo.UfuncLoop, emitter: Emitter) -> None:
    code, first = emitter.code, op.buffers[0].shape
    work = {"fft": 16 * product(first), "linalg": product(first) * first[-1]}.get(
        op.ufunc.partition(".")[0], product((first[0], *op.core_sizes))
    )
    with code.when(code.compare("sge", emitter.size(work), i64(LONG_UFUNC_WORK))):
        code.call("void", "sw_release_gil", emitter.context)
    _run_inner_loop(op, emitter)


@emit.register
def _task(op: calls.UfuncTask, emitter: Emitter) -> None:
    emitter.pass_on(emitter.code.call("i32", "sw_before_inner_loop", emitter.context))
    _run_inner_loop(op, emitter)
    emitter.poll()


@emit.register
def _release_gil(op: calls.ReleaseGil, emitter: Emitter) -> None:
    emitter.code.call("void", "sw_release_gil", emitter.context)


def _run_inner_loop(op: lmhlo.UfuncLoop, emitter: Emitter) -> None:
    code, module = emitter.code, emitter.unit.module
    types = [buffer.memref for buffer in op.buffers]
    loop = op.ufunc, [type.element.dtype for type in types]
    name = f"numpy.{op.ufunc}.{''.join(dtype.char for dtype in loop[1])}"
    dimensions = (types[0].shape[0], *op.core_sizes)
    strides = [[type.element.dtype.itemsize * step for step in type.strides] for type in types]
    steps = [*(each[0] for each in strides), *(step for each in strides for step in each[1:])]
    code.call_pointer(
        "void",
        module.imported(name, api.inner_loop, *loop),
        code.array([address(emitter, buffer) for buffer in op.buffers]),
        code.array(list(map(emitter.size, dimensions))),
        code.array(list(map(emitter.size, steps))),
        module.imported(f"{name}.data", api.loop_data, *loop) if api.loop_data(*loop) else NULL,
    )
    emitter.pass_on(code.call("i32", "sw_after_inner_loop", emitter.context))


def prepare_tasks(op: scf.Parallel, emitter: Emitter) -> Ref:
    """Release the GIL if the tasks may take it, and give whether workers may run them."""
    ops = func.walk_with_callees(op.body)
    ufuncs = [each.ufunc for each in ops if isinstance(each, calls.UfuncTask)]
    is_special = any(name.startswith("special.") for name in ufuncs)
    suits_workers = _ignores_special_errors(emitter.size(op.count), emitter) if is_special else TRUE
    if ufuncs:
        emitter.code.call("void", "sw_release_gil", emitter.context)
    return suits_workers


def _ignores_special_errors(task_count: Ref, emitter: Emitter) -> Ref:
    """`scipy.special.errstate` holds for one thread, so under it the caller works alone."""
    code, answer = emitter.code, emitter.ignores_special_errors
    is_unknown = code.compare("eq", code.load("i32", answer), _UNKNOWN)
    with code.when(code.binary("and", is_unknown, code.compare("sgt", task_count, i64(1)))):
        code.call("void", "sw_retake_gil", emitter.context)
        get_state, default = (
            emitter.unit.module.imported(f"special.error_state{k}", _error_state_address, k)
            for k in range(2)
        )
        state = code.call("ptr", "PyObject_CallNoArgs", get_state)
        emitter.require(code.compare("ne", state, NULL), i32(PYTHON_EXCEPTION))
        code.store(code.call("i32", "PyObject_RichCompareBool", state, default, _EQUAL), answer)
        code.call("void", "Py_DecRef", state)
    return code.compare("eq", code.load("i32", answer), i32(1))


def forget_special_errors(emitter: Emitter) -> None:
    """Python code is about to run, which may change SciPy's error state."""
    emitter.code.store(_UNKNOWN, emitter.ignores_special_errors)


@functools.cache
def _error_state() -> tuple[Callable[[], dict[str, str]], dict[str, str]]:
    """SciPy's `geterr`, and what it gives on a new thread. Lack of memory raises on any."""
    from scipy.special import geterr

    return geterr, {kind: "raise" if kind == "memory" else "ignore" for kind in geterr()}


def _error_state_address(position: int) -> int:
    return id(_error_state()[position])
