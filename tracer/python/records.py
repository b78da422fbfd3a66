"""Dataclasses. The methods that the decorator writes have no source, so they are modelled."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field
from types import FunctionType
from typing import Any

from .calls import call, captured, interpreted, substitutes
from .objects import GENERATED, attribute_of_object, generic_store, store_in_object
from .operations import binary
from .scalars import type_of


def _fields(cls: type) -> list[Field[object]]:
    return list(vars(cls)["__dataclass_fields__"].values())


def _initialize(cls: Any, written: FunctionType, /, *args: Any, **kwargs: object) -> None:
    given, instance = inspect.signature(written).bind(*args, **kwargs).arguments, args[0]
    store = generic_store if cls.__dataclass_params__.frozen else store_in_object
    stored, passed_on = dataclasses.fields(cls), []
    for field in _fields(cls):
        if field.name in given:
            value = given[field.name]
        elif field.default_factory is not MISSING:
            value = call(captured(field.default_factory))
        elif field.default is not MISSING and (field.init or "__slots__" in vars(cls)):
            value = captured(field.default)
        else:
            continue
        if field in stored:
            store(instance, field.name, value)
        elif field.name in written.__code__.co_varnames:
            passed_on.append(value)
    if "__post_init__" in written.__code__.co_names:
        call(attribute_of_object(instance, "__post_init__"), *passed_on)


def _compared(cls: type, instance: object) -> tuple[object, ...]:
    names = (field.name for field in dataclasses.fields(cls) if field.compare)
    return tuple(attribute_of_object(instance, name) for name in names)


def _compare(name: str, cls: type, written: FunctionType, left: object, right: object) -> object:
    if type_of(left) is not type_of(right):
        return NotImplemented
    return binary(name, _compared(cls, left), _compared(cls, right))


def _hash(cls: type, written: FunctionType, instance: object) -> int:
    fields = (x for x in dataclasses.fields(cls) if (x.compare if x.hash is None else x.hash))
    return hash(tuple(attribute_of_object(instance, field.name) for field in fields))


def _frozen(cls: type, written: FunctionType, instance: object, name: str, *value: object) -> None:
    if type_of(instance) is cls or any(field.name == name for field in _fields(cls)):
        verb = "assign to" if value else "delete"
        raise dataclasses.FrozenInstanceError(f"cannot {verb} field {name!r}")
    generic_store(instance, name, *value)


GENERATED.update(__init__=_initialize, __hash__=_hash, __setattr__=_frozen, __delattr__=_frozen)
for _name in ("eq", "lt", "le", "gt", "ge"):
    GENERATED[f"__{_name}__"] = functools.partial(_compare, _name)


@substitutes(dataclasses.fields, always=True)
def _fields_of(thing: object) -> tuple[Field[object], ...]:
    return dataclasses.fields(thing if isinstance(thing, type) else type_of(thing))


@substitutes(dataclasses.is_dataclass, always=True)
def _is_dataclass(thing: object) -> bool:
    return dataclasses.is_dataclass(thing if isinstance(thing, type) else type_of(thing))


@substitutes(dataclasses.replace)
@interpreted
def _replace(obj: object, /, **changes: object) -> object:
    names = [each.name for each in dataclasses.fields(type(obj)) if each.init]  # type: ignore[arg-type]
    return type(obj)(**{name: getattr(obj, name) for name in names} | changes)


@substitutes(dataclasses.asdict)
@interpreted
def _as_dict(obj: Any) -> dict[str, object]:
    return {x.name: _plain(getattr(obj, x.name), _as_dict) for x in dataclasses.fields(obj)}


@substitutes(dataclasses.astuple)
@interpreted
def _as_tuple(obj: Any) -> tuple[object, ...]:
    return tuple([_plain(getattr(obj, x.name), _as_tuple) for x in dataclasses.fields(obj)])


@interpreted
def _plain(value: Any, convert: Callable[[Any], object]) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return convert(value)
    if isinstance(value, dict):
        return type(value)({key: _plain(item, convert) for key, item in value.items()})
    if isinstance(value, list | tuple):
        make: Callable[..., object] = type(value)
        items = [_plain(item, convert) for item in value]
        return make(*items) if hasattr(value, "_fields") else make(items)
    return copy.deepcopy(value)
