"""A fork waits until no other thread is compiling.

The child has only the thread that forked. What another had half done would stay so for ever: an
import, a held lock, or the paused collector.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from .backends.cpu import jit, runtime

# A compiling thread may be waiting for an import that the thread which forks has under way.
_PATIENCE_SECONDS = 10.0
_entrance = threading.RLock()
_compiling_threads: list[int] = []
_held = ExitStack()


@contextmanager
def between_forks() -> Iterator[None]:
    thread = threading.get_ident()
    with nullcontext() if thread in _compiling_threads else _entrance:
        _compiling_threads.append(thread)
    try:
        yield
    finally:
        _compiling_threads.remove(thread)


def _before_fork() -> None:
    _entrance.acquire()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while set(_compiling_threads) - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    _held.enter_context(jit.lock)
    runtime.join_build()
    _held.enter_context(jit.llvm_stopped())


def _after_fork() -> None:
    _held.close()
    _entrance.release()


def _in_child() -> None:
    _compiling_threads[:] = [each for each in _compiling_threads if each == threading.get_ident()]
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
