"""From LLVM IR text to machine code."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from ...ir.target import Target
from .cores import cache_sizes
from .support import UnsupportedPlatform

try:
    from llvmlite import binding
except (ImportError, OSError) as error:
    binding, _import_error = None, error
llvm = binding

# The runtime's IR was written by clang of this version.
_LLVM_VERSION = 22
# Loops arrive vectorized and with their invariants hoisted. -O1 takes eight times as long as these.
_PASSES = (
    "always_inliner",
    "sroa",
    "instruction_combine",
    "simplify_cfg",
    "loop_rotate",
    "simplify_cfg",
)
# Held while a function is lowered or LLVM is at work.
lock = threading.RLock()


def _require_llvm() -> None:
    if llvm is None:
        raise UnsupportedPlatform(f"llvmlite 0.50 cannot be imported ({_import_error})")
    if llvm.llvm_version_info[0] != _LLVM_VERSION:
        raise UnsupportedPlatform(
            f"llvmlite has LLVM {llvm.llvm_version_info[0]}, not {_LLVM_VERSION}"
        )
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()


@functools.cache
def host() -> Target:
    _require_llvm()
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, *cache_sizes())


@functools.cache
def machine_for(target: Target, level: int = 2, is_exported: bool = False) -> Any:
    # x86's gather and scatter instructions are slower than a load or a store for each lane.
    tuning = ",+prefer-no-gather,+prefer-no-scatter" if target.triple.startswith("x86") else ""
    triple, model = target.triple, {"reloc": "pic", "codemodel": "small"}
    if "windows" in triple and not is_exported:
        # RuntimeDyld may put sections any distance apart, which only ELF's large model allows.
        triple, model = f"{triple}-elf", {"reloc": "static", "codemodel": "large"}
    features = (target.features + tuning).lstrip(",")
    found = llvm.Target.from_triple(triple)
    return found.create_target_machine(target.cpu, features, opt=level, **model)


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
    with _parsed(text, machine := machine_for(target)) as module:
        _optimize(module, machine)
        return str(machine.emit_assembly(module))


def object_code(text: str, target: Target) -> bytes:
    with _parsed(text, machine := machine_for(target)) as module:
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


def quick_object_code(text: str) -> bytes:
    """For IR that is optimized already. It takes no lock, and has a machine of its own."""
    # Level 1 takes five times as long to compile, and saves a call only 15 ns.
    machine = machine_for.__wrapped__(host(), level=0)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        return bytes(machine.emit_object(module))


def closed_object(texts: Sequence[str], prefix: str, target: Target) -> bytes:
    """One object file of several modules. It shows only the names with a prefix, less that."""
    llvm.initialize_native_asmparser()
    with _parsed(texts[0], machine := machine_for(target, is_exported=True)) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, module._context))
        for each in (*module.functions, *module.global_variables):
            if not (each.is_declaration or each.name.startswith((prefix, "llvm."))):
                each.linkage = "internal"
                # LLVM calls the functions for half precision and stack probes by their own names.
                each.name = each.name if each.name.startswith("__") else f"stridewise.{each.name}"
        for each in (each for each in module.functions if each.name.startswith(prefix)):
            each.name = (name := each.name.removeprefix(prefix))
            if each.name != name:
                raise ValueError(f"the C library has a function named {name!r}, which is needed")
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


@contextmanager
def llvm_stopped() -> Iterator[None]:
    """Any thread may take llvmlite's own lock without ours, to free a dropped function's code."""
    with llvm.ffi.lib._lock if llvm else nullcontext():
        yield
