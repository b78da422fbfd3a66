"""The runtime, which is written in C: how it is compiled, loaded and set up in this process."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ....ir.support.threads import IS_FREE_THREADED, STRIPES
from ....ir.target import Target
from ...signals import came_from_handler
from .. import cores, jit, numpy_api
from ..entry.assumptions import check_assumptions, require_assumption
from ..linker import Library, link
from ..numpy_api import immortal
from ..support import UnsupportedPlatform, self_check

_GENERATED = Path(__file__).with_name("generated")
_EXPORTS = (
    "sw_after_fork",
    "sw_before_fork",
    "sw_came_from_handler",
    "sw_find_exception_field",
    "sw_handler",
    "sw_handler_capsule",
    "sw_heap_bytes",
    "sw_on_new_worker",
    "sw_set_threads",
    "sw_smallest_counted",
    "sw_stripes",
    "sw_thread_count",
    "sw_wants_huge_pages",
)
_HANDLER_NAME = b"mem_handler"
# Without a GIL, tracemalloc is not told of temporaries that are smaller than this.
_SMALLEST_COUNTED_BYTES = 2**16


def text(module: str, target: Target | None) -> str:
    """The IR that `scripts/build_runtime.py` has made of a C file. Some serves every target."""
    return (_GENERATED / (target.platform if target else "any") / f"{module}.ll").read_text()


def require_support() -> None:
    """Raise `UnsupportedPlatform` for whatever can be known before any code is loaded."""
    with self_check():
        _check_platform()


@functools.cache
def _check_platform() -> None:
    numpy_api.require_cpython()
    if not (_GENERATED / jit.host().platform).is_dir():
        raise UnsupportedPlatform(f"Stridewise does not generate code for {jit.host().triple}")
    check_assumptions()


def _link_for_good(code: bytes, exports: Iterable[str]) -> Library:
    library = immortal(link(code, {}, ["sw_header_size", *exports]))
    ctypes.c_size_t.from_address(library["sw_header_size"]).value = numpy_api.HEADER
    return library


def load_dispatch() -> int:
    """The address of the one function that is needed before the rest has been compiled."""
    require_support()
    with self_check(), jit.lock:
        code = jit.quick_object_code(text("dispatch", jit.host()))
        return _link_for_good(code, ["sw_dispatch"])["sw_dispatch"]


class _Build(threading.Thread):
    """LLVM needs no GIL, so it compiles the runtime while the first function is being traced."""

    def __init__(self, code: bytes | None) -> None:
        super().__init__(name="stridewise runtime")
        # Unlike `join`, a wait for an event that Ctrl-C ends does not take the thread to be done.
        self.code, self.is_over = code or b"", threading.Event()
        self.error: Exception | None = None
        if code:
            self.is_over.set()
        else:
            self._text = text("hosted", jit.host())
            self.start()

    def run(self) -> None:
        try:
            self.code = jit.quick_object_code(self._text)
        except Exception as error:
            self.error = error
        finally:
            self.is_over.set()


_builds: list[_Build] = []


def start(kept_code: Callable[[], bytes | None] = bytes) -> None:
    """Begin to compile the runtime, unless that has begun, or its code has been kept."""
    require_support()
    with jit.lock:
        if not _builds:
            _builds.append(_Build(kept_code()))


def object_code() -> bytes:
    start()
    _builds[0].is_over.wait()
    with self_check():
        if _builds[0].error:
            raise _builds[0].error
    return _builds[0].code


def join_build() -> None:
    """Wait until the thread that compiles the runtime is gone, if there has been one."""
    for build in _builds:
        build.is_over.wait()
        if build.ident:
            build.join()


@functools.cache
def library() -> Library:
    """The caller holds `jit.lock`."""
    code, threads = object_code(), cores.default_threads()
    with self_check():
        runtime = _link_for_good(code, _EXPORTS)
        _tell_about_python(runtime)
    _set_threads(runtime, threads)
    if hasattr(os, "register_at_fork"):
        # Workers may need the GIL to end, and this kind of call releases it.
        hook = ctypes.CFUNCTYPE(None)
        before, after = hook(runtime["sw_before_fork"]), hook(runtime["sw_after_fork"])
        os.register_at_fork(before=before, after_in_child=after)
    return runtime


def _tell_about_python(runtime: Library) -> None:
    pointer, anything = ctypes.c_void_p, ctypes.py_object
    new_capsule = numpy_api.python_function(
        "PyCapsule_New", anything, pointer, ctypes.c_char_p, pointer
    )
    capsule = new_capsule(runtime["sw_handler"], immortal(_HANDLER_NAME), None)
    pointer.from_address(runtime["sw_handler_capsule"]).value = id(immortal(capsule))
    pointer.from_address(runtime["sw_came_from_handler"]).value = id(immortal(came_from_handler))
    pointer.from_address(runtime["sw_stripes"]).value = STRIPES
    if IS_FREE_THREADED:
        numpy_api.stop_counting(capsule)
        pointer.from_address(runtime["sw_smallest_counted"]).value = _SMALLEST_COUNTED_BYTES
    if getattr(sys.flags, "context_aware_warnings", False):
        pointer.from_address(runtime["sw_on_new_worker"]).value = id(immortal(_raise_warnings))
    find = ctypes.PYFUNCTYPE(ctypes.c_int, anything, anything)(runtime["sw_find_exception_field"])
    require_assumption("a thread's state", find(LookupError, LookupError()) == 1)


def _raise_warnings() -> None:
    """A worker lacks the filters of its caller's context. A task that raises is left to that."""
    warnings.catch_warnings(action="error").__enter__()


def load(code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Library:
    """Link object code to the runtime."""
    with jit.lock:
        switch = ctypes.c_bool.from_address(library()["sw_wants_huge_pages"])
        switch.value = numpy_api.wants_huge_pages()
        return link(code, imports, exports, library())


def _set_threads(runtime: Library, threads: cores.Threads) -> None:
    ctypes.PYFUNCTYPE(None, ctypes.c_int64, ctypes.c_int)(runtime["sw_set_threads"])(*threads)


def set_threads(threads: cores.Threads) -> None:
    with jit.lock:
        _set_threads(library(), threads)


def thread_count() -> int:
    with jit.lock:
        return int(ctypes.PYFUNCTYPE(ctypes.c_int64)(library()["sw_thread_count"])())
