"""Operators, truth, text and subscripts, for what overloading alone does not cover."""

from __future__ import annotations

import enum
import functools
import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np

from ...ir.core import Value
from .. import capture
from ..arrays.indexing import checked_index
from ..arrays.values import Traced, TracedArray, TracedNumber, as_size
from ..capture import Instance, Opaque, Recipe
from ..capture.kinds import in_class, is_named_tuple
from ..context import current_trace
from ..errors import refusal, unmodelled
from ..host_calls import HostText
from ..numpy import conversions
from ..numpy.ndarray import TracedFlat
from ..numpy.registry import FUNCTIONS
from ..outputs import recipe_for
from . import lookups, prelude, searching
from .calls import SUBSTITUTES, call
from .compound import Compound
from .constants import CONTAINERS, admitted, is_constant
from .either import Either, options_of
from .hashing import is_key, nesting_of, numbers_in
from .instances import operate
from .items import Items, is_numeric, plain
from .library import as_operand, break_at, expanded
from .list_dtypes import by_dtype, holds_mixed
from .lists import TracedList, presented, repeated
from .marking import through_subscripts
from .mixed import as_index, as_stored, is_any_number, is_mixed, selected, serves
from .mixed_arithmetic import computed
from .objects import special_method
from .optionals import is_storable
from .partial_dicts import PartialDict, settled
from .pools.policy import is_made_pooled
from .pools.rows import Row, detached, is_own_list
from .regions import distribute
from .scalars import as_value, is_number, python_bool, type_of
from .sequences import Range, length_of
from .set_orders import set_orders
from .state import staging
from .table_walks import size_of
from .tables import (
    DICTS,
    KEYED,
    VIEWS,
    TracedTable,
    TracedView,
    check_no_tables,
    table_in,
)

_SEQUENCES = (list, tuple)
_COMPARED = {*_SEQUENCES, TracedList}
_INDEX = np.dtype(np.intp)
# A list of this many arrays or objects can be indexed at run time, by a branch for each.
_MOST_OPTIONS = 12
# A run-time key is compared with each of this many constant ones, which needs no hash table.
_MOST_COMPARED = 16


def truth(thing: Any) -> bool | Value:
    kind = type(thing := settled(thing))
    if kind is bool:
        return thing  # type: ignore[no-any-return]
    if is_mixed(thing) and serves(thing):
        return truth(thing.promoted)
    if kind is Either:
        return truth(distribute(lambda option: python_bool(truth(option)), thing))
    if issubclass(kind, TracedArray | TracedNumber):
        return conversions.truth(thing)
    if (length := size_of(thing)) is not None or (length := length_of(thing)) is not None:
        is_filled = current_trace().facts.at_least(length, 1)
        return current_trace().compare(length, "GT", 0) if is_filled is None else is_filled
    if method := special_method(thing, "__bool__") or special_method(thing, "__len__"):
        return truth(call(method))
    return bool(thing)


