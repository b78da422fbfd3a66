"""Functions of functions: derivatives, and the loop over a batch."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ...ir.support.records import record
from ..capture.kinds import Transformed


@record
class Transform:
    """`rule(options, function, *args, **kwargs)` traces a call of the transformed function.

    `leading` arguments are the rule's own, and the others are the function's.
    """

    name: str
    rule: Callable[..., object]
    options: object = None
    leading: int = 0
    # Whether its ops are run again, with the journal of their first run.
    is_replayed: bool = False

    def stand_in(self, function: object) -> Callable[..., object]:
        return functools.partial(self.rule, self.options, function)


class Unbound(Transformed):
    """A transform that takes its function as its first argument. Closures can then share code."""

    def __init__(self, transform: Transform, parameters: tuple[str, ...]) -> None:
        self.transform, self.function = _Taking(transform), None
        self.__name__, self.parameters = transform.name, parameters
        self._transform = transform

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._transform.rule(self._transform.options, *args, **kwargs)


@record
class _Taking:
    transform: Transform

    def stand_in(self, _: None) -> Callable[..., object]:
        return functools.partial(self.transform.rule, self.transform.options)
