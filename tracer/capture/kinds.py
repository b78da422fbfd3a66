"""Whose code something is, and which types the tracer models. All other objects are opaque."""

from __future__ import annotations

import abc
import array
import enum
import functools
import inspect
import os
import sys
import types
import typing
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ...ir.error_state import QUIET_MODES, modes_of

_PACKAGES = {"jax", "jaxlib", "llvmlite", "ml_dtypes", "numpy", "scipy", "stridewise"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_PLAIN_BASES = (object, abc.ABC, typing.Generic, typing.Protocol)
_NAMESPACES = {("types", "SimpleNamespace"), ("argparse", "Namespace")}
_SINGLETONS = (bool, object, type(None), type(...), type(NotImplemented), np.finfo, np.iinfo)
_MODULES_OF_CONSTANTS = ("dataclasses", "typing", "numpy._globals", "numpy.lib._index_tricks_impl")
_VALUES = (int, float, complex, str, bytes, range, types.UnionType, types.GenericAlias)
# The types of functions that are written in C or Cython, and that hold no state.
_NATIVE_FUNCTIONS = (
    type(np.sum),
    *(types.WrapperDescriptorType, types.MethodDescriptorType, types.ClassMethodDescriptorType),
)
_ERRSTATE_WRAPPER = np.errstate()(lambda: None).__code__
_IMMUTABLE_TYPE_FLAG = 1 << 8

BUFFERS = (array.array, bytearray, memoryview)
DICTS = (dict, OrderedDict, defaultdict, Counter)
ENUM_CONSTRUCTORS = ("__init__", "__new__", "__new_member__")


class Inlined:
    """A compiled function. Called from another, it is traced as a part of that one."""

    __slots__ = ()
    __wrapped__: Callable[..., object]


class Transformed:
    """What `grad` or the like makes. A trace sees `transform.stand_in(function)`."""

    __slots__ = ()
    transform: typing.Any
    function: object


class Missing(enum.Enum):
    """What a term gives for a name that is not there."""

    NAME = enum.auto()


def package_of(thing: object) -> str:
    """The top-level package that defines a module, a class or a function."""
    if type(thing) is types.FunctionType:
        name = thing.__globals__.get("__name__")
    else:
        name = getattr(thing, "__name__" if type(thing) is types.ModuleType else "__module__", "")
    return str(name).partition(".")[0]


def is_library(thing: object) -> bool:
    """Whether a module, class or function is part of Python, NumPy or SciPy."""
    package = package_of(thing)
    if package in sys.stdlib_module_names:
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or str(file).startswith(_STANDARD_LIBRARY)
    return package in _PACKAGES


def is_installed(code: types.CodeType) -> bool:
    """Whether code comes from a package that was installed, rather than written by the user."""
    return not {"site-packages", "dist-packages"}.isdisjoint(code.co_filename.split(os.sep))


def in_class(cls: type, name: str) -> typing.Any:
    """A class attribute as it is stored, before any `__get__`."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), Missing.NAME)


def is_stand_in(kind: type) -> bool:
    return str(kind.__module__).startswith("stridewise.tracer") and kind is not Missing


def is_plain_class(cls: type) -> bool:
    """Whether the instances are just their attributes, with all behaviour written in Python."""
    own = [base for base in cls.__mro__ if base not in _PLAIN_BASES]
    return (cls.__module__, cls.__name__) in _NAMESPACES or (
        bool(own) and is_library(type(cls)) and all(map(_is_written_in_python, own))
    )


def _is_written_in_python(cls: type) -> bool:
    is_native = cls.__flags__ & _IMMUTABLE_TYPE_FLAG or any(
        type(each) is types.WrapperDescriptorType and each.__objclass__ is cls
        for each in vars(cls).values()
    )
    is_disguised = "__getattribute__" in vars(cls) or "__class__" in vars(cls)
    return not (is_native or is_disguised or is_library(cls))


def has_own_operators(cls: type, but: Iterable[str] = ()) -> bool:
    """Whether Python's own code could come to run the user's, given an instance."""
    return any(
        name.startswith("__") and name not in but and not is_librarys_member(member)
        for base in cls.__mro__
        if not is_library(base)
        for name, member in vars(base).items()
    )


def is_librarys_member(member: object) -> bool:
    function = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    if type(function) is types.FunctionType:
        return is_library(function) or package_of(function).startswith("namedtuple_")
    return not isinstance(function, Inlined | Transformed | property)


def is_dict(thing: object) -> bool:
    """A subclass counts if it only adds ways to the items, as one with attribute access does."""
    kind = type(thing)
    if not issubclass(kind, dict) or is_library(kind):
        return kind in DICTS
    bases = {base for base in kind.__mro__ if is_library(base)}
    is_plain = not has_own_operators(kind, but=("__init__", "__getattr__", "__setattr__"))
    return bases == {dict, object} and is_plain


def quiet_state_of(function: object) -> np.errstate | None:
    """The `@np.errstate` that has made this wrapper, if it has no mode that raises or calls."""
    if type(function) is not types.FunctionType or function.__code__ is not _ERRSTATE_WRAPPER:
        return None
    state: np.errstate = inspect.getclosurevars(function).nonlocals["self"]
    return state if set(modes_of(state).values()).issubset(QUIET_MODES) else None


@functools.lru_cache(maxsize=256)
def is_named_tuple_class(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make") and not has_own_operators(kind)


def is_named_tuple(thing: object) -> bool:
    kind: type = type(thing)
    return issubclass(kind, tuple) and is_named_tuple_class(kind)


def is_constant(thing: object) -> bool:
    """Whether an object is known by its identity alone."""
    kind = type(thing)
    if type(thing) is np.ufunc:  # What `np.frompyfunc` makes has just a loop for objects.
        return any("O" not in loop for loop in thing.types)
    if kind in _SINGLETONS or kind in _NATIVE_FUNCTIONS or kind is Missing:
        return True
    if kind.__name__ == "cython_function_or_method":  # Each release of Cython has its own type.
        return is_library(thing)
    if kind is types.BuiltinFunctionType:
        owner = typing.cast(types.BuiltinMethodType, thing).__self__
        return type(owner) is types.ModuleType or owner is object or owner is None
    # The functions of `scipy.fft` are multimethods of its own copy of `uarray`.
    if kind in (types.FunctionType, types.ModuleType) or kind.__module__ == "uarray":
        return is_library(thing)
    if issubclass(kind, enum.Enum | enum.EnumType):
        cls = typing.cast(type, thing) if issubclass(kind, type) else kind
        allowed = (*ENUM_CONSTRUCTORS, "__str__", "__repr__", "__format__")
        return is_library(type(cls)) and not has_own_operators(cls, but=allowed)
    if issubclass(kind, type):
        return is_library(kind)
    return kind.__module__ in _MODULES_OF_CONSTANTS


def is_librarys_method(given: object) -> bool:
    """Whether this is what looking its name up on its object gives, with no code of the user's."""
    if type(given) not in (types.MethodType, types.BuiltinMethodType) or is_constant(given):
        return False
    method = typing.cast(types.MethodType, given)
    owner = method.__self__
    cls = typing.cast(type, owner) if issubclass(type(owner), type) else type(owner)
    member = in_class(cls, getattr(method, "__name__", ""))
    function = getattr(method, "__func__", member)
    return is_library(cls) and getattr(member, "__func__", member) is function is not Missing.NAME


def is_value(thing: object) -> bool:
    """Whether an object is immutable, and known by its type and its `repr`."""
    kind = type(thing)
    if kind in (tuple, frozenset) or is_named_tuple(thing):
        items = typing.cast(Iterable[object], thing)
        return all(is_constant(item) or is_value(item) for item in items)
    if issubclass(kind, np.dtype | np.number | np.bool_):
        return is_library(kind) and not issubclass(kind, np.timedelta64)
    if (kind.__module__, kind.__name__) == ("fractions", "Fraction"):
        # Guards call these two, and may run no code of the user's.
        members = (in_class(kind, name) for name in ("__eq__", "__repr__"))
        return all(map(is_librarys_member, members))
    return kind in _VALUES
