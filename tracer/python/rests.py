"""What is left of a `for` at a resume point: where its items come from, and how many are done.

A source is a tuple of `iter` and a sequence, of `next` and an iterator, or of `zip`, `enumerate`
or `reversed` and its own sources.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np

from ...ir.sizes import maximum
from ..arrays.values import as_size
from ..capture import Recipe
from ..context import is_tracing
from ..errors import unmodelled
from .lists import presented
from .sequences import Counted, Source, backwards, counted, enumerated, zipped
from .tables import KEYED, Hashed


def items_from(source: Source, start: int) -> Iterable[object]:
    if not is_tracing():
        return _iterator(source, start)
    whole, first = _counted(source), as_size(start)
    rest = Counted(zip, maximum(whole.count - first, 0), lambda k: whole.item(first + k), whole)
    rest.source, rest.skipped = whole.source, first
    return rest


def _iterator(source: Source, start: int) -> Iterator[object]:
    maker, first, *others = source
    if maker is zip:
        return zip(*(_iterator(each, start) for each in source[1:]), strict=False)
    if maker is enumerate:
        return enumerate(_iterator(first, start), others[0] + start)
    if maker is next:
        return cast("Iterator[object]", first)
    if maker is reversed:
        items = first[1]
        if type(items) is range:
            return iter(items[::-1][start:])
        return _with_state(reversed, (items,), others[0] - 1 - start)
    if type(first) in (list, tuple, np.ndarray):
        return _with_state(iter, (first,), start)
    if type(first) in KEYED:
        iterator: Iterator[object] = iter(first)
        deque(itertools.islice(iterator, start), 0)
        return iterator
    return iter(first[start:]) if type(first) is range else itertools.islice(first, start, None)


def pinned(rest: object) -> object:
    """An iterator of a dict or set must be made at the exit, to notice the changes that follow."""
    source, start = cast("tuple[Source, object]", rest)
    return ((next, Recipe(_iterator, (source, start))), 0) if _walks_a_table(source) else rest


def _walks_a_table(source: Source) -> bool:
    maker, first, *_ = source
    if maker in (iter, next):
        return isinstance(presented(first), Hashed)
    return any(_walks_a_table(each) for each in source[1:] if type(each) is tuple)


def _counted(source: Source) -> Counted:
    maker, first, *others = source
    if maker is zip:
        return zipped(list(map(_counted, source[1:])), strict=False)
    if maker is enumerate:
        return enumerated(_counted(first), others[0])
    if maker is reversed:
        return backwards(_counted(first))
    if maker is not iter or (found := counted(presented(first), any_list=True)) is None:
        raise unmodelled("a loop over objects cannot be entered again")
    return found


def copy_of_iterator(iterator: object) -> Recipe | None:
    """How Python can make one of its own iterators, as far on as this one is now."""
    if type(iterator).__module__ != "builtins" or hasattr(iterator, "gi_frame"):
        return None
    make, parts, *state = cast("tuple[Any, ...]", iterator.__reduce__())
    copies = tuple(copy_of_iterator(x) or x if isinstance(x, Iterator) else x for x in parts)
    return Recipe(_with_state, (make, copies, *state))


def _with_state(
    make: Callable[..., Iterator[object]], parts: tuple[object, ...], *state: object
) -> Iterator[object]:
    iterator = make(*parts)
    if state:
        iterator.__setstate__(*state)  # type: ignore[attr-defined]
    return iterator
