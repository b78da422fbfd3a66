"""What serves a call that no compiled version does: a new version, a driver, or plain Python."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NoReturn

from . import tracer
from ._regions import RegionVersions
from ._versions import Arguments, Keywords, Options, Shared, Versions
from .backends.cpu.entry.dispatch import dispatcher
from .ir.core import Location
from .tracer.capture.kinds import package_of
from .tracer.context import is_tracing
from .tracer.errors import Break, Kind, break_for, unseen
from .tracer.history import History
from .tracer.split import Plan, Region, Split
from .tracer.split.callables import function_in, with_function
from .tracer.split.plans import MOST_ERRORS

_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Each kind of call has its own plan, up to this many. Later kinds share the last.
_MOST_PLANS = 4
# After this many kinds of call have broken, no other is tried whole.
_MOST_BREAKS = 32
_MOST_ROUTES = 256


class Router(Shared):
    """Calls of one kind have one key: the same types of argument, code and defaults."""

    def __init__(
        self,
        function: Callable[..., object],
        options: Options,
        connect: Callable[[Callable[..., object]], None],
    ) -> None:
        self.function, self.inner = function, function_in(function)
        super().__init__(options, package_of(self.inner) if self.inner else "")
        self.whole = Versions(function, self, connect, self)
        self.regions: list[RegionVersions] = []
        # How the kinds of call that do not compile whole are run, with the break that says so.
        self.splits: dict[bytes, tuple[Plan | None, Break]] = {}
        self._routes: dict[bytes, Callable[..., object]] = {}
        self._errors = Counter[bytes]()

    @property
    def __call__(self) -> Callable[..., object]:
        """It is looked up before it is called, so the dispatcher is made late and adds no frame."""
        with self.locked():
            if self.whole.otherwise is self:
                self.whole.otherwise = self._dispatcher()
                self.whole.connect(self.whole.otherwise)
            return self.whole.otherwise

    def _dispatcher(self) -> Callable[..., object]:
        try:
            with self.whole.as_break_if_unsupported():
                return dispatcher(self._routes, self._choose, self.inner)
        except Break as found:
            if self.policy.is_strict:
                raise found.as_error() from None
            return self.function

    @unseen
    def _choose(self, key: bytes, /, *args: object, **kwargs: object) -> Callable[..., object]:
        if is_tracing():
            return functools.partial(tracer.python.call, tracer.python.captured(self.function))
        with self.locked():
            plan, found = self.splits.get(key, (None, None))
            if found is None or self._is_outdated(plan) or self._is_tentative(key, found):
                try:
                    return self._whole(args, kwargs)
                except Break as error:
                    if self.policy.is_strict:
                        error.raise_unless_allowed()
                    if self.policy.is_strict and error.kind is Kind.RAISES:
                        return unseen(functools.partial(self._raising, error))
                    found = error.without_frames()
                self._errors[key] += found.kind is Kind.RAISES
                plan = plan if plan and not self._is_outdated(plan) else self._plan(found)
                self.splits[key] = plan, found
            target = with_function(self.function, plan.driver_for) if plan else self.function
            if len(self._routes) >= _MOST_ROUTES:
                self._routes.clear()
                self.splits = dict(list(self.splits.items())[:_MOST_BREAKS])
            if not self._is_tentative(key, found):
                self._routes[key] = target
            return target

    def _is_tentative(self, key: bytes, found: Break) -> bool:
        return found.kind is Kind.RAISES and self._errors[key] < MOST_ERRORS

    def _is_outdated(self, plan: Plan | None) -> bool:
        return bool(plan and self.inner and plan.outline.definition.code != self.inner.__code__)

    def _whole(self, args: Arguments, kwargs: Keywords) -> Callable[..., object]:
        self.check_eager()
        if len(self.splits) >= _MOST_BREAKS and not self.policy.is_strict:
            raise next(reversed(self.splits.values()))[1]
        return self.whole.serve(args, kwargs).entry

    def check_eager(self) -> None:
        if self.inner and (code := self.inner.__code__).co_flags & _LAZY:
            location = Location(code.co_filename, code.co_firstlineno)
            cause = f"`{code.co_name}` hands control to its caller before it has ended"
            raise Break(cause, "Do more work between those points.", location, Kind.UNMODELLED)

    def _raising(self, found: Break, /, *args: object, **kwargs: object) -> NoReturn:
        """Python raises its own error, after the effects that come first."""
        with contextlib.suppress(Break):  # A function that was read from MLIR has no Python form.
            self.function(*args, **kwargs)
        raise found.as_error()

    def _plan(self, found: Break) -> Plan | None:
        plans = [x for x, _ in self.splits.values() if x and not self._is_outdated(x)]
        if len(set(plans)) >= _MOST_PLANS:
            return plans[-1]
        try:
            inner = self.inner if found.may_split else None
            if inner and (plan := Split(self).plan_for(inner, found)):
                return plan
        except Exception as error:
            found = break_for(error, found.location, is_tracing=False)
        if self.policy.is_strict:
            raise found.as_error()
        if found.kind is not Kind.RAISES:
            self.policy.warn(f"`{self.whole.name}`", found)
        return None

    # ---- As the `Compiler` of a split function

    def probe(self, region: Region, args: Sequence[object]) -> None:
        tracer.trace(region.stretch, args, {}, History(self.options.dynamic), self.policy)

    def install(
        self, region: Region, args: Sequence[object], give_up: Callable[[Break], bool]
    ) -> None:
        (versions := RegionVersions(region, self, give_up)).start(args)
        self.regions.append(versions)

    def forget_routes(self) -> None:
        self._routes.clear()
