"""The CPU back end: stage 7, from loops over memrefs to LLVM, and on to a Python callable."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from ...ir.core import Function, types_of
from ...ir.dialects import scf
from ...ir.signature import Signature
from ...ir.types import MemRef
from ..version import Version
from . import emit_arith, emit_control, emit_host, emit_memory, jit, numpy_api  # noqa: F401
from .descriptors import llvm_type
from .emitter import Emitter, Unit
from .entry import emit_entry
from .llvm import Code

# LLVM takes more than linear time in the length of a function.
MOST_LOOPS_IN_MAIN = 48


class Program(NamedTuple):
    unit: Unit
    signature: Signature
    objects: list[Any]

    def __str__(self) -> str:
        return str(self.unit.module)


def emit_main(function: Function, fastmath: bool = False) -> Unit:
    """Define `i32 main(context, arguments..., pointers to the results...)`."""
    unit, body = Unit(fastmath=fastmath), function.body
    types = [*map(llvm_type, types_of(body.arguments)), *("ptr" for _ in body.results)]
    code = Code(unit.module, "main", "i32", ["ptr", *types], attributes="noinline")
    is_long = len(function.find(scf.For)) > MOST_LOOPS_IN_MAIN
    emitter, count = Emitter(unit, code, outlines_loops=is_long), len(body.arguments)
    results = emitter.block(body, code.parameters[1 : 1 + count])
    for value, result, slot in zip(
        body.results, results, code.parameters[1 + count :], strict=True
    ):
        if isinstance(value.type, MemRef):
            code.call("void", "sw_keep", emitter.descriptor(value).allocated())
        code.store(result, slot)
    emitter.finish()
    return unit


def to_llvm(function: Function, signature: Signature, fastmath: bool = False) -> Program:
    unit = emit_main(function, fastmath)
    return Program(unit, signature, emit_entry(unit, signature, types_of(function.body.results)))


def load(program: Program, target: jit.Target) -> Version:
    unit = program.unit
    library = jit.load(jit.object_code(str(program), target), unit.module.imports, ["entry"])
    method = numpy_api.MethodDef(b"compiled", library["entry"], numpy_api.FASTCALL_WITH_KEYWORDS)
    jit.immortal(method)  # The collector reads it after clearing whatever else could own it.
    objects = [*program.objects, library, unit.kept_alive]
    pointer, anything = ctypes.c_void_p, ctypes.py_object
    new_function = numpy_api.python_function(
        "PyCFunction_NewEx", anything, pointer, anything, pointer
    )
    return Version(
        program.signature, new_function(ctypes.addressof(method), objects, None), objects
    )
