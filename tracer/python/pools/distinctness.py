"""The guards that no object in a pool from outside is also reached in another way."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ....ir import signature as sig
from ....ir.types import Array
from ...capture import NumberList, World
from ...pooling import give_up
from .arrays import Arrays
from .base import Pool
from .given import sources
from .objects import Records
from .rows import Rows


def guard_distinctness(world: World) -> None:
    def guard(test: Callable[..., bool], parts: Sequence[tuple[object, sig.Term]]) -> None:
        if not test(*(example for example, _ in parts)):
            give_up("an object that is in a list from outside, and is reached in another way too")
        world.inputs.guard(sig.Same(sig.Computed(test, tuple(term for _, term in parts)), True))

    pools = list(sources())
    if objects := [
        (x.values, x.place.term) for pool, x, _ in pools if type(pool) in (Rows, Records)
    ]:
        kinds = {pool.kind for pool, *_ in pools} - {np.ndarray, tuple}
        captured = (each for each in world.captured if not isinstance(each.stand_in, Pool))
        others = [
            x for x in captured if type(x.original) in kinds or type(x.stand_in) is NumberList
        ]
        tables = tuple(type(each.stand_in) is NumberList for each in others)
        if objects[1:] or others:
            parts = [*objects, *((each.original, each.place.term) for each in others)]
            guard(functools.partial(_are_distinct, len(objects), tables), parts)
    stacks = [(x, is_written) for pool, x, is_written in pools if type(pool) is Arrays]
    is_written = any(is_written for _, is_written in stacks)
    inputs = [each for each in world.inputs.arrays if is_written or each.is_written]
    if stacks and (is_written or inputs):
        parts = [(x.values, x.place.term) for x, _ in stacks]
        parts += [(each.memory, each.source) for each in inputs]
        guard(functools.partial(_are_disjoint, len(stacks)), parts)


def _are_distinct(count: int, tables: Sequence[bool], *given: Sequence[object]) -> bool:
    """The first `count` are the pools' objects. Of the others, the `tables` have rows too."""
    members = set(map(id, itertools.chain(*given[:count])))
    others = zip(given[count:], tables, strict=True)
    reached = (x for each, is_table in others for x in (_lists_in(each) if is_table else [each]))
    return len(members) == sum(map(len, given[:count])) and members.isdisjoint(map(id, reached))


def _lists_in(table: Sequence[object]) -> Iterator[object]:
    yield table
    if table and isinstance(table[0], list | tuple):
        for row in table:
            assert isinstance(row, list | tuple)
            yield from _lists_in(row)


def _are_disjoint(count: int, *given: Sequence[Array]) -> bool:
    """The first `count` are the pools' arrays, and the others may overlap only each other."""
    members = list(itertools.chain(*given[:count]))
    others = [np.asarray(each) for each in given[count:]]
    owners = [each if each.base is None else each.base for each in others]
    if all(type(x) is np.ndarray and x.flags.owndata for x in (*members, *owners)):
        ids = set(map(id, members))
        return len(ids) == len(members) and ids.isdisjoint(map(id, owners))
    starts, ends = np.array(sorted(map(_bounds, members))).T
    overlaps = (((starts < end) & (start < ends)).any() for start, end in map(_bounds, others))
    return bool((ends[:-1] <= starts[1:]).all()) and not any(overlaps)


def _bounds(array: Array) -> tuple[int, int]:
    return np.lib.array_utils.byte_bounds(array)
