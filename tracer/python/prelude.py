"""Built-in functions written in Python, so that tracing them stages their loops and branches."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .calls import interpreted, substitutes
from .either import without
from .pools.base import is_same_item

NOTHING: Any = object()
# From then on, `sum` keeps what rounding loses from Python's floats, by Neumaier's method.
_COMPENSATES = sys.version_info >= (3, 12)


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
def put_all(mapping: dict[Any, Any], pairs: Iterable[Any]) -> None:
    for key, value in pairs:
        mapping[key] = value


@interpreted
def dict_of(pairs: Iterable[Any]) -> dict[Any, Any]:
    collected: dict[Any, Any] = {}
    put_all(collected, pairs)
    return collected


@interpreted
def add_all(collected: set[Any], members: Iterable[Any]) -> None:
    for member in members:
        collected.add(member)


@interpreted
def set_of(members: Iterable[Any]) -> set[Any]:
    collected: set[Any] = set()
    add_all(collected, members)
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
    return any(is_same_item(item, wanted) or item == wanted for item in items)


@interpreted
def is_in_range(steps: range, n: int) -> bool:
    is_within = steps.start <= n < steps.stop if steps.step > 0 else steps.stop < n <= steps.start
    return is_within and (n - steps.start) % steps.step == 0


@interpreted
def compare_sequences(relation: str, left: Any, right: Any) -> Any:
    for a, b in zip(left, right, strict=False):
        if not is_same_item(a, b) and a != b:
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
    lost = 0.0
    for item in items:
        total = start + item
        if _COMPENSATES and type(item) is float and type(total) is float:
            before = float(start)
            is_larger = abs(before) >= abs(item)
            lost += (before - total) + item if is_larger else (item - total) + before
        start = total
    if _COMPENSATES and type(start) is float:
        return start + lost if lost and math.isfinite(lost) else start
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
def extreme(name: str, items: Iterable[Any], key: Any = None, default: Any = NOTHING) -> Any:
    """`min` or `max`."""
    best = best_score = NOTHING
    for item in items:
        score = item if key is None else key(item)
        if best_score is NOTHING or (score < best_score if name == "min" else score > best_score):
            best, best_score = item, score
    if best is not NOTHING:
        return without(best, NOTHING)
    if default is NOTHING:
        raise ValueError(f"{name}() arg is an empty sequence")
    return default


@interpreted
def first_of(items: Iterable[Any], default: Any = NOTHING) -> Any:
    for item in items:
        return item
    if default is NOTHING:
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
def _reduce(function: Callable[..., Any], items: Iterable[Any], value: Any = NOTHING) -> Any:
    for item in items:
        value = item if value is NOTHING else function(without(value, NOTHING), item)
    if value is NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return without(value, NOTHING)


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


@substitutes(np.fromiter)
@interpreted
def _fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    items = list_of(iter) if count < 0 else []
    if count > 0:
        for item in iter:
            items.append(item)
            if len(items) == count:
                break
    if count > len(items):
        raise ValueError("iterator too short")
    return np.array(items, dtype)


@interpreted
def until_stopped(iterator: Iterator[object]) -> Iterator[object]:
    """The items of an iterator whose `__next__` is the user's."""
    while True:
        try:
            item = next(iterator)
        except StopIteration:
            return
        yield item


@interpreted
def pairs_of(mapping: Mapping[object, object]) -> list[tuple[object, object]]:
    return [(key, mapping[key]) for key in mapping.keys()]  # noqa: SIM118


@substitutes(operator.attrgetter, always=True)
@interpreted
def _attrgetter(*paths: str) -> Callable[[object], object]:
    def get(thing: object) -> object:
        found = [functools.reduce(getattr, path.split("."), thing) for path in paths]
        return tuple(found) if paths[1:] else found[0]

    return get


@substitutes(functools.wraps, always=True)
@interpreted
def _wraps(wrapped: Callable[..., object]) -> Callable[[Any], object]:
    """Any other attribute of a function that compiled code makes is a break to read."""

    def decorate(wrapper: Any) -> object:
        wrapper.__name__, wrapper.__wrapped__ = wrapped.__name__, wrapped
        return wrapper

    return decorate
