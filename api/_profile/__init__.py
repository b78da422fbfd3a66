"""What `f.profile(...)` does and gives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator
from typing import Generic, TypeAlias, TypeVar, cast

from .._explain import Explanation, Report
from .._routing import Router
from .._versions import Arguments, Keywords
from .lines import LineTimer
from .routing import TimedRouter

R = TypeVar("R")
_Generator: TypeAlias = Generator[object, object, object]


class Profile(Explanation, Generic[R]):
    """An explanation with times. Those of a generator grow as `result` is consumed."""

    def __init__(self, report: Callable[[], Report], result: R) -> None:
        super().__init__(report)
        self.result = result


def profile(original: Router, is_disabled: bool, args: Arguments, kwargs: Keywords) -> Profile[R]:
    router, lines = TimedRouter(original), LineTimer(original.inner)
    result = lines.run(router.function if is_disabled else router, *args, **kwargs)
    code = router.inner and router.inner.__code__
    if code and code.co_flags & inspect.CO_GENERATOR and inspect.isgenerator(result):
        result = _delegating_to(_TimedGenerator(cast(_Generator, result), lines))

    def report() -> Report:
        with router.locked():
            return Report(router.survey(), router.times(lines))

    return Profile(report, cast(R, result))


class _TimedGenerator(_Generator):
    def __init__(self, generator: _Generator, lines: LineTimer) -> None:
        self._generator, self._lines = generator, lines

    def send(self, value: object) -> object:
        return self._lines.run(self._generator.send, value)

    def throw(self, *error: object) -> object:
        throw: Callable[..., object] = self._generator.throw
        return self._lines.run(throw, *error)


def _delegating_to(generator: _TimedGenerator) -> _Generator:
    """A true generator, as the call would have given."""
    return (yield from generator)
