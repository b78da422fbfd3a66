"""The decorator, and the chain of versions behind a decorated function."""

from __future__ import annotations

import functools
import itertools
import operator
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    NamedTuple,
    ParamSpec,
    Self,
    TypeVar,
    get_args,
    overload,
)

import numpy as np

from . import tracer
from ._cache import start_runtime
from ._forking import between_forks
from ._misses import why_missed
from ._pipeline import Lowered
from .backends.cpu.cores import MOST_THREADS
from .backends.cpu.forwarding import Forwarder
from .backends.cpu.jit import set_thread_count
from .backends.version import Call, Version
from .ir.collector import paused_collection
from .ir.records import record
from .tracer.capture import Inlined
from .tracer.context import is_tracing
from .tracer.errors import TraceError, refusal
from .tracer.history import History
from .tracer.host_calls import restartable

if TYPE_CHECKING:
    from ._explain import Explanation

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")
Backend = Literal["cpu", "reference", "xla"]

# A call that misses tries every version, so beyond this many the oldest is dropped.
MOST_VERSIONS = 64
# So many compilations of one function are seldom meant.
COMPILES_BEFORE_A_WARNING = 16


class CacheInfo(NamedTuple):
    """How many versions have been compiled so far, and how many of them are kept."""

    compiles: int
    versions: int


