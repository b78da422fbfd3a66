"""Code for macOS, made anywhere: all that it needs is in libSystem, CPython or the runtime."""

import ctypes
import functools
import itertools
import random
import re
import struct
import sys
from importlib.resources import files

import llvmlite.binding
import numpy as np
import pytest
from support import strict
from workloads import WORKLOADS

from stridewise._pipeline import Lowered
from stridewise.backends.cpu import jit, linker, numpy_api, runtime
from stridewise.ir.target import Target

TARGETS = {
    "arm64": Target("arm64-apple-darwin23.0.0", "apple-m1", ""),
    "x86_64": Target("x86_64-apple-darwin23.0.0", "haswell", "+avx2,+fma,+f16c"),
}
SERIALS = itertools.count()
SYMBOL_TABLE, EXTERNAL, IN_A_SECTION = 2, 0x1, 0xE


@pytest.fixture(params=TARGETS)
def target(request):
    llvmlite.binding.initialize_all_targets()
    llvmlite.binding.initialize_all_asmprinters()
    return TARGETS[request.param]


def symbols(code):
    """The C names that a Mach-O object defines, and those that it needs."""
    assert code[:4] == bytes.fromhex("cffaedfe")
    command = 32
    while (heading := struct.unpack_from("<II", code, command))[0] != SYMBOL_TABLE:
        command += heading[1]
    table, count, names, _ = struct.unpack_from("<4I", code, command + 8)
    found = {EXTERNAL | IN_A_SECTION: set(), EXTERNAL: set()}
    for name, kind in struct.iter_unpack("<IB11x", code[table : table + 16 * count]):
        text = code[names + name : code.index(0, names + name)].decode()
        found.get(kind, set()).add(text.removeprefix("_"))
    return found.values()


@functools.cache
def in_lib_system(architecture):
    """From Apple's own list, which zig ships."""
    stub = (files("ziglang") / "lib/libc/darwin/libSystem.tbd").read_text()
    lists = re.findall(r"- targets: +\[([^]]*)\]\s+symbols: +\[([^]]*)\]", stub)
    system = "arm64e-macos" if architecture == "arm64" else "x86_64-macos"
    names = (name for on, listed in lists if system in on for name in listed.split(","))
    return {name.strip(" \n'").removeprefix("_") for name in names}


@functools.cache
def module_code(name, target):
    return jit.object_code(runtime.text(name, target), target)


def missing(code, target, provided=()):
    _, needed = symbols(code)
    rest = needed - in_lib_system(target.triple.partition("-")[0]) - {*provided}
    return {x for x in rest if not (re.match("_?Py", x) and hasattr(ctypes.pythonapi, x))}


def assert_links(code, name):
    """JITLink takes Mach-O on Linux too. What the code needs is put far away from it."""
    if sys.platform == "linux":
        builder = (
            llvmlite.binding.JITLibraryBuilder().add_object_img(code).export_symbol(f"_{name}")
        )
        for number, needed in enumerate(list(symbols(code))[1], 1):
            builder.import_symbol(f"_{needed}", 2**40 + 64 * number)
        assert builder.link(linker._engine(), f"mach_o{next(SERIALS)}")[f"_{name}"]


def missing_from_kernel(function, arguments, target):
    traced = strict.jit(function).lower(*arguments)
    program = Lowered(traced._mhlo, traced._signature, target)._llvm
    in_runtime, _ = symbols(module_code("hosted", target))
    provided = *in_runtime, *numpy_api.addresses(), *program.unit.module.imports
    assert_links(code := jit.object_code(str(program), target), "entry")
    return missing(code, target, provided)


def test_the_runtime(target):
    for name in ("hosted", "dispatch"):
        assert not missing(module_code(name, target), target, numpy_api.addresses())
        assert_links(module_code(name, target), "sw_header_size")
        assert "..." not in runtime.text(name, target)
    _, needed = symbols(module_code("standalone", target))
    assert {"pthread_create", "malloc"} <= needed <= in_lib_system(target.triple.partition("-")[0])
    assert missing(module_code("hosted", target), target) >= {"PyArray_Type"}


def library_calls(x, half, generator, python):
    rare = np.sin(x) + np.cos(x) + np.tan(x) + x**x + x % 3 + np.hypot(x, 2) + np.exp(x * 1j).real
    scalars = np.sin(x[0]) * np.cos(x[0]) + generator.standard_normal() + python.gauss()
    return rare + scalars, np.sort(x), (half * half + x).astype(half.dtype), np.zeros(5000)


def test_calls_of_libraries(target):
    others = np.random.default_rng(0), random.Random(0)
    for dtype in ("f4", "f8"):
        arguments = np.ones(100, dtype), np.ones(100, "f2"), *others
        assert not missing_from_kernel(library_calls, arguments, target)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, each in WORKLOADS.items() if not each.is_large])
def test_every_workload(name, target):
    workload = WORKLOADS[name]
    assert not missing_from_kernel(workload.function, workload.arguments(workload.size), target)