def binary(name: str, left: Any, right: Any, in_place: bool = False) -> Any:
    """`name` is the operator's in the `operator` module, without underscores."""
    if type(left) is Either or type(right) is Either:
        return computed(name, lambda a, b: binary(name, a, b, in_place), left, right)
    if PartialDict in (type(left), type(right)):
        left, right = settled(left), settled(right)
    if Row in (type(left), type(right)):
        left, right = left if in_place else presented(detached(left)), presented(detached(right))
    function = getattr(operator, f"__{'i' * in_place}{name}__")
    if is_number(left) and is_number(right):
        return function(left, right)
    if isinstance(left, Compound) or isinstance(right, Compound):
        return (left if isinstance(left, Compound) else right).operate(name, left, right, in_place)
    if isinstance(left, Instance) or isinstance(right, Instance):
        return operate(name, left, right, in_place)
    if Opaque in (type(left), type(right)):
        reflected = getattr(right, f"__r{name}__", None) if type(left) is not Opaque else None
        return reflected(left) if reflected else function(left, right)
    if isinstance(left, TracedArray) or isinstance(right, TracedArray):
        if name == "mul" and _is_repetition(left, right):
            return _repeat(left, right)
        if type(left) is not str and not (in_place and type_of(left) is list):
            if holds_mixed(left) or holds_mixed(right):
                operands = (by_dtype(x) if holds_mixed(x) else x for x in (left, right))
                return binary(name, next(operands), next(operands), in_place)
            left, right = as_operand(left), as_operand(right)
    if {type(left), type(right)} & {NoneType, object} and name not in ("eq", "ne"):
        kinds = " and ".join(repr(type_of(each).__name__) for each in (left, right))
        raise TypeError(f"unsupported operand types: {kinds}")
    if type_of(left) is list and name == "add" and in_place:
        call(prelude.extend, left, right)
        return left
    if type(left) is str and name == "mod" and not is_constant(right):
        return text(operator.mod, left, right)
    if HostText in (type(left), type(right)) and name == "add":
        return HostText(operator.add, (left, right))
    if name == "mul" and _is_repetition(left, right) and not in_place:
        return _repeat(left, right)
    if name == "add" and TracedList in (type(left), type(right)):
        return call(prelude.concatenate, left, right)
    is_ordered = name in ("eq", "ne", "lt", "le", "gt", "ge")
    is_compared = is_ordered and {type(left), type(right)} <= _COMPARED
    are_alike = is_compared and type_of(left) is type_of(right) in _SEQUENCES
    if are_alike and not is_constant((left, right)):
        if is_key(left) and is_key(right) and nesting_of(left) == nesting_of(right):
            return _compare_keys(name, left, right)
        return call(prelude.compare_sequences, name, left, right)
    if type(plain(left)) in (*KEYED, deque) or type(right) in KEYED:
        model = SUBSTITUTES.get(in_class(type_of(left), f"__{'i' * in_place}{name}__"))
        if model and (result := model(left, right)) is not NotImplemented:
            return presented(result)
        check_no_tables(left, right)
        set_orders().forget(left if in_place else None)
    return admitted(function(left, right), name)


def _compare_keys(name: str, left: object, right: object) -> object:
    """Like tuples of real numbers need no branch: the first pair that differs decides."""
    tests, outcomes, last = list[Value](), list[object](), name in ("eq", "le", "ge")
    for a, b in zip(numbers_in(left), numbers_in(right), strict=True):
        if a is b or (differs := truth(binary("ne", a, b))) is False:
            continue
        outcomes.append(name == "ne" if name in ("eq", "ne") else binary(name, a, b))
        if differs is True:
            break
        tests.append(differs)
    else:
        outcomes.append(last)
    return selected([functools.partial(as_value, each) for each in tests], outcomes)


def _is_repetition(*operands: Any) -> bool:
    lists = [each for each in operands if type(each) is list]
    return bool(lists) and any(issubclass(type_of(x), int | np.integer) for x in operands)


def _repeat(left: Any, right: Any) -> Any:
    items, times = (left, right) if type(left) is list else (right, left)
    is_long = isinstance(times, Traced) or times > 64
    if len(items) == 1 and isinstance(times, Traced) and is_own_list(items[0]):
        return repeated(items, times)
    return repeated(items, times) if is_long and _is_one_number(items) else items * times


def _is_one_number(items: list[Any]) -> bool:
    return len(items) == 1 and is_any_number(items[0])


def text(function: Callable[..., str], *args: Any) -> Any:
    """A string, which is made at run time if it shows run-time values."""
    if is_constant(args):
        return function(*args)
    if any(type(each) is Either and not is_mixed(each) for each in args):
        return distribute(functools.partial(text, function), *args)
    return HostText(function, tuple(map(_shown, args)))


def _shown(thing: Any) -> object:
    """What is shown later must be as it is now, and be shown by no code of the user's."""
    kind = type(thing := presented(thing))
    if kind is TracedList and type(thing.items) is Items:
        return thing.copy()
    if isinstance(thing, TracedTable) and not capture.is_captured(thing.held):
        return thing.held.copy()
    if kind in (Instance, Opaque):
        raise break_at(thing)
    if kind in CONTAINERS and kind is not deque:
        return kind(map(_shown, thing))
    if kind is dict:
        return {_shown(key): _shown(item) for key, item in thing.items()}
    if is_named_tuple(thing):
        return tuple.__new__(kind, map(_shown, thing))
    if is_constant(thing) or issubclass(kind, Traced | HostText | Range | Either):
        return thing
    raise unmodelled(f"making text of a {type_of(thing).__name__} cannot be compiled")


@recipe_for.register(Range)
def _range_recipe(made: Range) -> Recipe:
    return Recipe(range, (made.start, made.stop, made.step))


