"""A call on nested, partly traced arguments, as one Python function of its operands.

The function is compiled from source, since a call in a scalar loop has no time to walk a tree. The
source holds only numbered names, and the names of methods and keywords that are identifiers.
"""

from __future__ import annotations

import copy
import dis
import functools
import keyword
import sys
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...ir.core import Value
from ...ir.records import entity
from ...ir.types import Array
from .. import capture
from ..arrays.values import Storage, Traced, TracedArray, Undecided
from ..capture import Mirrored, NumberList, Opaque, Recipe
from ..capture.functions import nested_codes
from ..capture.kinds import is_library
from ..errors import TraceError, refusal
from ..outputs import recipe_for
from .catalog import Method, is_numpys_or_scipys
from .state import host_state


class Loan(NamedTuple):
    """Memory of a probe's that stands for a storage, and what that storage held at the time."""

    memory: Array
    storage: Storage
    contents: Value


class HostObject(Opaque):
    """A result that is no array or number. Each call keeps its own in a slot.

    If it `is_steady`, its shape does not depend on the data. It has a copy of each array in `loans`
    where the undecorated function's would share that array's memory.
    """

    def __init__(self, example: Any, is_steady: bool, offered: Sequence[Loan]) -> None:
        made = host_state().made
        parts = example, getattr(example, "data", None), *getattr(example, "__dict__", {}).values()
        held = [part for part in parts if isinstance(part, np.ndarray)]
        loans = [x for x in offered if any(np.may_share_memory(x.memory, part) for part in held)]
        vars(self).update(example=example, slot=len(made), is_steady=is_steady, loans=loans)
        made.append(example)

    slot: int
    is_steady: bool
    loans: list[Loan]


class HostText(Undecided):
    """The string `function(*args)`, for a host call to compute. Arrays are as they are now."""

    python_type = str

    def __init__(self, function: Callable[..., str], args: Sequence[Any]) -> None:
        self.function, self.args = function, _frozen(tuple(args))


def _frozen(thing: Any) -> Any:
    if type(thing) in (tuple, list):
        return type(thing)(map(_frozen, thing))
    if type(thing) is dict:
        return {key: _frozen(item) for key, item in thing.items()}
    if isinstance(thing, TracedArray) and thing.python_type is np.ndarray:
        return thing.copy()
    return thing


@entity
class Operand:
    """`source` is the traced value or stand-in behind it, or None for the dict of slots."""

    value: Value
    box: type
    source: Any


