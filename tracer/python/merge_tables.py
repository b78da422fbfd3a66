"""Joining dicts or sets whose keys differ, by putting their entries in a hash table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable
from typing import Any, TypeVar

from ...ir.core import Value
from ...ir.sizes import Size
from ...ir.types import I64
from .hashing import is_key
from .items import Form, Items, buffer_types
from .joins import Join, Maker, OnEdges
from .optionals import values_in_form
from .probing import constant_slots
from .state import Held
from .tables import (
    DICTS,
    LOGGED,
    Entries,
    Forms,
    Table,
    contents_for,
    entries_of,
    given_members,
    prepare_table,
    table_in,
    unlike_entries,
)

T = TypeVar("T")


def table_kind(thing: Any) -> Hashable:
    """Equal for the dicts or sets that one with a table could stand for. None for anything else."""
    if type(thing) in (*DICTS, set) and (table_in(thing) or entries_of(thing, thing) is not None):
        return Table.__name__, id(type(thing)), id(getattr(thing, "default_factory", None))
    return None


def joined_table(join: Join, owners: OnEdges[object], held: OnEdges[Held]) -> Maker[Held] | None:
    """None if no table is needed, or none would do."""
    tables = {edge: table for edge, each in held.items() if (table := table_in(each))}
    if not tables and not _keys_differ(owners, held):
        return None
    plain = {}
    for edge in held.keys() - tables:
        if (entries := entries_of(owners[edge], held[edge])) is None:
            if tables:
                raise unlike_entries()
            return None
        plain[edge] = entries
    forms = [each.forms for each in tables.values()]
    if not (forms := forms + [form for each in plain.values() for form in each.forms]):
        return None
    for edge in plain:
        prepare_table(owners[edge])
    given = next((x.given for x in tables.values()), given_members(next(iter(owners.values()))))
    make = _TableJoin(join, tables, plain, Forms.common(forms)).plan(given)
    return lambda: contents_for(make())


def _keys_differ(owners: OnEdges[object], held: OnEdges[Held]) -> bool:
    """Or may differ in their order, as those of two sets may."""
    (owner, *others), (first, *rest) = owners.values(), held.values()
    if type(owner) is set:
        return any(x is not owner for x in others) or any(set(x) != set(first) for x in rest)
    return any(_typed(each) != _typed(first) for each in rest)


def _typed(keys: Collection[Hashable]) -> list[Hashable]:
    return [repr(key) if is_key(key) else key for key in keys]


class _TableJoin:
    """A part that is the same on every edge stays as it is, so that searches of it stay valid."""

    def __init__(
        self, join: Join, tables: OnEdges[Table], plain: OnEdges[Entries], forms: Forms
    ) -> None:
        self._join, self._tables, self._plain, self._forms = join, tables, plain, forms
        self._on = functools.cache(lambda edge: tables.get(edge) or Table.of(*plain[edge], forms))
        self._counts = {edge: len(each.keys) for edge, each in plain.items()}

    def plan(self, given: Size | None) -> Maker[Table]:
        join, tables, forms = self._join, self._tables.values(), self._forms
        has_removals = any(each.has_removals for each in tables)
        join.outline.append((forms, has_removals, any(each.log for each in tables)))
        keys = self._items(forms.entry, lambda table: table.keys, self._counts)
        values = log = None
        if forms.value:
            values = self._items(forms.value, lambda table: table.values, self._counts)
        elif any(each.log for each in tables):
            log = self._items(LOGGED, lambda x: x.log, dict.fromkeys(self._plain, 0))
        used, fill = self._size(lambda table: table.used), self._size(lambda table: table.fill)
        fingers = {k: x.finger for k, x in self._tables.items()} | dict.fromkeys(self._plain, 0)
        slots, finger = self._slots(), join.size(fingers)
        return lambda: Table(
            *(keys(), values and values(), slots(), used(), fill()),
            *(has_removals, log and log(), given, finger()),
        )

    def _shared(self, part: Callable[[Table], T | None]) -> T | None:
        """The part, if it is one from before the region on every edge."""
        first, *others = map(part, self._tables.values()) if self._tables else [None]
        is_old = id(first) in self._join.snapshot.objects
        return first if is_old and not self._plain and all(x is first for x in others) else None

    def _size(self, part: Callable[[Table], Size]) -> Maker[Size]:
        sizes = {edge: part(each) for edge, each in self._tables.items()} | self._counts
        return self._join.size(dict(sorted(sizes.items())))

    def _slots(self) -> Maker[Value]:
        if same := self._shared(lambda table: table.slots):
            return lambda: same
        shapes = {edge: each.slots.shape for edge, each in self._tables.items()}
        for edge, each in self._plain.items():
            shapes[edge] = (len(constant_slots(list(map(hash, each.keys)))),)
        return self._join.tensor(shapes, I64, lambda edge: self._on(edge).slots)

    def _items(
        self, form: Form, part: Callable[[Table], Items | None], counts: OnEdges[int]
    ) -> Maker[Items]:
        if same := self._shared(part):
            return lambda: same

        @functools.cache
        def items_on(edge: int) -> Items:
            return values_in_form(part(self._on(edge)) or Items.empty(form, 0), form)

        def buffer_on(number: int, edge: int) -> Value:
            return items_on(edge).buffers[number]

        known = {edge: part(each) for edge, each in self._tables.items()}
        lengths = {edge: x.length if x else 0 for edge, x in known.items()} | counts
        shapes = {edge: x.buffers[0].shape if x else (0,) for edge, x in known.items()}
        shapes |= {edge: (count,) for edge, count in sorted(counts.items())}
        buffers = [
            self._join.tensor(shapes, element, functools.partial(buffer_on, number))
            for number, (_, element) in enumerate(buffer_types(form))
        ]
        length = self._join.size(dict(sorted(lengths.items())))
        return lambda: Items(form, tuple(make() for make in buffers), length())
