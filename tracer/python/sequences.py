"""What a counted loop can go through: anything with a length and an item for a symbolic index."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...ir.sizes import Size, floordiv, maximum, minimum, product
from ..arrays.indexing import checked_index, slice_axis
from ..arrays.values import TracedArray, Undecided, as_size, python_int
from ..capture import NumberList, Recipe
from ..context import current_trace
from ..errors import refusal
from ..numpy.ndarray import TracedFlat
from .compound import Compound
from .items import BUFFERABLE, Items, is_numeric, items_of, plain
from .pools.policy import is_made_pooled
from .pools.rows import LENGTHS, Row
from .scalars import type_of
from .state import Holder, staging
from .table_walks import walk_of
from .tables import KEYED

# `rests.py` describes these.
Source: TypeAlias = tuple[Any, ...]

LONGEST_UNROLLED = 1024
# A list of numbers up to this long is gone through item by item.
_LONGEST_LITERAL = 16
# And so is one that repeats one object.
_LONGEST_REPEAT = 4


class Counted(Holder):
    """`item` gives the one at a position. `sources` are the objects that it reads."""

    # How Python could make the items, if it can, and how many of those come before the first.
    source: Source | None = None
    skipped: Size = 0

    def __init__(
        self, python_type: type, count: Size, item: Callable[[Size], Any], *sources: Any
    ) -> None:
        self.python_type, self.count, self.item, self.sources = python_type, count, item, sources
        self.first_lengths = self.lengths()

    def made_by(self, maker: object, *parts: object) -> Counted:
        if not any(part is None for part in parts):
            self.source = (maker, *parts)
        return self

    def __len__(self) -> int:
        count = current_trace().facts.concrete(self.count)
        if count is None or count > LONGEST_UNROLLED:
            how_many = "a number of items known only at run time" if count is None else count
            raise refusal(
                f"this needs each item of a sequence on its own, and there are {how_many}",
                f"Use arrays instead, or at most {LONGEST_UNROLLED} items.",
            )
        return count

    def __iter__(self) -> Iterator[Any]:
        self.use_up()
        return map(self.item, range(len(self)))

    @property
    def is_iterator(self) -> bool:
        return issubclass(self.python_type, Iterator)

    def use_up(self) -> None:
        """An iterator keeps no position here, so it can be gone through only once."""
        for each in self.parts_within():
            if type(each) is TracedFlat or (isinstance(each, Counted) and each.is_iterator):
                if id(each) in staging().used:
                    raise refusal("an iterator is used more than once", "Make a list of its items.")
                staging().used[id(each)] = each

    def parts_within(self) -> Iterator[object]:
        """This, and all that it reads."""
        yield self
        for source in self.sources:
            yield from source.parts_within() if isinstance(source, Counted) else [source]

    def lengths(self) -> list[object]:
        """The present lengths of the lists that it reads."""
        lists = (each for each in self.parts_within() if isinstance(each, BUFFERABLE))
        rows = [each.pool[LENGTHS] for each in self.parts_within() if type(each) is Row]
        return [*rows, *(x.length if (x := items_of(each)) else len(each) for each in lists)]

    def taken_whole(self) -> Counted:
        """The items as a sequence, which can be gone through again and again."""
        self.use_up()
        held = (each for each in self.parts_within() if isinstance(each, TracedArray | Compound))
        return Counted(tuple, self.count, self.item, *held)


class Range(Counted, Undecided):
    def __init__(self, start: Size, stop: Size, step: Size) -> None:
        trace = current_trace()
        if not trace.facts.at_least(magnitude := maximum(step, -step), 1):
            trace.require(magnitude, "GE", 1, ValueError, "range() arg 3 must not be zero")
        sign = minimum(maximum(step, -1), 1)
        if (rises := trace.facts.at_least(step, 0)) is not None:
            sign, magnitude = (1, step) if rises else (-1, -step)
        reach = (stop - start) * sign
        count = maximum(floordiv(reach - 1, maximum(magnitude, 1)) + 1, 0)
        super().__init__(range, count, lambda index: python_int(start + index * step))
        self.start, self.stop, self.step = map(python_int, (start, stop, step))
        self.source = iter, Recipe(range, (self.start, self.stop, self.step))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice):
            return self.item(checked_index(as_size(key), self.count, 0))
        first, axis = slice_axis(key, self.count, 0)
        direction = -1 if axis.is_reversed else 1
        span = slice_axis(slice(key.start, key.stop, direction), self.count, 0)[1].size
        start, step = as_size(self.item(first)), direction * as_size(self.step)
        return Range(start, start + span * step, step * axis.step)


def counted(iterable: Any, any_list: bool = False) -> Counted | None:
    """None for what only Python can go through."""
    if isinstance(iterable, Counted):
        return iterable
    found = _counted(iterable, any_list)
    return found if found is None or type(iterable) is TracedFlat else found.made_by(iter, iterable)


def _counted(iterable: Any, any_list: bool) -> Counted | None:
    kind = type(iterable)
    if kind is range:
        return Range(iterable.start, iterable.stop, iterable.step)
    if (entries := walked(iterable)) is not None:
        return entries
    if kind is NumberList:
        return Counted(
            list, iterable.length, lambda k: iterable[python_int(k)], iterable.as_array()
        )
    if issubclass(kind, TracedArray) and iterable.sizes:
        array: Any = iterable
        return Counted(np.ndarray, array.sizes[0], lambda k: array[python_int(k)], array)
    if issubclass(kind, Compound) and iterable.sizes:
        row = iterable.special("__getitem__")
        return Counted(np.ndarray, iterable.sizes[0], lambda k: row(python_int(k)), iterable)
    if kind is TracedFlat:
        return Counted(
            np.flatiter,
            product(iterable.base.sizes),
            lambda k: iterable[python_int(k)],
            iterable,
            iterable.base,
        )
    if kind is Row:
        return Counted(list, iterable.length, iterable.fetched, iterable)
    if is_made_pooled(iterable) or items_of(iterable):
        held = plain(iterable)
        return Counted(list, held[0].length, lambda k: held[0].fetched(k), held)
    is_long = kind in (list, tuple) and len(iterable) > (0 if any_list else _LONGEST_REPEAT)
    if is_long and all(item is iterable[0] for item in iterable):
        return Counted(kind, len(iterable), lambda _: _repeated_item(iterable), iterable)
    if kind in (list, tuple) and _is_table(iterable, 0 if any_list else _LONGEST_LITERAL):

        def item(index: Size) -> Any:
            return iterable[index] if type(index) is int else Items.of(iterable).fetched(index)

        return Counted(kind, len(iterable), item, iterable)
    return None


def walked(iterable: object, in_turn: bool = False) -> Counted | None:
    """For a dict or set that holds a table, or a view of one."""
    if (walk := walk_of(iterable, in_turn)) is None:
        return None
    return Counted(type_of(iterable), walk.count, walk.item, walk.held, walk).made_by(
        iter, iterable
    )


def in_use(iterable: Any) -> object:
    """What a loop holds of a dict or set, so that whatever changes one can tell."""
    if (entries := walked(iterable, in_turn=True)) is not None:
        return entries
    return iter(iterable) if type(iterable) in KEYED else iterable


def _repeated_item(items: Sequence[object]) -> object:
    if items_of(items) or any(item is not items[0] for item in items):
        raise refusal("a list changes while a loop goes through it", "Change a copy.")
    return items[0]


def _is_table(items: Sequence[Any], longer_than: int) -> bool:
    is_alike = len(items) > longer_than and len({type_of(item) for item in items}) == 1
    return is_alike and all(map(is_numeric, items))


def all_counted(iterables: Sequence[Any]) -> list[Counted] | None:
    found = [counted(each) for each in iterables]
    if all(each is None for each in found):
        return None
    lists = [counted(given, any_list=True) for given in iterables]
    sequences = [each for each in lists if each is not None]
    return sequences if len(sequences) == len(found) else None


def backwards(source: Counted) -> Counted:
    made = Counted(reversed, source.count, lambda k: source.item(source.count - 1 - k), source)
    return made.made_by(reversed, source.source, python_int(source.count))


def enumerated(source: Counted, start: Any) -> Counted:
    first = as_size(start)
    return Counted(
        enumerate, source.count, lambda k: (python_int(first + k), source.item(k)), source
    ).made_by(enumerate, source.source, python_int(first))


def zipped(sources: list[Counted], strict: bool) -> Counted:
    trace, count = current_trace(), sources[0].count
    for number, source in enumerate(sources[1:], 2):
        if strict:
            message = f"zip() argument {number} is longer or shorter than those before it"
            trace.require(source.count, "EQ", count, ValueError, message)
        elif not trace.facts.equal(source.count, count):
            count = minimum(count, source.count)
    made = Counted(zip, count, lambda k: tuple(each.item(k) for each in sources), *sources)
    return made.made_by(zip, *(each.source for each in sources))


def length_of(thing: Any) -> Size | None:
    kind = type(thing)
    is_sized = kind in (Range, NumberList, Row) or items_of(thing) is not None
    source = counted(thing) if is_sized or issubclass(kind, TracedArray) else None
    return None if source is None else source.count
