"""Which calls of a library concern a compound: by taking one, or by naming its dtype or class."""

from __future__ import annotations

import contextlib
import re
from types import MethodType

import numpy as np

from ..arrays.types import DType
from ..arrays.values import Traced, TracedArray
from ..capture import Opaque, current_world, is_library
from ..capture.foreign import shown
from ..host_calls import name_of
from ..python.calls import Arguments, Keywords
from ..python.compound import INTERCEPTORS
from ..python.constants import is_constant
from .base import ArrayCompound, compounds_in
from .dates import TracedDates, listed_dates
from .iterators import TracedIterator
from .records import TracedRecords
from .subclasses import TracedSubclass

# These look into their arguments. Other functions hold them, or reach them by special methods.
_NUMERICAL = r"(numpy|scipy|ml_dtypes|ufunc|c?math|random|statistics|copy|pickle)\..*"
# The functions and methods that make an array of a given dtype, and the position of that argument.
_DTYPE_POSITIONS: dict[object, int] = {
    **dict.fromkeys((np.empty, np.zeros, np.ones, np.empty_like, np.zeros_like, np.recarray), 1),
    **dict.fromkeys((np.array, np.asarray, "astype", "view"), 1),
    **dict.fromkeys((np.full, np.full_like), 2),
    np.arange: 3,
}
_TAKING_LISTS = {np.array, np.asarray, np.diff, np.max, np.mean, np.min, np.sort, np.sum}
_KEY_TYPES = set(map(type, _DTYPE_POSITIONS))
_METHODS = {TracedArray.astype: "astype", TracedArray.view: "view"}


def intercept(function: object, args: Arguments, kwargs: Keywords) -> object:
    owner = function.__self__ if type(function) is MethodType else None
    if is_method := isinstance(owner, Traced):
        assert isinstance(function, MethodType)
        function, args = _METHODS.get(function.__func__, "a method"), (owner, *args)
    elif type(function) in _KEY_TYPES and function in _TAKING_LISTS:
        args = tuple(each if (dates := listed_dates(each)) is None else dates for each in args)
    operands = (*args, *kwargs.values())
    found = compounds_in(operands)
    made = _class_made_by(function, args, kwargs)
    if (function is enumerate or function is list) and args and type(args[0]) is TracedIterator:
        made = TracedIterator
    if made is None and not (found and (is_method or _looks_into(function, args))):
        return NotImplemented
    if mark := current_world().marks.of(*(x for x in operands if isinstance(x, TracedArray))):
        raise shown(mark)
    return (made or type(found[0])).call_function(function, args, kwargs)


def _looks_into(function: object, args: Arguments) -> bool:
    """A method of an opaque object, such as a random generator, comes with that as an argument."""
    is_host_call = bool(args) and type(args[0]) is Opaque
    return is_host_call or bool(re.fullmatch(_NUMERICAL, name_of(function)))


def _class_made_by(
    function: object, args: Arguments, kwargs: Keywords
) -> type[ArrayCompound] | None:
    if function is np.datetime64 or function is np.timedelta64:
        return TracedDates
    if function is np.nditer:
        return TracedIterator
    is_view = type(function) is str and function == "view"
    if any(map(_is_users_array_class, [*args[1:], *kwargs.values()] if is_view else [function])):
        return TracedSubclass
    position = _DTYPE_POSITIONS.get(function) if type(function) in _KEY_TYPES else None
    if position is None:
        return None
    named = args[position] if position < len(args) else kwargs.get("dtype")
    if (dtype := _dtype_named(named)) is None:
        return None
    return TracedDates if dtype.kind in "mM" else TracedRecords if dtype.names else None


def _is_users_array_class(thing: object) -> bool:
    return type(thing) is type and issubclass(thing, np.ndarray) and not is_library(thing)


def _dtype_named(given: object) -> DType | None:
    if isinstance(given, str | list | dict | np.dtype | type) and is_constant(given):
        is_users_class = isinstance(given, type) and not issubclass(given, np.generic)
        with contextlib.suppress(TypeError, ValueError, KeyError, SyntaxError):
            return None if is_users_class else np.dtype(given)  # type: ignore[arg-type]
    return None


INTERCEPTORS.append(intercept)
