"""Object code, kept between processes.

A function is always traced, and its key is the traced program. Whatever it reads, a helper, a
global or an option, therefore counts exactly as far as it changes the code.
"""

from __future__ import annotations

import functools
import io
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import _disk
from .backends import cpu
from .backends.cpu import jit, runtime
from .backends.cpu.codegen.emitter import Unit
from .backends.version import Version
from .ir.core import Function
from .ir.fingerprint import Fingerprint
from .ir.signature import Signature


@functools.cache
def _own_sources() -> str:
    """These change with every release, and with every edit to a checkout."""
    root = Path(jit.__file__).parents[2]
    walks = (os.walk(root / package) for package in ("ir", "lowering", "backends"))
    files = (f"{folder}/{name}" for walk in walks for folder, _, names in walk for name in names)
    found = [(file, os.stat(file)) for file in sorted(files) if file.endswith((".py", ".ll"))]
    return repr([(file, status.st_size, status.st_mtime_ns) for file, status in found])


def _key(*parts: object) -> str:
    import llvmlite

    versions = sys.version, np.__version__, llvmlite.__version__
    return repr((*parts, *versions, jit.host())) + _own_sources()


def start_runtime() -> None:
    runtime.start(lambda: _disk.read(_key("runtime")) if _disk.is_enabled() else None)


@functools.cache
def _keep_runtime() -> None:
    if _disk.read(_key("runtime")) is None:
        _disk.write(_key("runtime"), runtime.object_code())


def compile_or_load(
    function: Function, signature: Signature, fastmath: bool, lower: Callable[[], cpu.Program]
) -> Version:
    """One entry says how to call a program's code, and one holds that code for one signature."""
    if not _disk.is_enabled():
        return cpu.load(program := lower(), jit.object_code(str(program), jit.host()))
    traced = Fingerprint(function)
    key = _key(traced.digest, fastmath)
    if outline := _disk.read(key):
        program = cpu.Program.of(_Unpickler(outline, traced.objects).load(), signature)
        if code := _disk.read(_code_key(key, outline, program)):
            return cpu.load(program, code)
    program = lower()
    code = jit.object_code(str(program), jit.host())
    if outline := _pickled(program.unit.without_code(), traced.objects):
        _disk.write(_code_key(key, outline, program), code)
        _disk.write(key, outline)
    _keep_runtime()
    return cpu.load(program, code)


def _code_key(key: str, outline: bytes, program: cpu.Program) -> str:
    return f"{key}{outline.hex()}{program.entry}"


def _pickled(unit: Unit, objects: list[Any]) -> bytes | None:
    """The trace's own objects are stored as their positions. None if something else cannot be."""
    positions = {id(each): position for position, each in enumerate(objects)}

    class Pickler(pickle.Pickler):
        def persistent_id(self, thing: object) -> int | None:
            return positions.get(id(thing))

    try:
        Pickler(file := io.BytesIO()).dump(unit)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, contents: bytes, objects: list[Any]) -> None:
        super().__init__(io.BytesIO(contents))
        self._objects = objects

    def persistent_load(self, position: int) -> Any:
        return self._objects[position]
