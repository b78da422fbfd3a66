"""Dicts with constant keys of which some are there on only some paths.

Such an entry is an `Either` with the option `Missing.NAME`, and the dict has that as a key too, so
that it is quickly told from others. Subscripts, `in`, `get` and `setdefault` go by the path taken.
Any other use assumes that all entries are there.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Hashable, Iterator, MappingView
from typing import TypeAlias, TypeGuard, cast

from ...ir.core import Value
from ..arrays.values import Undecided
from ..capture import Recipe
from ..capture.containers import pruned
from ..capture.kinds import Missing, is_value
from ..context import current_trace
from ..outputs import recipe_for
from .either import Either, absence_of
from .items import Presented
from .scalars import as_value, both, equals, negated
from .state import fixed_parts

WITH_PARTIAL_DICTS = "a dict may have a key on only some paths"
_Entries: TypeAlias = dict[Hashable, object]


def is_partial(thing: object) -> TypeGuard[_Entries]:
    return type(thing) is dict and Missing.NAME in thing


def with_absences(dicts: Collection[_Entries]) -> list[_Entries] | None:
    """The dicts with the same keys, or None if they disagree on the order of those they have."""
    order: list[Hashable] = []
    for keys in ([key for key in each if key is not Missing.NAME] for each in dicts):
        for key, later in zip(reversed(keys), (None, *reversed(keys)), strict=False):
            if key not in order:
                order.insert(len(order) if later is None else order.index(later), key)
        if [key for key in order if key in keys] != keys or not all(type(x) is str for x in keys):
            return None
    current_trace().marks.add(WITH_PARTIAL_DICTS)
    return [dict.fromkeys((Missing.NAME, *order), Missing.NAME) | each for each in dicts]


def tidied(entries: _Entries) -> _Entries:
    """Make a dict a plain one again, if the path decides none of its keys."""
    is_plain = Missing.NAME in entries and all(absence_of(x) is None for x in entries.values())
    return pruned(entries) if is_plain else entries


def is_viewed(entries: object, alive: Collection[object]) -> bool:
    """Whether Python's own code could come to go through a dict that is not handed to it."""
    natives = (x for x in alive if issubclass(type(x), Iterator | MappingView) or callable(x))
    return any(part is entries for each in natives for part in fixed_parts(each))


def _is_present(value: object) -> bool | Value:
    if (tag := absence_of(value)) is None:
        return value is not Missing.NAME
    assert isinstance(value, Either)
    return negated(equals(value.tag, tag))


class PartialDict(Presented, Undecided):
    held: _Entries

    def has(self, key: Hashable) -> bool | Value:
        return _is_present((self.held if is_value(key) else self.settled()).get(key, Missing.NAME))

    def __getitem__(self, key: Hashable) -> object:
        if (value := (self.held if is_value(key) else self.settled())[key]) is Missing.NAME:
            raise KeyError(key)
        if (tag := absence_of(value)) is None:
            return value
        assert isinstance(value, Either)
        message = "a loop or branch has not given this dict one of its entries"
        current_trace().assume(as_value(_is_present(value)), message, KeyError)
        return value.without(tag)

    def __setitem__(self, key: Hashable, value: object) -> None:
        """An entry that was absent goes to the end, which is its place if no later one is there."""
        keys = list(self.held if is_value(key) else self.settled())
        if key in keys:
            later = (self.has(each) for each in keys[keys.index(key) + 1 :])
            is_last = functools.reduce(both, map(negated, later), cast("bool | Value", True))
            is_in_place = negated(both(negated(self.has(key)), negated(is_last)))
            if is_in_place is not True:
                message = "this dict gets its entries in another order"
                current_trace().assume(as_value(is_in_place), message)
        self.held[key] = value
        tidied(self.held)

    def settled(self) -> _Entries:
        """The plain dict, on the assumption that it has every entry that it may have."""
        for key, value in list(self.held.items()):
            if value is Missing.NAME:
                del self.held[key]
            else:
                self.held[key] = self[key]
        return self.held

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.settled())

    def __len__(self) -> int:
        return len(self.settled())

    def __delitem__(self, key: Hashable) -> None:
        del self.settled()[key]


def settled(thing: object) -> object:
    held = thing.held if type(thing) is PartialDict else thing
    return PartialDict(held).settled() if is_partial(held) else held


@recipe_for.register(PartialDict)
def _held_dict(made: PartialDict) -> Recipe:
    return Recipe(lambda same: same, (made.held,))