@recipe_for.register(HostText)
def _text_recipe(made: HostText) -> Recipe:
    return Recipe(made.function, made.args)


def as_key(thing: Any) -> Any:
    """A string as a key. The integers that it shows must be known when the call begins."""
    if type(thing) is HostText:
        return thing.function(*map(as_key, thing.args))
    if type(thing) in _SEQUENCES:
        return type(thing)(map(as_key, thing))
    if not isinstance(thing, Traced):
        return thing
    return thing.python_type(conversions.concrete(thing, "a dict key or set member"))


def contains(container: Any, item: Any) -> Any:
    if type(partial := presented(container)) is PartialDict and type(item) is not Either:
        return python_bool(partial.has(as_key(item)))
    if type(view := presented(container)) is TracedView and VIEWS[view.python_type] == "keys":
        container = view.owner
    if not _is_short(container) and (held := lookups.for_reading(container, item)) is not None:
        return lookups.has(held, item)
    if Either in (type(container), type(item)):
        return distribute(contains, container, item)
    if method := special_method(container, "__contains__"):
        return python_bool(truth(call(method, item)))
    if type(container) is Opaque:
        raise break_at(container)
    if isinstance(container, TracedArray):
        return python_bool(truth(np.any(container == as_operand(item))))
    if type_of(container) is range and type_of(item) is int:
        return call(prelude.is_in_range, container, item)
    if type(item) is HostText:
        item = as_key(item)
    is_hashed = issubclass(type(container), dict | set) and not isinstance(item, Traced | tuple)
    if is_hashed or (is_constant(item) and (is_constant(container) or type(container) is dict)):
        return item in container
    return call(prelude.contains, container, item)


def _is_short(owner: object) -> bool:
    """Whether this is a plain dict or set that is best searched by comparing with each key."""
    if not isinstance(owner, dict | set) or table_in(owner) or lookups.keeps_changing(owner):
        return False
    return 0 < len(owner) <= _MOST_COMPARED


def _key_for(owner: object, key: object) -> Any:
    """Only a dict or the user's code can tell one type of integer from another."""
    return key if isinstance(owner, dict | TracedTable | Instance | Either) else as_index(key)


@through_subscripts
def get_item(owner: Any, key: Any) -> Any:
    kind, key = type(owner := presented(owner)), _key_for(owner, key)
    if type_of(owner) in DICTS and (held := _for_subscript(owner, key)) is not None:
        return lookups.value_of(held, key)
    if kind is Either or type(key) is Either:
        return distribute(get_item, owner, key)
    if type(key) is tuple and any(type(part) is Either for part in key):
        return distribute(lambda array, *parts: get_item(array, parts), owner, *key)
    if issubclass(kind, TracedArray):
        return owner[as_operand(key, _INDEX)]
    if method := special_method(owner, "__getitem__"):
        return call(method, key)
    if isinstance(owner, type) and not capture.is_library(owner) and kind is not enum.EnumType:
        raise unmodelled(f"`{owner.__name__}[...]` cannot be compiled")
    if kind is range and not is_constant(key):
        return Range(owner.start, owner.stop, owner.step)[key]
    if kind in _SEQUENCES and _is_unknown_index(key):
        return _pick(owner, key)
    if kind is dict and _is_searched(owner, key):
        return call(searching.look_up, owner, key)
    if lowering := FUNCTIONS.get(getattr(kind, "__getitem__", None)):  # type: ignore[arg-type]
        return lowering(owner, as_operand(key))
    item = owner[as_key(key) if issubclass(kind, dict | PartialDict) else key]
    staging().notice_captures()
    return presented(item)


def _for_subscript(owner: Any, key: object) -> object:
    if type(owner) is defaultdict and owner.default_factory is not None:
        makes_numbers = owner.default_factory not in (list, dict, set, tuple, str)
        return lookups.for_writing(owner, key) if makes_numbers else None
    return for_lookup(owner, key)


def for_lookup(owner: Any, key: object) -> object:
    """A dict that has a table in which to look a key up, if that is the way to."""
    is_compared = type(owner) is dict and _is_short(owner) and _is_searched(owner, as_index(key))
    return None if is_compared else lookups.for_reading(owner, key)


def _is_unknown_index(key: Any) -> bool:
    is_integer = isinstance(key, Traced) and issubclass(type_of(key), int | np.integer)
    return is_integer and current_trace().facts.example(as_size(key)) is None


