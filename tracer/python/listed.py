"""Arrays of which a buffered list holds a copy, where Python's would hold the array itself.

A write to one is refused for as long as the copy could still be seen. Arrays and lists are matched
by the lines that put the one in the other, since those are the same in every pass over a loop.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from ...ir.core import Location
from ..arrays.values import Storage
from .state import Link, Snapshot, staging

Lines: TypeAlias = frozenset[Location | None]


def lines_of(storages: Iterable[Storage]) -> Lines:
    listed = staging().listed
    return frozenset(line for storage in storages for line in listed.get(storage, ()))


def note_listed(storage: Storage, lines: Lines, links: tuple[Link, ...] = ()) -> None:
    """The links lead to the other arrays that may be the same memory."""
    sources = {storage, *(link.source for link in links if link.merged is storage)}
    for each in sources | {link.merged for link in links if link.source in sources}:
        staging().listed[each] = lines_of([each]) | lines


def note_taken(storage: Storage, lines: Lines) -> None:
    """An array that is taken out of a list is one more copy, and it may outlive the list."""
    note_listed(storage, lines)
    staging().taken_lines |= lines


def listed_before(snapshot: Snapshot) -> object:
    """What a pass over a loop's body must leave unchanged, for its writes to have been judged."""
    state = staging()
    older = {each: lines for each, lines in state.listed.items() if id(each) in snapshot.objects}
    return older, state.taken_lines
