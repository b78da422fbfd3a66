"""Copying ops so that they can be run again, without their effects."""

from __future__ import annotations

import dataclasses
from collections.abc import Container

from ...ir.builder import Builder, Copier
from ...ir.core import Op, Value, Values, types_of
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.derivatives import Variables
from ...ir.types import substitute_type
from .linearize import Unavailable, title
from .regions import Structured


class Replayer(Copier):
    """The results of the `earlier` ops are still at hand. Those of other effects are lost."""

    def __init__(self, build: Builder, earlier: Container[Op] = ()) -> None:
        super().__init__(build)
        self.earlier = earlier

    def copy(self, op: Op) -> Values:
        if op.writes_in_place:
            copy = dataclasses.replace(op, in_place=False)  # type: ignore[type-var]
            copy.location = op.location
            return super().copy(copy)
        if _can_repeat(op):
            return super().copy(op)
        if not op.results:
            return ()
        if op in self.earlier:
            types = (substitute_type(result.type, self.sizes) for result in op.results)
            return tuple(
                x if x.type == type else self.build(tensor.Cast(x, Value(type).shape))
                for x, type in zip(op.results, types, strict=True)
            )
        cause = f"{title(op)} would have to run again, in a loop or a branch, for each derivative"
        return super().copy(Unavailable(types_of(op.results), cause, op.defined_symbols))


def _can_repeat(op: Op) -> bool:
    """A check passes again, and it keeps what it guards from being hoisted."""
    is_pure_call = isinstance(op, mhlo.CustomCall) and op.is_pure
    return is_pure_call or isinstance(op, Structured | mhlo.Check | Variables) or not op.has_effects
