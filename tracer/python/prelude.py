"""Built-in functions written in Python, so that tracing them stages their loops and branches."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .calls import interpreted, substitutes
from .either import Either

_NOTHING: Any = object()


@interpreted
def each_of(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:  # noqa: UP028  (this is what `yield from` is made of)
        yield item


@interpreted
def while_it_lasts(items: list[Any]) -> Iterator[Any]:
    index = 0
    while index < len(items):
        yield items[index]
        index += 1


@interpreted
def extend(collected: list[Any], items: Iterable[Any]) -> None:
    for item in items[:] if items is collected else items:
        collected.append(item)


@interpreted
def list_of(items: Iterable[Any]) -> list[Any]:
    collected: list[Any] = []
    extend(collected, items)
    return collected


@interpreted
def concatenate(left: list[Any], right: list[Any]) -> list[Any]:
    if not isinstance(left, list) or not isinstance(right, list):
        raise TypeError("can only concatenate a list to a list")
    both = left.copy()
    extend(both, right)
    return both


@interpreted
def contains(items: Iterable[Any], wanted: Any) -> bool:
    return any(item == wanted for item in items)


@interpreted
def is_in_range(steps: range, n: int) -> bool:
    is_within = steps.start <= n < steps.stop if steps.step > 0 else steps.stop < n <= steps.start
    return is_within and (n - steps.start) % steps.step == 0


@interpreted
def compare_sequences(relation: str, left: Any, right: Any) -> Any:
    for a, b in zip(left, right, strict=False):
        if a is not b and a != b:
            return relation == "ne" if relation in ("eq", "ne") else _compare(relation, a, b)
    return _compare(relation, len(left), len(right))


@interpreted
def _compare(relation: str, a: Any, b: Any) -> Any:
    if relation in ("eq", "ne"):
        return a == b if relation == "eq" else a != b
    if relation in ("lt", "le"):
        return a < b if relation == "lt" else a <= b
    return a > b if relation == "gt" else a >= b


@substitutes(sum)
@interpreted
def _sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@substitutes(any)
@interpreted
def _any(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@substitutes(all)
@interpreted
def _all(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@interpreted
def extreme(name: str, items: Iterable[Any], key: Any = None, default: Any = _NOTHING) -> Any:
    """`min` or `max`."""
    best = best_score = _NOTHING
    for item in items:
        score = item if key is None else key(item)
        if best_score is _NOTHING or (score < best_score if name == "min" else score > best_score):
            best, best_score = item, score
    if best is _NOTHING and default is _NOTHING:
        raise ValueError(f"{name}() arg is an empty sequence")
    return default if best is _NOTHING else without(best, _NOTHING)


def without(value: Any, excluded: Any) -> Any:
    """A value that is known not to be the excluded option."""
    options = value.options if type(value) is Either else {}
    keys = [key for key, option in options.items() if option is excluded]
    return value.without(keys[0]) if keys else value


@interpreted
def first_of(items: Iterable[Any], default: Any = _NOTHING) -> Any:
    for item in items:
        return item
    if default is _NOTHING:
        raise StopIteration
    return default


@interpreted
def numbered(items: Iterable[Any], start: int) -> Iterator[tuple[int, Any]]:
    for item in items:
        yield start, item
        start += 1


@substitutes(map)
@interpreted
def _map(function: Callable[..., Any], *sources: Iterable[Any]) -> Iterator[Any]:
    if len(sources) == 1:
        return (function(item) for item in sources[0])
    return (function(*items) for items in zip(*sources, strict=False))


@substitutes(filter)
@interpreted
def _filter(function: Callable[[Any], Any] | None, items: Iterable[Any]) -> Iterator[Any]:
    return (item for item in items if (function(item) if function else item))


@substitutes(functools.reduce)
@interpreted
def _reduce(function: Callable[..., Any], items: Iterable[Any], value: Any = _NOTHING) -> Any:
    for item in items:
        value = item if value is _NOTHING else function(without(value, _NOTHING), item)
    if value is _NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return without(value, _NOTHING)


@interpreted
def product_of(*sources: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """`itertools.product`."""
    if not sources:
        yield ()
        return
    for item in sources[0]:
        for rest in product_of(*sources[1:]):
            yield (item, *rest)


@interpreted
def subsets_of(pool: Any, first: int, size: int) -> Iterator[tuple[Any, ...]]:
    """`itertools.combinations`."""
    if not size:
        yield ()
        return
    for index in range(first, len(pool)):
        for rest in subsets_of(pool, index + 1, size - 1):
            yield (pool[index], *rest)


@interpreted
def counting(start: Any, step: Any) -> Iterator[Any]:
    while True:
        yield start
        start += step


@interpreted
def in_order(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """`sorted`, for keys that are numbers or tuples of them."""
    if not items:
        return items
    table = np.array(keys[::-1] if reverse else keys)
    order = np.argsort(table, kind="stable") if table.ndim == 1 else np.lexsort(table.T[::-1])
    return [items[k] for k in (len(items) - 1 - order[::-1] if reverse else order)]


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
    while 2 * hole + 1 < len(heap):
        child = 2 * hole + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[hole] = heap[child]
        hole = child
    _sift_towards_root(heap, root, hole, item)


@interpreted
def _sift_towards_root(heap: list[Any], root: int, hole: int, item: Any) -> None:
    while hole > root and item < heap[(hole - 1) // 2]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = item
