"""Dicts and sets on their way into compiled code as hash tables, and on their way out."""

from __future__ import annotations

import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np

from ...ir.core import Values
from ...ir.types import Array
from .. import capture
from ..arrays.values import TracedNumber, new_array, python_int
from ..capture import Recipe, World, kinds
from ..capture.containers import MOST_ITEMS, checked_factory, pruned
from ..context import current_trace
from ..errors import TraceError
from ..outputs import recipe_for
from ..places import Place
from ..restart import is_marked
from .effects import effects
from .hashing import NO_HASH, is_key
from .items import Form, Items, Record, arrays_of, buffer_types, common_form, form_of, is_numeric
from .partial_dicts import is_partial
from .probing import new_slots
from .set_orders import set_orders
from .state import fill, reachable, staging
from .tables import (
    DICTS,
    FROM_OUTSIDE,
    VIEWS,
    WITH_TABLES,
    WITHOUT_TABLES,
    Event,
    Forms,
    Table,
    TracedTable,
    TracedView,
    contents_for,
    table_in,
    unlike_entries,
)

# What converting a table costs each call, in the items of containers that guards would go through.
_FIXED_COST, _COST_OF_ENTRY = 500, 24
# Roughly the nanoseconds in which an entry goes to Python and comes back.
_ROUND_TRIP = 500
# A version serves tables up to this many times as large as the one for which it was worth making.
_MOST_GROWTH, _SMALL = 2, 64


def stand_in_for(world: World, given: object, place: Place) -> object:
    """A table if the trace has asked for one, or if there are too many keys to guard."""
    if type(given) in (*DICTS, set) and not is_marked(WITHOUT_TABLES):
        assert isinstance(given, dict | set)
        is_wanted = is_marked((FROM_OUTSIDE, place.path)) or len(given) > MOST_ITEMS
        if is_wanted and place.path not in world.history.opaque:
            try:
                return _capture(world, given, place)
            except TraceError:
                pass
    return capture.stand_in_for(world, given, place)


def _capture(world: World, given: Any, place: Place) -> object:
    forms = _forms_of(given) if given else None
    if type(given) is Counter and vars(given):
        raise unlike_entries()
    world.expect_type(place, given)
    held = set_orders().new_set() if type(given) is set else type(given)()
    if isinstance(held, defaultdict):
        factory = world.capture(given.default_factory, place.attribute("default_factory"))
        held.default_factory = checked_factory(factory)
    if (calls := effects().calls) and not calls.is_strict:
        most = _MOST_GROWTH * max(len(given), _SMALL)
        world.expect(place.then(len).then(operator.le, most), True)
        world.item_counts[place.path] = _FIXED_COST + _COST_OF_ENTRY * len(given)
    first = _table(world, given, place, forms) if forms else None
    if first:
        fill(held, contents_for(first))
    else:
        world.expect_equal(place.then(len), 0)
    current_trace().marks.add(WITH_TABLES)

    def changes() -> list[Recipe]:
        if (table := table_in(held)) is not None:
            return [] if table is first else [_filled(held, table)]
        plain = tuple(held.items() if isinstance(held, dict) else set_orders().in_order(held, held))
        return (
            [Recipe(dict.update if isinstance(held, dict) else set.update, (held, plain))]
            if plain
            else []
        )

    world.watch(world.remember(held, given, place), changes)
    return held


def _forms_of(given: dict[object, object] | set[object]) -> Forms:
    keys = _examples(given)
    values = _examples(given.values()) if isinstance(given, dict) else []
    if not (
        all(map(kinds.is_value, keys + values))
        and all(map(is_key, keys))
        and all(map(is_numeric, values))
    ):
        raise unlike_entries()
    forms = Forms(
        common_form(list(map(form_of, keys))),
        common_form(list(map(form_of, values))) if values else None,
    )
    if _columns(given, forms) is None:
        raise unlike_entries()
    return forms


def _examples(things: Iterable[object]) -> list[object]:
    """One of each kind."""

    def kind(thing: Any) -> Hashable:
        is_tuple = type(thing) is tuple or kinds.is_named_tuple(thing)
        return type(thing), *(kind(each) for each in (thing if is_tuple else ()))

    return list({kind(each): each for each in things}.values())


def _has_form(things: Collection[Any], form: Form) -> bool:
    found = set(map(type, things))
    if not isinstance(form, Record):
        return found.issubset(form.kinds)
    if not (found <= {form.python_type} and set(map(len, things)) <= {len(form.fields)}):
        return False
    fields = ([*map(operator.itemgetter(k), things)] for k in range(len(form.fields)))
    return all(map(_has_form, fields, form.fields))


