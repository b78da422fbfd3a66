"""From object code to addresses in this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, cast

from . import jit, numpy_api

# Where CPython and NumPy find their C functions. A search of the process might first meet the old
# msvcrt.dll, which has another heap and other roundings.
_WINDOWS_LIBRARIES = ("ucrtbase", "vcruntime140", "kernel32", "ntdll")
_library_numbers = itertools.count()


class Library(Protocol):
    """Its code stays loaded while it lives."""

    name: str

    def __getitem__(self, symbol: str) -> int: ...


def link(
    code: bytes, imports: Mapping[str, int], exports: Iterable[str], *others: Library
) -> Library:
    builder = jit.llvm.JITLibraryBuilder().add_object_img(code)
    for other in others:
        builder.add_jit_library(other.name)
    if sys.platform == "win32":
        imports = {**_windows_addresses(code), **imports}
    else:
        builder.add_current_process()
    for symbol, address in {**numpy_api.addresses(), **imports}.items():
        builder.import_symbol(symbol, address)
    for symbol in exports:
        builder.export_symbol(symbol)
    # A name can be used only once, and Ctrl-C may have cut an earlier attempt short.
    return cast(Library, builder.link(_engine(), f"library{next(_library_numbers)}"))


@functools.cache
def _engine() -> object:
    # llvmlite has no JITLink on Windows, only its forerunner RuntimeDyld.
    machine, has_jit_link = jit.machine_for(jit.host()), sys.platform != "win32"
    return numpy_api.immortal(jit.llvm.create_lljit_compiler(machine, use_jit_link=has_jit_link))


def _windows_addresses(code: bytes) -> dict[str, int]:
    found = {name: _windows_address(name) for name in undefined_symbols(code)}
    return {name: address for name, address in found.items() if address}


@functools.cache
def _windows_address(name: str) -> int | None:
    libraries = (ctypes.pythonapi, *(getattr(ctypes.cdll, each) for each in _WINDOWS_LIBRARIES))
    found = next((library[name] for library in libraries if hasattr(library, name)), None)
    return ctypes.cast(found, ctypes.c_void_p).value if found else None


def undefined_symbols(code: bytes) -> Iterator[str]:
    """Those of an ELF object."""
    with jit.llvm.ObjectFileRef.from_data(code) as file:
        tables = (b".symtab", b".strtab")
        sections = {each.name(): each.data() for each in file.sections() if each.name() in tables}
    names = sections[b".strtab"]
    for start, section in struct.iter_unpack("<I2xH16x", sections[b".symtab"]):
        if start and not section:
            yield names[start : names.index(0, start)].decode()
