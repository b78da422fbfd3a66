"""Long lists of numbers, which are passed as arrays so that their length costs no compile time."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ...ir.core import Value
from ...ir.sizes import Size
from ...ir.types import Array, Element
from ..arrays.values import Traced, TracedArray, TracedNumber
from ..context import current_trace
from ..places import Place
from ..pooling import want_pool
from ..restart import is_marked, restart
from .world import Recipe, World, current_world

LONGEST_SHORT_LIST, _MOST_PLAIN_ROWS = 24, 4
_NUMBERS = {bool, int, float, complex, np.int32, np.int64, np.float32, np.float64, np.complex128}

# The types at each depth: one kind of sequence at each but the last, which has the numbers'.
Levels: TypeAlias = tuple[frozenset[type], ...]


class NumberList(Traced):
    """A list or tuple of numbers, or of rows of them.

    It can be measured, indexed, and taken as an array. Anything else restarts the trace with a
    real list in its stead.
    """

    def __init__(self, array: TracedArray, levels: Levels, place: Place, is_table: bool) -> None:
        super().__init__()
        (self.python_type,) = levels[0]
        self._array = array
        self._levels, self._place = levels, place
        # Whether the list at the place is one of lists.
        self._is_table = is_table

    def _part(self, array: TracedArray, levels: Levels) -> NumberList:
        return NumberList(array, levels, self._place, self._is_table)

    @property
    def element(self) -> Element:
        return self._array.element

    @property
    def length(self) -> Size:
        return self._array.sizes[0]

    def as_array(self) -> TracedArray:
        current_world().item_counts.pop(self._place.path, None)  # NumPy would convert it too.
        return self._array

    def read(self) -> Value:
        return self.as_array().read()

    def recipe(self) -> Recipe:
        """How a call makes this slice of a list."""
        if self.python_type is not list or not self._levels[1] < {int, float}:
            self.expand()
        return Recipe(np.ndarray.tolist, (self._array,))

    def __len__(self) -> int:
        length = current_trace().facts.concrete(self.length)
        return self.expand() if length is None else length

    def __bool__(self) -> bool:
        is_filled = current_trace().facts.at_least(self.length, 1)
        return self.expand() if is_filled is None else is_filled

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._part(operator.getitem(self._array, key), self._levels)
        is_index = isinstance(key, int | np.integer | TracedNumber) or (
            isinstance(key, TracedArray) and not key.sizes and key.element.kind in "iu"
        )
        if not is_index or len(self._levels[1]) > 1:
            self.expand()
        current_world().indexed_lists.append(self._place)
        item = operator.getitem(self._array, key if isinstance(key, TracedArray) else key + 0)
        (kind,) = self._levels[1]
        if kind in (list, tuple):
            return self._part(item, self._levels[1:])
        return item if issubclass(kind, np.generic) else TracedNumber(kind, item.read())

    def __getattr__(self, name: str) -> Any:
        if name in ("append", "extend") and self.python_type is list and len(self._levels) == 2:
            if self._is_table:
                self.expand()
            restart(("grows", self._place.path))
        if hasattr(self.python_type, name):
            self.expand()
        raise AttributeError(f"{self.python_type.__name__!r} object has no attribute {name!r}")

    def expand(self, *_: object) -> NoReturn:
        if self._is_table:
            want_pool(self._place.path)
        expand(self._place)

    def _operate(self, other: object) -> Any:
        """Leave arithmetic with an array to the array."""
        is_array = isinstance(other, TracedArray) and other.python_type is np.ndarray
        return NotImplemented if is_array or isinstance(other, np.ndarray) else self.expand()


for _names, _method in (
    ("add radd iadd mul rmul imul eq ne lt le gt ge", NumberList._operate),
    ("setitem delitem contains hash repr array", NumberList.expand),
):
    for _name in _names.split():
        setattr(NumberList, f"__{_name}__", _method)


def expand(place: Place) -> NoReturn:
    """Trace again, with a real list at this place."""
    restart(("has items", place.path))


def capture_numbers(world: World, given: Sequence[Any], place: Place) -> NumberList | None:
    """A stand-in for a sequence of numbers that is long, or whose length has changed."""
    levels, history = _levels(given), world.history
    if levels is None or is_marked(("has items", place.path)):
        return None
    array = _converted(given, levels)
    length_varies = type(given) is list and (
        history.has_changed(place, "length", len(given))
        or (history.dynamic and levels[-1] != {int})
    )
    if array is None or not (array.size > LONGEST_SHORT_LIST or length_varies):
        return None
    world.item_counts[place.path] = array.size
    traced = world.inputs.array(array, place.then(_converted, levels))
    is_table = levels[0] | levels[1] == {list} and len(given) > _MOST_PLAIN_ROWS
    return world.remember(NumberList(traced, levels, place, is_table), given, place)


def _levels(given: Sequence[Any]) -> Levels | None:
    levels = [frozenset([type(given)])]
    items = given
    while len(levels) <= 32:  # A list may hold itself.
        kinds = frozenset(map(type, items))
        levels.append(kinds)
        if not kinds or not kinds < {list, tuple}:
            return tuple(levels) if kinds and kinds <= _NUMBERS else None
        items = list(itertools.chain.from_iterable(items))
    return None


def _converted(given: Sequence[Any], levels: Levels) -> Array | None:
    """None if the types differ, the rows are ragged, or an int is too large."""
    if type(given) in levels[0] and not given and levels[1] == {float}:
        return np.empty(0)
    if _levels(given) != levels:
        return None
    try:
        array = np.array(given, np.int64 if levels[-1] == {int} else None)
    except (ValueError, OverflowError):
        return None
    return array if array.dtype.kind in "bifc" else None
