"""Making a column of values, which moves any objects among them to a pool."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from ....ir.sizes import Size
from ...arrays.values import python_int
from ...pooling import give_up
from ...restart import is_marked
from ..items import Form, Items, Record, is_numeric
from ..scalars import type_of
from ..state import fill, reachable
from .base import (
    COUNT,
    ONE_POOL,
    Members,
    Pool,
    is_poolable,
    place_of,
    pool_of,
    resolved,
    several_pools,
)
from .buffers import INDICES, concatenated, indices_of, vector_of


def _pool_for(kind: type) -> Pool:
    things = reachable().values() if is_marked((ONE_POOL, kind)) else ()
    pools = (each for each in things if isinstance(each, Pool) and COUNT in each)
    found = next((each for each in pools if each.kind is kind), None)
    return Pool.of(kind) if found is None else found


def column_of(values: Sequence[object], pool: Pool | None = None) -> Items:
    """Buffers for at least one value. Objects that are in no pool yet are moved to this one."""
    values = list(map(resolved, values))
    if pool is None and all(map(is_numeric, values)):
        return Items.of(values)
    if not all(map(is_poolable, values)):
        give_up("a list of unlike items")
    places = {id(each): place for each in values if (place := place_of(each))}
    if pool is None:
        pool = next((each for each, _ in places.values()), None)
        pool = _pool_for(type_of(values[0])) if pool is None else pool
    if new := {id(each): each for each in values if id(each) not in places}:
        moved = map(place_of, pool.adopt(list(new.values())))
        places |= {key: place for key, place in zip(new, moved, strict=True) if place}
    if any(each is not pool for each, _ in places.values()):
        several_pools(pool.kind)
    return Members(pool, Items.of([python_int(places[id(x)][1]) for x in values], INDICES))


# Some values, or the buffers that hold some.
Run: TypeAlias = Items | Sequence[object]


def joined_runs(runs: Iterable[Run]) -> Items | None:
    """One column for them all. The objects of any other pool are moved to the first one."""
    columns, pool, shifts = list[Items](), None, dict[int, Size]()
    for is_buffered, group in itertools.groupby(runs, lambda run: isinstance(run, Items)):
        parts: list[Run] = list(group)
        if not is_buffered:
            values = [value for run in parts if not isinstance(run, Items) for value in run]
            parts = [column_of(values, pool)] if values else []
        for column in (each for each in parts if isinstance(each, Items)):
            pool = pool if columns else pool_of(column)
            if (pool is None) != (pool_of(column) is None):
                give_up("a list of unlike items")
            if pool is not None and type(column) is Members:
                column = _moved_handles(column, pool, shifts)
            elif not holds_numbers(column):
                give_up("a list of copies")
            columns.append(column)
    if not columns:
        return None
    return concatenated(columns) if pool is None else Members(pool, concatenated(columns))


def _moved_handles(column: Members, pool: Pool, shifts: dict[int, Size]) -> Items:
    if column.pool is pool:
        return column.handles
    if id(column.pool) not in shifts:
        shifts[id(column.pool)] = pool.absorb(column.pool)
    return indices_of(vector_of(column.handles) + python_int(shifts[id(column.pool)]))


def holds_numbers(items: Items) -> bool:
    def is_plain(form: Form) -> bool:
        fields = form.fields if isinstance(form, Record) else ()
        return form.python_type not in (list, dict, np.ndarray) and all(map(is_plain, fields))

    return is_plain(items.form)


def pool_in_place(items: Sequence[object]) -> None:
    """Move the items of a plain list or deque to a pool."""
    fill(items, (column_of(items),))