def _pick(items: Any, key: Any) -> Any:
    if not items:
        raise IndexError(f"{type(items).__name__} index out of range")
    if all(map(is_numeric, items)):
        return TracedList([Items.of(items)])[key]
    if is_made_pooled(items):
        return TracedList(items)[key]
    if len(items) > _MOST_OPTIONS:
        raise refusal(
            "a list of arrays or objects is indexed by a value that is known only at run time",
            "Stack the items into one array.",
        )
    index = checked_index(as_size(key), len(items), 0)
    return Either(TracedNumber(int, index), dict(enumerate(items))) if items[1:] else items[0]


def set_item(owner: Any, key: Any, value: Any) -> None:
    kind = type(owner := presented(owner))
    is_array, key = issubclass(kind, TracedArray), _key_for(owner, key)
    is_stored = kind is TracedTable or (
        kind in DICTS and all(map(is_storable, options_of(value).values()))
    )
    if (
        is_stored
        and type_of(owner) in DICTS
        and (held := lookups.for_writing(owner, key)) is not None
    ):
        lookups.store(held, key, value)
        return
    if is_array or kind is TracedFlat:
        value = as_stored(value, (owner if is_array else owner.base).dtype)
    looks_at_value = is_array or kind is TracedFlat or (kind is TracedList and not is_mixed(value))
    if Either in (kind, type(key)) or (type(value) is Either and looks_at_value):
        distribute(set_item, owner, key, value)
    elif is_array and type(key) is tuple and Either in map(type, key):
        distribute(lambda array, x, *parts: set_item(array, parts, x), owner, value, *key)
    elif is_array:
        owner[as_operand(key, _INDEX)] = as_operand(value, owner.dtype)
    elif method := special_method(owner, "__setitem__"):
        call(method, key, value)
    elif kind is list and owner and _is_unknown_index(key) and all(map(is_numeric, owner)):
        owner[:] = [Items.of(owner)]
        TracedList(owner)[key] = value
    elif kind is list and _is_unknown_index(key) and is_made_pooled(owner):
        TracedList(owner)[key] = value
    else:
        owner[as_key(key) if issubclass(kind, dict | PartialDict) else key] = value


def delete_item(owner: Any, key: Any) -> None:
    if type_of(owner) in DICTS and (held := lookups.for_writing(owner, key)) is not None:
        lookups.take(held, key, bool if type(held) is Counter else None)
    elif Either in (type(owner), type(key := _key_for(owner, key))):
        distribute(delete_item, owner, key)
    elif type(owner) in (list, TracedList, Row) and not isinstance(key, slice):
        list_method(owner, "pop", key)
    else:
        del owner[as_key(key) if issubclass(type(owner), dict) else key]


def list_method(owner: Any, name: str, *args: Any) -> Any:
    """Python's own method serves unless the items or the position are known only at run time."""
    if name in ("insert", "pop") and args:
        if type(index := as_index(args[0])) is Either:
            return distribute(lambda *given: list_method(given[0], name, *given[1:]), owner, *args)
        args = (index, *args[1:])
    if type(owner := presented(owner)) is list:
        compares = name in ("count", "index", "remove")
        if is_constant((owner, args)) if compares else not any(map(_is_unknown_index, args[:1])):
            return getattr(owner, name)(*args)
    elif name == "pop" and is_constant(args) and args in ((), (0,), (-1,)):
        return owner.pop(*args)
    return call(searching.LIST_METHODS[name], owner, *args)


def dict_get(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if (held := for_lookup(table, key)) is not None:
        with staging().holding(default):
            return lookups.value_or(held, key, lambda: default)
    if type(key := as_index(key)) is Either:
        return distribute(dict_get, table, key, default)
    if _is_searched(table, key):
        return call(searching.look_up, table, key, default)
    return table.get(as_key(key), default)


def _is_searched(table: dict[Any, Any], key: Any) -> bool:
    """Whether to compare a run-time key with each of a dict's."""
    return _is_unknown_index(key) and bool(table) and all(map(is_numeric, table.values()))


def unpacked(thing: Any) -> list[Any]:
    """Each item on its own."""
    if type(thing) is Either:
        thing = distribute(lambda option: tuple(unpacked(option)), thing)
    if type(thing) is Either:
        raise refusal(
            "how many items are unpacked is known only at run time", "Index them, or use a `for`."
        )
    return list(map(presented, expanded(presented(thing))))
