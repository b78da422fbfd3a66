"""LLVM for calls to Python functions and to C functions."""

import ctypes
import functools
import os
from collections.abc import Sequence

import numpy as np

from ....ir.core import Value
from ....ir.dialects import calls, memref
from ....ir.host.targets import ANY_SIZE, CTarget, PythonTarget
from ....ir.sizes import Symbol, product
from ....ir.types import MemRef, Tensor
from .. import numpy_api as api
from ..entry.failures import OUT_OF_MEMORY, PYTHON_EXCEPTION
from ..llvm import NULL, Ref, i32, i64
from .descriptors import Place, llvm_type
from .emitter import Emitter, emit
from .memory import address
from .ufuncs import forget_special_errors


def _require_no_exception(emitter: Emitter) -> None:
    raised = emitter.code.call("ptr", "PyErr_Occurred")
    emitter.require(emitter.code.compare("eq", raised, NULL), i32(PYTHON_EXCEPTION))


@emit.register
def _(op: calls.TakeInvalidFlag, emitter: Emitter) -> Ref:
    return emitter.code.call("i1", "sw_take_invalid_flag")


@functools.cache
def _key_counter() -> int:
    counter = ctypes.c_uint64()

    def seed() -> None:
        counter.value = int.from_bytes(os.urandom(8))

    seed()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=seed)
    return ctypes.addressof(counter)


@emit.register
def _(op: calls.FreshKey, emitter: Emitter) -> Ref:
    counter = emitter.unit.module.imported("key_counter", _key_counter)
    return emitter.code.value("i64", f"atomicrmw add {counter}, i64 1 monotonic")


@emit.register
def _(op: calls.CustomCall, emitter: Emitter) -> Sequence[Place]:
    assert op.callee is not None, "bufferization has found the target"
    if isinstance(op.callee, CTarget):
        return _call_c(op, op.callee, emitter)
    return _PythonCall(op, op.callee, emitter).emit()


def _new_buffer(emitter: Emitter, result: Value, type: Tensor) -> Place:
    allocation = (memref.Alloc if type.rank else memref.Alloca)(result.shape, result.element)
    allocation.results = (result,)
    buffer = emit(allocation, emitter)
    assert isinstance(buffer, Place)
    emitter.places[result] = buffer
    return buffer


def _call_c(op: calls.CustomCall, target: CTarget, emitter: Emitter) -> list[Place]:
    code, unit = emitter.code, emitter.unit
    made = [_new_buffer(emitter, *pair) for pair in zip(op.results, op.types, strict=True)]
    outputs = [address(emitter, x) for x in (*(op.buffers[k] for k in op.updated), *op.results)]
    code.call_pointer(
        "void",
        unit.module.imported(unit.fresh_name("target"), getattr, target, "address"),
        outputs[0] if len(outputs) == 1 else code.array(outputs),
        code.array([address(emitter, buffer) for buffer in op.buffers]),
    )
    return made


