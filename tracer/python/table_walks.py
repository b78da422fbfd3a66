"""Going through a dict or set that holds a hash table."""

from __future__ import annotations

from ...ir.sizes import Size
from ..errors import refusal
from . import probing
from .tables import VIEWS, Search, TracedTable, TracedView, presented_table


class Walk:
    """The items of a dict, a set or a view, by their positions. Values may change meanwhile."""

    def __init__(self, iterable: TracedTable | TracedView) -> None:
        self.owner = owner_of(iterable)
        self._part = VIEWS.get(iterable.python_type, "keys")
        table = self.owner.table
        self.count, self._keys, self._order = table.used, table.keys, table.order()

    def item(self, number: Size) -> object:
        table = self.owner.table
        if table.keys is not self._keys:
            raise refusal(
                "a dict or set changes while an iterator goes through it", "Make a list of it."
            )
        position = (
            number if self._order is None else table.position(probing.load(self._order, number))
        )
        if self._part == "values" and table.values:
            return table.values.fetched(position)
        key = table.keys.fetched(position)[1]
        table.note(key, Search(True, probing.number(position)))
        return (
            (key, table.values.fetched(position)) if self._part == "items" and table.values else key
        )


def walk_of(iterable: object) -> Walk | None:
    iterable = presented_table(iterable)
    return Walk(iterable) if isinstance(iterable, TracedTable | TracedView) else None


def size_of(thing: object) -> Size | None:
    """The length of a dict or set that holds a table, or of a view of one."""
    thing = presented_table(thing)
    return owner_of(thing).table.used if isinstance(thing, TracedTable | TracedView) else None


def owner_of(thing: TracedTable | TracedView) -> TracedTable:
    return thing.owner if isinstance(thing, TracedView) else thing
