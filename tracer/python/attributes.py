"""Reading and assigning attributes. Each kind of value registers its own way."""

from __future__ import annotations

import functools
import random
from collections import deque
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..arrays.values import TracedArray
from ..capture import Instance, Opaque, kinds
from ..capture.kinds import Missing, is_library
from ..capture.world import current_world
from ..errors import is_users_error, refusal, unmodelled
from ..places import Place
from . import objects, prelude, searching
from .absent import is_unsettled, settled
from .calls import call, captured, interpreted, substitutes
from .compound import Compound
from .constants import admitted
from .either import Either
from .frames import Closure
from .items import plain
from .library import break_at
from .lists import TracedList, presented, to_list
from .marking import attribute_of_marked
from .opaque import attribute_of_opaque
from .operations import as_key, list_method, text
from .partial_dicts import PartialDict
from .pools.moving import forwarded
from .pools.rows import Row
from .regions import distribute
from .scalars import type_of
from .sequences import Range
from .state import staging
from .tables import TracedTable

# These packages' own members are taken never to be replaced, since a guard for each would slow all
# calls. Tests often patch random draws, which are slow enough to hide one.
_FIXED_PACKAGES = {
    *("builtins", "cmath", "collections", "functools", "itertools", "math", "operator"),
    *("ml_dtypes", "numpy", "scipy", "stridewise"),
}


def get_attribute(owner: object, name: str) -> Any:
    return presented(_attribute(forwarded(owner), name))


@functools.singledispatch
def _attribute(owner: object, name: str) -> object:
    """For traced values, constants and Python's own containers."""
    kind = type_of(owner)
    if not kinds.is_stand_in(type(owner)):
        if not is_library(kind) or kinds.is_named_tuple(owner):
            return objects.attribute_of_object(owner, name)
        return admitted(getattr(owner, name), f"{kind.__name__}.{name}")
    if name == "__class__":
        return kind
    if kind is not type(owner) and not hasattr(kind, name):
        raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
    try:
        return getattr(owner, name)
    except AttributeError:
        raise unmodelled(f"`{kind.__name__}.{name}` cannot be compiled") from None


_of_any_kind = _attribute.dispatch(object)
_attribute.register(Instance, objects.attribute_of_object)
_attribute.register(objects.Super, objects.Super.attribute)
_attribute.register(Opaque, attribute_of_opaque)
_attribute.register(Compound, lambda owner, name: owner.attribute(name))


@_attribute.register
def _of_either(owner: Either, name: str) -> object:
    if takes_view(owner, name):
        return functools.partial(_views_of, owner, name)
    return distribute(get_attribute, owner, name)


def takes_view(owner: Either, name: str) -> bool:
    """A dict's view could not leave a branch, and needs none."""
    are_dicts = (type(each) is dict and presented(each) is each for each in owner.parts())
    return name in ("items", "keys", "values") and all(are_dicts)


def _views_of(owner: Either, name: str) -> Either:
    return Either(owner.tag, {tag: getattr(each, name)() for tag, each in owner.options.items()})


@_attribute.register(type)
@_attribute.register(ModuleType)
@_attribute.register(FunctionType)
def _of_namespace(owner: Any, name: str) -> object:
    """For any class, and for a library's module or function."""
    if not is_library(owner) or (isinstance(owner, type) and kinds.is_named_tuple_class(owner)):
        return objects.attribute_of_class(owner, name)
    place, is_fixed = Place.of(owner), kinds.package_of(owner) in _FIXED_PACKAGES
    is_fixed &= owner is not np.random
    if not is_fixed and not hasattr(owner, name):
        current_world().expect(place.then(hasattr, name), False)
    found = getattr(owner, name)
    if kinds.is_librarys_method(found) and (is_fixed or found.__self__ is owner):
        return found
    if kinds.is_librarys_method(found) and owner in (random, np.random):
        current_world().expect(place.attribute(name), found)
        return found
    if not is_fixed or _is_patch(found):
        return captured(found, place.attribute(name))
    return found if kinds.is_value(found) else captured(found)


def _is_patch(member: object) -> bool:
    kind = type(member)
    return not is_library(member if kind is FunctionType else kind) or "mock" in kind.__module__


@_attribute.register
def _of_closure(owner: Closure, name: str) -> object:
    if name not in vars(owner):
        raise unmodelled(f"`{name}` of a function that is made in compiled code cannot be read")
    return vars(owner)[name]


