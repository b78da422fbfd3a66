"""The decorator, and the chain of versions behind a decorated function."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
from collections.abc import Callable
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Self,
    TypeVar,
    cast,
    overload,
)

from ._forking import between_forks
from ._pipeline import Lowered
from ._routing import Router
from ._versions import Backend, Options
from .backends.cpu.cores import MOST_THREADS, Threads
from .backends.cpu.entry.forwarding import Forwarder
from .backends.cpu.runtime import set_threads
from .backends.cpu.support import UnsupportedPlatform
from .tracer.capture.kinds import Inlined
from .tracer.errors import unseen

if TYPE_CHECKING:
    from ._explain import Explanation
    from ._profile import Profile
    from ._survey import LoweredRegions

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")


class CacheInfo(NamedTuple):
    """How many versions have been compiled so far, and how many of them are kept."""

    compiles: int
    versions: int


def _of_function(name: str) -> property:
    """An attribute through which a function is edited, as IPython's autoreload does."""
    return property(
        lambda self: getattr(self.__wrapped__, name),
        lambda self, value: setattr(self.__wrapped__, name, value),
    )


class Jitted(Forwarder, Inlined, Generic[P, R]):
    """A call goes straight to the first compiled version, and what none serves to the router."""

    __name__: str
    __qualname__: str
    __code__, __defaults__ = _of_function("__code__"), _of_function("__defaults__")
    __kwdefaults__ = _of_function("__kwdefaults__")
    _router: Router

    def __new__(cls, function: Callable[P, R], options: Options) -> Self:
        self = super().__new__(cls, function)
        functools.update_wrapper(self, function)
        self._router = Router(function, options, self.forward_to)
        if os.environ.get("STRIDEWISE_DISABLE", "0") in ("", "0"):
            self.forward_to(self._router)
        return self

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    else:

        def __getattr__(self, name: str) -> object:
            """What the callable offers besides calls, such as `cache_clear`."""
            if name.startswith("__") and name not in ("__globals__", "__closure__"):
                raise AttributeError(f"'function' object has no attribute {name!r}")
            return getattr(self.__wrapped__, name)

    @property
    def func(self) -> Callable[P, R]:
        """Libraries look inside a `partial` for a name or a token, and must not find our entry."""
        return cast("Callable[P, R]", self.__wrapped__)

    @unseen
    def lower(self, /, *args: P.args, **kwargs: P.kwargs) -> Lowered | LoweredRegions:
        """The stages of the code that this call would compile. Nothing is run or kept.

        A split function gives the regions that calls have reached, or before any call the first.
        """
        with between_forks():
            from ._survey import lower

            return lower(self._router, args, kwargs)

    @unseen
    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """Say what this call is compiled to, and why. Nothing is run or kept.

        The result prints as text, shows as a page in a notebook, and has `save(path)` for HTML.
        """
        with between_forks():
            from ._explain import Explanation, Report
            from ._survey import survey

            report = Report(survey(self._router, args, kwargs))
            return Explanation(lambda: report)

    @unseen
    def profile(self, /, *args: P.args, **kwargs: P.kwargs) -> Profile[R]:
        """Make this call, once, and give the page of `explain` with times. Its value is `result`.

        The code with timers is compiled for this call alone, and that is not counted.
        """
        with between_forks():
            from ._profile import profile

        is_disabled = super().func is self.__wrapped__
        return profile(self._router, is_disabled, args, kwargs)

    def cache_info(self) -> CacheInfo:
        router = self._router
        return CacheInfo(router.compiles, sum(len(x.kept) for x in (router.whole, *router.regions)))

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


class _Bound(functools.partial[Any]):
    """A compiled method of one instance."""

    func: Jitted[..., Any]

    def __init__(self, method: Jitted[..., Any], instance: object) -> None:
        self.__func__, self.__self__, self.__doc__ = method, instance, method.__doc__

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered | LoweredRegions:
        lower: Callable[..., Lowered | LoweredRegions] = self.func.lower
        return lower(self.__self__, *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        explain: Callable[..., Explanation] = self.func.explain
        return explain(self.__self__, *args, **kwargs)

    def profile(self, /, *args: object, **kwargs: object) -> Profile[object]:
        profile: Callable[..., Profile[object]] = self.func.profile
        return profile(self.__self__, *args, **kwargs)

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
    fallback: bool = True,
) -> Jitted[P, R]: ...
@overload
def jit(
    *,
    dynamic: bool | None = None,
    backend: Backend = "cpu",
    fastmath: bool = False,
    fallback: bool = True,
) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(
    *function: Any,
    dynamic: bool | None = None,
    backend: Backend = "cpu",
    fastmath: bool = False,
    fallback: bool = True,
) -> Any:
    """Compile a NumPy function when it is called. Use it as `@jit` or as `@jit(option=...)`.

    Args:
        dynamic: None compiles for the first call's sizes, and again for any size once one changes.
            True starts with that general version, and False compiles for each size.
        backend: "cpu" generates native code, "reference" interprets, and "xla" goes through JAX.
        fastmath: Allow float arithmetic to be contracted and reordered.
        fallback: Run what cannot be compiled in Python, and compile the code around it. With False,
            only calls of NumPy and SciPy may stay in Python, and the rest raises `TraceError`.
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
    with contextlib.suppress(UnsupportedPlatform):
        set_threads(Threads(operator.index(count)))
