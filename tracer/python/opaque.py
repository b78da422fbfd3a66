"""The uses of an opaque object that cause no break: host calls, and reads that a guard can make."""

from __future__ import annotations

import functools
import operator
import os
import random
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..capture import Instance, Opaque, current_world, kinds
from ..capture.kinds import in_class
from ..errors import Break, Kind, library_call
from ..host_calls import Method, is_library_call
from ..numpy.registry import method
from .calls import Arguments, Keywords, call, call_of, captured, substitutes
from .instances import ARITHMETIC
from .library import break_at, call_on_host

# An object of these types may be too large or too changeable to capture, and can still be read.
_READABLE = (str, bytes, tuple, list, dict)
_SPARSE_ATTRIBUTES = ("shape", "ndim", "dtype", "format")
_PROTOCOLS = (
    "setitem delitem iter next reversed contains neg pos abs invert round lt le gt ge hash"
    " index int float complex repr format array copy deepcopy"
)


def _break(opaque: Opaque) -> Break:
    return library_call("os.environ") if opaque.example is os.environ else break_at(opaque)


def _refuse(self: Opaque, /, *args: object, **kwargs: object) -> NoReturn:
    raise _break(self)


def attribute_of_opaque(owner: Opaque, name: str) -> Any:
    cls = owner.python_type
    member = in_class(cls, name)
    if cls is dict and name == "get":
        return functools.partial(_get, owner)
    if callable(member) and is_library_call(Method(cls, name)):
        _check_methods(owner)
        return functools.partial(_call_method, owner, name)
    if _break(owner).kind is Kind.LIBRARY and kinds.package_of(cls) == "scipy":
        is_held = member is kinds.Missing.NAME and name in getattr(owner.example, "__dict__", ())
        if is_held or _is_sparse_attribute(cls, name):
            return captured(getattr(owner.example, name), owner.place.attribute(name))
    raise _break(owner)


def _is_sparse_attribute(cls: type, name: str) -> bool:
    """Only in the compressed formats is the transpose made of the matrix's own arrays."""
    if name == "T":
        return cls.__module__ in ("scipy.sparse._csr", "scipy.sparse._csc")
    return cls.__module__.startswith("scipy.sparse._") and name in _SPARSE_ATTRIBUTES


def _check_methods(owner: Opaque) -> None:
    """An attribute of the object's own may hide a method, which other methods may call too."""
    own = getattr(owner.example, "__dict__", {})
    if any(callable(in_class(owner.python_type, name)) for name in own):
        raise _break(owner)
    if isinstance(owner.example, random.Random):
        current_world().expect_equal(owner.place.then(vars).then(len), len(own))


def _call_method(owner: Opaque, name: str, /, *args: object, **kwargs: object) -> object:
    return call_on_host(Method(owner.python_type, name), (owner, *args), kwargs)


# The models of the library's objects that can be called, by their classes.
CALLABLES: dict[type, Callable[..., object]] = {}


@call_of.register
def _call(opaque: Opaque, args: Arguments, kwargs: Keywords) -> object:
    model = CALLABLES.get(type(opaque.example)) if opaque.is_typed else None
    return (model or _refuse)(opaque, *args, **kwargs)


method("__call__", *(f"__{name}__" for name in _PROTOCOLS.split()), of=Opaque)(_refuse)
Opaque.__array_ufunc__ = None  # type: ignore[attr-defined]


def _operator(name: str) -> Callable[[Opaque, object], object]:
    def operate(self: Opaque, other: object) -> object:
        if _break(self).kind is not Kind.LIBRARY or not hasattr(self.python_type, name):
            raise _break(self)
        return _call_method(self, name, other)

    return operate


for _name in ARITHMETIC:
    for _side in ("", "r", "i"):
        method(f"__{_side}{_name}__", of=Opaque)(_operator(f"__{_side}{_name}__"))


def _read(opaque: Opaque, function: Callable[..., object], *keys: object) -> Any:
    """`function(the object, *keys)`, as each call finds it at its start."""
    is_plain = all(type(key) in (str, bytes, int, bool, type(None)) for key in keys)
    if not is_plain or opaque.python_type not in _READABLE:
        raise _break(opaque)
    try:
        found = function(opaque.example, *keys)
    except (LookupError, TypeError):
        raise _break(opaque) from None
    return captured(found, opaque.place.then(function, *keys))


def length_of_opaque(opaque: Opaque) -> Any:
    return _read(opaque, len)


def _get(table: Opaque, key: object, default: object = None) -> object:
    return _read(table, operator.getitem, key) if _read(table, operator.contains, key) else default


def _compare(function: Callable[..., object], self: Opaque, other: object) -> object:
    """Only a string is sure to be compared with no code of the user's."""
    if self.python_type is not str:
        raise _break(self)
    return _read(self, function, other)


method("__len__", of=Opaque)(lambda self: operator.index(length_of_opaque(self)))
method("__bool__", of=Opaque)(lambda self: _read(self, bool))
method("__getitem__", of=Opaque)(lambda self, key: _read(self, operator.getitem, key))
method("__eq__", of=Opaque)(lambda self, other: _compare(operator.eq, self, other))
method("__ne__", of=Opaque)(lambda self, other: _compare(operator.ne, self, other))


def _convert(function: Callable[..., object], /, *args: object, **options: object) -> object:
    """An object that only lends its memory is viewed by each call. NumPy converts any other."""
    if not args or not isinstance(thing := args[0], Opaque | Instance) or "subok" in options:
        return NotImplemented
    kind = thing.python_type
    is_jax = (kinds.package_of(kind), kind.__name__) == ("jaxlib", "ArrayImpl")
    is_subclass = issubclass(kind, np.ndarray) and kind is not np.ndarray
    if type(thing) is Opaque and (kind in kinds.BUFFERS or is_jax or is_subclass):
        try:
            array = np.asarray(thing.example)
        except (RuntimeError, TypeError, ValueError):
            raise _break(thing) from None
        return call(function, captured(array, thing.place.then(np.asarray)), *args[1:], **options)
    if kind is not np.ndarray and in_class(kind, "__array__") is not kinds.Missing.NAME:
        raise library_call(f"numpy.{function.__name__}")
    return NotImplemented


for _function in (np.array, np.asarray, np.ascontiguousarray, np.asfortranarray, np.frombuffer):
    substitutes(_function)(functools.partial(_convert, _function))