@record
class Options:
    dynamic: bool | None
    backend: Backend
    fastmath: bool
    fallback: bool

    def __post_init__(self) -> None:
        if self.backend not in get_args(Backend):
            raise ValueError(f"backend must be one of {get_args(Backend)}, got {self.backend!r}")
        if not isinstance(self.dynamic, bool | None):
            raise TypeError(f"dynamic must be True, False or None, got {self.dynamic!r}")
        for name in ("fastmath", "fallback"):
            if not isinstance(flag := getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, got {flag!r}")


class Jitted(Forwarder, Inlined, Generic[P, R]):
    """A call goes straight to the first version. Each passes what it cannot serve to the next."""

    __name__: str
    __qualname__: str

    def __new__(cls, function: Callable[P, R], options: Options) -> Self:
        self = super().__new__(cls, function)
        functools.update_wrapper(self, function)
        self._options, self._history = options, History(options.dynamic)
        self._versions, self._compiles = [], 0
        self._refused, self._recompiles = set(), deque(maxlen=MOST_VERSIONS)
        self._locks = {}
        if os.environ.get("STRIDEWISE_DISABLE", "0") in ("", "0"):
            self.forward_to(self._miss)
        return self

    _options: Options
    _history: History
    _versions: list[Version]
    _compiles: int
    _refused: set[object]
    _recompiles: deque[str]
    _locks: dict[int, threading.RLock]
    _has_warned = False

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @property
    def _lock(self) -> threading.RLock:
        """A forked child needs its own, since one of its parent's threads may hold the other."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def func(self) -> Callable[P, R]:
        """Libraries look inside a `partial` for a name or a token, and must not find our entry."""
        function: Callable[P, R] = self.__wrapped__
        return function

    def lower(self, /, *args: P.args, **kwargs: P.kwargs) -> Lowered:
        """The stages of the version that this call would compile. Nothing is run or kept."""
        with self._lock:
            history = self._history.copy()
        with between_forks():
            return self._lower(args, kwargs, history)._made_for(args, kwargs)

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """Say what this call is compiled to, and why. Nothing is run or kept.

        The result prints as text, shows as a page in a notebook, and has `save(path)` for HTML.
        """
        with between_forks():
            from ._explain import Explanation

            with self._lock:
                pending = None if self._fitting(args, kwargs) else self._why_missed(args, kwargs)
                recompiles = list(self._recompiles)
            return Explanation(self.lower(*args, **kwargs), self._compiles, recompiles, pending)

    def cache_info(self) -> CacheInfo:
        return CacheInfo(self._compiles, len(self._versions))

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Any, Rest], R], instance: object, owner: type | None = None
    ) -> Jitted[Rest, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Bound(self, instance)

    def __reduce__(self) -> Any:
        from ._pickling import reduce

        return reduce(self)

    def __repr__(self) -> str:
        return f"<jit of {self.__wrapped__!r}>"

    def _lower(self, args: tuple[Any, ...], kwargs: dict[str, Any], history: History) -> Lowered:
        function, signature = tracer.trace(self.__wrapped__, args, kwargs, history)
        return Lowered(function, signature, fastmath=self._options.fastmath)

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return tracer.python.call(self.__wrapped__, *args, **kwargs)
        with between_forks(), self._lock:
            serve = self._serving(args, kwargs)
        return serve(*args, **kwargs)

    def _serving(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kinds = tuple(
            (type(x), x.dtype.str if type(x) is np.ndarray else None)
            for x in (*args, *kwargs.values())
        )
        if kinds in self._refused:
            return self.__wrapped__
        try:
            return self._version_for(args, kwargs).entry
        except TraceError as error:
            if not self._options.fallback:
                raise
            if not self._refused:
                warnings.warn(f"running in plain NumPy: {error}", RuntimeWarning, stacklevel=3)
            self._refused.add(kinds)
            return self.__wrapped__

    def _version_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Version:
        """Another thread may have compiled it since the miss, or changed what the trace read."""
        for compiled in itertools.count():
            if version := self._fitting(args, kwargs):
                return version
            reason = self._why_missed(args, kwargs)
            if compiled == 3:
                break
            if reason and self._compiles + 1 == COMPILES_BEFORE_A_WARNING and not self._has_warned:
                self._has_warned = True
                message = f"{self!r} has now been compiled {self._compiles + 1} times, as {reason}"
                warnings.warn(f"{message}. See its explain().", RuntimeWarning, stacklevel=4)
            history = self._history.copy()
            if self._options.backend == "cpu":
                start_runtime()
            with paused_collection():
                self._add(self._lower(args, kwargs, history)._compile(self._options.backend))
            self._history = history
            self._recompiles += [reason] if reason else []
        raise refusal(
            f"what the function reads changes while it is being compiled ({reason})",
            "Pass what changes as an argument.",
        )

    def _fitting(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Version | None:
        calls = ((each, Call(each.signature, args, kwargs)) for each in self._versions)
        return next((version for version, call in calls if call.first_failure() is None), None)

    def _why_missed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        """The guard of the newest version that a call fails."""
        if not self._versions:
            return None
        return why_missed(self.__wrapped__, Call(self._versions[-1].signature, args, kwargs))

    def _add(self, version: Version) -> None:
        if version.signature.calls_host:
            version.entry = restartable(version.entry, self.__wrapped__)
        version.fall_back_to(self._miss)
        if self._versions:
            self._versions[-1].fall_back_to(version.entry)
        self._versions = [*self._versions, version][-MOST_VERSIONS:]
        self._compiles += 1
        self.forward_to(self._versions[0].entry)


class _Bound(functools.partial[Any]):
    """A compiled method of one instance."""

    func: Jitted[..., Any]

    def __init__(self, method: Jitted[..., Any], instance: object) -> None:
        self.__func__, self.__self__, self.__doc__ = method, instance, method.__doc__

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        lower: Callable[..., Lowered] = self.func.lower
        return lower(self.__self__, *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        explain: Callable[..., Explanation] = self.func.explain
        return explain(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":
            return MethodType(self.func.__wrapped__, self.__self__)
        return getattr(self.func, name)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, _Bound) and self.func is other.func
        return is_alike and self.__self__ is getattr(other, "__self__", None)

    def __hash__(self) -> int:
        return hash((self.func, id(self.__self__)))

    def __reduce__(self) -> Any:
        return getattr, (self.__self__, self.func.__name__)


@overload
def jit(
    function: Callable[P, R],
    /,
    *,
    dynamic: bool | None = None,
    backend: Backend = "cpu",
    fastmath: bool = False,
    fallback: bool = False,
) -> Jitted[P, R]: ...
@overload
def jit(
    *,
    dynamic: bool | None = None,
    backend: Backend = "cpu",
    fastmath: bool = False,
    fallback: bool = False,
) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(
    *function: Any,
    dynamic: bool | None = None,
    backend: Backend = "cpu",
    fastmath: bool = False,
    fallback: bool = False,
) -> Any:
    """Compile a NumPy function when it is called. Use it as `@jit` or as `@jit(option=...)`.

    Args:
        dynamic: None compiles for the first call's sizes, and again for any size once one changes.
            True starts with that general version, and False compiles for each size.
        backend: "cpu" generates native code, "reference" interprets, and "xla" goes through JAX.
        fastmath: Allow float arithmetic to be contracted and reordered.
        fallback: Run a function that cannot be compiled in plain NumPy, with one warning, instead
            of raising `TraceError`.
    """
    decorate = functools.partial(_decorate, Options(dynamic, backend, fastmath, fallback))
    if len(function) > 1:
        raise TypeError("jit takes one function, and its options by keyword")
    return decorate(*function) if function else decorate


def _decorate(options: Options, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(Jitted(function.__func__, options))
    if not callable(function):
        raise TypeError(f"jit takes a function, and its options by keyword, got {function!r}")
    return Jitted(function, options)


def set_num_threads(count: int) -> None:
    """Set how many threads, the caller's included, may work on one kernel."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"the number of threads must be an integer, got {count!r}")
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, got {count}")
    set_thread_count(operator.index(count))
