"""Tuples, lists, dicts and sets. Each stand-in is a real one, which holds stand-ins."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sized
from typing import Any, NoReturn

from ..errors import refusal, unmodelled
from ..places import Place
from ..restart import guess, is_marked, restart
from .kinds import DICTS, Missing, is_named_tuple, is_stand_in, is_value
from .number_lists import capture_numbers
from .world import Recipe, World, current_world

# A larger or more deeply nested container is opaque, since each item costs a guard in every call.
MOST_ITEMS, _DEEPEST = 1024, 16
_FACTORIES = (None, bool, int, float, complex, str, tuple, list, dict, set)


def _check_size(world: World, given: Sized, place: Place) -> None:
    if len(given) > MOST_ITEMS or world.depth > _DEEPEST:
        raise unmodelled(
            f"a {type(given).__name__} has over {MOST_ITEMS:,} items, or is nested very deeply",
            "Keep the items in an array.",
        )
    world.item_counts[place.path] = len(given)


def _no_attributes(given: object) -> int:
    if vars(given):
        raise unmodelled(f"a {type(given).__name__} has attributes as well as items")
    return 0


def capture_tuple(world: World, given: tuple[Any, ...], place: Place) -> Any:
    world.expect_type(place, given)
    if not is_named_tuple(given):
        if (numbers := capture_numbers(world, given, place)) is not None:
            return numbers
        _check_size(world, given, place)
        world.expect_equal(place.then(len), len(given))
    elif type(given).__dictoffset__:
        world.expect_equal(place.then(vars).then(len), _no_attributes(given))
    items = tuple.__new__(type(given), _items(world, given, place))
    return world.remember(items, given, place, shared=False)


def capture_list(world: World, given: list[Any], place: Place) -> Any:
    world.expect_type(place, given)
    growth = ("grows", place.path)
    if is_marked(growth):
        added: list[Any] = world.remember([], given, place, shared=False)
        log = world.remember(GrowingList(added), given, place)
        world.watch(log, lambda: [Recipe(list.extend, (log, list(added)))])
        return log
    length_varies = world.history.has_changed(place, "length", len(given))
    if (numbers := capture_numbers(world, given, place)) is not None:
        return numbers
    _check_size(world, given, place)
    world.expect_equal(place.then(len), len(given))
    copy: list[Any] = world.remember([], given, place)
    copy += _items(world, given, place)
    before = list(copy)

    def changes() -> list[Recipe]:
        if len(copy) == len(before):
            changed = [k for k, item in enumerate(copy) if item is not before[k]]
            # A single item may stand for all that a compiled loop has appended.
            if len(copy) > 1 or not changed:
                return [Recipe(operator.setitem, (copy, k, copy[k])) for k in changed]
        elif length_varies:
            restart(growth)
        elif len(copy) > len(before) and all(map(operator.is_, before, copy)):
            guess(growth)
        return [Recipe(operator.setitem, (copy, slice(None), list(copy)))]

    world.watch(copy, changes)
    return copy


def _items(world: World, given: Iterable[Any], place: Place) -> list[Any]:
    return [world.capture(item, place.item(k)) for k, item in enumerate(given)]


class GrowingList:
    """A list that has another length in each call, and to which the function only adds."""

    python_type = list

    def __init__(self, added: list[Any]) -> None:
        self._added = added

    def append(self, item: object) -> None:
        self._forward("append", item)

    def extend(self, items: Iterable[object]) -> None:
        self._forward("extend", items)

    def _forward(self, name: str, argument: object) -> None:
        call = current_world().call
        call(call(getattr, self._added, name), argument)

    def __iadd__(self, items: Iterable[object]) -> GrowingList:  # type: ignore[misc]
        self.extend(items)
        return self

    def _refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "a list whose length changes with every call can only be appended to",
            "Keep the items in an array, and their count in an int.",
        )

    __getattr__ = __getitem__ = __setitem__ = __delitem__ = __iter__ = __len__ = _refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __eq__ = __repr__ = __contains__ = _refuse


def capture_dict(world: World, given: dict[Any, Any], place: Place) -> Any:
    world.expect_type(place, given)
    _expect_keys(world, given, place)
    kind = type(given)
    copy: dict[Any, Any] = kind.__new__(kind)
    if kind not in DICTS and kind.__dictoffset__:
        if vars(given) is given:
            world.expect_identity(place.then(vars), place, True)
            object.__setattr__(copy, "__dict__", copy)
        else:
            world.expect_equal(place.then(vars).then(len), _no_attributes(given))
    if isinstance(given, defaultdict) and isinstance(copy, defaultdict):
        factory = world.capture(given.default_factory, place.attribute("default_factory"))
        copy.default_factory = checked_factory(factory)
    world.remember(copy, given, place)
    for key, item in list(given.items()):
        copy[key] = world.capture(item, place.item(key))
    before = dict(copy)

    def changes() -> list[Recipe]:
        keeps_order = list(copy)[: len(before)] == list(before)
        kept = before if keeps_order else {}
        changed = (key for key, item in copy.items() if key not in kept or kept[key] is not item)
        stores = [Recipe(operator.setitem, (copy, key, copy[key])) for key in changed]
        stores += [Recipe(pruned, (copy,))] if Missing.NAME in copy else []
        return stores if keeps_order else [Recipe(kind.clear, (copy,)), *stores]

    world.watch(copy, changes)
    return copy


def pruned(entries: dict[Hashable, object]) -> dict[Hashable, object]:
    """Take the entries that are absent on the path taken out of a real dict."""
    for key in [key for key, value in entries.items() if value is Missing.NAME]:
        del entries[key]
    return entries


def checked_factory(factory: Any) -> Any:
    """Python itself calls a `defaultdict`'s factory, which must therefore be modelled."""
    if not is_stand_in(type(factory)) and factory not in _FACTORIES:
        raise unmodelled("a defaultdict's factory cannot be compiled", "Give it a lambda.")
    return factory


def capture_set(world: World, given: set[Any], place: Place) -> Any:
    world.expect_type(place, given)
    _expect_keys(world, given, place)
    copy: set[Any] = world.remember(given.copy(), given, place)
    world.watch(
        copy,
        lambda: [
            Recipe(update, (copy, tuple(items)))
            for update, items in ((set.difference_update, given - copy), (set.update, copy - given))
            if items
        ],
    )
    return copy


def _expect_keys(world: World, given: Collection[object], place: Place) -> None:
    _check_size(world, given, place)
    keys = tuple(given)
    if not is_value(keys):
        raise refusal(
            "a dict or set from outside the function is keyed by objects",
            "Use strings, numbers or tuples of them as keys.",
        )
    world.expect_equal(place.then(tuple), keys)
    if any(type(key) is not str for key in keys):  # 1, 1.0 and True are equal.
        world.expect_equal(place.then(tuple).then(repr), repr(keys))
