"""The stand-ins of one trace, and the guards that say which calls they stand for."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType
from typing import Any, NamedTuple

from ...ir import signature as sig
from ..context import escaped
from ..inputs import Inputs
from ..places import Path, Place

_current: ContextVar[World] = ContextVar("world")


class Recipe(NamedTuple):
    """A call to be made once the compiled function has run, on what `parts` then stand for."""

    function: Callable[..., Any]
    parts: tuple[Any, ...]


class Captured(NamedTuple):
    """What the traced function sees, in place of the object that `place` gave in this call."""

    stand_in: Any
    original: Any
    place: Place


class World:
    """`capture` gives the stand-in for an object at a place. `call` runs the user's code."""

    def __init__(
        self,
        inputs: Inputs,
        stand_in_for: Callable[[World, Any, Place], Any],
        call: Callable[..., Any],
    ) -> None:
        self.inputs, self.history, self.call = inputs, inputs.history, call
        self._stand_in_for = stand_in_for
        self._by_path: dict[Path, Any] = {}
        self._by_original: dict[int, Captured] = {}
        self._by_stand_in: dict[int, Captured] = {}
        self.watched: list[tuple[Captured, Callable[[], list[Recipe]]]] = []
        # The user's classes, functions with twins, and functions within a library's wrappers.
        self.classes: list[type] = []
        self.functions: list[FunctionType] = []
        self.wrapped: list[FunctionType] = []
        # The long lists from which single numbers have been taken.
        self.indexed_lists: list[Place] = []

    @contextmanager
    def active(self) -> Iterator[World]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)
            # The caller's objects must not wait in these cycles for the garbage collector.
            for held in (self._by_path, self._by_original, self._by_stand_in, self.watched):
                held.clear()
            self.inputs.arrays.clear()

    def capture(self, given: Any, place: Place) -> Any:
        if place.path not in self._by_path:
            found = self.recall(given, place)
            self._by_path[place.path] = (
                found.stand_in if found else self._stand_in_for(self, given, place)
            )
        return self._by_path[place.path]

    def has_read(self, place: Place) -> bool:
        return place.path in self._by_path

    def recall(self, given: object, place: Place) -> Captured | None:
        """What stands for an object that was met before, as it must be in every call."""
        found = self._by_original.get(id(given))
        if found and found.place.path != place.path:
            self.expect_identity(found.place, place, True)
        return found

    def remember(self, stand_in: Any, given: object, place: Place, shared: bool = True) -> Any:
        """Note where the original is. If `shared`, other places that hold it get this stand-in."""
        captured = Captured(stand_in, given, place)
        self._by_stand_in.setdefault(id(stand_in), captured)
        if shared:
            self._by_original[id(given)] = captured
        return stand_in

    @property
    def captured(self) -> Iterable[Captured]:
        return self._by_stand_in.values()

    def behind(self, stand_in: object) -> Captured | None:
        return self._by_stand_in.get(id(stand_in))

    def watch(self, stand_in: object, changes: Callable[[], list[Recipe]]) -> None:
        """`changes` says how to do to the original what the function has done to the stand-in."""
        self.watched.append((self._by_stand_in[id(stand_in)], changes))

    def write_backs(self) -> list[Recipe]:
        """A changed object must not be, in a later call, one that has another stand-in."""
        recipes = []
        for captured, changes in self.watched:
            if changed := changes():
                recipes += changed
                alike = [
                    other.place.term
                    for other, _ in self.watched
                    if other is not captured
                    and type(other.original) is type(captured.original)
                    and not (other.place.is_fixed and captured.place.is_fixed)
                ]
                if alike:
                    term = sig.Computed(_is_among, (captured.place.term, *alike))
                    self.inputs.guard(sig.Same(term, False))
        return recipes

    def expect(self, place: Place, expected: object) -> None:
        if not place.is_fixed:
            self.inputs.guard(sig.Same(place.term, expected))

    def expect_equal(self, place: Place, expected: object) -> None:
        if not place.is_fixed:
            self.inputs.guard(sig.Equal(place.term, expected))

    def expect_type(self, place: Place, given: object) -> None:
        if not place.is_fixed:
            self.expect(place.then(type), type(given))

    def expect_identity(self, one: Place, other: Place, is_same: bool) -> None:
        self.inputs.guard(sig.Same(sig.Computed(operator.is_, (one.term, other.term)), is_same))


def _is_among(thing: object, *others: object) -> bool:
    return any(map(operator.is_, itertools.repeat(thing), others))


def current_world() -> World:
    world = _current.get(None)
    if world is None:
        raise escaped()
    return world
