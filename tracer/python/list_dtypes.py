"""Lists that NumPy converts to arrays, whose dtype goes by the types that their numbers have."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from ...ir.core import Value
from ...ir.types import F64
from ..arrays.elements import Elements, reduce_values
from ..arrays.types import DType
from ..arrays.values import TracedArray, TracedNumber, new_result
from ..context import current_trace
from .either import Either
from .items import Column, Items, columns_of, items_of
from .lists import TracedList
from .mixed import code_of, is_mixed, variants, widened
from .pools.base import Members, by_value
from .pools.rows import Row, detached
from .scalars import constant, is_number, type_of


class _Part(NamedTuple):
    """Some of a list's numbers: the types that they may have, and the tags that say which."""

    kinds: tuple[type, ...]
    tags: Value | None = None

    @property
    def dtypes(self) -> list[DType]:
        return list(dict.fromkeys(map(np.dtype, self.kinds)))

    def has(self, dtype: DType) -> Iterator[Elements]:
        for kind in self.kinds:
            if self.tags and np.dtype(kind) == dtype:
                found, axes = Elements(self.tags).eq(code_of(kind)), range(len(self.tags.shape))
                (is_any,) = (
                    reduce_values([found.value], [False], axes, lambda a, b: [a | b])
                    if axes
                    else (found.value,)
                )
                yield Elements(is_any)


def _is_sequence(thing: object) -> TypeGuard[Sequence[object]]:
    return issubclass(type(thing), tuple | list | deque)


def _parts(thing: object) -> Iterator[_Part]:
    if items := items_of(detached(thing)):
        items = by_value(items)
        buffers = iter(items.used)
        for column in columns_of(items.form):
            tags = column.taken(buffers)[1]
            yield _Part(column.variants or (column.element.dtype.type,), tags)
    elif _is_sequence(thing):
        for item in thing:
            yield from _parts(item)
    elif is_mixed(thing):
        yield _Part(tuple(variants(thing)), thing.tag.read())
    elif type(thing) is TracedArray or is_number(thing):
        yield _Part((thing.dtype.type if type(thing) is TracedArray else type_of(thing),))


def holds_mixed(thing: object) -> bool:
    items = thing.pool.data if type(thing) is Row else items_of(thing)
    if items:
        numbers = items.pool.numbers() if type(items) is Members else items
        return bool(numbers and any(column.variants for column in columns_of(numbers.form)))
    return _is_sequence(thing) and any(is_mixed(x) or holds_mixed(x) for x in thing)


def _in_dtype(thing: object, dtype: DType) -> object:
    if items := items_of(detached(thing)):
        return TracedList([by_value(items).unmixed(dtype)])
    if _is_sequence(thing):
        return (tuple if isinstance(thing, tuple) else list)(_in_dtype(x, dtype) for x in thing)
    return new_result(widened(thing, dtype.type)) if is_mixed(thing) else thing


def by_dtype(thing: object) -> object:
    """A list with no mixed numbers that gives the same array. It may be an `Either` of several."""
    parts = list(_parts(thing))
    certain = [part.dtypes[0] for part in parts if len(part.dtypes) == 1]
    # Each dtype that the array may have, with the test for it.
    tests = {np.result_type(np.bool_, *certain): Elements(constant(True))}
    for dtype in dict.fromkeys(each for part in parts for each in part.dtypes):
        if all(np.promote_types(each, dtype) == each for each in tests):
            continue
        is_present = functools.reduce(operator.or_, (x for p in parts for x in p.has(dtype)))
        before, tests = tests, {}
        for old, test in before.items():
            for new, holds in ((old, ~is_present), (np.promote_types(old, dtype), is_present)):
                tests[new] = tests[new] | (test & holds) if new in tests else test & holds
    if any(part.dtypes != [np.dtype(bool)] for part in parts):
        tests.pop(np.dtype(bool), None)
    tag = Elements(constant(0))
    for key, test in enumerate(tests.values()):
        tag = test.select(key, tag) if key else tag
    options = {key: _in_dtype(thing, dtype) for key, dtype in enumerate(tests)}
    return Either(TracedNumber(int, tag.value), options) if len(options) > 1 else options[0]


def unmixed(thing: object, target: DType | None) -> object:
    """As `by_dtype`, where there can be no branch. The array may be bound for a `target` dtype."""
    if target is not None:
        widest = np.result_type(*(dtype for part in _parts(thing) for dtype in part.dtypes))
        if target.kind in "fc" or widest.kind in "biu":
            return _in_dtype(thing, widest)
    if type(found := by_dtype(thing)) is not Either:
        return found
    key = max(found.options)
    message = "the dtype of this array depends on the types of a list's numbers: give it a dtype"
    current_trace().assume(Elements(found.tag.read()).eq(key).value, message)
    return found.options[key]


def array_of(listed: TracedList, target: DType | None) -> object:
    """An empty list gives a vector, and of float64 unless it is bound for a `target` dtype."""
    trace, items, array = current_trace(), listed.items, listed.as_array()
    is_vector = type(items) is Items and isinstance(items.form, Column) and not items.form.shape
    is_like_empty = is_vector and (target is not None or array.element is F64)
    if not is_like_empty and not trace.facts.assume_at_least(items.length, 1):
        message = "a compiled loop left this list empty, so its array is of another kind: test that"
        trace.assume(trace.compare(items.length, "GE", 1), message)
    return array