@_attribute.register(Range)
def _of_range(owner: Range, name: str) -> object:
    if name in ("count", "index"):
        raise refusal(f"`range.{name}` needs bounds that are constants", "Use arithmetic.")
    return _of_any_kind(owner, name)


@_attribute.register(list)
@_attribute.register(deque)
@_attribute.register(TracedList)
@_attribute.register(Row)
def _of_list(owner: object, name: str) -> object:
    if name == "extend":
        return lambda items: call(prelude.extend, owner, items)
    if name == "reverse" and type(owner) is Row:
        return lambda: _refill(owner, presented(owner[::-1]))
    if name == "sort" and type_of(owner) is list:
        return lambda **options: distribute(_refill, owner, call(sorted, owner, **options))
    if name in searching.LIST_METHODS and type(owner) is not deque:
        return functools.partial(list_method, owner, name)
    return _of_any_kind(owner, name)


def _refill(target: object, source: object) -> None:
    if type(target) is Row:
        target.clear()
        call(prelude.extend, target, source)
    else:
        plain(target)[:] = plain(source)


@_attribute.register
def _of_table(owner: TracedTable, name: str) -> object:
    return _of_any_kind(owner.held, name)


@_attribute.register
def _of_partial_dict(owner: PartialDict, name: str) -> object:
    if name in ("get", "setdefault"):
        return functools.partial(call, _get if name == "get" else _setdefault, owner)
    return get_attribute(owner.settled(), name)


@interpreted
def _get(entries: dict[object, object], key: object, default: object = None, /) -> object:
    return entries[key] if key in entries else default  # noqa: SIM401


@interpreted
def _setdefault(entries: dict[object, object], key: object, default: object = None, /) -> object:
    if key not in entries:
        entries[key] = default
    return entries[key]


@_attribute.register
def _of_array(owner: TracedArray, name: str) -> object:
    if (dtype := attribute_of_marked(owner, name)) is not None:
        return dtype
    return (lambda: to_list(owner)) if name == "tolist" else _of_any_kind(owner, name)


@_attribute.register
def _of_string(owner: str, name: str) -> object:
    if name == "format" and type(owner) is str:
        return lambda *args, **kwargs: text(_formatted, owner, args, kwargs)
    return _of_any_kind(owner, name)


def _formatted(template: str, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
    return template.format(*args, **kwargs)


@substitutes(setattr, delattr, always=True)
def set_attribute(owner: Any, name: Any, value: object = Missing.NAME, /) -> None:
    """With no value, this deletes the attribute."""
    kind, name = type(owner := forwarded(owner)), as_key(name)
    if kind is Either:
        distribute(lambda chosen, _: set_attribute(chosen, name, value), owner, (value,))
    elif owner is None:
        raise AttributeError(f"'NoneType' object has no attribute {name!r}")
    elif kind is Opaque:
        raise break_at(owner)
    elif issubclass(kind, TracedArray) and getattr(getattr(kind, name, None), "fset", None):
        if name == "shape" and staging().snapshots:
            raise refusal(
                "an array's shape is assigned in a compiled loop or branch",
                "Use `reshape` instead.",
            )
        setattr(owner, name, value)
    elif kind is Closure and value is not Missing.NAME:
        vars(owner)[name] = value
    else:
        objects.store_in_object(owner, name, value)


@substitutes(getattr, always=True)
def _getattr(thing: object, name: str, /, *default: object) -> object:
    if is_unsettled(thing, name := as_key(name)):
        return settled(thing, name, lambda: _getattr(thing, name, *default))
    try:
        return get_attribute(thing, name)
    except AttributeError as error:
        if not default or not is_users_error(error):
            raise
    return default[0]


@substitutes(hasattr, always=True)
def _hasattr(thing: object, name: str, /) -> object:
    if is_unsettled(thing, name := as_key(name)):
        return settled(thing, name, lambda: _hasattr(thing, name))
    kind = type(thing)
    has_own_names = issubclass(kind, Instance | Opaque | objects.Super | Compound)
    if kinds.is_stand_in(kind) and not has_own_names:
        return hasattr(type_of(thing), name) or (kind is Closure and name in vars(thing))
    return _getattr(thing, name, Missing.NAME) is not Missing.NAME
