"""Going through a dict or set that holds a hash table. Its values may change meanwhile."""

from __future__ import annotations

from ...ir.sizes import Size
from ..arrays.elements import Elements
from ..arrays.values import TracedNumber
from ..errors import refusal
from .probing import load, number
from .scalars import converted
from .state import Holder, Variables
from .tables import VIEWS, Search, Table, TracedTable, TracedView, presented_table


class Walk(Holder):
    """The items of a dict, a set or a view, by their numbers.

    If they are wanted `in_turn`, each is found from the one before, so stopping early saves time.
    """

    def __init__(self, iterable: TracedTable | TracedView, in_turn: bool) -> None:
        self.held, table = _owner(iterable).held, _owner(iterable).table
        self.count, self._keys = table.used, table.keys
        self._part = VIEWS.get(iterable.python_type, "keys")
        self._has_gaps = table.has_gaps()
        self._order = table.order() if self._has_gaps and not in_turn else None
        self._cursor = Variables(place=0)

    def item(self, count: Size) -> object:
        table = TracedTable(self.held).table
        if table.keys is not self._keys:
            raise refusal(
                "a dict or set changes while an iterator goes through it", "Make a list of it."
            )
        position = table.position(self._entry(table, count)) if self._has_gaps else count
        value = table.values.fetched(position) if table.values and self._part != "keys" else None
        if self._part == "values":
            return value
        key = table.keys.field(1).fetched(position)
        table.note(key, Search(True, number(position)))
        return (key, value) if self._part == "items" else key

    def _entry(self, table: Table, count: Size) -> Elements:
        if self._order is not None:
            return load(self._order, count)
        place, entry = table.next_entry(Elements(converted(self._cursor["place"], int)))
        self._cursor["place"] = TracedNumber(int, (place + 1).value)
        return entry


def walk_of(iterable: object, in_turn: bool = False) -> Walk | None:
    iterable = presented_table(iterable)
    return Walk(iterable, in_turn) if isinstance(iterable, TracedTable | TracedView) else None


def size_of(thing: object) -> Size | None:
    """The length of a dict or set that holds a table, or of a view of one."""
    thing = presented_table(thing)
    return _owner(thing).table.used if isinstance(thing, TracedTable | TracedView) else None


def _owner(thing: TracedTable | TracedView) -> TracedTable:
    return thing.owner if isinstance(thing, TracedView) else thing
