"""A call on nested, partly traced arguments, as one Python function of its operands.

The function is compiled from source, since a call in a scalar loop has no time to walk a tree. The
source holds only numbered names, and the names of methods and keywords that are identifiers.
"""

import ast
import functools
import keyword
import random
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import EllipsisType, FunctionType, NoneType
from typing import NamedTuple, NoReturn

import numpy as np

from ...ir.core import Location, Value
from ...ir.layouts import inverse
from ...ir.support.tracebacks import add_callers, standing_in
from .. import capture
from ..arrays.values import Traced, TracedArray, Undecided, copy_of
from ..capture import NumberList, Opaque, is_library
from ..capture.kinds import is_named_tuple, is_named_tuple_class
from ..context import current_trace
from ..errors import library_call, unmodelled, user_location
from ..outputs import recipe_for
from ..places import Place
from .names import Method, has_users_code, is_file, name_of

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_CONSTANTS = (NoneType, EllipsisType, int, float, complex, str, bytes, range, np.dtype, np.generic)
_LENT = r"logging\.\w*Logger|pathlib\..*|scipy\.(sparse\..*(_array|_matrix|SuperLU)|stats\..*_gen)"
# Whatever they are, a plain `print` would write to them too.
_STREAMS = [Place.of(sys).attribute(name).path for name in ("stdout", "stderr")]


class HostText(Undecided):
    """The string `function(*args)`, for a host call to compute. Arrays are as they are now."""

    python_type = str

    def __init__(self, function: Callable[..., str], args: Sequence[object]) -> None:
        self.function, self.args = function, tuple(map(_frozen, args))

    def _read(self, *_: object) -> NoReturn:
        raise unmodelled("this reads a string that depends on the data")

    __int__ = __float__ = __complex__ = __getitem__ = __contains__ = _read


def _frozen(thing: object) -> object:
    if isinstance(thing, tuple | list):
        items = list(map(_frozen, thing))
        return tuple.__new__(type(thing), items) if isinstance(thing, tuple) else items
    if type(thing) is dict:
        return {key: _frozen(item) for key, item in thing.items()}
    if isinstance(thing, TracedArray):
        capture.current_world().marks.check_lent(thing, "repr")
    return copy_of(thing) if isinstance(thing, TracedArray) and not thing.is_scalar else thing


def _is_data(thing: object) -> bool:
    """Whether a call can make its own copy of this, in which there is none of the user's code."""
    if recipe_for.dispatch(kind := type(thing)) is not recipe_for.dispatch(object):
        return True
    is_container = is_library(kind) and issubclass(kind, dict | set | frozenset | slice)
    return is_container or is_named_tuple(thing) or issubclass(kind, BaseException)


class Operand(NamedTuple):
    """`box` is as in `PythonTarget`. An array's `value` has its axes in memory order `order`."""

    source: object
    value: Value
    box: type
    order: tuple[int, ...] = ()


class Expression:
    """Raises `library_call` for an argument through which the callee could run the user's code.

    One that `raises` makes an error, and may be given the user's exceptions and their classes.
    """

    def __init__(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], raises: bool
    ) -> None:
        self.name, self._raises = name_of(function), raises
        self.operands: list[Operand] = []
        self._constants: dict[str, object] = {}
        if isinstance(function, Method):
            callee, args = f"{self._source(args[0])}.{function.name}", args[1:]
        else:
            callee = self._constant(function)
        if not all(x.isascii() and x.isidentifier() and not keyword.iskeyword(x) for x in kwargs):
            raise library_call(self.name)
        keywords = ", ".join(f"{name}={self._source(thing)}" for name, thing in kwargs.items())
        self._call = f"{callee}({self._items(args)}{keywords})"

    def function(self, copies: bool, returns: bool) -> Callable[..., object]:
        """A function of the operands. Its frame is the user's to warnings, logs and errors."""
        names, steps = [f"a{position}" for position in range(len(self.operands))], []
        for name, operand in zip(names, self.operands, strict=True):
            if copies and operand.box is np.ndarray:
                steps.append(f"{name} = {name}.copy()")
            if list(operand.order) != sorted(operand.order):
                steps.append(f"{name} = {name}.transpose{inverse(operand.order)}")
        verb = "raise" if self._raises else "return" if returns else ""
        steps.append(f"{verb} {self._call}")
        file, line = where = user_location() or Location("<host call>", 1)
        handler = self._constant(functools.partial(add_callers, where))
        tree = ast.parse(
            f"def make({', '.join(self._constants)}):\n"
            f" def call({', '.join(names)}):\n"
            f"  try: {'; '.join(steps)}\n"
            f"  except: {handler}(); raise\n"
            " return call"
        )
        for node in ast.walk(tree):
            vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
        defined: dict[str, Callable[..., FunctionType]] = {}
        exec(compile(tree, file, "exec"), getattr(where, "namespace", {}), defined)
        made = defined["make"](**self._constants)
        made.__code__ = standing_in(made.__code__, where)
        return made

    def _constant(self, thing: object) -> str:
        self._constants[name := f"k{len(self._constants)}"] = thing
        return name

    def _items(self, things: Iterable[object]) -> str:
        return "".join(f"{self._source(thing)}, " for thing in things)

    def _source(self, thing: object) -> str:
        kind = type(thing)
        if type(thing) is tuple:
            return f"({self._items(thing)})"
        is_slice_of_list = kind is NumberList and not capture.is_captured(thing)
        if issubclass(kind, Traced | Opaque) and not is_slice_of_list:
            if not any(operand.source is thing for operand in self.operands):
                self.operands.append(self._operand(thing))
            return next(f"a{k}" for k, each in enumerate(self.operands) if each.source is thing)
        if type(thing) is np.ndarray and thing.dtype.isnative and not thing.dtype.hasobject:
            return self._constant(thing.copy("K"))
        if _is_data(thing) and (recipe := recipe_for(thing)):
            return f"{self._constant(recipe.function)}({self._items(recipe.parts)})"
        if isinstance(thing, type):
            if self._raises or is_named_tuple_class(thing) or not has_users_code(thing):
                return self._constant(thing)
        elif issubclass(kind, _CONSTANTS) and is_library(kind):
            return self._constant(thing)
        raise library_call(self.name)

    def _operand(self, thing: object) -> Operand:
        if type(thing) is Opaque:
            kind = type(thing.example)
            is_known = kind in GENERATORS or is_file(kind) or re.fullmatch(_LENT, name_of(kind))
            if not (thing.place.path in _STREAMS or (is_known and thing.is_typed)):
                raise library_call(self.name)
        elif isinstance(thing, TracedArray) and not thing.is_scalar:
            capture.current_world().marks.check_lent(thing, self.name)
            order = thing.memory_order
            return Operand(thing, thing.transposed(order).read(), np.ndarray, order)
        elif isinstance(thing, Traced) and type(thing) is not NumberList:
            return Operand(thing, thing.read(), thing.python_type)
        handle = current_trace().once(("handle", id(thing)), lambda: capture.handle(thing))
        return Operand(thing, handle, object)
