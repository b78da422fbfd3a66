"""A joined array goes back as the caller's own or as another result, on the paths where it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import cast

from ..arrays.values import Storage, TracedArray, TracedNumber
from ..arrays.views import View
from ..capture import is_captured
from ..capture.kinds import is_named_tuple
from ..capture.world import current_world
from ..errors import refusal
from ..restart import is_marked, restart
from .compound import Compound
from .either import Either
from .items import Items
from .links import THROUGH_ARGUMENTS, WHOLE_STORAGES, is_ruled_out, seen_through
from .state import Link, contents, fill, is_unchanged, items_in, reachable, staging


def as_returned(result: object, is_final: bool = True) -> object:
    """Also for what the function has stored in the objects that outlive it.

    What is not final is the state at an exit. Python then runs code that has been traced as well,
    and so is known not to tell a buffered list's copies from the arrays themselves.
    """
    if not staging().links and not (is_final and staging().listed):
        return result
    with staging().holding(outermost := [result]):
        alive = reachable()
    if is_final:
        _check_copies(alive.values())

    def replaced(thing: object) -> object:
        if id(thing) not in done:
            done[id(thing)] = thing if is_captured(thing) else rebuilt(thing)
        return done[id(thing)]

    def rebuilt(thing: object) -> object:
        if type(thing) is Either and thing.promoted is None:
            return Either(thing.tag, {tag: replaced(each) for tag, each in thing.options.items()})
        if isinstance(thing, Compound):
            return _compound_of(thing, list(map(replaced, thing.parts())))
        if type(thing) is tuple or is_named_tuple(thing):
            items = tuple(map(replaced, old := cast("tuple[object, ...]", thing)))
            return thing if is_unchanged(tuple(old), items) else tuple.__new__(type(old), items)
        return _on_each_path(thing, alive) if type(thing) is TracedArray else thing

    done: dict[int, object] = {}
    for thing in alive.values():
        if isinstance(held := contents(thing), dict | tuple):
            items = tuple(map(replaced, items_in(held)))
            new = dict(zip(held, items, strict=True)) if isinstance(held, dict) else items
            if not is_unchanged(held, new):
                fill(thing, new)
    return outermost[0]


def _on_each_path(array: TracedArray, alive: dict[int, object]) -> TracedArray | Either:
    result: TracedArray | Either = array
    links = staging().links
    # The last link that is active wins, and that must be to the array which came first.
    lateness = {link.merged: position for position, link in enumerate(links, 1)}
    for link in sorted(links, key=lambda link: -lateness.get(link.source, 0)):
        if link.merged is not array.storage or not (link.source.origin or id(link.source) in alive):
            continue
        if view := seen_through(link, array):
            result = Either(
                TracedNumber(bool, link.is_active), {0: result, 1: _own(link, view, alive)}
            )
        elif not is_marked(way := THROUGH_ARGUMENTS if link.source.origin else WHOLE_STORAGES):
            restart(way)
        elif not is_ruled_out(link, array):
            raise refusal(
                "which view of another array this is depends on the path taken",
                "Take a `.copy()` where it is bound in the loop or branch.",
            )
    return result


def _compound_of(model: Compound, parts: list[object]) -> object:
    """The arrays of a compound take their paths together. On one, they may be the caller's."""
    arrays = [k for k, part in enumerate(model.parts()) if type(part) is TracedArray]
    choices = {k: part for k in arrays if type(part := parts[k]) is Either}
    if choices:
        if len(choices) < len(arrays):
            raise refusal("which records these are depends on the path taken", "Take a `.copy()`.")
        first = choices[arrays[0]]
        on_paths = {
            tag: [choices[k].options[tag] if k in choices else x for k, x in enumerate(parts)]
            for tag in first.options
        }
        return Either(first.tag, {tag: _compound_of(model, x) for tag, x in on_paths.items()})
    if is_unchanged(model.parts(), tuple(parts)):
        return model
    for given in (each.stand_in for each in current_world().captured):
        is_alike = type(given) is type(model) and given.form == model.form
        if is_alike and all(map(_is_same_view, given.parts(), parts)):
            return given
    return model.with_parts(parts)


def _is_same_view(one: object, other: object) -> bool:
    if type(one) is not TracedArray or type(other) is not TracedArray:
        return one is other
    return one.storage is other.storage and one.view_of_storage == other.view_of_storage


def _check_copies(alive: Collection[object]) -> None:
    """Buffers hold copies, which may outlive the call only if nothing could tell."""
    state = staging()
    storages = [each for each in alive if type(each) is Storage and each in state.listed]
    lists = [each for each in alive if type(each) is Items and each.lines]
    holders = Counter(line for each in storages for line in state.listed[each])
    holders.update(line for each in lists for line in each.lines)
    shared = {line for line, count in holders.items() if count > 1}
    for items in lists:
        if items.lines & (shared | state.inexact_lines) or not items.is_in_c_order:
            items.needs_python("returning arrays that a copy could not stand for")
    if any(not x.origin and state.listed[x] & state.taken_lines & shared for x in storages):
        raise refusal(
            "a result is taken from a list that grows at run time, and shares memory with another",
            "Append a copy.",
        )


def _own(link: Link, view: View, alive: dict[int, object]) -> TracedArray:
    given = [each.stand_in for each in current_world().captured]
    given += [] if link.source.origin else alive.values()
    arrays = (each for each in given if type(each) is TracedArray and each.storage is link.source)
    same = next((each for each in arrays if each.view_of_storage == view), None)
    return TracedArray(link.source, view) if same is None else same
