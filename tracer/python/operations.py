"""Operators, truth, subscripts and attributes, for what overloading alone does not cover."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core import Value
from .. import capture
from ..arrays.indexing import checked_index
from ..arrays.values import Traced, TracedArray, TracedNumber, as_size
from ..capture import Recipe
from ..capture.kinds import Missing, is_plain_class
from ..capture.namespaces import in_class
from ..context import current_trace
from ..errors import refusal
from ..host_calls import HostText
from ..numpy import conversions
from ..numpy.registry import FUNCTIONS
from ..outputs import recipe_for
from . import prelude, searching
from .calls import as_operand, call, is_constant, with_traced_arrays
from .either import Either
from .items import BUFFERABLE, Items, is_numeric, plain
from .lists import TracedList, presented, repeated, to_list
from .regions import distribute
from .scalars import equals, is_number, python_bool, type_of
from .sequences import Range, length_of
from .state import prepare_store, staging

_SEQUENCES = (list, tuple)
# A list of this many arrays or objects can be indexed at run time, by a branch for each.
_MOST_OPTIONS = 4


def truth(thing: Any) -> bool | Value:
    kind = type(thing)
    if kind is bool:
        return thing  # type: ignore[no-any-return]
    if kind is Either:
        return truth(distribute(lambda option: python_bool(truth(option)), thing))
    if issubclass(kind, TracedArray | TracedNumber):
        return conversions.truth(thing)
    if (length := length_of(thing)) is not None:
        is_filled = current_trace().facts.at_least(length, 1)
        return current_trace().compare(length, "GT", 0) if is_filled is None else is_filled
    if (method := own_method(thing, "__bool__")) is not None:
        return truth(call(method, thing))
    return bool(thing)


def _untraced_write() -> Exception:
    return refusal(
        "a compiled loop or branch writes to an array that is not traced",
        "Make it with a numeric dtype, in a function whose source can be read.",
    )


def own_method(thing: Any, name: str) -> Any:
    """A special method that one of the user's classes defines, or None."""
    kind = type(thing)
    if kind.__module__ == "builtins" or issubclass(kind, Traced):
        return None
    method = in_class(type_of(thing), name)
    is_users = type(method) is type(own_method) and not capture.is_library(method)
    return method if is_users else None


def binary(name: str, left: Any, right: Any, in_place: bool = False) -> Any:
    """`name` is the operator's in the `operator` module, without underscores."""
    if type(left) is Either or type(right) is Either:
        return distribute(lambda a, b: binary(name, a, b, in_place), left, right)
    function = getattr(operator, f"__{'i' * in_place}{name}__")
    if is_number(left) and is_number(right):
        return function(left, right)
    if in_place and type(left) is np.ndarray and staging().snapshots:
        raise _untraced_write()
    for special in (f"__i{name}__",) * in_place + (f"__{name}__",):
        method = own_method(left, special)
        if method and (result := call(method, left, right)) is not NotImplemented:
            return result
    reflected = own_method(right, f"__r{name}__") if not isinstance(left, TracedArray) else None
    if reflected and (result := call(reflected, right, left)) is not NotImplemented:
        return result
    if isinstance(left, TracedArray) or isinstance(right, TracedArray):
        if name == "mul" and _is_repetition(left, right):
            return _repeat(left, right)
        if type(left) is not str and not (in_place and type_of(left) is list):
            left, right = as_operand(left), as_operand(right)
    if (left is None or right is None) and name not in ("eq", "ne"):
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
    if is_ordered and type(left) is type(right) in _SEQUENCES and not is_constant((left, right)):
        return call(prelude.compare_sequences, name, left, right)
    return with_traced_arrays(function(left, right))


def _is_repetition(*operands: Any) -> bool:
    lists = [each for each in operands if type(each) is list]
    return bool(lists) and any(issubclass(type_of(x), int | np.integer) for x in operands)


def _repeat(left: Any, right: Any) -> Any:
    items, times = (left, right) if type(left) is list else (right, left)
    is_long = isinstance(times, Traced) or times > 64
    return repeated(items, times) if is_long and _is_one_number(items) else items * times


