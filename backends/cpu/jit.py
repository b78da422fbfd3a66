"""From LLVM IR text to machine code in this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from ...ir.target import Target
from ..signals import came_from_handler
from . import numpy_api
from .cores import cache_sizes, default_thread_count
from .entry.assumptions import check_assumptions, require_assumption

_RUNTIME_EXPORTS = (
    "sw_came_from_handler",
    "sw_find_exception_field",
    "sw_handler",
    "sw_handler_capsule",
    "sw_heap_bytes",
    "sw_reset_pool",
    "sw_thread_count",
    "sw_wants_huge_pages",
)
# Loops arrive vectorized and with their invariants hoisted. -O1 takes eight times as long as these.
_PASSES = (
    "always_inliner",
    "sroa",
    "instruction_combine",
    "simplify_cfg",
    "loop_rotate",
    "simplify_cfg",
)
_HANDLER_NAME = b"mem_handler"
_library_numbers = itertools.count()
# Held while a function is lowered or LLVM is at work.
lock = threading.RLock()


@functools.cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, *cache_sizes())


@functools.cache
def _machine(target: Target, level: int = 2) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # x86's gather and scatter instructions are slower than a load or a store for each lane.
    tuning = ",+prefer-no-gather,+prefer-no-scatter" if target.triple.startswith("x86") else ""
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu,
        (target.features + tuning).lstrip(","),
        opt=level,
        reloc="pic",
        codemodel="small",
    )


@contextmanager
def _parsed(text: str, machine: Any) -> Iterator[Any]:
    with lock, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        yield module


def _optimize(module: Any, machine: Any) -> None:
    # A reused builder slows down and a reused manager aborts, so both are new each time.
    with (
        llvm.create_pipeline_tuning_options() as options,
        llvm.create_pass_builder(machine, options) as builder,
    ):
        manager = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(manager, f"add_{name}_pass")()
        manager.run(module, builder)
        # The manager's own close() frees nothing.
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(manager)
        manager.detach()


def assembly(text: str, target: Target) -> str:
    with _parsed(text, machine := _machine(target)) as module:
        _optimize(module, machine)
        return str(machine.emit_assembly(module))


def object_code(text: str, target: Target) -> bytes:
    with _parsed(text, machine := _machine(target)) as module:
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


def closed_object(texts: Sequence[str], prefix: str) -> bytes:
    """One object file of several modules. It shows only the names with a prefix, less that."""
    with _parsed(texts[0], machine := _machine(host())) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, module._context))
        for each in (*module.functions, *module.global_variables):
            if not (each.is_declaration or each.name.startswith(prefix)):
                each.linkage, each.name = "internal", f"stridewise.{each.name}"
        for each in (each for each in module.functions if each.name.startswith(prefix)):
            each.name = (name := each.name.removeprefix(prefix))
            if each.name != name:
                raise ValueError(f"the C library has a function named {name!r}, which is needed")
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


def load(code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    """Link object code to the runtime. It stays loaded while the returned addresses live."""
    with lock:
        runtime = _runtime()
        switch = ctypes.c_bool.from_address(runtime["sw_wants_huge_pages"])
        switch.value = numpy_api.wants_huge_pages()
        return _link(llvm.JITLibraryBuilder().add_jit_library(runtime.name), code, imports, exports)


def load_alone(text: str, name: str) -> Any:
    """Compile and link, for good, a function that needs no runtime."""
    with _parsed(text, machine := _machine(host(), level=0)) as module:
        code = bytes(machine.emit_object(module))
        return immortal(_link(llvm.JITLibraryBuilder(), code, {}, [name]))


def _link(library: Any, code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    library.add_object_img(code).add_current_process()
    for symbol, address in {**numpy_api.addresses(), **imports}.items():
        library.import_symbol(symbol, address)
    for symbol in exports:
        library.export_symbol(symbol)
    # A name can be used only once, and Ctrl-C may have cut an earlier attempt short.
    return library.link(_engine(), f"library{next(_library_numbers)}")


@functools.cache
def _engine() -> Any:
    engine = llvm.create_lljit_compiler(_machine(host()), use_jit_link=True)
    return immortal(engine)


def immortal(resource: Any) -> Any:
    """Never free an object: native code may use it even while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(resource))
    return resource


def runtime_text(without: Collection[str] = ()) -> str:
    files = Path(__file__).with_name("runtime").glob("*.ll")
    sources = sorted(file for file in files if file.stem not in without)
    return "\n".join(source.read_text() for source in sources)


class _RuntimeBuild(threading.Thread):
    """LLVM needs no GIL, so it compiles the runtime while the first function is being traced."""

    def __init__(self, code: bytes | None) -> None:
        super().__init__(name="stridewise runtime")
        # Unlike `join`, a wait for an event that Ctrl-C ends does not take the thread to be done.
        self.code, self.is_over = code or b"", threading.Event()
        if code:
            self.is_over.set()
        else:
            # Level 1 takes five times as long to compile, and saves a call only 15 ns.
            self.machine, self.text = _machine(host(), level=0), runtime_text()
            self.start()

    def run(self) -> None:
        try:
            self._compile()
        finally:
            self.is_over.set()

    def _compile(self) -> None:
        with llvm.create_context() as context, llvm.parse_assembly(self.text, context) as module:
            module.triple, module.data_layout = self.machine.triple, str(self.machine.target_data)
            self.code = self.machine.emit_object(module)


_builds: list[_RuntimeBuild] = []


def start_runtime(kept_code: Callable[[], bytes | None] = bytes) -> None:
    """Begin to compile the runtime, unless that has begun, or its code has been kept."""
    with lock:
        if not _builds:
            _builds.append(_RuntimeBuild(kept_code()))


def runtime_code() -> bytes:
    start_runtime()
    _builds[0].is_over.wait()
    return _builds[0].code


def stop_llvm() -> None:
    """Wait until no other thread is inside LLVM, and keep them out."""
    lock.acquire()
    if _builds:
        runtime_code()
    # Any thread may take llvmlite's own lock without ours, to free a dropped function's code.
    llvm.ffi.lib._lock.__enter__()


def resume_llvm() -> None:
    llvm.ffi.lib._lock.__exit__()
    lock.release()


@functools.cache
def _runtime() -> Any:
    check_assumptions()
    code, threads = runtime_code(), default_thread_count()
    runtime = immortal(_link(llvm.JITLibraryBuilder(), code, {}, _RUNTIME_EXPORTS))
    pointer = ctypes.c_void_p
    new_capsule = numpy_api.python_function(
        "PyCapsule_New", pointer, pointer, ctypes.c_char_p, pointer
    )
    capsule = new_capsule(runtime["sw_handler"], immortal(_HANDLER_NAME), None)
    pointer.from_address(runtime["sw_handler_capsule"]).value = capsule
    pointer.from_address(runtime["sw_came_from_handler"]).value = id(immortal(came_from_handler))
    find_field = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.py_object)(
        runtime["sw_find_exception_field"]
    )
    require_assumption("a thread's state", find_field(LookupError, LookupError()) == 1)
    ctypes.c_int64.from_address(runtime["sw_thread_count"]).value = threads
    reset_pool = ctypes.CFUNCTYPE(None)(runtime["sw_reset_pool"])
    reset_pool()
    os.register_at_fork(after_in_child=reset_pool)
    return runtime


def set_thread_count(count: int) -> None:
    with lock:
        ctypes.c_int64.from_address(_runtime()["sw_thread_count"]).value = count
