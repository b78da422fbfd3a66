"""Arrays of which a buffered list holds a copy, where Python's would hold the array itself.

A write to one is refused for as long as the copy could still be seen. Arrays and lists are matched
by the lines that put the one in the other, since those are the same in every pass over a loop.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeAlias

from ..arrays.values import Storage
from .state import Link, Snapshot, staging

Lines: TypeAlias = frozenset[Hashable]


def lines_of(storages: Iterable[Storage]) -> Lines:
    listed = staging().listed
    return frozenset(line for storage in storages for line in listed.get(storage, ()))


def note_listed(storage: Storage, lines: Lines, links: tuple[Link, ...] = ()) -> None:
    """The links lead to the other arrays that may be the same memory."""
    sources = {storage, *(link.source for link in links if link.merged is storage)}
    for each in sources | {link.merged for link in links if link.source in sources}:
        staging().listed[each] = lines_of([each]) | lines


def note_placed(storage: Storage, place: Hashable, lines: Lines, is_real: bool = True) -> None:
    """An array that has two places is one object in Python, and two copies in buffers.

    A probing pass puts in a list what a loop begins with, so that is not passed on by joins.
    """
    state = staging()
    places = state.placed.setdefault(storage, {})
    places[place] = places.get(place, False) or (is_real and not state.is_probing)
    if len(places) > 1:
        state.inexact_lines |= lines


def note_taken(storage: Storage, lines: Lines) -> None:
    """An array that is taken out of a list is one more copy, and it may outlive the list."""
    note_listed(storage, lines)
    staging().taken_lines |= lines


def listed_before(snapshot: Snapshot) -> object:
    """What a pass over a loop's body must leave unchanged, for its writes to have been judged."""
    state = staging()
    older = {each: lines for each, lines in state.listed.items() if id(each) in snapshot.objects}
    return older, state.taken_lines
