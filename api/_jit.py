"""The decorator, and the chain of versions behind a decorated function."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from . import tracer
from ._pipeline import Lowered
from .backends.cpu.jit import set_thread_count
from .backends.version import Call, Version
from .tracer.context import is_tracing
from .tracer.history import SizeHistory


class CacheInfo(NamedTuple):
    compiles: int


class Jitted(functools.partial[Any]):
    """A call goes straight to the first version. Each passes what it cannot serve to the next.

    It is a `partial` because that is the one callable which forwards without a Python frame.
    """

    def __new__(cls, function: Callable[..., Any], dynamic: bool | None, backend: str) -> Jitted:
        self = super().__new__(cls, function)
        functools.update_wrapper(self, function, updated=())
        self._function, self._backend = function, backend
        self._history = SizeHistory(dynamic)
        self._versions: list[Version] = []
        self._lock = threading.RLock()
        self._forward_to(self._miss)
        return self

    def _forward_to(self, entry: Callable[..., Any]) -> None:
        self.__setstate__((entry, (), None, self.__dict__))

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return self._function(*args, **kwargs)
        with self._lock:
            version = self.lower(*args, **kwargs)._compile(self._backend)
            failure = Call(version.signature, args, kwargs).first_failure()
            assert failure is None, f"a version does not fit the call it was made for: {failure}"
            version.fall_back_to(self._miss)
            link = self._versions[-1].fall_back_to if self._versions else self._forward_to
            link(version.entry)
            self._versions.append(version)
        return version.entry(*args, **kwargs)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        return Lowered(*tracer.trace(self._function, args, kwargs, self._history))

    def cache_info(self) -> CacheInfo:
        return CacheInfo(len(self._versions))


def jit(function: Any = None, /, *, dynamic: bool | None = None, backend: str = "cpu") -> Any:
    if function is None:
        return functools.partial(jit, dynamic=dynamic, backend=backend)
    return Jitted(function, dynamic, backend)


def set_num_threads(count: int) -> None:
    set_thread_count(count)