class _PythonCall:
    def __init__(self, op: calls.CustomCall, target: PythonTarget, emitter: Emitter) -> None:
        self.op, self.target, self.emitter, self.code = op, target, emitter, emitter.code

    def emit(self) -> list[Place]:
        op, code = self.op, self.code
        code.call("void", "sw_retake_gil", self.emitter.context)
        forget_special_errors(self.emitter)
        operands = [self._boxed(position) for position in range(len(op.buffers))]
        returned = self._call(self.target.function, operands)
        if self.target.scalar:
            return [self._scalar_result(returned, self.target.scalar)]
        return self._array_results(returned)

    def _known(self, value: object) -> Ref:
        return self.emitter.unit.known(value)

    def _call(self, function: object, arguments: list[Ref]) -> Ref:
        """Gives a new reference, and drops those of the arguments."""
        code = self.code
        returned = code.call(
            "ptr",
            "sw_call_and_drop",
            self._known(function),
            code.array(arguments),
            i64(len(arguments)),
        )
        self.emitter.require(code.compare("ne", returned, NULL), i32(PYTHON_EXCEPTION))
        return returned

    def _boxed(self, position: int) -> Ref:
        """A new reference to an operand, or null."""
        code, size = self.code, self.emitter.size
        buffer, type = self.op.buffers[position], self.op.operand_types[position]
        kind, data, dtype = (
            self.target.box(position),
            address(self.emitter, buffer),
            type.element.dtype,
        )
        if kind is np.ndarray:
            strides = [size(dtype.itemsize * stride) for stride in buffer.memref.strides]
            layout = i32(type.rank), code.array(list(map(size, type.shape))), code.array(strides)
            flags = i32(api.WRITEABLE if position in self.op.updated else 0)
            return code.call("ptr", "sw_new_array", self._known(dtype), *layout, data, flags)
        if issubclass(kind, np.generic):
            return code.call("ptr", "PyArray_Scalar", data, self._known(dtype), NULL)
        if kind is object:
            code.call("void", "Py_IncRef", found := code.load("ptr", data))
            return found
        if kind is bool:
            return code.call(
                "ptr", "PyBool_FromLong", code.cast("zext", code.load("i8", data), "i64")
            )
        if kind is int:
            return code.call("ptr", "PyLong_FromLongLong", code.load("i64", data))
        if kind is float:
            return code.call("ptr", "PyFloat_FromDouble", code.load("double", data))
        parts = (code.field("double", data, offset) for offset in (0, 8))
        return code.call("ptr", "PyComplex_FromDoubles", *parts)

    def _accepted(self, returned: Ref) -> Ref:
        """The tuple of dense arrays that a returned object stands for, if it is as declared."""
        op, code = self.op, self.code
        shapes = (size for type in op.types for size in type.shape)
        sizes = [self.emitter.size(ANY_SIZE if size in op.new_sizes else size) for size in shapes]
        boxed = [code.call("ptr", "PyLong_FromLongLong", size) for size in sizes]
        types = tuple(type.with_shape((0,) * type.rank) for type in op.types)
        return self._call(functools.partial(self.target.accept, types), [returned, *boxed])

    def _scalar_result(self, returned: Ref, kind: type) -> Place:
        """A number is read straight from its object: scalar loops draw millions of them."""
        code, emitter, result = self.code, self.emitter, self.op.result
        found = code.field("ptr", returned, api.OBJECT_TYPE)
        with code.when(code.compare("ne", found, self._known(kind))):
            self._accepted(returned)
            code.do("unreachable")
            code.start(code.label("never"))
        buffer = _new_buffer(emitter, result, self.op.types[0])
        if kind is int:
            value = code.call("i64", "PyLong_AsLongLong", returned)
        elif kind is bool:
            value = code.cast("zext", code.compare("eq", returned, self._known(True)), "i8")
        else:
            value = code.field(llvm_type(result.element), returned, api.SCALAR_VALUE)
        code.store(value, address(emitter, result))
        code.call("void", "Py_DecRef", returned)
        if kind is int:
            _require_no_exception(emitter)
        return buffer

    def _tuple_of_arrays(self, returned: Ref) -> Ref:
        """As `_accepted`, with no Python for the usual result: one dense array, as declared."""
        op, code = self.op, self.code
        if len(op.types) != 1:
            return self._accepted(returned)
        (type,) = op.types
        sizes = [
            self.emitter.size(ANY_SIZE if size in op.new_sizes else size) for size in type.shape
        ]
        declared = self._known(type.element.dtype), i32(type.rank), code.array(sizes)
        code.store(
            code.call("ptr", "sw_tuple_if_dense", returned, *declared), slot := code.alloca("ptr")
        )
        with code.when(code.compare("eq", code.load("ptr", slot), NULL)):
            code.store(self._accepted(returned), slot)
        return code.load("ptr", slot)

    def _array_results(self, returned: Ref) -> list[Place]:
        code, emitter = self.code, self.emitter
        arrays, buffers = self._tuple_of_arrays(returned), []
        for position, (result, type) in enumerate(zip(self.op.results, self.op.types, strict=True)):
            array = code.call("ptr", "PyTuple_GetItem", arrays, i64(position))
            for axis, size in enumerate(type.shape):
                if isinstance(size, Symbol) and size in self.op.new_sizes:
                    shape = code.field("ptr", array, api.ARRAY_SHAPE)
                    emitter.size.bind(size, code.field("i64", shape, 8 * axis))
            buffers.append(self._copied(array, result.memref, arrays, on_stack=not type.rank))
        code.call("void", "Py_DecRef", arrays)
        return buffers

    def _copied(self, array: Ref, type: MemRef, owner: Ref, on_stack: bool) -> Place:
        code, emitter = self.code, self.emitter
        length = emitter.size(product(type.shape) * type.element.dtype.itemsize)
        if on_stack:
            allocated, data = NULL, code.alloca(llvm_type(type.element), align=16)
        else:
            allocated = data = code.call("ptr", "sw_allocate", emitter.heap, length)
            with code.when(code.compare("eq", data, NULL)):
                code.call("void", "Py_DecRef", owner)
            emitter.require(code.compare("ne", data, NULL), i32(OUT_OF_MEMORY))
        source = code.field("ptr", array, api.ARRAY_DATA)
        code.call("void", "llvm.memcpy.p0.p0.i64", data, source, length, Ref("i1", "false"))
        return Place(allocated, data, i64(0))
