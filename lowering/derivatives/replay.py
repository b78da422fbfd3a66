"""Copying ops so that they can be run again, without their effects."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from ...ir.builder import Builder, Copier
from ...ir.core import Op, Value, Values, types_of
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.derivatives import Variables
from ...ir.sizes import substitute_all
from .linearize import Unavailable, title
from .regions import Structured

# Gives what a result of an effect was.
Recall: TypeAlias = Callable[[Copier], Value]


class Replayer(Copier):
    """The results of effects are unavailable, except for those that can be recalled."""

    def __init__(self, build: Builder, recalls: Mapping[Value, Recall]) -> None:
        super().__init__(build)
        self.recalls = recalls

    def copy(self, op: Op) -> Values:
        if op.writes_in_place:
            copy = dataclasses.replace(op, in_place=False)  # type: ignore[type-var]
            copy.location = op.location
            return super().copy(copy)
        if _can_repeat(op):
            return super().copy(op)
        if all(result in self.recalls for result in op.results):
            return tuple(self.recalls[result](self) for result in op.results)
        cause = f"{title(op)} would have to run again, in a loop or a branch, for each derivative"
        return super().copy(Unavailable(types_of(op.results), cause, op.defined_symbols))


def results_of_effects(ops: Iterable[Op]) -> list[Value]:
    """Those that a replay cannot compute."""
    effects = (op for op in ops if not op.writes_in_place and not _can_repeat(op))
    return [result for op in effects for result in op.results]


def still_at_hand(values: Iterable[Value]) -> dict[Value, Recall]:
    def recall(value: Value) -> Recall:
        def cast(copier: Copier) -> Value:
            shape = substitute_all(value.shape, copier.sizes)
            return value if shape == value.shape else copier.build(tensor.Cast(value, shape))

        return cast

    return {value: recall(value) for value in values}


def _can_repeat(op: Op) -> bool:
    """A check passes again, and it keeps what it guards from being hoisted."""
    is_pure_call = isinstance(op, mhlo.CustomCall) and op.is_pure
    return is_pure_call or isinstance(op, Structured | mhlo.Check | Variables) or not op.has_effects