class Expression:
    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.operands: list[Operand] = []
        self.objects: list[Opaque] = []
        self._constants: dict[str, Any] = {}
        if isinstance(function, Method):
            owner, *args = args
            callee = self._attribute(self._spell(owner), function.name)
        else:
            callee = self._constant(function)
        spelled = [*map(self._spell, args), *(self._keyword(*item) for item in kwargs.items())]
        self._callee, self._arguments = callee, ", ".join(spelled)

    def function(self, through: Callable[..., Any] | None = None) -> Callable[..., Any]:
        """The call may be left to `through(operands, callee, *args, **kwargs)`."""
        parameters = ", ".join(f"a{position}" for position in range(len(self.operands)))
        start = f"through([{parameters}], {self._callee}, " if through else f"{self._callee}("
        code = compile(f"lambda {parameters}: {start}{self._arguments})", "<host call>", "eval")
        function: Callable[..., Any] = eval(code, self._constants | {"through": through})
        return function

    def slots_position(self) -> int:
        return self._position(None, object, lambda: host_state().slots)

    def _position(self, source: Any, box: type, read: Callable[[], Value]) -> int:
        for position, operand in enumerate(self.operands):
            if operand.source is source:
                return position
        self.operands.append(Operand(read(), box, source))
        return len(self.operands) - 1

    def _constant(self, thing: object) -> str:
        self._constants[name := f"k{len(self._constants)}"] = thing
        return name

    def _attribute(self, owner: str, name: str) -> str:
        return f"{owner}.{name}" if _is_name(name) else f"getattr({owner}, {self._constant(name)})"

    def _keyword(self, name: str, thing: Any) -> str:
        spelled = self._spell(thing)
        return f"{name}={spelled}" if _is_name(name) else f"**{{{self._constant(name)}: {spelled}}}"

    def _items(self, things: Sequence[Any]) -> str:
        return "".join(f"{self._spell(thing)}, " for thing in things)

    def _spell(self, thing: Any) -> str:
        from .interpreted import counterpart  # The interpreter imports this package.

        kind = type(thing)
        if recipe := counterpart(thing, _refuse_side_effects):
            return self._made(recipe)
        if kind in (tuple, list):
            return f"({self._items(thing)})" if kind is tuple else f"[{self._items(thing)}]"
        if issubclass(kind, Traced):
            return self._traced(thing)
        if issubclass(kind, Opaque):
            self.objects.append(thing)
            return self._kept(thing) if kind is HostObject else self._lent(thing)
        if kind is HostText:
            return self._made(Recipe(thing.function, thing.args))
        if issubclass(kind, Mirrored):
            return self._spell(copy.copy(thing))
        if _is_users(thing):
            original = capture.original(thing)
            _refuse_side_effects(thing.__name__, list(nested_codes(original.__code__)))
            return self._lent(thing) if capture.is_captured(thing) else _refuse(thing)
        return self._untraced(thing)

    def _untraced(self, thing: Any) -> str:
        kind = type(thing)
        if kind is np.ndarray:
            thing = thing.copy("K")
            thing.flags.writeable = False
            return self._constant(thing)
        if kind is functools.partial:
            return self._made(Recipe(_partial, (thing.func, thing.args, thing.keywords)))
        if thing is sys.stdout or thing is sys.stderr:
            return f"{self._constant(sys)}.{'stdout' if thing is sys.stdout else 'stderr'}"
        try:
            recipe = recipe_for(thing)
        except TraceError:
            if not is_numpys_or_scipys(kind) or hasattr(kind, "__next__"):
                _refuse(thing)
            recipe = None
        return self._made(recipe) if recipe else self._constant(thing)

    def _made(self, recipe: Recipe) -> str:
        return f"{self._constant(recipe.function)}({self._items(recipe.parts)})"

    def _kept(self, made: HostObject) -> str:
        if any(loan.storage.value is not loan.contents for loan in made.loans):
            raise refusal(
                f"a {type(made.example).__name__} is used after a write to an array that it holds",
                "Make it from a copy of the array, or make it again after the write.",
            )
        return f"a{self.slots_position()}[{made.slot}]"

    def loans(self, arguments: Sequence[Any]) -> list[Loan]:
        """The arrays that a result could hold, given a probe's arguments."""
        direct = [
            Loan(argument, operand.source.storage, operand.source.storage.value)
            for operand, argument in zip(self.operands, arguments, strict=False)
            if operand.box is np.ndarray and isinstance(operand.source, TracedArray)
        ]
        return direct + [x for each in self.objects if type(each) is HostObject for x in each.loans]

    def _lent(self, stand_in: object) -> str:
        return f"a{self._position(stand_in, object, lambda: host_state().handle(stand_in))}"

    def _traced(self, thing: Traced) -> str:
        kind = thing.python_type
        if kind not in (list, tuple):
            return f"a{self._position(thing, kind, thing.read)}"
        array = f"a{self._position(thing, np.ndarray, thing.read)}"
        return f"{kind.__name__}({array}{'.tolist()' if isinstance(thing, NumberList) else ''})"


def _refuse_side_effects(name: str, codes: list[CodeType]) -> None:
    """Those that a callback's code shows, on paths that a probe may not take."""
    if any(map(_changes_state, codes)):
        raise refusal(
            f"`{name}` has side effects, and is passed to a function that has no lowering",
            "Have it return all that it finds.",
        )


def _refuse(thing: object) -> NoReturn:
    kind = getattr(thing, "python_type", type(thing))
    raise refusal(
        f"a {kind.__name__} cannot be passed to a function that has no lowering",
        "Pass arrays and numbers, in tuples, lists or dicts.",
    )


def _partial(function: Any, args: Any, keywords: Any) -> Any:
    return functools.partial(function, *args, **keywords)


def _is_users(thing: object) -> bool:
    return type(thing) is FunctionType and not is_library(thing)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _changes_state(code: CodeType) -> bool:
    stores = {"STORE_GLOBAL", "STORE_ATTR"}
    return any(
        each.opname in stores
        or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars)
        or (each.opname in ("LOAD_ATTR", "LOAD_METHOD") and each.argval in ("append", "write"))
        for each in dis.get_instructions(code)
    )
