"""A call on nested, partly traced arguments, as one Python function of its operands.

The function is compiled from source, since a call in a scalar loop has no time to walk a tree. The
source holds only numbered names, and the names of methods and keywords that are identifiers.
"""

import ast
import io
import keyword
import random
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from types import MethodDescriptorType
from typing import NamedTuple

import numpy as np

from ...ir.core import Location, Value
from ...ir.layouts import inverse
from .. import capture
from ..arrays.values import Traced, TracedArray, Undecided, copy_of
from ..capture import NumberList, Opaque, Recipe, is_library
from ..context import current_trace
from ..errors import library_call, user_location
from ..outputs import recipe_for
from .names import Method, has_users_code, name_of

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_CONSTANTS = (type(None), type(...), int, float, complex, str, bytes, range, PurePath, np.dtype)
_LENT_OBJECTS = r"logging\.(Root)?Logger|scipy\.sparse\.(\w+_(array|matrix)|linalg\.SuperLU)"


class HostText(Undecided):
    """The string `function(*args)`, for a host call to compute. Arrays are as they are now."""

    python_type = str

    def __init__(self, function: Callable[..., str], args: Sequence[object]) -> None:
        self.function, self.args = function, tuple(map(_frozen, args))


def _frozen(thing: object) -> object:
    if type(thing) is tuple or type(thing) is list:
        return type(thing)(map(_frozen, thing))
    if type(thing) is dict:
        return {key: _frozen(item) for key, item in thing.items()}
    return copy_of(thing) if isinstance(thing, TracedArray) and not thing.is_scalar else thing


def is_file(kind: type) -> bool:
    """Whether this is a kind of file whose `write` and `flush` are Python's own."""
    methods = {type(getattr(kind, name, None)) for name in ("write", "flush")}
    return issubclass(kind, io.IOBase) and methods == {MethodDescriptorType}


class Operand(NamedTuple):
    """`box` is as in `PythonTarget`. An array's `value` has its axes in memory order `order`."""

    source: object
    value: Value
    box: type
    order: tuple[int, ...] = ()


class Expression:
    """Raises `library_call` for an argument through which the callee could run the user's code.

    The callee of an expression that `raises` may be given the user's exceptions and their classes.
    """

    def __init__(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], raises: bool
    ) -> None:
        self.name, self._raises = name_of(function), raises
        self.operands: list[Operand] = []
        self._globals: dict[str, object] = {"sys": sys}
        if isinstance(function, Method):
            callee, args = f"{self._spell(args[0])}.{function.name}", args[1:]
        else:
            callee = self._constant(function)
        if not all(x.isascii() and x.isidentifier() and not keyword.iskeyword(x) for x in kwargs):
            raise library_call(self.name)
        keywords = ", ".join(f"{name}={self._spell(thing)}" for name, thing in kwargs.items())
        self._call = f"{callee}({self._items(args)}{keywords})"

    def function(self, copies: bool, returns: bool) -> Callable[..., object]:
        """A function of the operands, whose frame shows the user's file and line."""
        names, steps = [f"a{position}" for position in range(len(self.operands))], []
        for name, operand in zip(names, self.operands, strict=True):
            if copies and operand.box is np.ndarray:
                steps.append(f"{name} = {name}.copy()")
            if list(operand.order) != sorted(operand.order):
                steps.append(f"{name} = {name}.transpose{inverse(operand.order)}")
        steps.append(f"return {self._call}" if returns else self._call)
        tree = ast.parse(f"def host_call({', '.join(names)}): {'; '.join(steps)}")
        file, line = user_location() or Location("<host call>", 1)
        for node in ast.walk(tree):
            vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
        defined: dict[str, Callable[..., object]] = {}
        exec(compile(tree, file, "exec"), self._globals, defined)
        return defined["host_call"]

    def _constant(self, thing: object) -> str:
        self._globals[name := f"k{len(self._globals)}"] = thing
        return name

    def _items(self, things: Iterable[object]) -> str:
        return "".join(f"{self._spell(thing)}, " for thing in things)

    def _made(self, recipe: Recipe) -> str:
        return f"{self._constant(recipe.function)}({self._items(recipe.parts)})"

    def _spell(self, thing: object) -> str:
        kind = type(thing)
        if type(thing) is tuple or type(thing) is list:
            return f"({self._items(thing)})" if kind is tuple else f"[{self._items(thing)}]"
        if type(thing) is HostText:
            return self._made(Recipe(thing.function, thing.args))
        if type(thing) is NumberList and not capture.is_captured(thing):
            return self._made(thing.recipe())
        if issubclass(kind, Traced | Opaque):
            if not any(operand.source is thing for operand in self.operands):
                self.operands.append(self._operand(thing))
            return next(f"a{k}" for k, each in enumerate(self.operands) if each.source is thing)
        if thing is sys.stdout or thing is sys.stderr:
            return "sys.stdout" if thing is sys.stdout else "sys.stderr"
        if type(thing) is np.ndarray and thing.dtype.isnative and not thing.dtype.hasobject:
            return self._constant(thing.copy("K"))
        is_container = is_library(kind) and issubclass(kind, tuple | dict | set | frozenset | slice)
        if (is_container or issubclass(kind, BaseException)) and (recipe := recipe_for(thing)):
            return self._made(recipe)
        if isinstance(thing, type) and (self._raises or not has_users_code(thing)):
            return self._constant(thing)
        if issubclass(kind, (*_CONSTANTS, np.number, np.bool_)) and is_library(kind):
            return self._constant(thing)
        raise library_call(self.name)

    def _operand(self, thing: object) -> Operand:
        if type(thing) is Opaque:
            kind = type(thing.example)
            is_known = kind in GENERATORS or re.fullmatch(_LENT_OBJECTS, name_of(kind))
            if not (is_known or is_file(kind) or (is_library(kind) and issubclass(kind, PurePath))):
                raise library_call(self.name)
        elif isinstance(thing, TracedArray) and not thing.is_scalar:
            order = thing.memory_order
            return Operand(thing, thing.transposed(order).read(), np.ndarray, order)
        elif isinstance(thing, Traced) and type(thing) is not NumberList:
            return Operand(thing, thing.read(), thing.python_type)
        handle = current_trace().once(("handle", id(thing)), lambda: capture.handle(thing))
        return Operand(thing, handle, object)
