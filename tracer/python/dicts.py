"""The methods and constructors of dicts, where keys may depend on the data.

One that gives NotImplemented leaves a plain dict to Python's own.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable
from types import BuiltinMethodType
from typing import Any

from . import lookups, prelude
from .calls import call, interpreted, substitutes
from .constants import is_constant
from .hashing import is_key
from .items import plain
from .operations import dict_get, for_lookup
from .optionals import is_storable
from .scalars import type_of
from .state import staging
from .tables import DICTS, table_in


@substitutes(dict)
def _dict(items: Any = (), /, **named: Any) -> Any:
    if type(plain(items)) is dict and not named:
        return plain(items).copy()
    with staging().holding(made := dict[object, object]()):
        if _update(made, items, **named) is NotImplemented:
            return NotImplemented
    return made


@substitutes(dict.update)
def _update(owner: Any, items: Any = (), /, **named: object) -> object:
    if not table_in(plain(owner)) and (isinstance(items, dict) or is_constant(items)):
        return NotImplemented
    if isinstance(plain(items), dict):
        items = call(plain(items).items)
    elif hasattr(type_of(items), "keys"):
        items = call(prelude.pairs_of, items)
    call(prelude.put_all, owner, items)
    return call(prelude.put_all, owner, named.items())


@substitutes(dict.__ior__)
def _update_in_place(owner: object, other: object, /) -> object:
    return NotImplemented if _update(owner, other) is NotImplemented else owner


@substitutes(dict.__or__)
def _either(left: Any, right: object, /) -> object:
    if type(plain(right)) is not dict or not (table_in(plain(left)) or table_in(plain(right))):
        return NotImplemented
    with staging().holding(made := plain(left).copy()):
        return _update_in_place(made, right)


@substitutes(dict.fromkeys)
@interpreted
def _fromkeys(keys: Iterable[object], value: object = None, /) -> object:
    return {key: value for key in keys}  # noqa: C420


@substitutes(dict.get)
def _get(owner: Any, key: object, default: object = None, /) -> object:
    return dict_get(plain(owner), key, default)


def as_sort_key(key: object) -> object:
    """A `get` whose result is to be compared is not expected to give None."""
    if type(key) is BuiltinMethodType and key.__name__ == "get" and type(key.__self__) in DICTS:
        return functools.partial(_score, key.__self__)
    return key


def _score(owner: Any, key: object) -> object:
    if not (table := table_in(held := for_lookup(owner, key))):
        return call(owner.get, key)
    return table.value_at(lookups.required(held, key, is_error=False))


@substitutes(dict.setdefault)
def _setdefault(owner: object, key: object, default: object = None, /) -> object:
    is_stored = table_in(plain(owner)) or is_storable(default)
    if not is_stored or (held := lookups.for_writing(owner, key)) is None:
        return NotImplemented
    return lookups.value_or_new(held, key, lambda: default)


@substitutes(dict.pop)
def _pop(owner: object, key: object, /, *default: object) -> object:
    if default[1:] or (held := lookups.for_writing(owner, key)) is None:
        return NotImplemented
    return lookups.take(held, key, (lambda: default[0]) if default else None)


def _as_it_is(method: Any, owner: object, /) -> object:
    """A copy has the same table, which never changes, and a view is presented as a `TracedView`."""
    return method(plain(owner))


for _method in (dict.keys, dict.values, dict.items, dict.copy, defaultdict.copy, Counter.copy):
    substitutes(_method)(functools.partial(_as_it_is, _method))


@substitutes(Counter)
def _counter(items: object = None, /, **named: object) -> object:
    with staging().holding(made := Counter[object]()):
        return NotImplemented if _count(made, items, **named) is NotImplemented else made


@substitutes(Counter.update)
def _count(owner: object, items: Any = None, /, **named: object) -> object:
    has_others = type(items) in (list, tuple) and not all(map(is_key, items))
    is_plain = not table_in(plain(owner)) and (has_others or is_constant(items))
    if is_plain or named or hasattr(type_of(items), "keys") or items is None:
        return NotImplemented
    return call(_count_each, owner, items)


@interpreted
def _count_each(counts: Counter[object], items: Iterable[object]) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


@substitutes(Counter.total)
@interpreted
def _total(counts: Counter[object]) -> int:
    return sum(counts.values())


@substitutes(Counter.most_common)
@interpreted
def _most_common(counts: Counter[object], n: int | None = None) -> list[tuple[object, int]]:
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]
