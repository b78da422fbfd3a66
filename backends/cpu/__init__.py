"""The CPU back end: from loops over memrefs to LLVM, and on to a Python callable."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from ...ir.signature import Signature
from ..version import Version
from . import jit, numpy_api
from .emitter import Unit
from .entry import emit_entry
from .llvm import Module


class Program(NamedTuple):
    """A unit with its entry, and the objects that the entry needs."""

    unit: Unit
    entry: Module
    signature: Signature
    objects: list[Any]

    @staticmethod
    def of(unit: Unit, signature: Signature) -> Program:
        entry = Module()
        return Program(unit, entry, signature, emit_entry(entry, unit, signature))

    def __str__(self) -> str:
        whole = Module()
        whole.include(self.unit.module)
        whole.include(self.entry)
        return str(whole)


def load(program: Program, code: bytes) -> Version:
    imports = program.unit.module.imports
    library = jit.load(
        code, {name: find(*things) for name, (find, things) in imports.items()}, ["entry"]
    )
    method = numpy_api.MethodDef(b"compiled", library["entry"], numpy_api.FASTCALL_WITH_KEYWORDS)
    jit.immortal(method)  # The collector reads it after clearing whatever else could own it.
    objects = [*program.objects, library, imports]
    pointer, anything = ctypes.c_void_p, ctypes.py_object
    new_function = numpy_api.python_function(
        "PyCFunction_NewEx", anything, pointer, anything, pointer
    )
    return Version(
        program.signature, new_function(ctypes.addressof(method), objects, None), objects
    )
