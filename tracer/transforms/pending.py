"""Stores that compiled code makes only when a call ends, as a call in Python must find them.

Python may reach an object by a way that the tracer cannot see. So the arrays and numbers that have
been assigned so far are put in place while it runs, and what it appends to a list is noted.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from types import CellType
from typing import cast

from ...ir.dialects.derivatives import StopGradient
from ..arrays.values import TracedArray, TracedNumber
from ..capture import GrowingList, Instance
from ..capture.kinds import Missing, is_constant, is_value
from ..capture.namespaces import contents_of, fill_cell, holds
from ..capture.world import current_world
from ..context import current_trace
from .passing import Delivery, Maker, Passing


class Conflict(Exception):
    """Python has changed what a pending store is to change. The message says how."""


def held(owner: object, key: Hashable) -> object:
    """An item, an attribute or a cell's contents. None of the user's code is run."""
    if isinstance(owner, dict):
        return dict.get(owner, key, Missing.NAME)
    if isinstance(owner, list) and isinstance(key, int):
        return owner[key] if key < len(owner) else Missing.NAME
    if isinstance(owner, CellType):
        return contents_of(owner)
    name = str(key)
    return object.__getattribute__(owner, name) if holds(owner, name) else Missing.NAME


def _put(owner: object, key: Hashable, value: object) -> None:
    if isinstance(owner, CellType):
        fill_cell(owner, value)
    elif isinstance(owner, dict) and value is Missing.NAME:
        del owner[key]
    elif isinstance(owner, dict | list):
        operator.setitem(cast("dict[Hashable, object]", owner), key, value)
    elif value is Missing.NAME:
        object.__delattr__(owner, str(key))
    else:
        object.__setattr__(owner, str(key), value)


class PendingStores:
    """Those at one call in Python. They add to its operands, but no derivative goes through.

    A backward rule `is_last`: it runs after the function, whatever that has yet to store.
    """

    def __init__(self, passing: Passing, is_last: bool = False) -> None:
        world, first = current_world(), len(passing.values)
        self._assigned: list[tuple[Maker, Hashable, Maker]] = []
        self._appended: list[tuple[Maker, Maker]] = []
        for store in world.write_backs():
            match store.parts:
                case [GrowingList() as items, added]:
                    count = passing.maker(sys.maxsize if is_last else world.call(len, added))
                    self._appended.append((passing.original(items), count))
                case [owner, *_] if is_last or not world.behind(owner):
                    pass
                case [list() as owner, int(key), value] if _is_plain(value):
                    self._assigned.append((passing.original(owner), key, passing.maker(value)))
                case [CellType() as cell, value] if _is_plain(value):
                    self._assigned.append((passing.original(cell), None, passing.maker(value)))
                case [Instance() | dict() as owner, key, value] if _is_plain(value):
                    self._assigned.append((passing.original(owner), key, passing.maker(value)))
        if operands := tuple(passing.values[first:]):
            passing.values[first:] = current_trace().build.emit(StopGradient(operands))

    @contextmanager
    def in_place(self, delivery: Delivery) -> Iterator[None]:
        with ExitStack() as stack:
            for owner, key, value in self._assigned:
                stack.enter_context(_assigning(owner(delivery), key, value(delivery)))
            for items, count in self._appended:
                stack.enter_context(_appending(delivery, items(delivery), count(delivery)))
            yield


def _is_plain(value: object) -> bool:
    if isinstance(value, TracedArray):
        return not value.storage.field
    is_known = value is not Missing.NAME and (is_constant(value) or is_value(value))
    return is_known or type(value) is TracedNumber


@contextmanager
def _assigning(owner: object, key: Hashable, value: object) -> Iterator[None]:
    before = held(owner, key)
    _put(owner, key, value)
    try:
        yield
    finally:
        if is_kept := held(owner, key) is value:
            _put(owner, key, before)
    if not is_kept:
        name = f"`{key}`" if key is not None else "a variable"
        raise Conflict(f"changes {name}, which compiled code also assigns")


@contextmanager
def _appending(delivery: Delivery, given: object, count: object) -> Iterator[None]:
    length = len(items := cast("list[object]", given))
    try:
        yield
    finally:
        if len(items) > length:
            delivery.journal.note_appends(items, length, cast(int, count))
    if len(items) < length:
        raise Conflict("shortens a list that compiled code appends to")
