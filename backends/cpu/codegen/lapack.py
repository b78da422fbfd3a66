"""LLVM for calls to SciPy's own LAPACK, which it publishes for Cython."""

import ctypes
import importlib

from ....ir.dialects import calls
from ..llvm import Ref, i64
from ..numpy_api import python_function
from .emitter import Emitter, emit
from .memory import address
from .ufuncs import LONG_UFUNC_WORK


@emit.register
def _call(op: calls.LapackCall, emitter: Emitter) -> Ref:
    """An integer takes 64 bits, whose lower half serves a LAPACK of 32."""
    code, buffers = emitter.code, dict(zip(op.buffer_places, op.buffers, strict=True))
    with code.when(code.compare("sge", emitter.size(op.work), i64(LONG_UFUNC_WORK))):
        code.call("void", "sw_release_gil", emitter.context)
    letters = [code.array([i64(ord(letter))]) for letter in op.options]
    arguments = [
        address(emitter, buffers[k], (size,)) if k in buffers else code.array([emitter.size(size)])
        for k, size in enumerate(op.arguments)
    ]
    function = emitter.unit.module.imported(op.callee, _address, op.routine)
    code.call_pointer("void", function, *letters, *arguments, info := code.array([i64(0)]))
    return code.load("i32", info)


def _address(routine: str) -> int:
    capsule = importlib.import_module("scipy.linalg.cython_lapack").__pyx_capi__[routine]
    text, anything = ctypes.c_char_p, ctypes.py_object
    name = python_function("PyCapsule_GetName", text, anything)(capsule)
    unwrap = python_function("PyCapsule_GetPointer", ctypes.c_void_p, anything, text)
    return int(unwrap(capsule, name))
