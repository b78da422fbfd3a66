"""Pools of tuples that hold more than numbers. One that is taken out is a real tuple."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import cast

from ....ir.sizes import Size
from ...capture import Recipe
from ..state import remade, staging
from .base import COUNT, Pool
from .objects import Records


class Tuples(Records):
    def item(self, handle: Size) -> object:
        fields = [self.read(handle, key) for key in self.keys_in_order]
        made: tuple[object, ...] = tuple.__new__(self.kind, fields)
        staging().pooled_tuples[id(made)] = made, self, handle
        return remade(made)

    def contents_of(self, thing: object) -> dict[Hashable, object]:
        return dict(enumerate(cast("tuple[object, ...]", thing)))

    def recipe(self) -> Recipe:
        given = self if self.source else ()
        if not self.is_changed(COUNT):
            return Recipe(list, (given,))
        columns = map(self.values_of, self.keys_in_order)
        return Recipe(functools.partial(_tuples, self.kind), (given, self[COUNT], *columns))


Pool.classes[tuple] = Tuples


def _tuples(
    kind: type[tuple[object, ...]], given: Sequence[object], count: int, *columns: Iterable[object]
) -> list[object]:
    rows = zip(range(count), *columns, strict=False)
    return [*given, *(tuple.__new__(kind, fields) for k, *fields in rows if k >= len(given))]
