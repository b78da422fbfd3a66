"""Searches, insertions and heaps in lists, written in Python so that tracing stages their loops."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...ir.core import Value
from ...ir.dialects import tensor
from ...ir.sizes import LARGEST_EXTENT, Symbol
from ...ir.types import F64
from ..arrays.values import TracedArray, TracedNumber, as_array, python_int
from ..context import current_trace
from .calls import call, interpreted, substitutes
from .list_dtypes import holds_mixed, unmixed
from .lists import TracedList, presented
from .pools.base import is_same_item
from .prelude import NOTHING


@interpreted
def look_up(table: dict[Any, Any], wanted: Any, default: Any = NOTHING) -> Any:
    for key, value in table.items():
        if key == wanted:
            return value
    if default is NOTHING:
        raise KeyError(wanted)
    return default


@interpreted
def _index(items: list[Any], wanted: Any, start: int = 0, stop: int | None = None) -> int:
    for position in range(_clamped(items, start), _clamped(items, stop)):
        if is_same_item(items[position], wanted) or items[position] == wanted:
            return position
    raise ValueError("the value is not in the list")


@interpreted
def _clamped(items: list[Any], index: int | None) -> int:
    if index is None:
        return len(items)
    return max(int(index) + len(items), 0) if index < 0 else min(int(index), len(items))


@interpreted
def _count(items: list[Any], wanted: Any) -> int:
    return sum(1 for item in items if is_same_item(item, wanted) or item == wanted)


@interpreted
def _pop(items: list[Any], index: int) -> Any:
    item = items[index]
    for position in range(_clamped(items, index), len(items) - 1):
        items[position] = items[position + 1]
    items.pop()
    return item


@interpreted
def _remove(items: list[Any], wanted: Any) -> None:
    items.pop(_index(items, wanted))


@interpreted
def _insert(items: list[Any], index: int, item: Any) -> None:
    index = _clamped(items, index)
    items.append(item)
    for position in range(len(items) - 1, index, -1):
        items[position] = items[position - 1]
    items[index] = item


LIST_METHODS: dict[str, Callable[..., Any]] = {
    method.__name__[1:]: method for method in (_count, _index, _insert, _pop, _remove)
}


@interpreted
def _bisect(
    goes_left: Callable[[Any, Any], Any], a: Any, x: Any, lo: int, hi: int | None, key: Any
) -> int:
    hi = len(a) if hi is None else hi
    while lo < hi:
        middle = (lo + hi) // 2
        if goes_left(x, a[middle] if key is None else key(a[middle])):
            hi = middle
        else:
            lo = middle + 1
    return lo


@substitutes(bisect.bisect_left)
@interpreted
def _bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _bisect(lambda new, old: not old < new, a, x, lo, hi, key)


@substitutes(bisect.bisect_right)
@interpreted
def _bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _bisect(lambda new, old: new < old, a, x, lo, hi, key)


@substitutes(bisect.insort_right)
@interpreted
def _insort(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)


def _order_of(keys: object) -> TracedArray:
    """The positions of the keys, once sorted. With a NaN, the order is that of Python's steps."""
    keys = presented(unmixed(keys, F64.dtype) if holds_mixed(keys) else keys)
    table = keys.as_array() if isinstance(keys, TracedList) else as_array(keys)
    if table.dtype.kind not in "biu":
        is_ordered = (table == table).all()
        current_trace().assume(
            is_ordered.read(), "compiled code cannot sort a list with a NaN in it"
        )
    if table.ndim == 1:
        return cast(TracedArray, call(np.argsort, table, kind="stable"))
    return cast(TracedArray, call(np.lexsort, table.transposed((1, 0))[::-1]))


def _moved(items: object, index: object) -> object:
    if isinstance(items, TracedList):
        return items.moved(index)
    return call(_item, items, index)


@interpreted
def _item(items: list[object], index: int) -> object:
    return items[index]


@interpreted
def in_order(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """`sorted`, for keys that are numbers or tuples of them."""
    if not items:
        return items
    order = _order_of(keys[::-1] if reverse else keys)
    return [_moved(items, k) for k in (len(items) - 1 - order[::-1] if reverse else order)]


@interpreted
def in_their_own_order(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """`sorted`, for keys that define `<` themselves."""
    pairs = list(zip(keys, items, strict=True))
    ranked: list[Any] = []
    for pair in pairs[::-1] if reverse else pairs:
        _insort(ranked, pair, key=lambda each: each[0])
    return [item for _, item in (ranked[::-1] if reverse else ranked)]


@substitutes(heapq.heappush)
@interpreted
def _heappush(heap: list[Any], item: Any) -> None:
    heap.append(item)
    _sift_towards_root(heap, 0, len(heap) - 1, item)


@substitutes(heapq.heappop)
@interpreted
def _heappop(heap: list[Any]) -> Any:
    smallest = last = heap.pop()
    if heap:
        smallest = heap[0]
        _settle(heap, 0, last)
    return smallest


@substitutes(heapq.heapify)
@interpreted
def _heapify(heap: list[Any]) -> None:
    for root in reversed(range(len(heap) // 2)):
        _settle(heap, root, heap[root])


@interpreted
def _settle(heap: list[Any], root: int, item: Any) -> None:
    """Open a hole from the root to a leaf, and fill it. Ties fall as they do in `heapq`."""
    hole = root
    while _place(hole) < len(heap) // 2:
        child = 2 * _place(hole) + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[_place(hole)] = heap[_place(child)]
        hole = child
    _sift_towards_root(heap, root, hole, item)


@interpreted
def _sift_towards_root(heap: list[Any], root: int, hole: int, item: Any) -> None:
    while hole > root:
        parent = (_place(hole, 1) - 1) // 2
        if not item < heap[parent]:
            break
        heap[_place(hole, 1)] = heap[parent]
        hole = parent
    heap[_place(hole)] = item


def _place(index: int | TracedNumber, least: int = 0) -> Any:
    """An index that has been in a list, and so needs no check for its sign or for overflow."""
    if not isinstance(index, TracedNumber) or not isinstance(value := index.held, Value):
        return index
    trace, symbol = current_trace(), Symbol("k", least, LARGEST_EXTENT)
    return python_int(
        trace.once((value, least), lambda: tensor.as_size(trace.build, value, symbol))
    )