def _is_one_number(items: list[Any]) -> bool:
    return len(items) == 1 and is_number(items[0])


def text(function: Callable[..., str], *args: Any) -> Any:
    """A string, which is made at run time if it shows run-time values."""
    return function(*args) if is_constant(args) else HostText(function, args)


@recipe_for.register(HostText)
def _(made: HostText) -> Recipe:
    return Recipe(made.function, made.args)


def spelled_out(thing: Any) -> Any:
    """A string as a key. The integers that it shows must be known when the call begins."""
    if type(thing) is HostText:
        return thing.function(*map(spelled_out, thing.args))
    if type(thing) in _SEQUENCES:
        return type(thing)(map(spelled_out, thing))
    if not isinstance(thing, Traced):
        return thing
    return thing.python_type(conversions.concrete(thing, "a dict key or set member"))


def is_identical(left: Any, right: Any) -> Any:
    for either, other in ((left, right), (right, left)):
        if type(either) is Either and other is None:
            keys = [key for key, option in either.options.items() if option is None]
            return bool(keys) and python_bool(equals(either.tag, keys[0]))
    if Either in (type(left), type(right)):
        return distribute(is_identical, left, right)
    for flag, other in ((left, right), (right, left)):
        if type(other) is bool and isinstance(flag, TracedNumber) and flag.python_type is bool:
            return binary("eq", flag, other)
    if isinstance(left, TracedArray) and isinstance(right, TracedArray):
        pair = {left.storage, right.storage}
        if any({link.merged, link.source} == pair for link in staging().links):
            raise refusal(
                "whether these are the same array is known only at run time",
                "Keep a flag that says which one it is.",
            )
    return capture.identical(plain(left), plain(right))


def contains(container: Any, item: Any) -> Any:
    if Either in (type(container), type(item)):
        return distribute(contains, container, item)
    if method := own_method(container, "__contains__"):
        return python_bool(truth(call(method, container, item)))
    if isinstance(container, TracedArray):
        return python_bool(truth(np.any(container == item)))
    if type_of(container) is range and type_of(item) is int:
        return call(prelude.is_in_range, container, item)
    if type(item) is HostText:
        item = spelled_out(item)
    if is_constant(item) and (is_constant(container) or issubclass(type(container), dict)):
        return item in container
    return call(prelude.contains, container, item)


def get_item(owner: Any, key: Any) -> Any:
    kind = type(owner)
    if kind is Either or type(key) is Either:
        return distribute(get_item, owner, key)
    if type(key) is tuple and any(type(part) is Either for part in key):
        return distribute(lambda array, *parts: get_item(array, parts), owner, *key)
    if issubclass(kind, TracedArray):
        return owner[as_operand(key)]
    if method := own_method(owner, "__getitem__"):
        return call(method, owner, key)
    if kind is range and not is_constant(key):
        return Range(owner.start, owner.stop, owner.step)[key]
    if kind in _SEQUENCES and _is_unknown_index(key):
        return _pick(owner, key)
    if kind is dict and _is_searched(owner, key):
        return call(searching.look_up, owner, key)
    if lowering := FUNCTIONS.get(getattr(kind, "__getitem__", None)):  # type: ignore[arg-type]
        return lowering(owner, as_operand(key))
    item = owner[spelled_out(key) if issubclass(kind, dict) else key]
    staging().notice_captures()
    return presented(item)


def _is_unknown_index(key: Any) -> bool:
    is_integer = isinstance(key, Traced) and issubclass(type_of(key), int | np.integer)
    return is_integer and current_trace().facts.example(as_size(key)) is None


def _pick(items: Any, key: Any) -> Any:
    if not items:
        raise IndexError(f"{type(items).__name__} index out of range")
    if all(map(is_numeric, items)):
        return TracedList([Items.of(items)])[key]
    if len(items) > _MOST_OPTIONS:
        raise refusal(
            "a list of arrays or objects is indexed by a value that is known only at run time",
            "Stack the items into one array.",
        )
    index = checked_index(as_size(key), len(items), 0)
    return Either(TracedNumber(int, index), dict(enumerate(items))) if items[1:] else items[0]


