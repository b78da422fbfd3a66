"""Joining pools, and the references and lists that lead into them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeAlias, cast

from ....ir.core import Block, Value
from ...arrays.values import Storage, TracedArray, as_size, python_int
from ...capture import Instance, is_captured
from ...context import current_trace
from ...errors import refusal
from ...pooling import give_up, is_pooled, may_pool
from ...restart import is_marked
from ..items import Items, items_of
from ..joins import Join, Maker, OnEdges
from ..listed import lines_of, note_listed
from ..merge_lists import buffered
from ..scalars import type_of
from ..state import Edge, Snapshot
from .arrays import Arrays
from .base import COUNT, ONE_POOL, Members, Pool, pool_of, reference_of, resolved
from .columns import pool_in_place
from .objects import Records, Shared

_Columns: TypeAlias = dict[Hashable, object]


class Replan(BaseException):
    """A join has changed its edges, or has learnt which pools are one after it."""


def needs_pool(lists: Iterable[tuple[object, ...]]) -> bool:
    """For the contents of some lists that are to be joined in buffers."""
    items = [item for held in lists for item in held]
    return may_pool() and any(map(_is_for_a_pool, items))


def _is_for_a_pool(item: object) -> bool:
    if isinstance(item, Items):
        return type(item) is Members
    if issubclass(type(item), tuple) and any(map(_is_for_a_pool, cast("tuple[object]", item))):
        return True
    is_object = type(item) is Instance and not is_captured(item)
    return is_object or reference_of(resolved(item)) is not None or is_pooled(type_of(item))


class PoolJoin:
    """`groups` are the pools that become one, as earlier plans of this join have found them."""

    def __init__(self, join: Join, groups: list[OnEdges[Pool]]) -> None:
        self.join, self._groups = join, groups
        self._planned: set[int] = set()

    def lists(
        self, lists: OnEdges[object], held: OnEdges[tuple[object, ...]]
    ) -> Maker[tuple[Items]]:
        if plain := [edge for edge, each in held.items() if each and not items_of(each)]:
            for edge in plain:
                items = cast("list[object]", lists[edge])
                _change(self.join.snapshot, self.join.edges[edge], lambda: pool_in_place(items))  # noqa: B023
            raise Replan
        column = self._column({edge: items_of(each) for edge, each in held.items()})
        return lambda: (column(),)

    def _column(self, columns: OnEdges[Items | None]) -> Maker[Items]:
        pools = {edge: pool_of(each) for edge, each in columns.items() if each}
        known = {edge: pool for edge, pool in pools.items() if pool is not None}
        if known and len(known) < len(pools):
            give_up("a list of unlike items")
        buffers = {k: x.handles if type(x) is Members else x for k, x in columns.items()}
        items = buffered(self.join, {edge: (x,) if x else () for edge, x in buffers.items()})
        if not known:
            return lambda: items()[0]
        pool = self.pool(known)
        return lambda: Members(pool(), *items())

    def references(self, things: OnEdges[object]) -> Maker[object]:
        found = {edge: x for edge, each in things.items() if (x := reference_of(each)) is not None}
        pool = self.pool({edge: each.pool for edge, each in found.items()})
        handle = self.join.size({edge: each.handle for edge, each in found.items()})
        return lambda: pool().item(handle())

    def stack(self, arrays: OnEdges[TracedArray]) -> Maker[TracedArray]:
        """The whole of what some arrays in pools are views of."""
        pool = self.pool({edge: cast(Pool, each.storage.pool) for edge, each in arrays.items()})
        return lambda: cast(Arrays, pool()).whole()

    def pool(self, pools: OnEdges[Pool]) -> Maker[Pool]:
        join, (first, *others) = self.join, pools.values()
        if any(map(join.survives, pools.values())):
            if any(each is not first for each in others):
                raise _several_pools()
            join.outline.append(id(first))
            return lambda: first
        group = self._group(pools)
        self._planned.add(id(group))
        return join.shared(("pool", id(group)), lambda: self._new_pool(group))

    def _group(self, pools: OnEdges[Pool]) -> OnEdges[Pool]:
        kind = next(iter(pools.values())).kind

        def is_met(group: OnEdges[Pool]) -> bool:
            is_one = is_marked((ONE_POOL, kind)) and next(iter(group.values())).kind is kind
            return is_one or any(group.get(k) is pool for k, pool in pools.items())

        met = list(filter(is_met, self._groups))
        if len(met) == 1 and all(met[0].get(k) is pool for k, pool in pools.items()):
            return met[0]
        group = dict(pools)
        for each in met:
            if any(group.setdefault(k, pool) is not pool for k, pool in each.items()):
                raise _several_pools()
        self._groups[:] = [*(x for x in self._groups if not any(x is y for y in met)), group]
        if any(id(each) in self._planned for each in met):
            raise Replan
        return group

    def _new_pool(self, pools: OnEdges[Pool]) -> Maker[Pool]:
        """On an edge that lacks it, it is empty."""
        join, first = self.join, next(iter(pools.values()))
        if any(each.kind is not first.kind for each in pools.values()):
            give_up("a list of unlike items")
        join.outline.append(first.kind)
        live = (k for k, edge in enumerate(join.edges) if not edge.has_raised)
        held = {k: join.held_by(pools[k], k) if k in pools else {COUNT: 0} for k in live}
        columns = self.contents(first, cast("OnEdges[_Columns]", held), is_new=True)

        def make() -> Pool:
            (pool := Pool.of(first.kind)).update(columns())
            for storage in (each for each in pool.values() if type(each) is Storage):
                storage.pool = pool
            return pool

        return make

    def contents(
        self, pool: Pool, held: OnEdges[_Columns], is_new: bool = False
    ) -> Maker[_Columns]:
        if any(COUNT not in each for each in held.values()):
            self.join.outline.append("moved")
            return dict
        orders = {tuple(each) for each in held.values() if len(each) > 1}
        if isinstance(pool, Records) and not pool.source and len(orders) > 1:
            give_up("objects with different fields")
        keys = dict.fromkeys(key for each in held.values() for key in each)
        makers = {
            key: self._entry(pool, key, {k: x.get(key) for k, x in held.items()}, is_new)
            for key in keys
        }
        return lambda: {key: make() for key, make in makers.items()}

    def _entry(
        self, pool: Pool, key: Hashable, columns: OnEdges[object], is_new: bool
    ) -> Maker[object]:
        join, present = self.join, [each for each in columns.values() if each is not None]
        first = present[0]
        is_old = id(first) in join.snapshot.objects or first is pool.loaded.get(key)
        if not is_new and is_old and all(each is first for each in columns.values()):
            return lambda: first
        join.outline.append(key)
        if key is COUNT:
            count = join.size({edge: as_size(each) for edge, each in columns.items()})
            return lambda: python_int(count())
        if shared := next((each for each in present if isinstance(each, Shared)), None):
            if not all(isinstance(x, Shared) and shared.holds(x.value) for x in present):
                cast(Records, pool).differs(key, shared)
            return lambda: shared
        if type(first) is Storage:
            return self._storage({k: x for k, x in columns.items() if type(x) is Storage})
        return self._column(cast("OnEdges[Items | None]", columns))

    def _storage(self, storages: OnEdges[Storage]) -> Maker[Storage]:
        values = {k: cast(Value, self.join.held_by(each, k)) for k, each in storages.items()}
        first, facts = next(iter(values.values())), current_trace().facts
        for each in values.values():
            is_alike = each.element is first.element and len(each.shape) == len(first.shape)
            if not is_alike or not all(map(facts.equal, each.shape[1:], first.shape[1:])):
                give_up("a list of arrays of several shapes or dtypes")
        shapes = {edge: each.shape for edge, each in values.items()}
        value = self.join.tensor(shapes, first.element, values.__getitem__)
        self.join.outline.append(lines := lines_of(storages.values()))

        def make() -> Storage:
            storage = Storage(value())
            if lines:
                note_listed(storage, lines)
            return storage

        return make


def _several_pools() -> Exception:
    return refusal(
        "which list these objects are from is known only at run time",
        "Keep them all in one list.",
    )


def _change(snapshot: Snapshot, edge: Edge, run: Callable[[], None]) -> None:
    """Do something more at the end of a path. Its ops wait until the path's block is finished."""
    snapshot.advance(edge)
    with current_trace().build.inside(block := Block()), snapshot.open():
        try:
            run()
        finally:
            edge.changed = snapshot.rewind().changed
    edge.last_ops += block.ops
