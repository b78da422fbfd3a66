"""When a plain list is pooled, where a loop over it could be unrolled instead."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ....ir.core import Block, Op
from ....ir.sizes import estimate, product
from ...arrays.values import Storage, TracedArray
from ...capture import Instance, is_captured
from ...capture.world import current_world
from ...context import current_trace
from ...costs import work_of
from ...pooling import Candidate, is_pooled, may_pool, want_pool
from ..scalars import type_of
from ..state import contents, items_in, reach, staging
from .base import is_poolable, reference_of
from .columns import pool_in_place
from .given import may_be_gathered

# A list up to this long is never pooled. One over the second length is, if its items are small.
_LONGEST_PLAIN, _LONGEST_UNROLLED = 4, 32
_MOST_SMALL_ELEMENTS = 256
# Any other is pooled if unrolling would make this many ops, and copying it costs little.
_MOST_UNROLLED_OPS, _LEAST_WORK_PER_ELEMENT = 300, 4


def is_made_pooled(items: object) -> bool:
    """Pool a plain list that is to be indexed at run time, if that is better than unrolling."""
    if type(items) is not list or len(items) <= _LONGEST_PLAIN or not may_pool():
        return False
    if (candidate := _candidate(items)) is None:
        return False
    is_long = candidate.length > _LONGEST_UNROLLED and candidate.elements <= _MOST_SMALL_ELEMENTS
    if is_long:
        want_pool(candidate.subject)
    if is_pooled(candidate.subject) and not is_captured(items):
        pool_in_place(items)
        return True
    staging().unpooled.append(candidate)
    return False


def _candidate(items: list[object]) -> Candidate | None:
    if not all(map(is_poolable, items)) and not all(type_of(x) is list for x in items):
        return None
    if isinstance(items[0], tuple) and not any(map(is_poolable, items[0])):
        return None  # It is a table of constants.
    if all(each is items[0] for each in items) and type_of(items[0]) is not list:
        return None
    if len({_outline(each) for each in items}) > 1:
        return None
    if (found := current_world().behind(items)) is not None:
        given = found.original
        if not may_be_gathered(given) or len({_given_outline(each) for each in given}) > 1:
            return None
        elements = sum(each.size for each in _arrays_in(given[0]))
        return Candidate(found.place.path, len(items), elements)
    if any(map(is_captured, items)):
        return None
    reach(items[:1], seen := dict[int, object](), lambda thing: items_in(contents(thing)))
    storages = (x for x in seen.values() if type(x) is Storage and not (x.origin or x.pool))
    elements = sum(estimate(product(each.value.shape)) for each in storages)
    return Candidate(type_of(items[0]), len(items), elements)


def _outline(item: object) -> Hashable:
    """Equal for items that may be alike. A pool finds out if they are."""
    if type(item) is TracedArray:
        return item.element, len(item.sizes), is_captured(item) or item.sizes
    if isinstance(item, tuple):
        return type(item), *map(_outline, item)
    is_plain = type(item) in (dict, Instance) and reference_of(item) is None
    if not is_plain or is_captured(item):
        return type_of(item)
    fields = item.names if isinstance(item, Instance) else item
    assert isinstance(fields, dict)
    arrays = (each for each in fields.values() if type(each) is TracedArray and each.sizes)
    return type_of(item), *fields, *map(_outline, arrays)


def _arrays_in(given: object) -> Iterable[np.ndarray[tuple[int, ...], np.dtype[np.generic]]]:
    fields = given if type(given) is dict else getattr(given, "__dict__", {0: given})
    values = given if isinstance(given, tuple) else fields.values()
    return (each for each in values if type(each) is np.ndarray)


def _given_outline(given: object) -> Hashable:
    return tuple((each.shape, each.dtype) for each in _arrays_in(given))


def weigh_unrolling(candidates: Sequence[Candidate], ops: Sequence[Op]) -> None:
    """Given the ops of the first iteration of a loop that is being unrolled over the candidates."""
    if not candidates:
        return
    (body := Block()).ops = list(ops)
    count, trace = sum(1 for _ in body.walk()), current_trace()
    work = work_of(body, trace.facts)
    for each in candidates:
        is_small = each.elements <= _MOST_SMALL_ELEMENTS
        is_cheap = is_small or work >= _LEAST_WORK_PER_ELEMENT * each.elements
        if is_cheap and count * each.length > _MOST_UNROLLED_OPS:
            want_pool(each.subject)