def set_item(owner: Any, key: Any, value: Any) -> None:
    kind = type(owner := presented(owner))
    is_array = issubclass(kind, TracedArray)
    if Either in (kind, type(key)) or (type(value) is Either and (is_array or kind is TracedList)):
        distribute(set_item, owner, key, value)
    elif kind is np.ndarray and staging().snapshots:
        raise _untraced_write()
    elif is_array:
        owner[as_operand(key)] = as_operand(value)
    elif method := own_method(owner, "__setitem__"):
        call(method, owner, key, value)
    elif kind is list and owner and _is_unknown_index(key) and all(map(is_numeric, owner)):
        owner[:] = [Items.of(owner)]
        TracedList(owner)[key] = value
    else:
        owner[spelled_out(key) if issubclass(kind, dict) else key] = value


def delete_item(owner: Any, key: Any) -> None:
    if type(owner) is Either:
        distribute(delete_item, owner, key)
    elif type(owner) in (list, TracedList) and not isinstance(key, slice):
        _list_method(owner, "pop", key)
    else:
        del owner[spelled_out(key) if issubclass(type(owner), dict) else key]


def get_attribute(owner: Any, name: str) -> Any:
    if type(owner) is Either:
        return distribute(get_attribute, owner, name)
    if name == "extend" and type(owner) in (*BUFFERABLE, TracedList):
        return lambda items: call(prelude.extend, owner, items)
    if name == "sort" and type_of(owner) is list and type(owner) in (list, TracedList):
        return lambda **options: _refill(owner, call(sorted, owner, **options))
    if name in searching.LIST_METHODS and type(owner) in (list, TracedList):
        return functools.partial(_list_method, owner, name)
    if name == "get" and type(owner) is dict:
        return functools.partial(_get, owner)
    if name == "tolist" and type(owner) is TracedArray:
        return lambda: to_list(owner)
    if name == "format" and type(owner) is str:
        return lambda *args, **kwargs: text(_formatted, owner, args, kwargs)
    found = capture.attribute(owner, name)
    staging().notice_captures()
    return presented(found)


def _list_method(owner: Any, name: str, *args: Any) -> Any:
    """Python's own method serves unless the items or the position are known only at run time."""
    if type(owner := presented(owner)) is list:
        compares = name in ("count", "index", "remove")
        if is_constant((owner, args)) if compares else not any(map(_is_unknown_index, args[:1])):
            return getattr(owner, name)(*args)
    elif name == "pop" and is_constant(args) and args in ((), (0,), (-1,)):
        return owner.pop(*args)
    return call(searching.LIST_METHODS[name], owner, *args)


def _get(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if _is_searched(table, key):
        return call(searching.look_up, table, key, default)
    return table.get(spelled_out(key), default)


def _is_searched(table: dict[Any, Any], key: Any) -> bool:
    """Whether to compare a run-time key with each of a dict's."""
    return _is_unknown_index(key) and bool(table) and all(map(is_numeric, table.values()))


def _refill(target: Any, source: Any) -> None:
    plain(target)[:] = plain(source)


def _formatted(template: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    return template.format(*args, **kwargs)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    kind = type(owner)
    if kind is Either:
        distribute(lambda chosen, _: set_attribute(chosen, name, value), owner, (value,))
        return
    if issubclass(kind, TracedArray) and name == "shape" and staging().snapshots:
        raise refusal(
            "an array's shape is assigned in a compiled loop or branch", "Use `reshape` instead."
        )
    if issubclass(kind, capture.Mirrored | capture.MirroredModule):
        prepare_store(object.__getattribute__(owner, "__dict__"), name)
    found = in_class(kind, name) if is_plain_class(kind) else Missing.NAME
    if isinstance(found, property) and found.fset:
        call(found.fset, owner, value)
    else:
        capture.set_attribute(owner, name, value)


def unpacked(thing: Any) -> list[Any]:
    """Each item on its own."""
    if type(thing) is Either:
        thing = distribute(lambda option: tuple(unpacked(option)), thing)
    if type(thing) is Either:
        raise refusal(
            "how many items are unpacked is known only at run time", "Index them, or use a `for`."
        )
    return list(map(presented, thing))
