"""Operations on two sets, of which one holds a hash table. Each takes CPython's steps, so that its
result has CPython's order.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from ..restart import is_marked
from . import lookups, prelude
from .calls import call, interpreted, substitutes
from .items import plain
from .probing import holds
from .regions import branch
from .scalars import both
from .set_orders import set_orders
from .state import staging
from .tables import KEEPS_HISTORIES, Event, Hashed, Table, entries_of, table_in

Set: TypeAlias = set[Any]
_Operation: TypeAlias = Callable[..., object]


def needs_tables(*operands: object) -> bool:
    """Whether sets are combined here. What Python's own methods make has no known history."""
    held = list(map(plain, operands))
    if any(map(table_in, held)):
        return True
    return is_marked(KEEPS_HISTORIES) and all(entries_of(x, x) is not None for x in held)


def _models(*methods: object, is_ordered: bool = True) -> Callable[[_Operation], _Operation]:
    """If the result `is_ordered`, plain operands are given tables, which know their history."""

    def register(operation: _Operation) -> _Operation:
        def model(*operands: object) -> object:
            sets = list(map(plain, operands))
            is_suited = set(map(type, sets)) == {set} and (len(sets) == 2 or operation is _union)
            if not (
                is_suited and (needs_tables(*sets) if is_ordered else any(map(table_in, sets)))
            ):
                if {set.__ior__, set.__isub__}.intersection(methods):
                    set_orders().forget(sets[0])
                return NotImplemented
            if is_ordered and any(not table_in(x) and lookups.with_table(x) is None for x in sets):
                Hashed().refuse()
            return call(operation, *operands)

        substitutes(*methods)(model)
        return operation

    return register


def merge(target: object, source: object) -> None:
    """`target.update(source)`, for a set or a dict, for whose members CPython first makes room."""
    target, source = plain(target), plain(source)
    if source is target or not source:
        return
    if not table_in(source) and lookups.with_table(source) is None:
        Hashed().refuse()
    given = lookups.table_of(source)
    if not table_in(target) and lookups.with_table(target, given.forms.key) is None:
        Hashed().refuse()
    is_set = given.values is None
    for table in (_changing(target), *[given] * is_set):
        if table.given is not None or table.finger != 0:
            Hashed().refuse()

    def add_each() -> None:
        lookups.put(target, lookups.table_of(target).logged(Event.BEGINS_MERGE))
        call(prelude.add_all, target, source)
        lookups.put(target, lookups.table_of(target).logged(Event.ENDS_MERGE, given.used))

    def add() -> None:
        lookups.make_room(target, given.used)
        table = lookups.table_of(target)
        is_alike = both(holds(table.fill, "EQ", 0), holds(given.fill, "EQ", given.used))
        is_alike = both(is_alike, holds(table.slots.shape[0], "EQ", given.slots.shape[0]))
        branch(is_set and is_alike, functools.partial(lookups.put, target, given), add_each)

    with staging().holding(target, source):
        branch(holds(given.used, "GT", 0), add, bool)


def _changing(held: object) -> Table:
    if lookups.is_walked(held):
        Hashed().refuse()
    return lookups.table_of(held)


def _drop_dummies(owner: object) -> None:
    if table_in(held := plain(owner)):
        table = _changing(held).logged(Event.DROPS_DUMMIES)
        lookups.put(held, table)
        has_many = holds(4 * (table.fill - table.used), "GT", table.slots.shape[0] - 1)
        branch(has_many, lambda: lookups.put(held, table.resized()), bool)


@_models(set.copy, set.union, set.__or__)
@interpreted
def _union(*operands: Set) -> Set:
    result: Set = set()
    for position, each in enumerate(operands):
        if not position or each is not operands[0]:
            merge(result, each)
    return result


@_models(set.__ior__)
@interpreted
def _union_in_place(left: Set, right: Set) -> Set:
    merge(left, right)
    return left


@_models(set.intersection, set.__and__)
@interpreted
def _common(left: Set, right: Set) -> Set:
    if left is right:
        return left.copy()
    if len(right) > len(left):
        return {each for each in left if each in right}
    return {each for each in right if each in left}


@_models(set.difference, set.__sub__)
@interpreted
def _difference(left: Set, right: Set) -> Set:
    if len(left) // 4 <= len(right):
        return {each for each in left if each not in right}
    result = left.copy()
    for each in right:
        result.discard(each)
    return result


@_models(set.__isub__)
@interpreted
def _difference_in_place(left: Set, right: Set) -> Set:
    if left is right:
        left.clear()
    for each in right:
        left.discard(each)
    _drop_dummies(left)
    return left


@_models(set.issubset, set.__le__, is_ordered=False)
@interpreted
def _within(left: Set, right: Set) -> bool:
    return len(left) <= len(right) and all(each in right for each in left)


@_models(set.isdisjoint, is_ordered=False)
@interpreted
def _apart(left: Set, right: Set) -> bool:
    if len(right) > len(left):
        return not any(each in right for each in left)
    return not any(each in left for each in right)


@_models(set.issuperset, set.__ge__, is_ordered=False)
@interpreted
def _around(left: Set, right: Set) -> bool:
    return right <= left


@_models(set.__lt__, is_ordered=False)
@interpreted
def _less(left: Set, right: Set) -> bool:
    return len(left) < len(right) and left <= right


@_models(set.__gt__, is_ordered=False)
@interpreted
def _greater(left: Set, right: Set) -> bool:
    return right < left


@_models(set.__eq__, is_ordered=False)
@interpreted
def _equal(left: Set, right: Set) -> bool:
    return len(left) == len(right) and left <= right


@_models(set.__ne__, is_ordered=False)
@interpreted
def _unequal(left: Set, right: Set) -> bool:
    return not left == right  # noqa: SIM201
