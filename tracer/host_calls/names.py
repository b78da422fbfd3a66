"""The dotted names by which rules know functions, so that SciPy need not be imported."""

import io
import re
from types import FunctionType, MethodDescriptorType, ModuleType

import numpy as np

from ...ir.support.records import record
from ..capture import Opaque, is_library
from .rules import RULES

_LIBRARY_CALLS = (
    r"(numpy|scipy|ml_dtypes|ufunc|random|c?math)\.(?!.*memmap|datasets|seterr|test).*"
    r"|numpy\.testing\..*assert\w*|(file|io\.\w+)\.(write|writelines|flush)"
    r"|logging\.\w+\.(debug|info|warning|error|critical|log)|builtins\.fortran\..*"
)
_INTERNAL = ("linsolve", "mtrand", "utils")


@record
class Method:
    """Stands for the method of this name of a call's first argument, which is an `owner`."""

    owner: type
    name: str


def has_users_code(cls: type) -> bool:
    members = (x for base in cls.__mro__ if not is_library(base) for x in vars(base).values())
    return any(type(x) in (FunctionType, property, classmethod, staticmethod) for x in members)


def is_file(kind: type) -> bool:
    """Whether this is a kind of file whose `write` and `flush` are Python's own."""
    methods = {type(getattr(kind, name, None)) for name in ("write", "flush")}
    return issubclass(kind, io.IOBase) and methods == {MethodDescriptorType}


def name_of(function: object) -> str:
    """A dotted name without its private modules, such as "numpy.random.Generator.normal"."""
    kind = type(function)
    if type(function) is Opaque:
        return name_of(type(function.example))
    if not issubclass(kind, type) and has_users_code(kind):
        return name_of(kind)  # Asking the object itself could run the user's code.
    if isinstance(function, Method):
        return f"{'file' if is_file(function.owner) else name_of(function.owner)}.{function.name}"
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", kind.__name__)
    if kind is np.ufunc or type(owner) is np.ufunc:
        return f"ufunc.{name}" if owner is None else f"{name_of(owner)}.{name}"
    if owner is not None and not issubclass(type(owner), ModuleType):
        return f"{name_of(owner if issubclass(type(owner), type) else type(owner))}.{name}"
    if hasattr(function, "__objclass__"):
        return f"{name_of(function.__objclass__)}.{name}"
    home = "scipy.sparse.linalg" if name == "SuperLU" else getattr(function, "__module__", None)
    package, *modules = str(home or kind.__module__).split(".")
    public = (x for x in modules if not x.startswith("_") and x not in _INTERNAL)
    return ".".join([package if package.endswith("_") else package.lstrip("_"), *public, name])


def is_library_call(function: object) -> bool:
    """Whether `fallback=False` lets a call of this run in Python, where no rule covers it."""
    if type(function) is Method and not (is_library(function.owner) or is_file(function.owner)):
        return False
    return (name := name_of(function)) in RULES or bool(re.fullmatch(_LIBRARY_CALLS, name))
