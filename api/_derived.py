"""The functions that `grad`, `vmap` and the like give, and the versions behind them."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, NoReturn, Self

from ._derivative_versions import DerivativeVersions
from ._forking import between_forks
from ._jit import CacheInfo, Jitted
from ._pipeline import Lowered
from ._routing import Router
from ._versions import Arguments, Keywords, Options
from .backends.cpu.entry.forwarding import Forwarder
from .tracer.capture.kinds import Transformed, is_constant, package_of
from .tracer.capture.namespaces import contents_of
from .tracer.errors import Break, Kind, unseen
from .tracer.split import Plan
from .tracer.split.callables import function_in
from .tracer.transforms import Transform, Unbound
from .tracer.transforms.batching import batched
from .tracer.transforms.python_calls import Lessons
from .tracer.transforms.whole import Whole, whole

if TYPE_CHECKING:
    from ._explain import Explanation
    from ._survey import LoweredRegions, Survey

_MOST_ROUTERS = 512
# Closures share their compiled code unless they hold other functions, up to this depth.
_DEEPEST_CLOSURE = 3


class _Entry(Forwarder):
    pass


class BatchRouter(Router):
    """A body that breaks is called by the same loop in Python. Calls bring the function along."""

    def __init__(self, transform: Transform, inner: FunctionType | None, options: Options) -> None:
        own = inner.__code__.co_varnames[: inner.__code__.co_argcount] if inner else ()
        code = Unbound(transform, ("the function", *["tangents"] * transform.leading, *own))
        self.entry = _Entry(code)
        super().__init__(code, options, self.entry.forward_to)
        self.inner, self.policy.home = inner, package_of(inner) if inner else ""
        if os.environ.get("STRIDEWISE_DISABLE", "0") in ("", "0"):
            self.entry.forward_to(self)

    def _plan(self, found: Break) -> Plan | None:
        if self.policy.is_strict:
            raise found.as_error()
        if found.kind is not Kind.RAISES:
            self.policy.warn(f"the loop of `{self.whole.name}`", found)
        return None

    def survey(self, args: Arguments, kwargs: Keywords) -> Survey:
        from ._survey import of_split, of_whole

        with self.locked():
            history = self.whole.history.copy()
            try:
                lowered = self.whole.lowered(self.whole.record(args, kwargs))
            except Break as found:
                if found.error or self.policy.is_strict:
                    raise found.as_error() from None
                return of_split(self, None, found.without_frames(), lambda _: ())
            finally:
                self.whole.history = history
            result = of_whole(self, [lowered._made_for(args, kwargs)])
            result.history = list(self.whole.recompiles)
            return result


class DerivativeRouter(BatchRouter):
    """Python could not compute a derivative, so every call is compiled whole or is an error."""

    def __init__(self, transform: Transform, inner: FunctionType | None, options: Options) -> None:
        self.lessons, self._leading = Lessons(), transform.leading
        root = dataclasses.replace(transform, rule=whole, options=Whole(transform, self.lessons))
        super().__init__(root, inner, dataclasses.replace(options, fallback=False))
        self.whole = DerivativeVersions(self.function, self, self.entry.forward_to, self)
        self.entry.forward_to(self)

    @unseen
    def _choose(self, key: bytes, /, *args: object, **kwargs: object) -> Callable[..., object]:
        with self.locked():
            try:
                return self.whole.serve(args, kwargs).entry
            except Break as error:
                found = error
        if found.kind is Kind.RAISES:
            return unseen(functools.partial(self._raising, found))
        raise found.as_error() from None

    def _raising(self, found: Break, /, *args: object, **kwargs: object) -> NoReturn:
        """The function raises its own error, after the effects that come first."""
        self.run_plain(args, kwargs)
        raise found.as_error() from None

    def run_plain(self, args: Arguments, kwargs: Keywords) -> None:
        if callable(function := args[0]):
            function(*args[1 + self._leading :], **kwargs)


def _family(function: object, depth: int = _DEEPEST_CLOSURE) -> Hashable:
    """What is equal for functions that may well share their compiled code. Guards decide if so."""
    if type(function) is FunctionType:
        held = map(contents_of, function.__closure__ or ()) if depth else ()
        inner = tuple([_family(each, depth - 1) for each in held if callable(each)])
        return function.__code__, id(function.__globals__), inner
    if isinstance(function, Derived | Jitted):
        return function._router
    if isinstance(function, Transformed):
        return _family(getattr(function, "__wrapped__", None), depth)
    if type(function) is MethodType:
        return _family(function.__func__, depth)
    if type(function) is functools.partial:
        return _family(function.func, depth)
    return function if is_constant(function) else type(function)


@functools.lru_cache(maxsize=_MOST_ROUTERS)
def _routers(rule: object, options: str, family: Hashable) -> list[BatchRouter]:
    return []


def router_for(transform: Transform, function: object) -> BatchRouter:
    """`grad(f)` in a loop compiles once, even if `f` is a new closure each time."""
    if not (found := _routers(transform.rule, repr(transform.options), _family(function))):
        found.append(_new_router(transform, function))
    return found[0]


def _new_router(transform: Transform, function: object) -> BatchRouter:
    """It has the options of the jitted function at the root, if there is one."""
    name = f"{transform.name}_{getattr(function, '__name__', 'function').strip('<>')}"
    options = Options(None, "cpu", False, True)
    while isinstance(function, Derived):
        function = function.function
    if isinstance(function, Jitted):
        options = function._router.options
        function = function.__wrapped__
    kind = BatchRouter if transform.rule is batched else DerivativeRouter
    return kind(dataclasses.replace(transform, name=name), function_in(function), options)


class Derived(Forwarder, Transformed):
    """A transformed function. It is compiled when it is called, as a jitted one is."""

    __name__: str
    __qualname__: str
    __wrapped__: object
    _router: BatchRouter

    def __new__(
        cls, transform: Transform, function: object, router: BatchRouter | None = None
    ) -> Self:
        router = router or router_for(transform, function)
        self = super().__new__(cls, router.entry, function)
        self.transform, self.function, self._router = transform, function, router
        self.__name__ = self.__qualname__ = router.whole.name
        self.__wrapped__, self.__doc__ = function, getattr(function, "__doc__", None)
        self.__setstate__((router.entry, (function,), None, vars(self)))  # type: ignore[attr-defined]
        return self

    @unseen
    def lower(self, /, *args: object, **kwargs: object) -> Lowered | LoweredRegions:
        """The stages of the code that this call would compile. Nothing is run."""
        with between_forks():
            from ._survey import LoweredRegions

            found = self._router.survey((self.function, *args), kwargs)
            return found.parts[0].versions[0] if found.is_whole else LoweredRegions(())

    @unseen
    def explain(self, /, *args: object, **kwargs: object) -> Explanation:
        """Say what this call is compiled to, and why. Nothing is run."""
        with between_forks():
            from ._explain import Explanation, Report

            report = Report(self._router.survey((self.function, *args), kwargs))
            return Explanation(lambda: report)

    def cache_info(self) -> CacheInfo:
        return CacheInfo(self._router.compiles, len(self._router.whole.kept))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., object]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Callable[..., object], tuple[object, ...]]:
        from ._pickling import reduce

        return reduce(self)

    def __repr__(self) -> str:
        return f"<{self.transform.name} of {self.function!r}>"
