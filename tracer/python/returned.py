"""A joined array goes back as the caller's own or as another result, on the paths where it is."""

from __future__ import annotations

from typing import cast

from ..arrays.values import TracedArray, TracedNumber
from ..arrays.views import View
from ..capture import is_captured
from ..capture.kinds import is_named_tuple
from ..capture.world import current_world
from .either import Either
from .links import go_through_arguments, seen_through
from .state import Link, contents, fill, is_unchanged, items_in, reachable, staging


def as_returned(result: object) -> object:
    """Also for what the function has stored in the objects that outlive it."""
    if not staging().links:
        return result
    with staging().holding(outermost := [result]):
        alive = reachable()

    def replaced(thing: object) -> object:
        if id(thing) not in done:
            done[id(thing)] = thing if is_captured(thing) else rebuilt(thing)
        return done[id(thing)]

    def rebuilt(thing: object) -> object:
        if type(thing) is Either:
            return Either(thing.tag, {tag: replaced(each) for tag, each in thing.options.items()})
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
        view = seen_through(link, array) if link.merged is array.storage else None
        if not view and link.merged is array.storage and link.source.origin:
            go_through_arguments()
        if view and (link.source.origin or id(link.source) in alive):
            result = Either(TracedNumber(bool, link.is_active), {0: result, 1: _own(link, view)})
    return result


def _own(link: Link, view: View) -> TracedArray:
    given = (each.stand_in for each in current_world().captured)
    arrays = (each for each in given if type(each) is TracedArray and each.storage is link.source)
    same = next((each for each in arrays if each.view_of_storage == view), None)
    return TracedArray(link.source, view) if same is None else same
