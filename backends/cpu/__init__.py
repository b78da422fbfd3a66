"""The CPU back end: from loops over memrefs to LLVM, and on to a Python callable."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...ir.signature import Signature
from ...ir.support.threads import IS_FREE_THREADED, STRIPE_WORDS, STRIPES
from ..version import Version
from . import numpy_api, runtime
from .codegen.emitter import Unit
from .entry.function import emit_entry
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
    library = runtime.load(
        code, {name: find(*things) for name, (find, things) in imports.items()}, ["entry"]
    )
    objects = [*program.objects, library, imports]
    if IS_FREE_THREADED:
        objects += [(objects,) * STRIPE_WORDS for _ in range(STRIPES)]  # `sw_enter`'s anchors
    entry = numpy_api.native_function(numpy_api.method_def(b"compiled", library["entry"]), objects)
    return Version(program.signature, entry, objects)
