"""Joining lists whose lengths differ, by putting their items in buffers."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from typing import TypeAlias

from ..errors import TraceError, user_location
from ..pooling import want_pool
from .items import (
    Form,
    Items,
    buffer_types,
    columns_of,
    common_form,
    form_of,
    is_numeric,
    items_of,
    note_arrays,
    note_place,
    unlike_items,
)
from .joins import Join, Maker, OnEdges
from .scalars import type_of
from .state import staging

# What a list holds: its items, or one `Items` for them all.
_List: TypeAlias = tuple[object, ...]


def need_buffers(lists: Collection[_List]) -> bool:
    return any(map(items_of, lists)) or len(set(map(len, lists))) > 1


def suit_buffers(join: Join, lists: Collection[_List]) -> bool:
    """A loop may lengthen a list without end. Elsewhere no item need be copied or promoted."""
    try:
        form = _form(join, lists)
    except TraceError:
        return False
    items = (item for held in lists if not items_of(held) for item in held)
    return staging().is_in_loop or all(is_numeric(each) and form_of(each) == form for each in items)


def _form(join: Join, lists: Iterable[_List]) -> Form:
    # A line's lists are told apart by their order.
    forms, line = list[Form](), (user_location(), join.list_count)
    for held in lists:
        forms += [items.form] if (items := items_of(held)) else (form_of(x, line) for x in held)
    columns = columns_of(form := common_form(forms))
    if not columns or not join.snapshot.can_see(*(n for each in columns for n in each.shape)):
        raise unlike_items()
    return form


def _want_rows(lists: Iterable[_List]) -> None:
    """Lists of different lengths can be the items of a list, if they are in a pool."""
    if any(type_of(item) is list for held in lists for item in held):
        want_pool(list)


def buffered(join: Join, held: OnEdges[_List]) -> Maker[tuple[Items]]:
    known = {edge: items for edge, each in held.items() if (items := items_of(each))}
    try:
        form = _form(join, held.values())
    except TraceError:
        _want_rows(held.values())
        raise
    join.outline.append(form)
    join.list_count += 1
    for edge in held.keys() - known:
        for position, item in enumerate(held[edge]):
            note_arrays(item, form, join.edges[edge].links)
            note_place(item, form, position, is_real=join.site is None or edge == 0)

    @functools.cache
    def items_on(edge: int) -> Items:
        return known[edge].in_form(form) if edge in known else Items.of(held[edge], form)

    lengths = {k: known[k].length if k in known else len(each) for k, each in held.items()}
    capacities = lengths | {k: each.buffers[0].shape[0] for k, each in known.items()}
    buffers = [
        join.tensor(
            {edge: (capacity, *shape) for edge, capacity in capacities.items()},
            element,
            functools.partial(lambda k, edge: items_on(edge).buffers[k], k),
        )
        for k, (shape, element) in enumerate(buffer_types(form))
    ]
    length = join.size(lengths)
    loops = frozenset([join.site]).union(*(each.loops for each in known.values())) - {None}
    return lambda: (Items(form, tuple(make() for make in buffers), length(), loops),)
