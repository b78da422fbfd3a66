"""The stand-ins of one trace, and the guards that say which calls they stand for."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from ...ir import signature as sig
from ...ir.core import Value
from ..context import current_trace
from ..inputs import Inputs
from ..places import Path, Place
from .foreign import Marks

T = TypeVar("T")

# Up to this many pairs of objects are quicker to compare one by one than through a set.
_MOST_PAIRS = 8


class Recipe(NamedTuple):
    """A call to be made once the compiled function has run, on what `parts` then stand for."""

    function: Callable[..., object]
    parts: tuple[Any, ...]


class Captured(NamedTuple):
    """What the traced function sees, in place of the object that `place` gave in this call."""

    stand_in: Any
    original: Any
    place: Place


class World:
    """`capture` gives the stand-in for an object at a place. `call` interprets the user's code."""

    def __init__(
        self,
        inputs: Inputs,
        stand_in_for: Callable[[World, object, Place], object],
        call: Callable[..., object],
    ) -> None:
        self.inputs, self.history, self.call = inputs, inputs.history, call
        self.marks = Marks()
        self._stand_in_for = stand_in_for
        self._by_path: dict[Path, object] = {}
        self._by_original: dict[int, Captured] = {}
        self._by_stand_in: dict[int, Captured] = {}
        # What each place has given, numbers and constants included.
        self.readings: dict[Path, Captured] = {}
        self._watched: list[tuple[Captured, Callable[[], list[Recipe]]]] = []
        self._guarded: set[Path] = set()
        self._under_way: list[Path] = []
        # The types of which it matters whether two captured objects are one.
        self._told_apart: set[type] = set()
        # The places of the objects that each guard is about: a container's, then its item's.
        self.subjects: dict[sig.Term, tuple[Path, ...]] = {}
        # The addresses of the random generators that compiled code draws from, by their places.
        self.generators: dict[Path, Value] = {}
        # The long lists from which single numbers have been taken.
        self.indexed_lists: list[Place] = []
        # The items that each call must go through, by the places of their containers.
        self.item_counts: dict[Path, int] = {}

    def close(self) -> None:
        """The caller's objects must not wait in these cycles for the garbage collector."""
        for held in (self._by_path, self._by_original, self._by_stand_in, self._watched):
            held.clear()
        self.readings.clear()
        self.inputs.arrays.clear()

    def capture(self, given: object, place: Place) -> Any:
        if place.path not in self._by_path:
            self._under_way.append(place.path)
            try:
                found = self.recall(given, place)
                made = found.stand_in if found else self._stand_in_for(self, given, place)
            finally:
                self._under_way.pop()
            self._by_path[place.path] = self.note_reading(made, given, place)
        return self._by_path[place.path]

    def note_reading(self, stand_in: T, given: object, place: Place) -> T:
        self.readings[place.path] = Captured(stand_in, given, place)
        return stand_in

    @property
    def depth(self) -> int:
        """How many containers are around the object that is being captured."""
        return len(self._under_way) - 1

    def recall(self, given: object, place: Place) -> Captured | None:
        """What stands for an object that was met before, as it must be in every call."""
        found = self._by_original.get(id(given))
        if found and found.place.path != place.path:
            self.expect_identity(found.place, place, True)
        return found

    def remember(self, stand_in: T, given: object, place: Place, shared: bool = True) -> T:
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
        self._watched.append((self._by_stand_in[id(stand_in)], changes))

    def tell_apart(self, stand_in: object) -> None:
        """Guard that no other stand-in is ever for the same object as this one."""
        if captured := self.behind(stand_in):
            self._told_apart.add(type(captured.original))

    @property
    def watch_count(self) -> int:
        return len(self._watched)

    def write_backs(self, count: int | None = None) -> list[Recipe]:
        """What each call must do to the originals, or to the first `count` that were watched.

        A changed one must have no second stand-in.
        """
        recipes = []
        for captured, changes in self._watched[:count]:
            if changed := changes():
                recipes += changed
                self.tell_apart(captured.stand_in)
        return recipes

    def guard_distinctness(self) -> None:
        places = defaultdict[type, list[Place]](list)
        for each in self._by_original.values():
            places[type(each.original)].append(each.place)
        for alike in (each for kind, each in places.items() if kind in self._told_apart):
            moving = [place for place in alike if not place.is_fixed]
            if len(moving) * (len(alike) - 1) > _MOST_PAIRS:
                term = sig.Computed(_count_distinct, tuple(place.term for place in alike))
                self.inputs.guard(sig.Equal(term, len(alike)))
                continue
            for one in moving:
                alike.remove(one)
                for other in alike:
                    self.expect_identity(one, other, False)

    def expect(self, place: Place, expected: object) -> None:
        self._guard(place, sig.Same(place.term, expected))

    def expect_equal(self, place: Place, expected: object) -> None:
        self._guard(place, sig.Equal(place.term, expected))

    def expect_type(self, place: Place, given: object) -> None:
        if not place.is_fixed:
            self.expect(place.then(type), type(given))

    def expect_identity(self, one: Place, other: Place, is_same: bool) -> None:
        self.inputs.guard(sig.Same(sig.Computed(operator.is_, (one.term, other.term)), is_same))

    def _guard(self, place: Place, guard: sig.Same | sig.Equal) -> None:
        if not place.is_fixed and place.path not in self._guarded:
            self._guarded.add(place.path)
            self.inputs.guard(guard)
            self.subjects[place.term] = tuple(self._under_way)


def _count_distinct(*things: object) -> int:
    return len(set(map(id, things)))


def current_world() -> World:
    return current_trace().part(World)