def _columns(given: Any, forms: Forms) -> tuple[Array, ...] | None:
    """The buffers of the entries. None for other types, a NaN key, or an int that is too large."""
    if not _has_form(given, forms.key) or (
        forms.value and not _has_form(given.values(), forms.value)
    ):
        return None
    try:
        keys = arrays_of(given, forms.key)
        values = arrays_of(given.values(), forms.value) if forms.value else []
    except OverflowError:
        return None
    if any(each.dtype.kind == "f" and np.isnan(each).any() for each in keys):
        return None
    return np.fromiter(map(hash, given), np.int64, len(given)), *keys, *values


def _table(world: World, given: Collection[object], place: Place, forms: Forms) -> Table:
    trace, arrays, at = current_trace(), _columns(given, forms), place.then(_columns, forms)
    assert arrays
    world.expect(at.then(type), tuple)
    for number in range(len(arrays)):  # The next call is sure to have another size.
        world.history.has_changed(at.item(number), (1, 0), None)
    inputs = [world.inputs.array(each, at.item(number)) for number, each in enumerate(arrays)]
    # The table is there from the start, even if a loop's body is the first to name it.
    with trace.build.inside(world.inputs.prologue.block), staging().setting("is_probing", False):
        (count,), split = inputs[0].sizes, len(buffer_types(forms.entry))
        buffers: Values = tuple(trace.reshaped_as(each.read(), (count,)) for each in inputs)
        slots = new_slots(buffers[0], count)
    values = forms.value and Items(forms.value, buffers[split:], count)
    return Table(
        Items(forms.entry, buffers[:split], count), values, slots, count, count, given=count
    )


def exit_costs() -> tuple[tuple[int | TracedNumber, int], ...]:
    """For each table, its entries and the time that each gains at an exit, which is a loss."""
    things = reachable().values() if is_marked(WITH_TABLES) else ()
    return tuple((python_int(x.keys.length), -_ROUND_TRIP) for x in things if type(x) is Table)


def _filled(target: object, table: Table) -> Recipe:
    """What gives the table's entries to a real dict or set, which is as the table began."""
    keys = table.keys.field(1)
    if table.values is None:
        log = map(table.log.field, range(3)) if table.log else [()] * 3
        return Recipe(_replay, (target, keys, python_int(table.given or 0), *log))
    hashes = new_array(table.keys.field(0).used[0]) if table.has_removals else None
    return Recipe(_refill, (target, keys, table.values, hashes))


def _refill(
    target: dict[object, object], keys: list[object], values: list[object], hashes: Array | None
) -> object:
    pairs: Iterable[tuple[object, object]] = zip(keys, values, strict=True)
    if hashes is not None:
        target.clear()
        pairs = itertools.compress(pairs, (hashes != NO_HASH).tolist())
    dict.update(target, pairs)
    return target


def _replay(target: set[object], members: list[object], done: int, *log: Iterable[int]) -> object:
    discards, ends_merge = Event.DISCARDS.value, Event.ENDS_MERGE.value
    for event, argument, count in zip(*log, strict=True):
        if event == ends_merge:  # Room is made for a dict's keys as for a set's members.
            common = itertools.islice(target, argument - (count - done))
            target.update(dict.fromkeys([*common, *members[done:count]]))
        elif count > done:
            target.update(members[done:count])
        done = count
        if event == discards:
            target.discard(members[argument])
        elif event == Event.POPS:
            target.pop()
        elif event == Event.DROPS_DUMMIES:
            target.difference_update(())
    target.update(members[done:])
    return target


@recipe_for.register(dict)
@recipe_for.register(set)
def _keyed_recipe(made: Any) -> Recipe | None:
    if table := table_in(made):
        factory = (made.default_factory,) if type(made) is defaultdict else ()
        return _filled(Recipe(type(made), factory), table)
    if type(made) is set:
        return Recipe(set, (tuple(set_orders().in_order(made, made)),))
    plain = recipe_for.dispatch(object)(made)
    return Recipe(pruned, (plain,)) if is_partial(made) else plain


@recipe_for.register(TracedTable)
def _held_table(made: TracedTable) -> Recipe:
    return Recipe(lambda same: same, (made.held,))


@recipe_for.register(TracedView)
def _view_recipe(made: TracedView) -> Recipe:
    return Recipe(operator.methodcaller(VIEWS[made.python_type]), (made.owner.held,))
