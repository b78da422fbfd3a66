"""Which objects are the user's, which a library's, and which never change."""

from __future__ import annotations

import abc
import enum
import inspect
import os
import sys
import types
import typing
from collections import Counter, OrderedDict, defaultdict
from typing import Any

import numpy as np

_PACKAGES = {"jax", "jaxlib", "llvmlite", "ml_dtypes", "numpy", "scipy", "stridewise"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_PLAIN_BASES = (object, abc.ABC, typing.Generic, typing.Protocol)
_NAMESPACES = {("types", "SimpleNamespace"), ("argparse", "Namespace")}
_CONSTANT_TYPES = (type, enum.Enum, types.ModuleType, np.ufunc, np.finfo, np.iinfo)
_MODULES_OF_CONSTANTS = ("dataclasses", "typing", "numpy._globals", "numpy.lib._index_tricks_impl")
_ERRSTATE_WRAPPER = np.errstate()(lambda: None).__code__
_IMMUTABLE_TYPE_FLAG = 1 << 8

DICTS = (dict, OrderedDict, defaultdict, Counter)


class Inlined:
    """A compiled function. Called from another, it is traced as a part of that one."""

    __slots__ = ()
    __wrapped__: Any


class Missing(enum.Enum):
    """What a term gives for a name that is not there."""

    NAME = enum.auto()


def is_library(thing: object) -> bool:
    """Whether a module, class or function is part of Python, NumPy or SciPy, and so constant."""
    if isinstance(thing, types.FunctionType):
        name = thing.__globals__.get("__name__")
    else:
        name = getattr(thing, "__name__" if type(thing) is types.ModuleType else "__module__", "")
    package = str(name).partition(".")[0]
    if package in sys.stdlib_module_names:
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or str(file).startswith(_STANDARD_LIBRARY)
    return package in _PACKAGES


def is_plain_class(cls: type) -> bool:
    """Whether the instances are just their attributes, with all behaviour written in Python."""
    own = [base for base in cls.__mro__ if base not in _PLAIN_BASES]
    return (cls.__module__, cls.__name__) in _NAMESPACES or (
        bool(own)
        and not any(
            is_library(base)
            or base.__flags__ & _IMMUTABLE_TYPE_FLAG
            or "__getattribute__" in vars(base)
            for base in own
        )
    )


def is_dict(thing: Any) -> bool:
    """A subclass counts if it only adds ways to the items, as one with attribute access does."""
    kind = type(thing)
    if kind in DICTS or not issubclass(kind, dict) or is_library(kind):
        return kind in DICTS
    names = ("__getitem__", "__iter__", "__setitem__", "items")
    attributes = getattr(thing, "__dict__", None)
    is_plain = all(getattr(kind, name) is getattr(dict, name) for name in names)
    return is_plain and (attributes is thing or not attributes)


def only_sets_warnings(function: object) -> bool:
    """Whether this is the wrapper that `@np.errstate` makes, with no mode that raises or calls."""
    if not isinstance(function, types.FunctionType) or function.__code__ is not _ERRSTATE_WRAPPER:
        return False
    state = inspect.getclosurevars(function).nonlocals["self"]
    modes = (getattr(state, f"_{name}") for name in ("all", "divide", "over", "under", "invalid"))
    return all(mode in (None, "ignore", "warn") for mode in modes)


def is_named_tuple(thing: object) -> bool:
    return issubclass(type(thing), tuple) and hasattr(thing, "_fields")


def is_constant(thing: object) -> bool:
    """Whether an object is known by its identity alone."""
    kind = type(thing)
    return not _is_stand_in(kind) and (
        kind in (bool, object, type(None), type(...), type(NotImplemented))
        or issubclass(kind, _CONSTANT_TYPES)
        or kind.__module__ in _MODULES_OF_CONSTANTS
        or kind.__module__.startswith("stridewise.")
        or (callable(thing) and is_library(kind) and hasattr(thing, "__name__"))
    )


def is_value(thing: object) -> bool:
    """Whether an object is immutable, and known by its type and its `repr`."""
    kind = type(thing)
    if issubclass(kind, tuple | frozenset):
        return all(is_constant(item) or is_value(item) for item in typing.cast(Any, thing))
    if issubclass(kind, int | float | complex | str | bytes):
        return True
    is_hashed_by_value = kind.__hash__ not in (None, object.__hash__)
    return is_hashed_by_value and is_library(kind) and not _is_stand_in(kind)


def _is_stand_in(kind: type) -> bool:
    return kind.__module__.startswith("stridewise.tracer") and kind is not Missing
