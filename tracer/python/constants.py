"""The edge of the closed world: what library code may be given, and what it may give back."""

from __future__ import annotations

import contextlib
import enum
import functools
import operator
import warnings
from collections import deque
from collections.abc import Iterator, MappingView
from types import BuiltinMethodType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from ...ir.types import element_of
from ..arrays.values import as_array
from ..capture import is_captured, kinds
from ..errors import library_call

CONTAINERS = (tuple, list, set, frozenset, deque)
HARMLESS_CONTEXTS = (contextlib.nullcontext, warnings.catch_warnings, np.errstate)
_MADE_BY_PYTHON = (
    *(slice, functools.partial, operator.itemgetter, BaseException, *HARMLESS_CONTEXTS),
    *(MethodType, BuiltinMethodType, MethodWrapperType, MappingView, *kinds.DICTS),
)
# A larger constant takes longer to compile than to compute in each call.
_LARGEST_FOLDED_ARRAY = 2**16


def is_constant(thing: Any) -> bool:
    """Whether a library may be given this while tracing, and what it returns be kept."""
    kind = type(thing)
    if issubclass(kind, (*CONTAINERS, MappingView)):
        return all(map(is_constant, thing))
    if issubclass(kind, dict):
        return all(map(is_constant, thing.items()))
    if kind is slice:
        return is_constant((thing.start, thing.stop, thing.step))
    if issubclass(kind, BaseException):
        return kinds.is_library(kind) and is_constant((thing.args, vars(thing)))
    if issubclass(kind, type):
        return True
    if issubclass(kind, enum.Enum):
        return not kinds.has_own_operators(kind, but=kinds.ENUM_CONSTRUCTORS)
    return kinds.is_value(thing) or (kinds.is_constant(thing) and not callable(thing))


def admitted(result: Any, source: str) -> Any:
    """What library code has given, with its arrays traced. It must be of a modelled kind."""
    kind = type(result)
    if kind is np.ndarray:
        with contextlib.suppress(KeyError):
            if element_of(result.dtype) and result.size <= _LARGEST_FOLDED_ARRAY:
                return as_array(result)
    elif issubclass(kind, tuple) or kind is list:
        if is_captured(result) or np.ndarray not in map(type, result):
            return result
        items = [admitted(item, source) for item in result]
        return tuple.__new__(kind, items) if issubclass(kind, tuple) else items
    elif _is_modelled(result):
        return result
    raise library_call(source)


def _is_modelled(thing: object) -> bool:
    kind = type(thing)
    if kinds.is_stand_in(kind) or kinds.is_value(thing) or kinds.is_constant(thing):
        return True
    is_iterator = issubclass(kind, Iterator) and kinds.is_library(kind)
    return is_iterator or issubclass(kind, (*CONTAINERS, *_MADE_BY_PYTHON))
